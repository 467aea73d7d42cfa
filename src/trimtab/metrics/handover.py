"""A guest's CPU load from the counters of all the hosts that it has been on.

A live migration's destination has a paused domain, and so a counter, for the whole copy. Until the
source's counter has ended, the destination's can read too low.
"""

import numpy as np

from trimtab.metrics.counters import Counts, intervals, longest_gap
from trimtab.metrics.readings import Floats, Indexes, Samples


def split_at_restarts(counts: Counts, owners: Indexes, granularity: int) -> tuple[Counts, Indexes]:
    """A series for each stretch in which a count only grows, and the guest that owns each."""
    counts = counts.where(np.isfinite(counts.cpu_seconds) & (owners[counts.series] >= 0))
    starts = np.diff(counts.series, prepend=-1) != 0
    starts[1:] |= np.diff(counts.cpu_seconds) < 0
    starts[1:] |= np.diff(counts.read_at) > longest_gap(granularity)
    return counts._replace(series=np.cumsum(starts) - 1), owners[counts.series[starts]]


def guest_loads(counts: Counts, owners: Indexes, doubt: Floats, granularity: int) -> Samples:
    """In percent of one core. `doubt` has the seconds by which each reading's time may be off.

    While a new counter is in doubt, the guest's last sure sample is the least that it reads.
    """
    is_last = (np.diff(counts.series, append=-1) != 0) | (np.diff(counts.stamp, append=-1) != 0)
    counts, doubt = counts.where(is_last), doubt[is_last]
    if not len(doubt):
        return Samples.of(())
    ends, percents = intervals(counts, granularity)
    values, began = np.full(len(doubt), -np.inf), counts.read_at - doubt
    values[ends], began[ends] = percents, began[ends - 1]
    samples = Samples(owners[counts.series], counts.stamp, values)
    sure_from = _sure_from(counts, owners, doubt, granularity)[counts.series]
    has_value = values >= 0
    sure = samples.where(has_value & (began >= sure_from))
    waits = began < np.where(has_value, sure_from, sure_from + longest_gap(granularity))
    return Samples.joined([sure, _raised(samples.where(waits), sure, granularity)])


def _sure_from(counts: Counts, owners: Indexes, doubt: Floats, granularity: int) -> Floats:
    """For each series, when the guest's earlier ones are known to have ended."""
    is_first = np.diff(counts.series, prepend=-1) != 0
    grew = np.flatnonzero(is_first | (np.diff(counts.cpu_seconds, prepend=0) != 0))
    first, last = np.flatnonzero(is_first), grew[np.diff(counts.series[grew], append=-1) != 0]
    spacing = (counts.read_at[last] - counts.read_at[first]) / np.maximum(last - first, 1)
    ended = counts.read_at[last] + np.maximum(spacing, granularity) + doubt[last]
    # Of two that start together, the one with the higher count is the older.
    series = counts.series[first]
    order = np.lexsort((-counts.cpu_seconds[first], counts.stamp[first], owners[series]))
    series, ended, found = series[order], ended[order], np.full(len(owners), -np.inf)
    for at in np.flatnonzero(np.diff(owners[series], prepend=-1) == 0).tolist():
        found[series[at]] = max(found[series[at - 1]], ended[at - 1])
    return found


def _raised(doubtful: Samples, sure: Samples, granularity: int) -> Samples:
    """A doubtful value of -inf is no sample. It gets one only if the gap grows past one sample."""
    sure = sure.where(np.isin(sure.guest, doubtful.guest))
    if not len(sure.guest):
        return sure
    sure = sure.where(np.lexsort((sure.value, sure.keys())))
    before = sure.where(np.searchsorted(sure.keys(), doubtful.keys(), side="right") - 1)
    age = doubtful.time - before.time
    keep = (before.guest == doubtful.guest) & (age >= 0) & (age <= 3 * longest_gap(granularity))
    keep &= (doubtful.value >= 0) | (age > granularity)
    return doubtful._replace(value=np.maximum(doubtful.value, before.value)).where(keep)
