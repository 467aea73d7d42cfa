"""The named quantities that a destination must have room in."""

from functools import cached_property

import numpy as np

from trimtab.filters.counts import guest_limits
from trimtab.load.guest_table import Floats, GuestTable
from trimtab.model.demand import COMMON_CLASSES
from trimtab.model.request import Request
from trimtab.search.constraints import Constraints

GUESTS = "guests"


class Dimensions:
    """Every Placement class in use, the count of guests, and each `Limit` by its metric's name."""

    def __init__(self, table: GuestTable, constraints: Constraints) -> None:
        self._table, self._limits = table, constraints.limits
        hosts = table.cluster.hosts
        used = {name for demand in table.demands for name in demand.resources}
        self.classes = [*COMMON_CLASSES, *sorted(used.difference(COMMON_CLASSES))]
        self.names = [*self.classes, GUESTS, *(limit.dimension for limit in self._limits)]
        self.column = {name: column for column, name in enumerate(self.names)}
        distinct_inventories = {host.inventories for host in hosts}
        capacities = {
            each: [each.capacity.get(c, 0) for c in self.classes] for each in distinct_inventories
        }
        self.capacity: Floats = np.column_stack(  # By host and dimension.
            [
                np.reshape(
                    [capacities[host.inventories] for host in hosts], (-1, len(self.classes))
                ),
                guest_limits(constraints.manager.filters, hosts),
                *(limit.per_host for limit in self._limits),
            ]
        ).astype(float)
        self._amounts: dict[int, Floats] = {}
        self._every_guest: tuple[Floats, Floats] | None = None

    def amounts(self, column: int) -> Floats:
        """What each guest uses of one dimension."""
        if column not in self._amounts:
            name, table = self.names[column], self._table
            if column < len(self.classes):
                found = table.column(lambda demand: demand.resources.get(name, 0))
            elif name == GUESTS:
                found = np.ones(len(table.guests))
            else:
                found = self._limits[column - len(self.classes) - 1].load.high
            self._amounts[column] = found
        return self._amounts[column]

    @cached_property
    def scale(self) -> Floats:
        """The largest capacity in each dimension, by which amounts in different units compare."""
        scale: Floats = self.capacity.max(axis=0, initial=1.0)
        return scale

    @cached_property
    def leeway(self) -> dict[int, Floats]:
        """For the column of each limit that has one: by how much a host may pass it in a swap."""
        return {
            column: limit.leeway * limit.load.size
            for column, limit in enumerate(self._limits, len(self.classes) + 1)
            if np.isfinite(limit.leeway)
        }

    def free_at_first(self) -> Floats:
        """By host and dimension. Each dimension is contiguous, since scans run over hosts."""
        table, hosts = self._table, self._table.cluster.hosts
        free = self.capacity.copy(order="F")
        for column in range(len(self.names)):
            free[:, column] -= table.per_host(self.amounts(column))
        # Leaks, and pinned guests that hold VCPU, are rare enough to count one host at a time.
        pinned = table.column(lambda demand: demand.resources != demand.resources_unpinned)
        odd = [hosts[index] for index in np.flatnonzero(table.per_host(pinned)).tolist()]
        for host in odd + [host for host in hosts if host.unaccounted]:
            for column, name in enumerate(self.classes):
                free[host.index, column] = self.capacity[host.index, column]
                free[host.index, column] -= host.used.get(name, 0)
        return free

    def vectors(self, row: int, request: Request) -> tuple[Floats, Floats, Floats]:
        """A guest's `demand`, `required` and `released`, as `Movable` describes them."""
        if self._every_guest is not None:
            demand, required = self._every_guest[0][row], self._every_guest[1][row]
        elif self._limits:
            demands, requirements = self._vectors(slice(row, row + 1))
            demand, required = demands[0], requirements[0]
        else:
            demand, required = self._by_demand[:, self._table.demand[row]]
        released, asked = demand, request.demand.resources
        if (held := request.source.held_by(request.demand)) is not asked and held != asked:
            released = demand.copy()
            released[: len(self.classes)] = [held.get(name, 0) for name in self.classes]
        return demand, required, released

    def of_every_guest(self) -> tuple[Floats, Floats]:
        """`demand` and `required`, by row and dimension. It also makes `vectors` quicker."""
        if self._every_guest is None:
            self._every_guest = self._vectors(slice(None))
        return self._every_guest

    def _vectors(self, rows: slice) -> tuple[Floats, Floats]:
        demand, required = self._by_demand.take(self._table.demand[rows], axis=1)
        for column, limit in enumerate(self._limits, len(self.classes) + 1):
            demand[:, column] = required[:, column] = limit.load.high[rows]
            for exempt in (limit.exempt, limit.load.set_apart):
                if exempt is not None:
                    required[exempt[rows], column] = -np.inf
        return demand, required

    @cached_property
    def _by_demand(self) -> Floats:
        """`demand` and `required` for each of the table's demands, with no figure for a limit."""
        found = np.ones((2, len(self._table.demands), len(self.names)))
        for column, name in enumerate(self.classes):
            found[1, :, column] = [
                demand.resources.get(name, -np.inf) for demand in self._table.demands
            ]
        found[0] = np.maximum(found[1], 0)
        return found
