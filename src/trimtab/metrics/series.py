"""One metric's samples in order of time, and what they say of any moment. No source differs."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from trimtab.load.division import Division
from trimtab.load.guest_table import GuestTable
from trimtab.load.measures import Measured
from trimtab.metrics.readings import Floats, Indexes, Samples
from trimtab.model.cluster import Cluster
from trimtab.model.custom_metrics import metric_of
from trimtab.model.snapshot import Snapshot

PEAK_SECONDS = 3600
_MOST_WINDOWS = 48


class Series:
    """One metric's samples of all guests, in order of time. An impossible reading is NaN."""

    def __init__(self, kind: Measured, samples: Samples | None, snapshot: Snapshot) -> None:
        samples, guests = samples or Samples.of(()), snapshot.instances
        self.kind, self.count, self._snapshot = kind, len(guests), snapshot
        of_flavor = {flavor.name: kind.guest_size(flavor) for flavor in snapshot.flavors}
        self._sizes = np.array([of_flavor[guest.flavor] for guest in guests], dtype=float)
        most = kind.most(self._sizes)
        possible = samples.value <= (most[samples.guest] if isinstance(most, np.ndarray) else most)
        value = samples.value
        possible &= samples.value >= 0
        self.impossible = samples.where(~possible)
        if len(self.impossible.guest):
            value = np.where(possible, value, np.nan)  # Kept, since it shows that time went on.
        self.samples = _in_order(samples._replace(value=value))

    @property
    def full(self) -> Floats:
        """What each guest reads when it is fully busy."""
        return np.full(self.count, 100.0) if self.kind.is_percent else self._sizes

    @cached_property
    def weights(self) -> Floats:
        """For each guest. A host's weighted sum of readings, over its size, is a percentage."""
        stopped = [guest.state == "stopped" for guest in self._snapshot.instances]
        shares = self._division.shares if self._division else 1.0
        return np.where(stopped, 0.0, self.kind.weights(self._sizes) * shares)

    @cached_property
    def host_sizes(self) -> Floats:
        return self._hosts[0].clip(min=1e-9)

    @cached_property
    def host_overheads(self) -> Floats:
        return self._hosts[1]

    @cached_property
    def _hosts(self) -> tuple[Floats, Floats]:
        sizes = np.array(list(map(self.kind.host_size, self._snapshot.hosts)), dtype=float)
        overheads = self.kind.overheads(self._snapshot.hosts)
        return self._division.of_hosts(sizes, overheads) if self._division else (sizes, overheads)

    @cached_property
    def _division(self) -> Division | None:
        return self.kind.division(GuestTable(Cluster(self._snapshot)))

    def between(self, after: float, until: float) -> Samples:
        first, last = np.searchsorted(self.samples.time, (after, until), side="right")
        guest, time, value = self.samples
        return Samples(guest[first:last], time[first:last], value[first:last])


