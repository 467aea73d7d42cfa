"""Prefer the destination with the lowest load."""

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.guest_table import Floats
from trimtab.load.measures import Load
from trimtab.search.objective import Term
from trimtab.search.state import Assignment, Movable

_IDLE = 1e-6  # Of a guest's size, so that an idle guest also prefers a cool host.


class LeastLoaded(Term):
    """The sum of each host's load to the fourth power, with large hosts counting for more.

    A guest with no samples counts as fully busy.
    """

    def __init__(self, state: Assignment, load: Load, full_at: float = 100.0) -> None:
        """Several such terms in one tier compare their loads as shares of `full_at` percent."""
        super().__init__(state)
        self._name = f"{load.metric} at most"
        self._amounts = load.high + _IDLE * load.full
        self._sizes = full_at * np.maximum(load.size, 1e-9)
        self._shares = self._sizes / (self._sizes.mean() if len(self._sizes) else 1.0)
        self._overhead = load.overhead
        state.track(self._name, self._amounts)

    def value(self) -> float:
        used = self.state.used(self._name) + self._overhead
        return float(self._shares @ (used / self._sizes) ** 4)

    def delta(self, guest: Movable, hosts: Indexes) -> Floats:
        amount = self._amounts.item(guest.row)
        return self._change(hosts, amount) + self._change(guest.source, -amount)

    def least_deltas(self, host: int, rows: Indexes) -> Floats:
        return self._change(host, -self._amounts[rows])

    def _change(self, hosts: Indexes | int, amount: Floats | float) -> Floats:
        used, sizes = self.state.used(self._name)[hosts] + self._overhead[hosts], self._sizes[hosts]
        before, after = (used / sizes) ** 2, ((used + amount) / sizes) ** 2
        change: Floats = self._shares[hosts] * (after * after - before * before)
        return change
