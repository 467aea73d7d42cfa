"""Turn a source's samples into each guest's usage."""

import math
import time
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from trimtab.errors import InputError, NoSamplesError
from trimtab.load.measures import BY_READING
from trimtab.metrics.overhead import with_overhead
from trimtab.metrics.profiling import span_for_profiles, with_new_hours
from trimtab.metrics.readings import (
    Floats,
    Guest,
    Metric,
    Readings,
    Request,
    Samples,
    Source,
)
from trimtab.metrics.series import Moment, Series, history_for, usage_column
from trimtab.model.custom_metrics import FIGURES, is_custom
from trimtab.model.snapshot import Host, LowestLoad, Snapshot, Usage
from trimtab.text import Progress, counted, listed, no_progress

_STOPPED = replace(Usage(), **{kind.field: 0.0 for kind in BY_READING.values()})
_FIGURES = Usage.__struct_fields__[: Usage.__struct_fields__.index("custom")]
_MARK = "Metrics: "  # Starts each warning, so that a later read can replace those of this one.


def with_usage(
    snapshot: Snapshot,
    source: Source,
    *,
    period: float = 300,
    granularity: float = 300,
    sustained: int = 0,
    profiles: bool = False,
    needs: tuple[Metric, ...] = (),
    progress: Progress = no_progress,
) -> Snapshot:
    """Replace every guest's usage with its mean over `period` seconds, and its last hour in brief.

    From a store, each host gets its own usage too.
    With `sustained`, each host gets its lowest load over that many seconds.
    With `profiles`, each guest's profile gets the hours that it lacks.
    Raises NoSamplesError if no guest has a sample of a metric in `needs`, or of any metric.
    """
    for name, seconds in (("period", period), ("granularity", granularity)):
        if not 1 <= seconds <= 10**8:
            raise InputError(f"{name} must be from 1 to 100,000,000 seconds, not {seconds}")
    if not snapshot.instances:
        return snapshot
    guests, span = guests_of(snapshot), history_for(sustained, period)
    step, hosts = round(granularity), [host for host in snapshot.hosts if host.memory_mb]
    span = max(span, span_for_profiles(source)) if profiles else span
    request = Request(guests, time.time(), span, step, needs, progress, hosts, period)
    readings = source.read(request)

    def moment(metric: Metric, samples: Samples | None) -> Moment:
        series = Series(BY_READING[metric], samples, snapshot)
        ahead = max(0.0, series.samples.time.max(initial=readings.end) - readings.end)
        return Moment(series, readings.end + ahead, readings.lag + ahead, period)

    read = metrics_read(readings, needs)
    found = {metric: moment(metric, readings.samples.get(metric)) for metric in read}
    notes = [_MARK + note for note in remarks(source, readings, found, guests, needs)]
    if profiles:
        series = {metric: each.series for metric, each in found.items()}
        snapshot, gaps = with_new_hours(snapshot, source, request, readings, series)
        notes += [_MARK + note for note in gaps]

    columns = {field: usage_column(field, found.values()) for field in _FIGURES}
    if readings.steal:
        columns["cpu_steal_percent"] = np.minimum(
            moment("cpu", readings.steal).mean, columns["cpu_percent"]
        )
    usages = map(Usage, *map(_known, columns.values()), _custom_usages(found, len(guests)))
    snapshot = replace(
        snapshot,
        hosts=_with_lowest_loads(snapshot, found, sustained),
        instances=[
            # Samples from before a guest stopped are no load on its host.
            replace(each, usage=_STOPPED if each.state == "stopped" else usage)
            for each, usage in zip(snapshot.instances, usages, strict=True)
        ],
        warnings=[*without_remarks(snapshot.warnings), *notes],
    )
    if readings.hosts is None:
        return snapshot
    since = readings.end - readings.lag - period
    return replace(snapshot, hosts=with_overhead(snapshot, readings.hosts, since))


def guests_of(snapshot: Snapshot) -> list[Guest]:
    flavors = {flavor.name: flavor for flavor in snapshot.flavors}
    return [
        Guest(each.id, each.name, flavors[each.flavor].vcpus, flavors[each.flavor].ram_mb)
        for each in snapshot.instances
    ]