class Moment:
    """A series as it stood at one time. Arrays have an entry for each guest; NaN is unknown."""

    def __init__(self, series: Series, end: float, lag: float, period: float) -> None:
        """A guest's period ends at its own newest sample, if that is at most `lag` before `end`."""
        self.series, self._end, self._lag, self._period = series, end, lag, period
        self._ends = np.full(series.count, end - lag, dtype=float)
        late = series.between(end - lag, end)
        np.maximum.at(self._ends, late.guest, late.time)
        self._digits = series.kind.digits
        self.mean = self._mean(0, period)

    def peak(self) -> Floats:
        """Of the last hour, or of a longer period."""
        peak = np.zeros(self.series.count)
        np.maximum.at(peak, self._recent.guest, self._recent.value)
        return self._of_history(peak)

    def deviation(self) -> Floats:
        """The standard deviation of the samples that the peak is of."""
        (guest, _, value), count = self._recent, self.series.count
        tally = np.maximum(self._recent_tally, 2)
        means = np.bincount(guest, value, count) / tally
        squares = np.bincount(guest, (value - means[guest]) ** 2, count)
        return self._of_history(np.sqrt(squares / (tally - 1)))

    def impossible(self) -> Samples:
        """Those of the period."""
        samples = self.series.impossible
        return samples.where(samples.time > self._ends[samples.guest] - self._period)

    def usage(self, field: str) -> Floats:
        """One of this metric's fields of `Usage`."""
        figures = {"": lambda: self.mean, "_peak": self.peak, "_deviation": self.deviation}
        return figures[field.removeprefix(self.series.kind.field)]()

    def lowest_loads(self, seconds: float, hosts: Indexes) -> Floats:
        """For each host, the least that its guests added up to over the last `seconds`, in percent.

        A guest with no sample counts as idle. If the samples do not go back that far, all is 0.
        """
        weights, sizes = self.series.weights, self.series.host_sizes
        count = len(sizes)
        step = max(self._period, seconds / _MOST_WINDOWS)
        lowest: Floats = np.full(count, np.inf)
        for number in range(math.ceil(history_for(seconds, self._period) / step)):
            mean = self._mean(number * step, step)
            if np.isnan(mean).all():  # Samples are further apart than the period.
                continue
            lowest = np.minimum(lowest, np.bincount(hosts, np.nan_to_num(mean) * weights, count))
            if number * step >= seconds:
                return lowest / sizes
        return np.zeros(count)

    @cached_property
    def _recent(self) -> Samples:
        return self._window(0, max(self._period, PEAK_SECONDS))

    @cached_property
    def _recent_tally(self) -> Indexes:
        return np.bincount(self._recent.guest, minlength=self.series.count)

    def _of_history(self, values: Floats) -> Floats:
        """One sample is no history."""
        unknown = np.isnan(self.mean) | (self._recent_tally < 2)
        known: Floats = np.where(unknown, np.nan, values.round(self._digits))
        return known

    def _mean(self, ago: float, seconds: float) -> Floats:
        some, count = self._window(ago, seconds), self.series.count
        with np.errstate(invalid="ignore"):
            tally = np.bincount(some.guest, minlength=count)
            mean: Floats = np.bincount(some.guest, some.value, count) / tally
        return mean.round(self._digits)

    def _window(self, ago: float, seconds: float) -> Samples:
        some = self.series.between(self._end - self._lag - ago - seconds, self._end - ago)
        if self._lag:
            age = self._ends[some.guest] - some.time
            some = some.where((age >= ago) & (age < ago + seconds))
        return some.where(~np.isnan(some.value)) if len(self.series.impossible.guest) else some


def usage_column(field: str, moments: Iterable[Moment]) -> Floats:
    """A field of each guest's `Usage`. It is unknown if none of these metrics has it."""
    stem = metric_of(field)
    for moment in moments:
        if moment.series.kind.field == stem:
            return moment.usage(field)
    return np.full(moment.series.count, np.nan)


def history_for(sustained: float, period: float) -> float:
    """The seconds of samples that a moment reads."""
    step = max(period, sustained / _MOST_WINDOWS)
    return max(period, PEAK_SECONDS, sustained + 3 * step if sustained else 0)


def _in_order(samples: Samples) -> Samples:
    """Around a migration two hosts report one guest. The higher reading is the one that runs it."""
    if (samples.time[1:] < samples.time[:-1]).any():
        samples = samples.where(np.argsort(samples.time, kind="stable"))
    if not len(samples.time):
        return samples
    later = samples.time[1:] != samples.time[:-1]
    if (later | (samples.guest[1:] > samples.guest[:-1])).all():
        return samples
    key = np.concatenate(([0], np.cumsum(later))) * (samples.guest.max() + 1) + samples.guest
    order = np.argsort(key)
    starts = np.flatnonzero(np.diff(key[order], prepend=-1))
    highest = np.fmax.reduceat(samples.value[order], starts)
    return Samples(samples.guest[order[starts]], samples.time[order[starts]], highest)
