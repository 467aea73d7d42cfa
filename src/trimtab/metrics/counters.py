"""CPU load from a count of the CPU time that a guest has used."""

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

    def after(self, earlier: "Counts") -> "Counts":
        both = Counts._make(map(np.concatenate, zip(earlier, self, strict=True)))
        return both.where(np.argsort(both.series, kind="stable"))

    def newest(self) -> "Counts":
        return self.where(np.diff(self.series, append=-1) != 0)

    def without_repeats(self) -> "Counts":
        """Even an idle guest uses some nanoseconds, so a count that stands still is an old one."""
        starts = np.diff(self.series, prepend=-1) != 0
        with np.errstate(invalid="ignore"):
            return self.where(starts | (np.diff(self.cpu_seconds, prepend=np.nan) != 0))


def core_percents(counts: Counts, granularity: int) -> Samples:
    """Each series' load in each interval between two counts, in percent of one core.

    A migration or a reboot restarts the count, or ends the series early, and a long gap can hide
    either. What the guest used in such an interval is unknown, so it gives no sample.
    """
    with np.errstate(invalid="ignore"):
        elapsed, used = np.diff(counts.read_at), np.diff(counts.cpu_seconds)
    longest = 3.5 * max(granularity, USUAL_POLLING)  # Two readings may be lost.
    known = (np.diff(counts.series) == 0) & (used >= 0)
    known &= (elapsed >= 0.75 * granularity) & (elapsed <= longest)
    percents = 100 * used[known] / elapsed[known]
    return Samples(counts.series[1:][known], counts.stamp[1:][known], percents)
