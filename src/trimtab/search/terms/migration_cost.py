"""What the migrations themselves cost."""

from typing import Literal

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.guest_table import Floats
from trimtab.search.objective import Cost
from trimtab.search.state import Assignment, Movable

Unit = Literal["moves", "ram"]

_MOVE_IN_MB = 2.0**-16  # So that the count of moves breaks ties in memory, and does no more.
_MB_IN_MOVES = 2.0**-32  # And the other way round.


class MigrationCost(Cost):
    """The number of guests that move, or the MB of their flavors' RAM."""

    def __init__(self, state: Assignment, unit: Unit) -> None:
        super().__init__(state)
        self.unit = unit
        self.ram = ram = state.table.column(lambda demand: demand.flavor.ram_mb)
        if unit == "ram":
            self.amounts = self.tie_broken = ram + _MOVE_IN_MB
        else:
            self.amounts, self.tie_broken = np.ones(len(ram)), 1 + _MB_IN_MOVES * ram
        self._total = 0.0

    def value(self) -> float:
        return self._total

    def delta(self, guest: Movable, hosts: Indexes) -> Floats:
        return np.full(len(hosts), self.amounts[guest.row])

    def least_deltas(self, host: int, rows: Indexes) -> Floats:
        return self.amounts[rows]

    def apply(self, guest: Movable, left: int) -> None:
        if left == guest.source:
            self._total += self.amounts.item(guest.row)
        elif not guest.moved:
            self._total -= self.amounts.item(guest.row)
