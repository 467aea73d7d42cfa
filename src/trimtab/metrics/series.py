"""One metric's samples in order of time, and what they say of any moment. No source differs."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from trimtab.metrics.readings import Floats, Guest, Indexes, Metric, Samples
from trimtab.model.plausible import MOST_CPU_PERCENT, most_ram_mb

PEAK_SECONDS = 3600
_MOST_WINDOWS = 48


def sizes_of(metric: Metric, guests: Sequence[Guest]) -> Floats:
    """What each guest reads when it is fully busy."""
    return np.array([100 if metric == "cpu" else guest.ram_mb for guest in guests], dtype=float)


class Series:
    def __init__(self, metric: Metric, samples: Samples | None, guests: Sequence[Guest]) -> None:
        samples = samples or Samples.of(())
        self.metric, self.count = metric, len(guests)
        if metric == "cpu":
            possible, value = samples.value <= MOST_CPU_PERCENT, np.minimum(samples.value, 100)
        else:
            most = most_ram_mb(sizes_of(metric, guests))
            possible, value = samples.value <= most[samples.guest], samples.value
        possible &= samples.value >= 0
        self.impossible = samples.where(~possible)
        if len(self.impossible.guest):
            value = np.where(possible, value, np.nan)  # Kept, since it shows that time went on.
        self.samples = _in_order(samples._replace(value=value))

    def between(self, after: float, until: float) -> Samples:
        first, last = np.searchsorted(self.samples.time, (after, until), side="right")
        guest, time, value = self.samples
        return Samples(guest[first:last], time[first:last], value[first:last])


class Moment:
    """A series as it stood at one time. Arrays have an entry for each guest; NaN is unknown."""

    def __init__(self, series: Series, end: float, lag: float, period: float) -> None:
        """A guest's period ends at its own newest sample, if that is at most `lag` before `end`."""
        self._series, self._end, self._lag, self._period = series, end, lag, period
        self._ends = np.full(series.count, end - lag, dtype=float)
        late = series.between(end - lag, end)
        np.maximum.at(self._ends, late.guest, late.time)
        self._digits = 2 if series.metric == "cpu" else 0
        self.mean = self._mean(0, period)

    def peak(self) -> Floats:
        """Of the last hour, or of a longer period."""
        peak = np.zeros(self._series.count)
        np.maximum.at(peak, self._recent.guest, self._recent.value)
        return self._of_history(peak)

    def deviation(self) -> Floats:
        """The standard deviation of the samples that the peak is of."""
        (guest, _, value), count = self._recent, self._series.count
        tally = np.maximum(self._recent_tally, 2)
        means = np.bincount(guest, value, count) / tally
        squares = np.bincount(guest, (value - means[guest]) ** 2, count)
        return self._of_history(np.sqrt(squares / (tally - 1)))

    def impossible(self) -> Samples:
        """Those of the period."""
        samples = self._series.impossible
        return samples.where(samples.time > self._ends[samples.guest] - self._period)

    def lowest_sums(self, seconds: float, hosts: Indexes, weights: Floats, count: int) -> Floats:
        """For each host, the least that its guests added up to over the last `seconds`.

        A guest with no sample counts as idle. If the samples do not go back that far, all is 0.
        """
        step = max(self._period, seconds / _MOST_WINDOWS)
        lowest: Floats = np.full(count, np.inf)
        for number in range(math.ceil(history_for(seconds, self._period) / step)):
            mean = self._mean(number * step, step)
            if np.isnan(mean).all():  # Samples are further apart than the period.
                continue
            lowest = np.minimum(lowest, np.bincount(hosts, np.nan_to_num(mean) * weights, count))
            if number * step >= seconds:
                return lowest
        return np.zeros(count)

    @cached_property
    def _recent(self) -> Samples:
        return self._window(0, max(self._period, PEAK_SECONDS))

    @cached_property
    def _recent_tally(self) -> Indexes:
        return np.bincount(self._recent.guest, minlength=self._series.count)

    def _of_history(self, values: Floats) -> Floats:
        """One sample is no history."""
        unknown = np.isnan(self.mean) | (self._recent_tally < 2)
        known: Floats = np.where(unknown, np.nan, values.round(self._digits))
        return known

    def _mean(self, ago: float, seconds: float) -> Floats:
        some, count = self._window(ago, seconds), self._series.count
        with np.errstate(invalid="ignore"):
            tally = np.bincount(some.guest, minlength=count)
            mean: Floats = np.bincount(some.guest, some.value, count) / tally
        return mean.round(self._digits)

    def _window(self, ago: float, seconds: float) -> Samples:
        some = self._series.between(self._end - self._lag - ago - seconds, self._end - ago)
        if self._lag:
            age = self._ends[some.guest] - some.time
            some = some.where((age >= ago) & (age < ago + seconds))
        return some.where(~np.isnan(some.value)) if len(self._series.impossible.guest) else some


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
