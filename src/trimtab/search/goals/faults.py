"""Find the guests that break a rule on the host where they are."""

from copy import copy

import numpy as np

from trimtab.filters.affinity import ServerGroupAffinityFilter, ServerGroupAntiAffinityFilter
from trimtab.filters.base import Filter, Refusal
from trimtab.filters.capabilities import ComputeCapabilitiesFilter
from trimtab.filters.counts import IoOpsFilter, NumInstancesFilter
from trimtab.filters.feasible_hosts import FeasibilityIndex, Mask
from trimtab.filters.json_query import JsonFilter
from trimtab.filters.manager import FilterManager, judge
from trimtab.filters.placement import Capacity, Enabled, Up
from trimtab.filters.service import ComputeFilter
from trimtab.model.host_state import HostState
from trimtab.model.snapshot import Instance
from trimtab.search.state import Assignment

# A host out of service is for a drain or an evacuation, and I/O passes by itself.
# An affinity group is mended whole or not at all, never member by member.
_NOT_ABOUT_THE_GUEST = (Up, Enabled, ComputeFilter, IoOpsFilter, ServerGroupAffinityFilter)
# A condition such as free_ram_mb >= 4096 holds only on arrival. Any later neighbour may end it.
_MAY_READ_USAGE = (ComputeCapabilitiesFilter, JsonFilter)
_ABOUT_ROOM = (Capacity, NumInstancesFilter)


class Faults:
    """The guests on some hosts that may break a rule, and the rules that each one breaks now."""

    def __init__(self, state: Assignment, hosts: Mask) -> None:
        self._state, self._cluster = state, state.cluster
        manager = state.constraints.manager
        rules = [r for r in manager.filters if not r.moves_only]
        self._hosting = _only(
            manager, [r for r in rules if not isinstance(r, _NOT_ABOUT_THE_GUEST)]
        )
        self._others = [r for r in self._hosting.filters if not isinstance(r, _ABOUT_ROOM)]
        self._rules_of_room = {f"capacity:{name}" for name in state.dimensions.classes}
        self._rules_of_room |= {r.name for r in rules if isinstance(r, NumInstancesFilter)}
        self.suspects: dict[int, list[int]] = {}  # Rows, by host.
        self.misplaced: list[int] = []  # Rows that no other guest's move can help.
        self._only_grouped: set[str] = set()  # Ids. An anti-affinity group is all that ties them.
        self._find_suspects(hosts)

    def of(self, guest: Instance) -> list[Refusal]:
        found = self._hosting.violations(guest)
        passing = {
            rule.name
            for rule in (self._hosting.filters if found else ())
            if isinstance(rule, _MAY_READ_USAGE)
            and rule.host_facts(self._cluster.request(guest)) is None
        }
        return [refusal for refusal in found if refusal.rule not in passing]

    def not_of_room(self, refusals: list[Refusal]) -> list[Refusal]:
        return [refusal for refusal in refusals if refusal.rule not in self._rules_of_room]

    def remaining(self) -> dict[int, list[Refusal]]:
        """By row, the faults of each guest that has any."""
        guests = self._state.table.guests
        rows = (row for own in self.suspects.values() for row in own)
        return {row: faults for row in rows if (faults := self.of(guests[row]))}

    def on(self, host: HostState) -> tuple[list[Instance], list[Instance]]:
        """The suspects that break a rule there, and those of them that more room would not help."""
        faulty, tied = [], []
        for row in self.suspects.get(host.index, ()):
            if (guest := self._state.table.guests[row]).id not in host.guests:
                continue
            if self.is_in_a_crowd(guest, host):
                faulty.append(guest)
                tied.append(guest)
            elif found := self.of(guest):
                faulty.append(guest)
                if ties := self.not_of_room(found):
                    tied.append(guest)
                    self._note_if_only_grouped(guest, ties)
        return faulty, tied

    def count_among(self, guests: list[Instance], host: HostState) -> int:
        """The faults, other than of room, that those of these guests have which are on this view
        of their host."""
        return sum(
            len(judge(self._others, self._cluster.request(guest), host.without([guest.id])))
            for guest in guests
            if guest.id in host.guests
        )

    def is_in_a_crowd(self, guest: Instance, host: HostState) -> bool:
        """Then it has one fault, whichever other guest leaves, and the chain need not be asked."""
        if guest.id not in self._only_grouped:
            return False
        group = self._cluster.group_of[guest.id]
        return self._cluster.headcount(group).get(host, 0) > group.rules.max_server_per_host + 1

    def _find_suspects(self, hosts: Mask) -> None:
        """This is much quicker than asking for every guest's faults."""
        state, cluster = self._state, self._cluster
        index = FeasibilityIndex(
            _only(self._hosting, self._others), np.ones(len(hosts), dtype=bool)
        )
        free = state.free[:, : len(state.dimensions.classes) + 1]
        overfull: list[bool] = (free.min(axis=1, initial=0) < 0).tolist()
        counted = hosts.tolist()
        for row, guest in enumerate(state.table.guests):
            request = cluster.request(guest)
            if not counted[at := request.source.index] or guest.id in cluster.in_flight:
                continue
            feasible = index.feasible_hosts(request)
            if not feasible.hosts.mask[at] and self._is_misplaced(guest):
                self.misplaced.append(row)
            elif not overfull[at] and not (
                feasible.dynamic_filters
                and judge(feasible.dynamic_filters, request, request.source.without([guest.id]))
            ):
                continue
            self.suspects.setdefault(at, []).append(row)

    def _is_misplaced(self, guest: Instance) -> bool:
        request = self._cluster.request(guest)
        fixed = [rule for rule in self._hosting.filters if rule.host_facts(request) is not None]
        return bool(_only(self._hosting, fixed).violations(guest))

    def _note_if_only_grouped(self, guest: Instance, ties: list[Refusal]) -> None:
        if [each.rule for each in ties] == [ServerGroupAntiAffinityFilter.__name__]:
            index = self._state.constraints.feasibility
            if all(
                rule.monotone
                for rule in index.feasible_hosts(self._cluster.request(guest)).dynamic_filters
            ):
                self._only_grouped.add(guest.id)


def _only(manager: FilterManager, rules: list[Filter]) -> FilterManager:
    narrowed = copy(manager)
    narrowed.filters, narrowed.policies = rules, []
    return narrowed
