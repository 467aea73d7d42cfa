"""What the rules say of each guest that would have to restart on another host."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from trimtab.filters.affinity import ServerGroupAntiAffinityFilter
from trimtab.filters.base import Filter, Refusal
from trimtab.filters.catalogue import ALWAYS, BUILT_IN
from trimtab.filters.counts import AggregateNumInstancesFilter, NumInstancesFilter
from trimtab.filters.feasible_hosts import FeasibilityIndex, FeasibleHosts, HostSet, Mask
from trimtab.filters.huge_pages import OrdinaryMemory
from trimtab.filters.manager import FilterManager
from trimtab.filters.movability import TENANTS_BLOCKERS
from trimtab.filters.numa import NumaFit
from trimtab.filters.placement import Capacity
from trimtab.limits import GROUP_MEMBERS
from trimtab.model.demand import COMMON_CLASSES, Demand
from trimtab.model.host_state import HostState
from trimtab.model.plan import Rules
from trimtab.model.request import Request
from trimtab.model.scheduler_settings import SchedulerSettings
from trimtab.model.snapshot import Instance

Amounts = tuple[float, ...]  # vCPUs, MB, GB and guests.

_STOP_AN_EVACUATION = frozenset(
    {"group_filter_not_enabled", "group_weigher_not_enabled", "bad_request"}
    | {"accelerator", "unverified", "sriov_port", "encrypted_volume", *TENANTS_BLOCKERS}
)
_COUNTING = (NumInstancesFilter, AggregateNumInstancesFilter)
_BUILT_IN = {*ALWAYS, *BUILT_IN.values(), NumaFit, OrdinaryMemory}


def restart_rules(allow_unverified: bool, scheduler: SchedulerSettings | None = None) -> Rules:
    """For a restart, the one opt-in also covers SR-IOV ports and encrypted volumes."""
    return Rules(
        scheduler,
        allow_unverified=allow_unverified,
        allow_sriov_ports=allow_unverified,
        allow_encrypted_volumes=allow_unverified,
    )


def restart_blockers(manager: FilterManager, request: Request) -> list[Refusal]:
    """Why no host will do for an evacuation of this guest, whatever its state."""
    found = [each for each in manager.blockers(request) if each.rule in _STOP_AN_EVACUATION]
    if request.demand.setting("tpm_version"):
        found.append(Refusal("vtpm", "Nova does not evacuate a guest with a vTPM"))
    return found


@dataclass(eq=False, slots=True)
class Kind:
    """Guests of one size that may go to the same hosts."""

    hosts: HostSet
    demand: Amounts
    required: Amounts  # What a host must have free: -inf of a class that they do not request.
    fitting: list[int] | None = None  # The hosts with room for one of them, roomiest first.
    choices: int | None = None  # The length of `fitting`, which is often all that is needed.


@dataclass(eq=False, slots=True)
class Evacuee:
    """A guest that must leave a failed host."""

    request: Request
    kind: Kind
    rules: Sequence[Filter]  # Those that neither the kind's hosts nor the room stand for.
    barred: list[Refusal]  # Why no host will ever do.

    def most_refusals(self) -> float:
        """An upper bound on the number of hosts that its `rules` refuse."""
        group = self.request.group
        if group and [*map(type, self.rules)] == [ServerGroupAntiAffinityFilter]:
            return 2 * len(group.members)  # A member in flight is on two hosts.
        return math.inf if self.rules else 0


class Evacuees:
    """Makes each guest's `Evacuee`, and keeps it for as long as it holds."""

    def __init__(self, manager: FilterManager, in_service: Mask) -> None:
        self._manager, self._cluster = manager, manager.cluster
        self._index = FeasibilityIndex(manager, in_service)
        self._all_built_in = {type(rule) for rule in manager.filters} <= _BUILT_IN
        self.kinds: dict[tuple[HostSet, Amounts], Kind] = {}
        self._shared: dict[tuple[FeasibleHosts, Demand], tuple[Kind, list[Filter]]] = {}
        self._barred: dict[object, list[Refusal]] = {}
        self._known: dict[str, Evacuee] = {}
        self._feasible: dict[Evacuee, FeasibleHosts] = {}  # Of those that have rules.

    def of(self, guest: Instance) -> Evacuee:
        found = self._known.get(guest.id)
        if found is None or not self._follow(found, guest):
            found = self._known[guest.id] = self._new(guest)
        if found.rules:  # Then the moves of other guests may pin it.
            pins = self._index.pins(found.request, self._feasible[found])
            found.barred = self._blockers(found.request) + pins
        return found

    def _follow(self, known: Evacuee, guest: Instance) -> bool:
        """Note the host that the guest is on now. False if the verdicts may differ from there."""
        request, source = known.request, self._cluster.host_of(guest)
        if source is not request.source and self._is_alike(request.source, source):
            request.source = source
        return source is request.source and (self._all_built_in or not known.rules)

    def _new(self, guest: Instance) -> Evacuee:
        request = self._cluster.request(guest, "cold")
        feasible, demand = self._index.feasible_hosts(request), request.demand
        if (shared := self._shared.get((feasible, demand))) is None:
            is_common = demand.resources.keys() <= {*COMMON_CLASSES}
            counted = (*_COUNTING, Capacity) if is_common else ()
            rules = [rule for rule in feasible.dynamic_filters if type(rule) not in counted]
            shared = self._shared[feasible, demand] = self._kind(feasible.hosts, demand), rules
        kind, rules = shared
        if guest.id in self._cluster.in_flight:
            rules = list(feasible.dynamic_filters)
        found = Evacuee(request, kind, rules, self._blockers(request))
        if rules:
            self._feasible[found] = feasible
        return found

    def _blockers(self, request: Request) -> list[Refusal]:
        """Those that stop an evacuation, which guests of one flavor and image mostly share."""
        guest, policy = request.instance, request.group and request.group.policy
        is_huge = request.group and len(request.group.members) > GROUP_MEMBERS
        own = (guest.unverified, guest.unreadable, guest.sriov_ports, guest.has_encrypted_volume)
        key = (request.demand, policy, is_huge, *own)
        if (found := self._barred.get(key)) is None:
            found = self._barred[key] = restart_blockers(self._manager, request)
        return found

    def _is_alike(self, one: HostState, other: HostState) -> bool:
        """Whether it makes no difference to an evacuation which of them a guest leaves."""
        first, second = one.record, other.record
        same = first.cell == second.cell and first.storage_domain == second.storage_domain
        same = same and one.cpu.info.get("arch") == other.cpu.info.get("arch")
        same = same and one.membership.segments == other.membership.segments
        return same and self._all_built_in

    def _kind(self, hosts: HostSet, demand: Demand) -> Kind:
        required = (*[demand.resources.get(name, -math.inf) for name in COMMON_CLASSES], 1)
        if (kind := self.kinds.get((hosts, required))) is None:
            amounts = tuple([max(amount, 0) for amount in required])
            kind = self.kinds[hosts, required] = Kind(hosts, amounts, required)
        return kind
