"""Bring guests back within their rules."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from trimtab.filters.base import Refusal
from trimtab.filters.reach import Mask
from trimtab.model.plan import Unresolved
from trimtab.model.snapshot import ServerGroup
from trimtab.planner.schedule import Relocation
from trimtab.search.repair import Repair
from trimtab.strategies.base import Proposal
from trimtab.strategies.left_alone import left_alone
from trimtab.strategies.relocating import Relocating, UrgentParameters, tally
from trimtab.text import counted, listed


class PolicyRepair(Relocating[UrgentParameters]):
    """Bring guests back within their rules with few moves, and then their soft groups."""

    name = "policy_repair"
    parameters_type = UrgentParameters

    @classmethod
    def for_part(cls, given: Mapping[str, Any], hosts: Container[str]) -> dict[str, Any] | None:
        return {**given, "ignore_soft_groups": True}

    def propose(self) -> Proposal:
        cluster, chosen = self.cluster, self.selection.hosts
        evacuation = self.evacuation(may_displace=True)
        repair = Repair(self.board, evacuation, self.patience // 5)
        repair.survey(np.array([host.name in chosen for host in cluster.hosts], dtype=bool))
        groups = [
            group
            for group in cluster.snapshot.server_groups
            if any(host.name in chosen for host in cluster.headcount(group))
        ]
        repair.mend(groups)
        soft = [] if self.parameters.ignore_soft_groups else list(filter(repair.is_unkept, groups))
        for group in soft:
            repair.mend_soft(group)
        moves = self.relocations(evacuation, repair.mended.get)
        wrong = dict(repair.still_wrong())
        unresolved = [self._unmended(row, found, evacuation.open) for row, found in wrong.items()]
        for group in filter(repair.is_split, groups):
            rows = [repair.row_of(guest.id) for guest in cluster.members(group)]
            rows = [row for row in rows if row not in wrong]
            unresolved += self._apart(group, rows, evacuation.open)
        warnings = []
        if unkept := [group.name or group.id for group in soft if repair.is_unkept(group)]:
            warnings.append(f"No move was found that keeps these soft groups: {listed(unkept)}.")
        summary = self._summary(moves, unresolved)
        return self.with_loads(Proposal(summary, moves, [], unresolved, warnings))

    def _summary(self, moves: list[Relocation], unresolved: list[Unresolved]) -> str:
        chosen = self.selection.hosts
        remarks = [] if self.effort.hasty else left_alone(self.filter_manager, chosen)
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

    def _apart(self, group: ServerGroup, rows: list[int], open_hosts: Mask) -> list[Unresolved]:
        """Every member of a split group breaks its rule, as `check` counts."""
        cluster, found = self.cluster, []
        hosts = sorted(cluster.headcount(group), key=lambda host: host.name)
        names = listed(host.name for host in hosts)
        split = f"its affinity group {group.name or group.id} is spread over {names}"
        faults = [Refusal("group_split", split)]
        theirs = open_hosts & np.isin(np.arange(len(open_hosts)), [host.index for host in hosts])
        for row in rows:
            if cluster.host_of(self.census.guests[row]).name not in self.selection.hosts:
                continue
            piece = self.board.piece(row)
            is_free = piece and any(not self.refusals(piece.request, host) for host in hosts)
            why = "moving it would leave the group split" if is_free else None
            found.append(self._unmended(row, faults, theirs, why))
        return found

    def _unmended(
        self, row: int, faults: list[Refusal], open_hosts: Mask, why: str | None = None
    ) -> Unresolved:
        guest = self.census.guests[row]
        host = self.cluster.host_of(guest).name
        if host != guest.host:
            why = "it has just moved"
        why = why or self.why_it_stays(row, open_hosts)
        reason = f"{guest.label} breaks a rule on {host}: {faults[0]}. It stays: {why}."
        return Unresolved(host=host, instance=guest.id, reason=reason)
