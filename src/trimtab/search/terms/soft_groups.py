"""Keep to soft server groups where that costs nothing."""

import math

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.guest_table import Floats
from trimtab.model.cluster import Cluster
from trimtab.model.snapshot import ServerGroup
from trimtab.search.objective import Term
from trimtab.search.state import Movable

SOFT_POLICIES = ("soft-affinity", "soft-anti-affinity")


def misplaced_pairs(cluster: Cluster, group: ServerGroup) -> int:
    """The pairs of a soft group's members that are together, or apart, against its policy."""
    counts = cluster.headcount(group).values()
    together = sum(math.comb(count, 2) for count in counts)
    return math.comb(sum(counts), 2) - together if group.policy == "soft-affinity" else together


class SoftGroups(Term):
    """The pairs of members that are together, or apart, against their soft group's policy."""

    selects_guests = True

    def value(self) -> float:
        cluster = self.state.cluster
        groups = (each for each in cluster.snapshot.server_groups if each.policy in SOFT_POLICIES)
        return sum(misplaced_pairs(cluster, group) for group in groups)

    def applies_to(self, guest: Movable) -> bool:
        return guest.request.group is not None and guest.request.group.policy in SOFT_POLICIES

    is_specific_to = applies_to

    def delta(self, guest: Movable, hosts: Indexes) -> Floats:
        group = guest.request.group
        assert group is not None
        members = self.state.members(group)
        joined: Floats = members[hosts] - (members[guest.source] - 1)
        return -joined if group.policy == "soft-affinity" else joined

    def least_deltas(self, host: int, rows: Indexes) -> Floats:
        state, least = self.state, np.zeros(len(rows))
        for at, row in enumerate(rows.tolist()):
            group = state.cluster.group_of.get(state.table.guests[row].id)
            if group and group.policy in SOFT_POLICIES:
                members = state.members(group)
                left = members[host] - 1
                if group.policy == "soft-affinity":
                    least[at] = left - np.delete(members, host).max(initial=0)
                else:
                    least[at] = -left
        return least
