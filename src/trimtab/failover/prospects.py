"""Tell a stranded guest that lacks room from one that no amount of room would let restart."""

from collections.abc import Collection
from copy import copy

import numpy as np

from trimtab.filters import affinity, placement, service
from trimtab.filters.base import Refusal
from trimtab.filters.feasible_hosts import FeasibilityIndex
from trimtab.filters.manager import FilterManager, judge
from trimtab.model.request import Request

# A host that is too small or out of service is room that the cloud lacks.
_ABOUT_ROOM = (placement.Units, placement.Up, placement.Enabled, service.ComputeFilter)
_ABOUT_OTHER_GUESTS = (
    affinity.ServerGroupAntiAffinityFilter,
    affinity.ServerGroupAffinityFilter,
    affinity.DifferentHostFilter,
)


class NeverRestarts(Refusal):
    """The reason of a guest that is stranded however much room the other hosts have."""


class Prospects:
    """Says whether more room could help a guest. In doubt, the answer is that it could."""

    def __init__(self, manager: FilterManager) -> None:
        self._hosts, narrowed = manager.cluster.hosts, copy(manager)
        narrowed.filters = [rule for rule in manager.filters if not isinstance(rule, _ABOUT_ROOM)]
        self._index = FeasibilityIndex(narrowed, np.ones(len(self._hosts), dtype=bool))

    def could_room_help(self, request: Request, lost: Collection[int]) -> bool:
        """`lost` has the hosts that have failed. A cloud that has no other host lacks room."""
        feasible = self._index.feasible_hosts(request)
        allowed = feasible.hosts.mask.copy()
        allowed[list(lost)] = False
        rules = [rule for rule in feasible.dynamic_filters if isinstance(rule, _ABOUT_OTHER_GUESTS)]
        hosts = (self._hosts[at] for at in np.flatnonzero(allowed))
        is_alone = len(lost) == len(self._hosts)
        return is_alone or any(not judge(rules, request, host) for host in hosts)
