"""Terms that prefer some destinations for reasons other than load."""

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.guest_table import Floats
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
