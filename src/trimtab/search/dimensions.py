"""The named quantities that a destination must have room in."""

from functools import cached_property

import numpy as np

from trimtab.filters.counts import guest_limits
from trimtab.load.guest_table import Floats, GuestTable
from trimtab.model.demand import COMMON_CLASSES, Demand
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
        self._by_demand: dict[Demand, Floats] = {}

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
        asked, count = request.demand.resources, len(self.classes)
        if (alike := self._by_demand.get(request.demand)) is None:
            alike = self._by_demand[request.demand] = np.ones((2, len(self.names)))
            alike[0, :count] = [asked.get(name, 0) for name in self.classes]
            alike[1, :count] = [asked.get(name, -np.inf) for name in self.classes]
        if self._limits:
            alike = alike.copy()
            alike[:, count + 1 :] = self._limited[row]
            for column, limit in enumerate(self._limits, count + 1):
                if limit.exempt is not None and limit.exempt[row]:
                    alike[1, column] = -np.inf
        demand = released = alike[0]
        if (held := request.source.held_by(request.demand)) != asked:
            released = demand.copy()
            released[:count] = [held.get(name, 0) for name in self.classes]
        return demand, alike[1], released

    @cached_property
    def _limited(self) -> Floats:
        return np.column_stack([limit.load.high for limit in self._limits])
