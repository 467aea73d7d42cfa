"""Keep a host that is nearly saturated as a last resort."""

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.guest_table import Floats
from trimtab.load.measures import STRAINED, Load
from trimtab.search.objective import Term
from trimtab.search.state import Assignment, Movable


class Strain(Term):
    """The points by which hosts are over `STRAINED`, in the load that `amounts` gives."""

    def __init__(self, state: Assignment, load: Load, amounts: Floats, *, peaks: bool) -> None:
        super().__init__(state)
        self.uses_history, self._name = peaks, f"{load.metric} {'at peak' if peaks else 'in use'}"
        self._amounts, self._sizes = amounts, np.maximum(load.size, 1e-9)
        self._overhead = load.overhead
        state.track(self._name, amounts)

    def value(self) -> float:
        return float(self._over(slice(None), 0.0).sum())

    def delta(self, guest: Movable, hosts: Indexes) -> Floats:
        amount, source = self._amounts.item(guest.row), guest.source
        relief = self._over(source, -amount) - self._over(source, 0.0)
        change: Floats = self._over(hosts, amount) - self._over(hosts, 0.0) + relief
        return change

    def least_deltas(self, host: int, rows: Indexes) -> Floats:
        return self._over(host, -self._amounts[rows]) - self._over(host, 0.0)

    def _over(self, hosts: Indexes | slice | int, added: Floats | float) -> Floats:
        used = self.state.used(self._name)[hosts] + self._overhead[hosts]
        percents = (used + added) / self._sizes[hosts]
        over: Floats = np.maximum(percents - STRAINED, 0)
        return over
