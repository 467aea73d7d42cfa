"""Make the guests' hourly means from a source's samples, and read the hours that are missing."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from trimtab.errors import MetricsError
from trimtab.load.measures import BY_READING
from trimtab.load.profiles import HOUR, MOST_HOURS, PROFILED, HourlyLoads, encoded
from trimtab.metrics.readings import GranularityError, Metric, Readings, Request, Source
from trimtab.metrics.series import Series
from trimtab.model.snapshot import Snapshot

_SAMPLES_AT_ONCE = 4_000_000  # Of one metric, in one read of a store.
_FINE_HOURS = 6  # A longer gap is read with one sample an hour, if the store can give that.


def last_whole_hour(end: float, lag: float) -> int:
    """The end of the newest hour whose samples have all arrived, in hours since 1970."""
    return math.floor((end - lag) / HOUR)


def hourly_means(series: Series, since: int, until: int) -> HourlyLoads:
    """A sample tells of the time before it, so one on the hour belongs to the hour that ends."""
    some, width = series.between(since * HOUR, until * HOUR), max(until - since, 0)
    some = some.where(~np.isnan(some.value)) if len(series.impossible.guest) else some
    cells = some.guest * width + (np.ceil(some.time / HOUR).astype(np.intp) - 1 - since)
    count = series.count * width
    with np.errstate(invalid="ignore", divide="ignore"):
        means = np.bincount(cells, some.value, count) / np.bincount(cells, minlength=count)
        shares = means.reshape(series.count, width) / series.full[:, None]
    return HourlyLoads(until, encoded(shares))


def first_hour(series: Series, until: int, most: int = MOST_HOURS) -> int:
    """The hour of the oldest sample, or else the earliest hour that is wanted."""
    times = series.samples.time
    return min(until, max(until - most, math.ceil(times[0] / HOUR) - 1)) if len(times) else until


def read_hours(
    source: Source,
    request: Request,
    snapshot: Snapshot,
    into: Mapping[Metric, HourlyLoads],
    hours: range,
) -> list[str]:
    """Fill in these hours from a store, the newest first. Returns a warning if that fails."""
    reached = hours.stop
    try:
        for part, readings in _parts(source, request, hours):
            for metric, loads in into.items():
                series = Series(BY_READING[metric], readings.samples.get(metric), snapshot)
                loads.fill(hourly_means(series, part.start, part.stop))
            reached = part.start
    except MetricsError as error:
        when = f"{datetime.fromtimestamp(reached * HOUR, UTC):%Y-%m-%d %H:%M} UTC"
        return [f"the forecast lacks some load from before {when}: {str(error).rstrip('.')}."]
    return []


def profiled(needs: Sequence[Metric]) -> list[Metric]:
    """Those of the metrics that a profile can hold. With none named, all of them."""
    return [metric for metric in PROFILED if metric in needs or not needs]


def _parts(source: Source, request: Request, hours: range) -> Iterator[tuple[range, Readings]]:
    step = max(HOUR, request.granularity) if len(hours) > _FINE_HOURS else request.granularity
    left = hours

    def progress(_message: str = "") -> None:
        request.progress(f"history: {1 - len(left) / len(hours):.0%}")

    while left:
        part = left[-max(1, _SAMPLES_AT_ONCE * step // HOUR // len(request.guests)) :]
        progress()
        earlier = replace(
            request,
            now=part.stop * HOUR,
            span=len(part) * HOUR,
            granularity=step,
            progress=progress,
            hosts=(),
        )
        try:
            readings = source.read(earlier)
        except GranularityError:
            if step == request.granularity:
                raise
            step = request.granularity
            continue
        yield part, readings
        left = left[: -len(part)]
