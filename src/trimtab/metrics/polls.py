"""Work out when Ceilometer took its readings, which its exporter shows with no time.

A reading is first seen up to one scrape after its poll. Polls come at even intervals, so the time
between two readings is a whole number of those, which is known far better than either time.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.metrics.counters import Counts
from trimtab.metrics.readings import Floats, Indexes

Mask = NDArray[np.bool_]

_JITTER = 3.0  # Seconds by which a poll or a scrape may be late.
_USUAL_MULTIPLES = (5, 10, 30, 60)  # Operators choose round intervals.
_NEARLY_ALL = 0.95
_MOST_POLLS = 60  # In one scrape.


class _Gaps(NamedTuple):
    """The times between new readings, as the scrapes saw them."""

    series: Indexes
    seconds: Floats
    growth: Floats
    series_count: int

    def sum(self, values: Floats | Mask) -> Floats:
        return np.bincount(self.series, values, self.series_count).astype(float)

    def extremes(self, values: Floats) -> tuple[Floats, Floats]:
        low, high = np.full(self.series_count, np.inf), np.full(self.series_count, -np.inf)
        np.minimum.at(low, self.series, values)
        np.maximum.at(high, self.series, values)
        return low, high

    def running_sum(self, values: Floats) -> Floats:
        totals = self.sum(values)
        return np.cumsum(values) - (np.cumsum(totals) - totals)[self.series]

    def median(self, values: Floats, chosen: Mask) -> Floats:
        """NaN for a series with none chosen."""
        series, values = self.series[chosen], values[chosen]
        lengths, found = (
            np.bincount(series, minlength=self.series_count),
            np.full(self.series_count, np.nan),
        )
        middles = np.cumsum(lengths) - lengths + (lengths - 1) // 2
        found[lengths > 0] = values[np.lexsort((values, series))][middles[lengths > 0]]
        return found


def dated(scrapes: Counts, granularity: int) -> tuple[Counts, Floats]:
    """The new readings with the times of their polls, and for each how far off that time may be.

    No series may restart. One that is new at every scrape keeps its times, which may be true ones.
    """
    count = int(scrapes.series.max(initial=-1)) + 1
    # Even an idle guest uses some nanoseconds, so a count that stands still is an old one.
    follows = np.diff(scrapes.series, prepend=-1) == 0
    is_new = ~follows | (np.diff(scrapes.cpu_seconds, prepend=np.nan) != 0)
    readings, unseen = scrapes.where(is_new), np.diff(scrapes.read_at, prepend=np.nan)[is_new]
    ends = np.flatnonzero(follows[is_new])
    seconds, growth = (np.diff(each)[ends - 1] for each in (readings.read_at, readings.cpu_seconds))
    gaps = _Gaps(readings.series[ends], seconds, growth, count)
    scrape = gaps.median(unseen[ends], np.ones(len(ends), bool))
    repeats = gaps.sum(seconds > unseen[ends]) > 0
    is_first = np.diff(gaps.series, prepend=-1) != 0
    with np.errstate(invalid="ignore", divide="ignore"):
        by_growth, is_counted = _by_growth(gaps, scrape, granularity)
        is_young = _young(gaps, scrape, repeats)
        repeats, is_counted = repeats | is_young, is_counted & ~is_young
        by_time = _by_time(gaps, scrape, is_first, np.fmax(unseen[ends], unseen[ends - 1]), repeats)
    elapsed = np.where(repeats[gaps.series], by_time, seconds)
    elapsed = np.where(is_counted[gaps.series], by_growth, elapsed)
    # Each series' last reading keeps its time, and the earlier ones follow from it.
    shift = np.nan_to_num(elapsed - seconds)
    read_at = readings.read_at.copy()
    read_at[ends - 1] -= gaps.sum(shift)[gaps.series] - gaps.running_sum(shift) + shift
    is_dated = np.ones(len(read_at), bool)
    is_dated[ends - 1] = ~np.isnan(elapsed)
    doubt = np.where(repeats | is_counted, scrape, 0.0)[readings.series]
    return readings._replace(read_at=read_at).where(is_dated), doubt[is_dated]


def _young(gaps: _Gaps, scrape: Floats, repeats: Mask) -> Mask:
    """The series that are too short to show their own pattern, where longer ones repeat."""
    tally = gaps.sum(np.ones(len(gaps.series)))
    means = (gaps.sum(gaps.seconds) / tally)[repeats & (2 * tally > tally.max(initial=0))]
    if not len(means):
        return np.zeros(gaps.series_count, bool)
    gained = np.median(means) - scrape  # By the scrapes, on each poll.
    found: Mask = (gained > _JITTER) & (tally * gained <= 4 * scrape)
    return found


def _by_time(gaps: _Gaps, scrape: Floats, is_first: Mask, unseen: Floats, repeats: Mask) -> Floats:
    """The true length of each gap, where a reading lasts for a scrape or longer."""
    series, seconds, growth, _ = gaps
    usual = gaps.median(seconds, ~is_first)[series]  # A first reading may be of any age.
    is_one_poll = ~is_first & (np.abs(seconds - usual) <= scrape[series] + _JITTER)
    # Where polls are as frequent as scrapes, only the growth tells a lost poll from a late one.
    is_double = is_one_poll & (seconds > 1.75 * usual)
    is_rare = (gaps.sum(is_double) < 0.1 * gaps.sum(is_one_poll))[series]
    is_one_poll &= repeats[series] & ~(is_double & is_rare & (growth > 1.5 * np.roll(growth, 1)))
    interval = _interval(gaps, is_one_poll.astype(float), scrape)[series]
    polls = np.where(is_one_poll | is_first, 1, np.maximum(np.rint(seconds / interval), 1))
    fits = is_one_poll | (np.abs(seconds - polls * interval) <= unseen + _JITTER)
    elapsed = np.where(fits, polls * interval, seconds)
    return np.where(is_first & ~fits, np.where(seconds < interval, interval, np.nan), elapsed)


def _by_growth(gaps: _Gaps, scrape: Floats, granularity: int) -> tuple[Floats, Mask]:
    """The same where a scrape holds n polls or n + 1, and the series whose growth shows that."""
    series, seconds, growth, _ = gaps
    low, high = gaps.extremes(growth)
    fewer = np.rint(low / (high - low))
    shares = growth / ((low + high) / (2 * fewer + 1))[series]
    more, total = gaps.sum(shares > fewer[series] + 0.5), gaps.sum(np.ones(len(series)))
    shows = (fewer >= 1) & (fewer <= _MOST_POLLS) & (gaps.sum(seconds) < 1.5 * total * scrape)
    shows &= gaps.sum(np.abs(shares - np.rint(shares)) > 0.2) == 0
    # One odd reading that stands for a whole sample is more likely a true change of load.
    shows &= (np.minimum(more, total - more) > 1) | (2 * scrape <= granularity)
    polls = np.where(shows[series], np.rint(shares), 0.0)
    slope = _slope(gaps, polls)
    shows &= _spread(gaps, polls, slope) <= 1.3 * np.minimum(slope, scrape) + _JITTER
    polls *= shows[series]
    return polls * _interval(gaps, polls, np.minimum(slope, scrape))[series], shows


def _interval(gaps: _Gaps, polls: Floats, delay: Floats) -> Floats:
    """Each series' polling interval, by the gaps with `polls`. A scrape is up to `delay` late."""
    tally = gaps.sum(polls > 0)
    if not tally.any():
        return np.full(gaps.series_count, np.nan)

    def fits(candidate: Floats) -> Mask:
        return (candidate > 0) & (_spread(gaps, polls, candidate) <= delay + _JITTER)

    def preferring(candidate: Floats, other: Floats) -> Floats:
        return np.where(fits(candidate), candidate, other)

    # A cloud polls all its hosts alike, and a short series says little by itself.
    found = slope = _slope(gaps, polls)
    known = tally > 0
    common = np.quantile(np.repeat(slope[known], tally[known].astype(int)), 0.5, method="lower")
    for multiple in _USUAL_MULTIPLES:
        found = preferring(np.rint(slope / multiple) * multiple, found)
    shared = np.full(gaps.series_count, common)
    for multiple in _USUAL_MULTIPLES:
        rounded = np.full(gaps.series_count, np.rint(common / multiple) * multiple)
        if tally[fits(rounded)].sum() > _NEARLY_ALL * tally[fits(shared)].sum():
            shared = rounded
    return preferring(shared, found)


def _slope(gaps: _Gaps, polls: Floats) -> Floats:
    """The seconds for each poll, by least squares."""
    used = polls > 0
    x, y = (gaps.running_sum(each * used) * used for each in (polls, gaps.seconds))
    points, sum_x = gaps.sum(used) + 1, gaps.sum(x)  # The start, at zero, is a point too.
    return (points * gaps.sum(x * y) - sum_x * gaps.sum(y)) / (points * gaps.sum(x * x) - sum_x**2)


def _spread(gaps: _Gaps, polls: Floats, interval: Floats) -> Floats:
    """By how much the scrapes' delays must differ, if the polls were `interval` apart."""
    errors = np.where(polls > 0, gaps.seconds - polls * interval[gaps.series], 0.0)
    low, high = gaps.extremes(gaps.running_sum(errors))
    spread: Floats = np.maximum(high, 0) - np.minimum(low, 0)
    return spread
