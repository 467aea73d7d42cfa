"""Terms that prefer some destinations for reasons other than load."""

import numpy as np

from trimtab.filters.cpu_comparison import is_newer
from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.guest_table import Floats
from trimtab.model.host_facts import Cpu
from trimtab.model.snapshot import FAILED_STATUSES
from trimtab.search.objective import Term
from trimtab.search.state import Assignment, Movable


class PreferredHosts(Term):
    """The sum of the ranks of the guests' destinations. A host with rank 0 is a first choice."""

    def __init__(self, state: Assignment, ranks: Floats) -> None:
        super().__init__(state)
        self._ranks = ranks

    def value(self) -> float:
        return float(sum(self._ranks[guest.host] for guest in self.state.moved))

    def delta(self, guest: Movable, hosts: Indexes) -> Floats:
        return self._ranks[hosts]


class FailedRoutes(Term):
    """The number of moves between two hosts between which a migration has failed recently."""

    def __init__(self, state: Assignment) -> None:
        super().__init__(state)
        self._failed: dict[int, list[int]] = {}  # Destinations, by source.
        for each in state.cluster.snapshot.migrations:
            source = state.cluster.host_named.get(each.source or "")
            destination = state.cluster.host_named.get(each.destination or "")
            if source and destination and each.status in FAILED_STATUSES:
                self._failed.setdefault(source.index, []).append(destination.index)

    def value(self) -> float:
        return sum(guest.host in self._failed.get(guest.source, ()) for guest in self.state.moved)

    def applies_to(self, guest: Movable) -> bool:
        return guest.source in self._failed

    is_specific_to = applies_to

    def delta(self, guest: Movable, hosts: Indexes) -> Floats:
        return np.isin(hosts, self._failed[guest.source]).astype(float)


class OneWayMoves(Term):
    """The number of moves to a newer CPU, from which there is no way back."""

    def __init__(self, state: Assignment) -> None:
        super().__init__(state)
        numbers: dict[Cpu, int] = {}
        self._kind = np.array([numbers.setdefault(h.cpu, len(numbers)) for h in state.hosts])
        self._cpus = list(numbers)
        self._newer: dict[Cpu, Floats] = {}  # For each host, 1 if its CPU is newer than this one.

    def value(self) -> float:
        return float(sum(self._newer_than(guest)[guest.host] for guest in self.state.moved))

    def delta(self, guest: Movable, hosts: Indexes) -> Floats:
        return self._newer_than(guest)[hosts]

    def _newer_than(self, guest: Movable) -> Floats:
        if (own := self.state.hosts[guest.source].cpu) not in self._newer:
            flags = np.array([is_newer(own, other) for other in self._cpus], dtype=float)
            self._newer[own] = flags[self._kind]
        return self._newer[own]
