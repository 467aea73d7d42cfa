"""Bring the guests' profiles up to date, and read no hour that they hold already."""

from collections.abc import Mapping

from trimtab.load.profiles import (
    HOUR,
    MOST_HOURS,
    PROFILED,
    HourlyLoads,
    stored_loads,
    with_profiles,
)
from trimtab.metrics.csv_file.source import CsvFile
from trimtab.metrics.hourly import first_hour, hourly_means, last_whole_hour, profiled, read_hours
from trimtab.metrics.readings import Metric, Readings, Request, Source
from trimtab.metrics.series import Series
from trimtab.model.snapshot import Snapshot


def span_for_profiles(source: Source) -> float:
    """The seconds that the first read must cover. A file is read only once."""
    return (MOST_HOURS + 1) * HOUR if isinstance(source, CsvFile) else 0


def with_new_hours(
    snapshot: Snapshot,
    source: Source,
    request: Request,
    readings: Readings,
    series: Mapping[Metric, Series],
) -> tuple[Snapshot, list[str]]:
    """The snapshot, and warnings. `readings` is the answer to `request`, and gave `series`."""
    until = last_whole_hour(readings.end, readings.lag)
    found: dict[Metric, HourlyLoads] = {}
    since = until
    for metric in profiled(request.needs):
        stored = stored_loads(snapshot, PROFILED[metric])
        if stored and stored.until == until and not isinstance(source, CsvFile):
            continue
        if not (stored or len(series[metric].samples.time)):
            continue
        found[metric] = HourlyLoads.unknown(len(snapshot.instances), until - MOST_HOURS, until)
        if isinstance(source, CsvFile):
            own = series[metric]
            found[metric].fill(hourly_means(own, first_hour(own, until), until))
        else:
            since = min(since, max(stored.until if stored else 0, until - MOST_HOURS))
        if stored:
            found[metric].fill(stored)
    warnings = read_hours(source, request, snapshot, found, range(since, until))
    for metric, loads in found.items():
        snapshot = with_profiles(snapshot, PROFILED[metric], loads)
    return snapshot, warnings
