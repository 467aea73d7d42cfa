"""Use the last hour's peaks and variance to choose guests and destinations."""

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.guest_table import Floats
from trimtab.load.history import LoadStats
from trimtab.search.constraints import Limit
from trimtab.search.objective import Term
from trimtab.search.state import Assignment, Movable

_DEVIATIONS = 2.0  # A host with this many more standard deviations to spare is e times safer.
_LEAST_SWING = 0.01  # Of the limit, so that even a steady host is at some risk.
_STEP_OVER = 0.15  # Of the limit. Peaks this much further over it make the risk e times larger.


class PeakRisk(Term):
    """How likely the hosts are to pass a limit, going by their guests' peaks and variance.

    The room under the limit is counted in standard deviations of a host's load, so many small
    guests are safer company than a few large ones.
    """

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
        limits = self._limits[hosts]
        over = self.state.used(self._peak)[hosts] + peak - limits
        variances = np.maximum(self.state.used(self._variance)[hosts] + variance, 0)
        swing = np.sqrt(variances + (_LEAST_SWING * limits) ** 2)
        step = np.where(over < 0, _DEVIATIONS * swing, _STEP_OVER * limits)
        risk: Floats = np.exp(np.minimum(over / step, 30))
        return risk
