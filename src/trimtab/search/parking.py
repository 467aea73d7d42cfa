"""Break a cycle of moves by letting one guest stop on a third host."""

from collections.abc import Mapping
from copy import copy
from itertools import islice

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.filters.manager import judge
from trimtab.load.measures import RAM, measure
from trimtab.model.request import Request
from trimtab.search.state import Assignment, Movable

_HOSTS_TRIED = 8  # For each guest.


class ParkingFinder:
    """Chooses the guest and its stop, at a point where no pending move can be made.

    The stop must pass every rule, on the way there and on the way on. The guest may take it past
    the strategy's limits for a while, but its memory must not run out. A guest that a move reboots
    does not park.
    """

    def __init__(self, state: Assignment, pending: Mapping[Movable, Request]) -> None:
        """The cluster must have each pending guest on the source of its request."""
        self._state, self._pending = state, pending
        self._free = state.free.copy()
        ram = measure(state.table, RAM)
        self._ram = ram.high if ram.low.any() else ram.low
        state.track(f"{RAM} while parked", self._ram)
        self._free_ram = 100 * ram.size - ram.overhead - state.used(f"{RAM} while parked")
        self._awaited = np.zeros(len(state.hosts), dtype=bool)
        for guest, request in pending.items():
            for host, sign in ((guest.host, 1), (request.source.index, -1)):
                self._free[host] += sign * guest.demand
                self._free_ram[host] += sign * self._ram[guest.row]
            self._awaited[guest.host] = True

    def best(self) -> tuple[Movable, int] | None:
        """A guest whose leaving lets another arrive, if there is one, with the least RAM."""
        in_the_way = [
            guest
            for guest, request in self._pending.items()
            if request is guest.request and self._awaited[guest.source] and not _reboots(request)
        ]
        in_the_way.sort(key=lambda guest: (not self._unblocks(guest), guest.request.flavor.ram_mb))
        for guest in in_the_way:
            stops = (host for host in self._stops(guest).tolist() if self._suits(guest, host))
            for host in islice(stops, _HOSTS_TRIED):
                if self._state.confirms(guest, host) and self._leads_on(guest, host):
                    return guest, host
        return None

    def _unblocks(self, guest: Movable) -> bool:
        rest = self._state.hosts[guest.source].without([guest.request.instance.id])
        waiting = (other for other in self._state.arrivals[guest.source] if other in self._pending)
        return any(
            not judge(other.feasible.dynamic_filters, self._pending[other], rest)
            for other in waiting
        )

    def _stops(self, guest: Movable) -> Indexes:
        """Hosts with room. Those that no other guest waits for are first, then the least loaded."""
        state, classes = self._state, len(self._state.dimensions.classes) + 1
        # A guest that is confined to one destination may still stop elsewhere.
        hosts = state.constraints.feasibility.feasible_hosts(guest.request).hosts.indexes
        hosts = hosts[state.open[hosts] & (hosts != guest.source) & (hosts != guest.host)]
        hosts = hosts[(self._free[hosts, :classes] >= guest.required[:classes]).all(axis=1)]
        hosts = hosts[self._free_ram[hosts] >= self._ram[guest.row]]
        capacity = np.maximum(state.dimensions.capacity[hosts], 1e-9)
        fullest = ((guest.required - self._free[hosts]) / capacity).max(axis=1)
        ranked: Indexes = hosts[np.lexsort((fullest, self._awaited[hosts]))]
        return ranked

    def _suits(self, guest: Movable, host: int) -> bool:
        """Whether each policy for stops allows the host, as seen from either end of the move."""
        state = self._state
        ends = guest.request, copy(guest.request)
        ends[1].source = state.hosts[guest.host]
        return all(
            any(not judge([policy], request, state.hosts[host]) for request in ends)
            for policy in state.constraints.stop_policies
        )

    def _leads_on(self, guest: Movable, host: int) -> bool:
        """Whether the rules that compare two hosts let it go from there to its destination."""
        state, constraints = self._state, self._state.constraints
        state.cluster.move(guest.request.instance, state.hosts[host])
        request = state.cluster.request(guest.request.instance, guest.request.migration_type)
        allowed = constraints.feasibility.feasible_hosts(request).hosts.mask[guest.host]
        allowed = allowed and not constraints.held_back(request)
        state.cluster.move(guest.request.instance, state.hosts[guest.source])
        return bool(allowed)


def _reboots(request: Request) -> bool:
    return request.migration_type == "cold" and request.instance.state != "stopped"
