"""Turn a source's samples into each guest's usage. Every source shares this arithmetic."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from trimtab.errors import InputError, NoSamplesError
from trimtab.metrics.readings import (
    METRICS,
    Floats,
    Guest,
    Indexes,
    Metric,
    Readings,
    Request,
    Samples,
    Source,
)
from trimtab.model.snapshot import Snapshot, Usage
from trimtab.text import Progress, counted, listed, no_progress

PEAK_SECONDS = 3600

# QEMU's own threads and memory take a guest somewhat past its size. Far past it, units are wrong.
_MOST_CPU_PERCENT = 150
_MOST_RAM_FACTOR, _QEMU_RAM_MB = 1.5, 512
_ENOUGH_TO_DOUBT_UNITS = 10  # Guests.

_MARK = "Metrics: "  # Starts each warning, so that a later read can replace those of this one.
_UNITS = {"cpu": "percent of the guest's own vCPUs", "ram": "MB"}


class _Summary(NamedTuple):
    mean: Floats  # For each guest; NaN is unknown.
    peak: Floats
    impossible: Samples  # Those of the period.


def with_usage(
    snapshot: Snapshot,
    source: Source,
    *,
    period: float = 300,
    granularity: float = 300,
    needs: tuple[Metric, ...] = (),
    progress: Progress = no_progress,
) -> Snapshot:
    """Replace every guest's usage with its mean over `period` seconds, and its recent peak.

    Raises NoSamplesError if no guest has a sample of a metric in `needs`, or of any metric.
    """
    for name, seconds in (("period", period), ("granularity", granularity)):
        if not 1 <= seconds <= 10**8:
            raise InputError(f"{name} must be from 1 to 100,000,000 seconds, not {seconds}")
    if not snapshot.instances:
        return snapshot
    flavors = {flavor.name: flavor for flavor in snapshot.flavors}
    guests = [
        Guest(each.id, each.name, flavors[each.flavor].vcpus, flavors[each.flavor].ram_mb)
        for each in snapshot.instances
    ]
    span = max(period, PEAK_SECONDS)
    readings = source.read(Request(guests, time.time(), span, round(granularity), needs, progress))
    found = {metric: _summary(metric, readings, guests, period) for metric in METRICS}
    empty = [metric for metric in METRICS if np.isnan(found[metric].mean).all()]
    if lacking := [each for each in empty if each in needs or (not needs and len(empty) == 2)]:
        raise _no_samples(source, readings, lacking, found, guests)

    notes = list(readings.warnings)
    for metric in METRICS:
        notes += _doubts(metric, found[metric], guests)
        if metric in empty:
            notes.append(f"{source.name} has no {metric.upper()} samples, so that use is unknown.")
    cpu, ram = found["cpu"], found["ram"]
    columns = (cpu.mean.round(2), ram.mean.round(), cpu.peak.round(2), ram.peak.round())
    usages = map(Usage, *map(_known, columns))
    return replace(
        snapshot,
        instances=[
            # Samples from before a guest stopped are no load on its host.
            replace(each, usage=Usage(0.0, 0.0) if each.state == "stopped" else usage)
            for each, usage in zip(snapshot.instances, usages, strict=True)
        ],
        warnings=[note for note in snapshot.warnings if not note.startswith(_MARK)]
        + [_MARK + note for note in notes],
    )


def _summary(
    metric: Metric, readings: Readings, guests: Sequence[Guest], period: float
) -> _Summary:
    samples, count = readings.samples.get(metric) or Samples.of(()), len(guests)
    ends = np.full(count, readings.end - readings.lag, dtype=float)
    np.maximum.at(ends, samples.guest, samples.time)

    def within(some: Samples, seconds: float) -> Samples:
        return some.where(some.time > ends[some.guest] - seconds)

    if metric == "cpu":
        most = np.full(count, _MOST_CPU_PERCENT, dtype=float)
    else:
        most = _sizes(metric, guests) * _MOST_RAM_FACTOR + _QEMU_RAM_MB
    possible = (samples.value >= 0) & (samples.value <= most[samples.guest])
    sound = _one_at_a_time(samples.where(possible))
    if metric == "cpu":
        sound = sound._replace(value=np.minimum(sound.value, 100))

    current, recent = within(sound, period), within(sound, max(period, PEAK_SECONDS))
    with np.errstate(invalid="ignore"):
        mean = np.bincount(current.guest, current.value, count) / _tally(current.guest, count)
    peak = np.zeros(count)
    np.maximum.at(peak, recent.guest, recent.value)
    peak[np.isnan(mean) | (_tally(recent.guest, count) < 2)] = np.nan  # One sample is no history.
    return _Summary(mean, peak, within(samples.where(~possible), period))


def _one_at_a_time(samples: Samples) -> Samples:
    """Around a migration two hosts report one guest. The higher reading is the one that runs it."""
    ordered = samples.where(np.lexsort((samples.value, samples.time, samples.guest)))
    last = np.ones(len(ordered.guest), dtype=bool)
    last[:-1] = (np.diff(ordered.guest) != 0) | (np.diff(ordered.time) != 0)
    return ordered.where(last)


def _tally(positions: Indexes, count: int) -> Indexes:
    return np.bincount(positions, minlength=count)


def _sizes(metric: Metric, guests: Sequence[Guest]) -> Floats:
    return np.array([100 if metric == "cpu" else guest.ram_mb for guest in guests], dtype=float)


def _known(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def _doubts(metric: Metric, summary: _Summary, guests: Sequence[Guest]) -> list[str]:
    notes, known = [], ~np.isnan(summary.mean)
    check = f"Readings must be in {_UNITS[metric]}."
    if len(summary.impossible.guest):
        which = _culprits(summary.impossible, guests)
        notes.append(f"impossible {metric.upper()} readings count as unknown, for {which}. {check}")
    tiny = summary.mean[known] <= _sizes(metric, guests)[known] / 100
    if len(tiny) >= _ENOUGH_TO_DOUBT_UNITS and tiny.all():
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
    found: dict[Metric, _Summary],
    guests: Sequence[Guest],
) -> NoSamplesError:
    def cause(metric: Metric) -> str:
        if len(found[metric].impossible.guest):
            which = _culprits(found[metric].impossible, guests)
            return f"Every reading is impossible, for {which}. They must be in {_UNITS[metric]}."
        if (samples := readings.samples.get(metric)) and len(samples.time):
            minutes = math.ceil((readings.end - samples.time.max()) / 60)
            return (
                f"The newest is {counted(minutes, 'minute')} older than the period's end; "
                "check that they are still collected, or lengthen the period."
            )
        return readings.hints.get(metric, "")

    names = " or ".join(metric.upper() for metric in lacking)
    causes = " ".join(dict.fromkeys(map(cause, lacking)))
    return NoSamplesError(f"{source.name} has no {names} sample for any guest. {causes}".strip())
