"""CPU load from a count of the CPU time that a guest has used."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.metrics.readings import USUAL_POLLING, Floats, Indexes, Samples


class Counts(NamedTuple):
    """Readings of CPU time counters.

    Columns of equal length. A series' rows are together, and in order of time.
    """

    series: Indexes
    stamp: Floats  # The end of the interval that the reading stands for.
    read_at: Floats
    cpu_seconds: Floats

    def where(self, chosen: NDArray[np.bool_] | Indexes) -> "Counts":
        series, stamp, read_at, cpu_seconds = self
        return Counts(series[chosen], stamp[chosen], read_at[chosen], cpu_seconds[chosen])

    @classmethod
    def joined(cls, parts: Iterable["Counts"]) -> "Counts":
        """The parts must be in order of time."""
        whole = cls._make(map(np.concatenate, zip(*parts, strict=True)))
        return whole.where(np.argsort(whole.series, kind="stable"))


def longest_gap(granularity: int) -> float:
    """The most seconds between two counts that give a sample. Two readings may be lost."""
    return 3.5 * max(granularity, USUAL_POLLING)


def intervals(counts: Counts, granularity: int) -> tuple[Indexes, Floats]:
    """The rows that end an interval between two counts, and the load in percent of one core.

    A migration or a reboot restarts the count, or ends the series early, and a long gap can hide
    either. What the guest used in such an interval is unknown, so it is left out.
    """
    with np.errstate(invalid="ignore"):
        elapsed, used = np.diff(counts.read_at), np.diff(counts.cpu_seconds)
    known = (np.diff(counts.series) == 0) & (used >= 0)
    known &= (elapsed >= 0.5 * granularity) & (elapsed <= longest_gap(granularity))
    return np.flatnonzero(known) + 1, 100 * used[known] / elapsed[known]


def core_percents(counts: Counts, granularity: int) -> Samples:
    """Each series' load in each of its `intervals`."""
    ends, percents = intervals(counts, granularity)
    return Samples(counts.series[ends], counts.stamp[ends], percents)
