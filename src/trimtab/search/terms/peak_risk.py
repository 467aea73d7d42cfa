"""Use the last hour's peaks and variance to choose guests and destinations."""

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.guest_table import Floats
from trimtab.load.history import LoadStats
from trimtab.search.constraints import Limit
from trimtab.search.objective import Term
from trimtab.search.state import Assignment, Movable

_EASE = 0.15  # Of the limit. A host whose peaks are this much lower is e times less at risk.
_DEVIATIONS = 2.0  # Added to a host's peaks, so that many small guests are safer than a few large.


class PeakRisk(Term):
    """How likely the hosts are to pass a limit, going by their guests' peaks and variance."""

    selects_guests = uses_history = True

    def __init__(self, state: Assignment, limit: Limit, stats: LoadStats) -> None:
        super().__init__(state)
        self._stats, self._limits = stats, np.maximum(limit.per_host, 1e-9)
        self._peak, self._variance = f"{limit.dimension} peak", f"{limit.dimension} variance"
        state.track(self._peak, stats.peak)
        state.track(self._variance, stats.variance)

    def value(self) -> float:
        return float(self._risk(slice(None), 0.0, 0.0).sum())

    def delta(self, guest: Movable, hosts: Indexes) -> Floats:
        peak, variance = (column.item(guest.row) for column in self._stats)
        source = guest.source
        relief = self._risk(source, -peak, -variance) - self._risk(source, 0.0, 0.0)
        change: Floats = self._risk(hosts, peak, variance) - self._risk(hosts, 0.0, 0.0) + relief
        return change

    def least_deltas(self, host: int, rows: Indexes) -> Floats:
        peak, variance = self._stats
        return self._risk(host, -peak[rows], -variance[rows]) - self._risk(host, 0.0, 0.0)

    def _risk(
        self, hosts: Indexes | slice | int, peak: Floats | float, variance: Floats | float
    ) -> Floats:
        peaks = self.state.used(self._peak)[hosts] + peak
        swing = np.sqrt(np.maximum(self.state.used(self._variance)[hosts] + variance, 0))
        risk: Floats = np.exp(
            np.minimum(((peaks + _DEVIATIONS * swing) / self._limits[hosts] - 1) / _EASE, 30)
        )
        return risk
