"""Bring the members of soft server groups together, or apart."""

from collections.abc import Iterator, Sequence

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.guest_table import Floats
from trimtab.model.snapshot import ServerGroup
from trimtab.search.constraints import Limit
from trimtab.search.goals.gentle_limits import GentleLimits
from trimtab.search.objective import Goal
from trimtab.search.state import Assignment, Movable
from trimtab.search.terms.soft_groups import SOFT_POLICIES, SoftGroups, misplaced_pairs


class UnkeptSoftGroups(SoftGroups, Goal):
    """`SoftGroups` as a later goal, for some groups. Its moves keep to limits of their own."""

    makes_room = False

    def __init__(
        self, state: Assignment, groups: Sequence[ServerGroup], limits: Sequence[Limit]
    ) -> None:
        super().__init__(state)
        self._groups = {group.id: group for group in groups if group.policy in SOFT_POLICIES}
        self._limits = GentleLimits(state, limits)
        self.reasons: dict[Movable, ServerGroup] = {}  # For each move, the group that it helps.

    def unkept(self) -> list[ServerGroup]:
        return [each for each in self._groups.values() if misplaced_pairs(self.state.cluster, each)]

    def worst_hosts(self) -> list[int]:
        """First the hosts with most members that should part, or with fewest that should join."""
        ranks: dict[int, int] = {}
        for group in self.unkept():
            for host, count in self.state.cluster.headcount(group).items():
                if group.policy == "soft-affinity" or count > 1:
                    rank = count if group.policy == "soft-affinity" else -count
                    ranks[host.index] = min(rank, ranks.get(host.index, rank))
        return sorted(ranks, key=lambda host: (ranks[host], host))

    def gains(self, guest: Movable, hosts: Indexes) -> Floats:
        gains: Floats = -self.delta(guest, hosts) * self._limits.allow(guest, hosts)
        return gains

    def departures(self, host: int) -> Iterator[Movable]:
        """Its members of unkept groups, those with least RAM first."""
        state = self.state
        rows = state.table.rows_on(host).tolist()
        groups = [state.cluster.group_of.get(state.table.guests[row].id) for row in rows]
        members = [(r, g) for r, g in zip(rows, groups, strict=True) if g and g.id in self._groups]
        ram = state.dimensions.amounts(state.dimensions.column["MEMORY_MB"])
        for row, group in sorted(members, key=lambda member: ram[member[0]]):
            counts = state.members(group)
            if counts[host] == (1 if group.policy == "soft-anti-affinity" else np.sum(counts)):
                continue
            if (guest := state.movable(row)) and not guest.moved:
                yield guest
                if guest.moved:
                    self.reasons[guest] = group
