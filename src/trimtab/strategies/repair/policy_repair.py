"""Bring guests back within their rules."""

from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from trimtab.filters.base import Refusal
from trimtab.filters.feasible_hosts import Mask
from trimtab.load.measures import CPU, RAM, STRAINED, measure
from trimtab.model.plan import Unresolved
from trimtab.model.snapshot import ServerGroup
from trimtab.planner.schedule import Relocation
from trimtab.search.constraints import Limit
from trimtab.search.goals.shared_domains import SharedDomains
from trimtab.search.goals.unkept_soft_groups import UnkeptSoftGroups
from trimtab.search.goals.violations import Violations
from trimtab.search.objective import Objective
from trimtab.search.state import Assignment, Movable
from trimtab.strategies.base import Proposal
from trimtab.strategies.evacuate.blockers import Blockers
from trimtab.strategies.evacuate.relocating import Relocating, UrgentParameters, tally
from trimtab.strategies.repair.left_alone import left_alone
from trimtab.strategies.repair.spreading import add_spreading
from trimtab.text import counted, listed

_CPU_FOR_A_SOFT_GROUP = 80.0  # The percentage that a destination may reach.


class PolicyRepair(Relocating[UrgentParameters]):
    """Bring guests back within their rules with few moves, and then their soft groups."""

    name = "policy_repair"
    parameters_type = UrgentParameters
    works_in_parts = True

    @classmethod
    def for_subcluster(
        cls, given: Mapping[str, Any], hosts: Container[str]
    ) -> dict[str, Any] | None:
        return {**given, "ignore_soft_groups": True}

    def propose(self) -> Proposal:
        cluster, chosen = self.cluster, self.selection.hosts
        state = self.relocating_state(may_displace=True)
        groups = [
            group
            for group in cluster.snapshot.server_groups
            if any(host.name in chosen for host in cluster.headcount(group))
        ]
        in_scope = np.array([host.name in chosen for host in cluster.hosts], dtype=bool)
        cost = self.cost(state)
        goal = Violations(state, cost, in_scope, groups)
        soft_groups = [] if self.parameters.ignore_soft_groups else groups
        limits, spread = self._limits_for_soft_groups(), self.filter_manager.spread
        soft = UnkeptSoftGroups(state, soft_groups, limits)
        shared = [SharedDomains(state, spread, limits)] if spread else []
        preferences = [shared, *self.relocating_preferences(state)]
        found = self.solve(Objective(goal, cost, preferences, [*shared, soft]))

        def purpose(guest: Movable) -> str | None:
            if spread and (among := shared[0].reasons.get(guest)):
                return f"Spreads {among.label} by {spread.domains.key}"
            return _purpose(goal, soft, guest)

        proposal = self.proposal_for(state, found, purpose)
        wrong, blockers = goal.faults.remaining(), self.blockers(state)
        unresolved = [
            self._unmended(blockers, row, each, state.open) for row, each in wrong.items()
        ]
        for group in filter(goal.is_split, groups):
            rows = [self.table.row_of[guest.id] for guest in cluster.members(group)]
            unresolved += self._apart(state, group, [row for row in rows if row not in wrong])
        if unkept := listed(group.name or group.id for group in soft.unkept()):
            proposal.warnings.insert(
                0, f"No move was found that keeps these soft groups: {unkept}."
            )
        proposal.summary, proposal.unresolved = (
            self._summary(proposal.moves, unresolved),
            unresolved,
        )
        if spread:
            add_spreading(self, spread, proposal)
        return proposal

    def _limits_for_soft_groups(self) -> list[Limit]:
        """A soft group is only a preference, so it takes no host near its limits."""
        limits = []
        for metric, percent in ((CPU, _CPU_FOR_A_SOFT_GROUP), (RAM, STRAINED)):
            if (load := measure(self.table, metric)).is_mostly_known:
                limits.append(Limit(load, percent))
            elif load.low.any():
                limits.append(Limit(replace(load, high=load.low), STRAINED))
        return limits

    def _summary(self, moves: list[Relocation], unresolved: list[Unresolved]) -> str:
        chosen = self.selection.hosts
        remarks = [] if self.budget.first_solution else left_alone(self.filter_manager, chosen)
        where = " in the scope" if len(chosen) < len(self.cluster.hosts) else ""
        if unresolved:
            verdict = f"{counted(len(unresolved), 'guest')} cannot be brought within the rules."
        elif remarks:
            verdict = f"No {'other ' if moves else ''}guest{where} needs a repair."
        else:
            verdict = (
                f"Every rule holds{where}." if moves else f"Every guest{where} is within its rules."
            )
        count = [f"The plan has {tally(moves)}."] if moves else []
        return " ".join([verdict, *count, *remarks])

    def _apart(self, state: Assignment, group: ServerGroup, rows: list[int]) -> list[Unresolved]:
        """Every member of a split group breaks its rule, as `check` counts."""
        cluster, blockers, found = self.cluster, self.blockers(state), []
        hosts = sorted(cluster.headcount(group), key=lambda host: host.name)
        names = listed(host.name for host in hosts)
        split = f"its affinity group {group.name or group.id} is spread over {names}"
        faults = [Refusal("group_split", split)]
        theirs = state.open & (state.members(group) > 0)
        for row in rows:
            if cluster.host_of(self.table.guests[row]).name not in self.selection.hosts:
                continue
            guest = state.movable(row)
            is_free = guest and any(not self.refusals(guest.request, host) for host in hosts)
            why = "moving it would leave the group split" if is_free else None
            found.append(self._unmended(blockers, row, faults, theirs, why))
        return found

    def _unmended(
        self,
        blockers: Blockers,
        row: int,
        faults: list[Refusal],
        open_hosts: Mask,
        why: str | None = None,
    ) -> Unresolved:
        guest = self.table.guests[row]
        host = self.cluster.host_of(guest).name
        if host != guest.host:
            why = "it has just moved"
        why = why or blockers.why_it_stays(row, open_hosts)
        reason = f"{guest.label} breaks a rule on {host}: {faults[0]}. It cannot be moved: {why}."
        return Unresolved(host=host, instance=guest.id, reason=reason)


def _purpose(goal: Violations, soft: UnkeptSoftGroups, guest: Movable) -> str | None:
    """None for a guest that only makes room."""
    host = guest.request.source.name
    if group := soft.reasons.get(guest):
        return f"Keeps {group.policy} group {group.name or group.id}"
    if group := goal.joined.get(guest):
        return f"Joins affinity group {group.name or group.id}"
    if (mended := goal.mended.get(guest)) is None:
        return None
    if mended.is_misplaced:
        return f"On {host}, {mended.faults[0]}"
    if ties := goal.faults.not_of_room(mended.faults):
        return f"Mends {host}, where {ties[0]}"
    return f"Relieves {host}, which is overfull ({mended.faults[0].rule})"
