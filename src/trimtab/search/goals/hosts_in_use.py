"""Empty hosts: given ones in turn, or as many as possible."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from trimtab.filters.feasible_hosts import Indexes, Mask
from trimtab.load.guest_table import Floats
from trimtab.search.objective import Goal
from trimtab.search.state import Assignment, Movable


class HostsToEmpty(Goal):
    """The number of the given hosts that have a guest. A host is emptied whole or not at all.

    The hosts are tried in the order given, until `most` of them are `emptied`.
    """

    ranks_destinations = False

    def __init__(self, state: Assignment, hosts: list[int], most: float = math.inf) -> None:
        super().__init__(state)
        self._hosts, self._most = hosts, most
        self.usable: Mask = np.isin(np.arange(len(state.hosts)), hosts)
        self._tried: list[int] = []
        self._holders: dict[int, list[int]] = {}
        state.track("guests", np.ones(len(state.table.guests)))

    def value(self) -> float:
        return float((self.usable & (self.state.used("guests") > 0)).sum())

    def delta(self, guest: Movable, hosts: Indexes) -> Floats:
        counts = self.state.used("guests")
        emptied = self.usable[guest.source] and counts[guest.source] == 1
        change: Floats = (self.usable[hosts] & (counts[hosts] == 0)) - float(emptied)
        return change

    @property
    def emptied(self) -> list[int]:
        return [host for host in self._tried if not self.state.hosts[host].guests]

    def hosts_to_empty(self) -> Iterator[int]:
        state, count = self.state, 0
        for host in self._hosts:
            if count >= self._most:
                return
            if self.can_empty(host):
                self._tried.append(host)
                yield host
                count += not state.hosts[host].guests

    def can_empty(self, host: int) -> bool:
        """Whether every guest of the host has some other host that the rules allow."""
        return not (self.state.hosts[host].unsettled or self.holders(host))

    def holders(self, host: int) -> list[int]:
        """The rows of guests that can go to no other host. It may name only the likely ones."""
        if host not in self._holders:
            self._holders[host] = self._find_holders(host)
        return self._holders[host]

    def _find_holders(self, host: int) -> list[int]:
        state, rows = self.state, self.state.table.rows_on(host).tolist()
        guests = ((row, state.table.guests[row]) for row in rows)
        likely = [row for row, g in guests if g.locked or g.metadata or g.id in self._related]
        for some in (likely, rows):
            if found := [row for row in some if not _has_elsewhere(state.movable(row))]:
                return found
        return []

    def is_needless(self, guest: Movable) -> bool:
        return bool(self.state.open[guest.source]) and not guest.order_sensitive

    def give_up(self, guest: Movable) -> None:
        for other in list(self.state.departures[guest.source]):
            self.state.revert(other)

    @cached_property
    def _related(self) -> set[str]:
        return {*self.state.cluster.group_of, *self.state.hinted}


class HostsInUse(HostsToEmpty):
    """The same number, where the search chooses which of the hosts to empty: bin packing.

    The hosts that it frees are those that it leaves closed. With `keep_failover`, it leaves enough
    open that no host is less safe than before.
    """

    def __init__(
        self, state: Assignment, usable: Mask, *, keep_failover: bool, domain: str | None = None
    ) -> None:
        super().__init__(state, np.flatnonzero(usable).tolist())
        self.keep_failover, self.failover_domain = keep_failover, domain
        self.kept_for_failover: set[int] = set()
        self.guests_at_first = np.array([host.guest_count for host in state.hosts])

    @property
    def closed(self) -> Mask:
        return self.usable & ~self.state.open

    def reopen(self, host: int) -> list[int]:
        """Return a closed host's guests to it. It has gained none, so they fit.

        Returns the hosts that changed.
        """
        state = self.state
        state.open[host], away = True, list(state.departures[host])
        changed = [host, *(guest.host for guest in away)]
        for guest in away:
            state.assign(guest, host)
        return changed

    def give_up(self, guest: Movable) -> None:
        self.reopen(guest.source)


def _has_elsewhere(guest: Movable | None) -> bool:
    if guest is None:
        return False
    hosts = guest.feasible.hosts
    return len(hosts.indexes) > 1 or len(hosts.indexes) > int(hosts.mask[guest.source])