def metrics_read(readings: Readings, needs: Sequence[Metric]) -> list[Metric]:
    """The built-in ones, and the custom ones that are needed or were found."""
    return [*dict.fromkeys((*BY_READING, *needs, *filter(is_custom, readings.samples)))]


def remarks(
    source: Source,
    readings: Readings,
    found: Mapping[Metric, Moment],
    guests: Sequence[Guest],
    needs: tuple[Metric, ...],
) -> list[str]:
    """What an operator should know of these samples. Raises NoSamplesError."""
    empty = [metric for metric, moment in found.items() if np.isnan(moment.mean).all()]
    missed = [e for e in empty if e in needs or is_custom(e) or not BY_READING[e].is_optional]
    if lacking := [each for each in missed if each in needs or (not needs and empty == [*found])]:
        raise _no_samples(source, readings, lacking, found, guests)
    notes = list(readings.warnings)
    for metric, moment in found.items():
        notes += _doubts(moment, guests)
        if metric in missed:
            label = BY_READING[metric].label
            notes.append(f"{source.name} has no {label} samples, so that use is unknown.")
            if is_custom(metric) and metric in readings.hints:
                notes[-1] += f" {readings.hints[metric]}"
    return notes


def without_remarks(warnings: Sequence[str]) -> list[str]:
    return [note for note in warnings if not note.startswith(_MARK)]


def _custom_usages(found: Mapping[Metric, Moment], count: int) -> list[dict[str, float] | None]:
    usages: list[dict[str, float] | None] = [None] * count
    for name in filter(is_custom, found):
        for key in (name + ending for ending in FIGURES):
            for row, value in enumerate(_known(found[name].usage(key))):
                if value is not None:
                    usages[row] = {**(usages[row] or {}), key: value}
    return usages


def _with_lowest_loads(
    snapshot: Snapshot, found: Mapping[Metric, Moment], seconds: int
) -> list[Host]:
    if not seconds:
        return [replace(h, lowest_load=None) if h.lowest_load else h for h in snapshot.hosts]
    index_of = {host.name: index for index, host in enumerate(snapshot.hosts)}
    hosts = np.array([index_of[guest.host] for guest in snapshot.instances], dtype=np.intp)
    columns = {
        moment.series.kind.lowest_field: moment.lowest_loads(seconds, hosts).tolist()
        for metric, moment in found.items()
        if not is_custom(metric)
    }
    return [
        replace(host, lowest_load=LowestLoad(seconds, **{k: v[at] for k, v in columns.items()}))
        for at, host in enumerate(snapshot.hosts)
    ]


def _known(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def _doubts(moment: Moment, guests: Sequence[Guest]) -> list[str]:
    notes, known, kind = [], ~np.isnan(moment.mean), moment.series.kind
    check = f"Readings must be in {kind.unit}."
    if len((impossible := moment.impossible()).guest):
        which = _culprits(impossible, guests)
        notes.append(f"impossible {kind.label} readings count as unknown, for {which}. {check}")
    tiny = moment.mean[known] <= moment.series.full[known] / 100
    if len(tiny) >= (kind.idle_guests_to_doubt or math.inf) and tiny.all():
        notes.append(f"no guest uses more than 1% of its {kind.label}. {check}")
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
            which, unit = _culprits(impossible, guests), BY_READING[metric].unit
            return f"Every reading is impossible, for {which}. They must be in {unit}."
        if (samples := readings.samples.get(metric)) and len(samples.time):
            minutes = math.ceil((readings.end - samples.time.max()) / 60)
            return (
                f"The newest is {counted(minutes, 'minute')} older than the period's end; "
                "check that samples are still collected."
            )
        undefined = f"{metric} needs Prometheus or Aetos, and a line in [metric_queries]."
        return readings.hints.get(metric, undefined if is_custom(metric) else "")

    names = " or ".join(BY_READING[metric].label for metric in lacking)
    causes = " ".join(dict.fromkeys(map(cause, lacking)))
    return NoSamplesError(f"{source.name} has no {names} sample for any guest. {causes}".strip())
