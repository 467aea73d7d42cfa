"""Bring guests back within their rules."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from trimtab.filters.base import Refusal
from trimtab.filters.feasible_hosts import Indexes, Mask
from trimtab.load.guest_table import Floats
from trimtab.model.host_state import HostState
from trimtab.model.snapshot import Instance, ServerGroup
from trimtab.search.goals.faults import Faults
from trimtab.search.objective import Cost, Gathering, Goal
from trimtab.search.state import Assignment, Movable

_FEW_FAULTS = 1  # On one host. With no more, any guest there is tried as the cause.


class Mended(NamedTuple):
    """The faults for which a guest was moved."""

    faults: list[Refusal]
    is_misplaced: bool = False  # Its host does not suit it, whichever other guests are there.


class Violations(Goal):
    """The number of faults on some hosts.

    A fault is a rule that a guest breaks on its source, a resource in which a host is overfull (in
    part, as guests leave), or a further host that an affinity group is spread over.
    """

    def __init__(
        self, state: Assignment, cost: Cost, hosts: Mask, groups: Sequence[ServerGroup]
    ) -> None:
        super().__init__(state)
        self._costs, self._tie_broken = cost.amounts, cost.tie_broken
        self.faults = Faults(state, hosts)
        self._groups = [group for group in groups if group.policy == "affinity"]
        self._room = slice(len(state.dimensions.classes) + 1)
        self._lack_at_first = np.maximum(-state.free[:, self._room], 0) * hosts[:, None]
        self.mended: dict[Movable, Mended] = {}
        self.joined: dict[Movable, ServerGroup] = {}  # Guests that moved to join their group.
        self._counts: dict[
            int, int
        ] = {}  # Of the faults on each host, until a guest comes or goes.

    def value(self) -> float:
        state = self.state
        for host in self.faults.suspects.keys() - self._counts.keys():
            self._counts[host] = self.faults.count_among(self._suspects(host), state.hosts[host])
        split = sum(len(state.cluster.headcount(group)) - 1 for group in self._groups)
        return sum(self._counts.values()) + self._overfull(slice(None), 0.0) + split

    def delta(self, guest: Movable, hosts: Indexes) -> Floats:
        state, source, instance = self.state, guest.source, guest.request.instance
        change = np.full(len(hosts), self._overfull(source, guest.released[self._room]))
        change -= self._overfull(source, 0.0)
        change += self._change_on(source, state.hosts[source].without([instance.id]))
        for at in np.flatnonzero(np.isin(hosts, list(self.faults.suspects))).tolist():
            joined = state.hosts[hosts[at]].without(())
            joined.add(instance)
            change[at] += self._change_on(hosts.item(at), joined)
        if (group := guest.request.group) in self._groups:
            members = state.members(group)
            change += (members[hosts] == 0) - float(members[source] == 1)
        return change

    def apply(self, guest: Movable, left: int) -> None:
        self._counts.pop(left, None)
        self._counts.pop(guest.host, None)

    def is_split(self, group: ServerGroup) -> bool:
        return group.policy == "affinity" and len(self.state.cluster.headcount(group)) > 1

    def required(self) -> list[list[Movable]]:
        """The guests that their host does not suit, those with least RAM first."""
        found = (self.state.movable(row) for row in self.faults.misplaced)
        guests = [guest for guest in found if guest and not guest.moved]
        for guest in guests:
            self.mended[guest] = Mended(self.faults.of(guest.request.instance), is_misplaced=True)
        return [[guest] for guest in sorted(guests, key=lambda each: each.request.flavor.ram_mb)]

    def gatherings(self) -> Iterator[Gathering]:
        """Each split group, on the host to which it costs least to move, or else on the next."""
        state, misplaced = self.state, set(self.faults.misplaced)
        for group in filter(self.is_split, self._groups):
            rows = [state.table.row_of[guest.id] for guest in state.cluster.members(group)]
            guests = [guest for row in rows if (guest := state.movable(row))]
            unfit = {state.table.host.item(row) for row in rows if row in misplaced}
            company = Counter(state.cluster.hosts_of(group.members))
            saved = defaultdict[int, float](float)  # By host, what its members would cost to move.
            for guest in guests:
                saved[guest.host] += self._tie_broken.item(guest.row)
            for host, members in sorted(company.items(), key=lambda each: -saved[each[0].index]):
                coming = [guest for guest in guests if guest.host != host.index]
                if members + len(coming) < company.total() or host.index in unfit:
                    continue
                yield Gathering(coming, host.index)
                if not self.is_split(group):
                    self.joined |= dict.fromkeys(coming, group)
                    break

    def worst_hosts(self) -> list[int]:
        return list(self.faults.suspects)

    def improvable_hosts(self) -> list[int]:
        return []  # With no bound, a search could not tell when to stop.

    def gains(self, guest: Movable, hosts: Indexes) -> None:
        return None

    def departures(self, host: int) -> Iterator[Movable]:
        """The guest whose leaving mends most, ranked again after each move."""
        state = self.state
        while not all(guest.moved for guest in state.movable_from(host)):
            faulty, tied = self.faults.on(state.hosts[host])
            for guest in self._most_helpful(state.hosts[host], tied) if faulty else ():
                faults = self.faults.of(guest.request.instance) or self.faults.of(faulty[0])
                yield guest
                if guest.moved:
                    self.mended[guest] = Mended(faults)
                    break
            else:
                return

    def is_needless(self, guest: Movable) -> bool:
        # Only a guest that moved to make room can be, and the ejection chain sees to those.
        return False

    def _suspects(self, host: int) -> list[Instance]:
        return [self.state.table.guests[row] for row in self.faults.suspects.get(host, ())]

    def _change_on(self, host: int, view: HostState) -> int:
        guests, count = self._suspects(host), self.faults.count_among
        return count(guests, view) - count(guests, self.state.hosts[host])

    def _overfull(self, hosts: int | slice, freed: Floats | float) -> float:
        lack = np.maximum(-self.state.free[hosts, self._room] - freed, 0)
        at_first = self._lack_at_first[hosts]
        return float((lack[at_first > 0] / at_first[at_first > 0]).sum())

    def _most_helpful(self, host: HostState, tied: list[Instance]) -> list[Movable]:
        """By the faults of these guests that its leaving ends, and then by the room it frees."""
        state, cluster, faults = self.state, self.state.cluster, self.faults
        crowd = {guest.id for guest in tied if faults.is_in_a_crowd(guest, host)}
        others = [guest for guest in tied if guest.id not in crowd]
        lack = np.maximum(-state.free[host.index, self._room], 0)
        at_first, short, ranked = faults.count_among(others, host), lack > 0, []
        near = {guest.id for guest in tied}.union(*map(cluster.partners, tied))
        for guest in state.movable_from(host.index):
            if guest.moved:
                continue
            instance, cured = guest.request.instance, 0
            if instance.id in near or len(tied) <= _FEW_FAULTS or cluster.partners(instance):
                left = faults.count_among(others, host.without([instance.id])) if others else 0
                cured = at_first - left + (instance.id in crowd)
            relief = float(np.minimum(guest.released[self._room][short] / lack[short], 1).sum())
            if cured > 0 or (relief and cured == 0):
                price = self._costs.item(guest.row)
                rank = -cured / price, -relief / price, self._tie_broken.item(guest.row), guest.row
                ranked.append((rank, guest))
        return [guest for _, guest in sorted(ranked)]
