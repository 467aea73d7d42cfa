"""Turn a source's samples into each guest's usage."""

import math
import time
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from trimtab.errors import InputError, NoSamplesError
from trimtab.metrics.readings import (
    METRICS,
    Floats,
    Guest,
    Metric,
    Readings,
    Request,
    Samples,
    Source,
)
from trimtab.metrics.series import Moment, Series, history_for, sizes_of
from trimtab.model.plausible import UNITS
from trimtab.model.snapshot import Host, LowestLoad, Snapshot, Usage
from trimtab.text import Progress, counted, listed, no_progress

# A few guests may all be idle, but a running guest always holds some memory.
_GUESTS_TO_DOUBT_UNITS = {"cpu": 10, "ram": 1}

_MARK = "Metrics: "  # Starts each warning, so that a later read can replace those of this one.


def with_usage(
    snapshot: Snapshot,
    source: Source,
    *,
    period: float = 300,
    granularity: float = 300,
    sustained: int = 0,
    needs: tuple[Metric, ...] = (),
    progress: Progress = no_progress,
) -> Snapshot:
    """Replace every guest's usage with its mean over `period` seconds, and its last hour in brief.

    With `sustained`, each host gets its lowest load over that many seconds.
    Raises NoSamplesError if no guest has a sample of a metric in `needs`, or of any metric.
    """
    for name, seconds in (("period", period), ("granularity", granularity)):
        if not 1 <= seconds <= 10**8:
            raise InputError(f"{name} must be from 1 to 100,000,000 seconds, not {seconds}")
    if not snapshot.instances:
        return snapshot
    guests, span = guests_of(snapshot), history_for(sustained, period)
    readings = source.read(Request(guests, time.time(), span, round(granularity), needs, progress))
    found = {}
    for metric in METRICS:
        series = Series(metric, readings.samples.get(metric), guests)
        ahead = max(0.0, series.samples.time.max(initial=readings.end) - readings.end)
        found[metric] = Moment(series, readings.end + ahead, readings.lag + ahead, period)
    notes = [_MARK + note for note in remarks(source, readings, found, guests, needs)]

    cpu, ram = found["cpu"], found["ram"]
    columns = (cpu.mean, ram.mean, cpu.peak(), ram.peak(), cpu.deviation(), ram.deviation())
    usages = map(Usage, *map(_known, columns))
    return replace(
        snapshot,
        hosts=_with_lowest_loads(snapshot, found, sustained),
        instances=[
            # Samples from before a guest stopped are no load on its host.
            replace(each, usage=Usage(0.0, 0.0) if each.state == "stopped" else usage)
            for each, usage in zip(snapshot.instances, usages, strict=True)
        ],
        warnings=[*without_remarks(snapshot.warnings), *notes],
    )


def guests_of(snapshot: Snapshot) -> list[Guest]:
    flavors = {flavor.name: flavor for flavor in snapshot.flavors}
    return [
        Guest(each.id, each.name, flavors[each.flavor].vcpus, flavors[each.flavor].ram_mb)
        for each in snapshot.instances
    ]


def remarks(
    source: Source,
    readings: Readings,
    found: Mapping[Metric, Moment],
    guests: Sequence[Guest],
    needs: tuple[Metric, ...],
) -> list[str]:
    """What an operator should know of these samples. Raises NoSamplesError."""
    empty = [metric for metric in METRICS if np.isnan(found[metric].mean).all()]
    if lacking := [each for each in empty if each in needs or (not needs and len(empty) == 2)]:
        raise _no_samples(source, readings, lacking, found, guests)
    notes = list(readings.warnings)
    for metric in METRICS:
        notes += _doubts(metric, found[metric], guests)
        if metric in empty:
            notes.append(f"{source.name} has no {metric.upper()} samples, so that use is unknown.")
    return notes


def without_remarks(warnings: Sequence[str]) -> list[str]:
    return [note for note in warnings if not note.startswith(_MARK)]


def shares_of_hosts(snapshot: Snapshot, metric: Metric) -> tuple[Floats, Floats]:
    """Each guest's weight and each host's size: a weighted sum over a size is a percentage."""
    vcpus = {flavor.name: flavor.vcpus for flavor in snapshot.flavors}
    weights = [
        0 if guest.state == "stopped" else vcpus[guest.flavor] if metric == "cpu" else 100
        for guest in snapshot.instances
    ]
    sizes = [host.vcpus if metric == "cpu" else host.memory_mb for host in snapshot.hosts]
    return np.array(weights, dtype=float), np.maximum(np.array(sizes, dtype=float), 1e-9)


def _with_lowest_loads(
    snapshot: Snapshot, found: Mapping[Metric, Moment], seconds: int
) -> list[Host]:
    if not seconds:
        return [replace(h, lowest_load=None) if h.lowest_load else h for h in snapshot.hosts]
    index_of = {host.name: index for index, host in enumerate(snapshot.hosts)}
    hosts = np.array([index_of[guest.host] for guest in snapshot.instances], dtype=np.intp)
    columns = []
    for metric in METRICS:
        weights, sizes = shares_of_hosts(snapshot, metric)
        columns.append(found[metric].lowest_sums(seconds, hosts, weights, len(sizes)) / sizes)
    return [
        replace(host, lowest_load=LowestLoad(seconds, cpu, ram))
        for host, (cpu, ram) in zip(snapshot.hosts, np.transpose(columns).tolist(), strict=True)
    ]


def _known(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def _doubts(metric: Metric, moment: Moment, guests: Sequence[Guest]) -> list[str]:
    notes, known = [], ~np.isnan(moment.mean)
    check = f"Readings must be in {UNITS[metric]}."
    if len((impossible := moment.impossible()).guest):
        which = _culprits(impossible, guests)
        notes.append(f"impossible {metric.upper()} readings count as unknown, for {which}. {check}")
    tiny = moment.mean[known] <= sizes_of(metric, guests)[known] / 100
    if len(tiny) >= _GUESTS_TO_DOUBT_UNITS[metric] and tiny.all():
        notes.append(f"no guest uses more than 1% of its {metric.upper()}. {check}")
    return notes


def _culprits(samples: Samples, guests: Sequence[Guest]) -> str:
    values = dict(zip(samples.guest.tolist(), samples.value.tolist(), strict=True))
    examples = (f"{guests[at].id} ({value:,.0f})" for at, value in sorted(values.items()))
    return f"{counted(len(values), 'guest')}: {listed(examples, 3)}"


def _no_samples(
    source: Source,
    readings: Readings,
    lacking: list[Metric],
    found: Mapping[Metric, Moment],
    guests: Sequence[Guest],
) -> NoSamplesError:
    def cause(metric: Metric) -> str:
        if len((impossible := found[metric].impossible()).guest):
            which = _culprits(impossible, guests)
            return f"Every reading is impossible, for {which}. They must be in {UNITS[metric]}."
        if (samples := readings.samples.get(metric)) and len(samples.time):
            minutes = math.ceil((readings.end - samples.time.max()) / 60)
            return (
                f"The newest is {counted(minutes, 'minute')} older than the period's end; "
                "check that samples are still collected."
            )
        return readings.hints.get(metric, "")

    names = " or ".join(metric.upper() for metric in lacking)
    causes = " ".join(dict.fromkeys(map(cause, lacking)))
    return NoSamplesError(f"{source.name} has no {names} sample for any guest. {causes}".strip())
