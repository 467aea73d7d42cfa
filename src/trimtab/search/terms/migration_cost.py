"""What the migrations themselves cost."""

from typing import Literal

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.guest_table import Floats, GuestTable
from trimtab.search.objective import Cost
from trimtab.search.state import Assignment, Movable

Unit = Literal["moves", "ram", "data"]

_MOVE_IN_MB = 2.0**-16  # So that the count of moves breaks ties in memory, and does no more.
_MB_IN_MOVES = 2.0**-32  # And the other way round.


class MigrationCost(Cost):
    """The number of guests that move, or the MB that they copy: their RAM, or with local disks."""

    def __init__(self, state: Assignment, unit: Unit) -> None:
        super().__init__(state)
        self.counts_moves = unit == "moves"
        ram = state.table.column(lambda demand: demand.flavor.ram_mb)
        self.megabytes = ram if unit == "ram" else ram + _disk_mb(state.table)
        # On the scale of RAM, by which the search's heuristics weigh size against other things.
        self.sizes = self.megabytes * (ram.sum() / max(self.megabytes.sum(), 1))
        if self.counts_moves:
            self.amounts, self.tie_broken = np.ones(len(ram)), 1 + _MB_IN_MOVES * self.sizes
        else:
            self.amounts = self.tie_broken = self.megabytes + _MOVE_IN_MB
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


def _disk_mb(table: GuestTable) -> Floats:
    """As `copied_disk_gb`, for each guest."""
    is_local = np.array([not host.record.storage_domain for host in table.cluster.hosts], bool)
    disks: Floats = table.column(lambda demand: 1024 * demand.local_disk_gb) * is_local[table.host]
    return disks
