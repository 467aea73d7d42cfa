"""Which hosts a request may have, which of them the weighers prefer, and why there is none."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace as edited
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from trimtab.filters.affinity import ServerGroupAffinityFilter, ServerGroupAntiAffinityFilter
from trimtab.filters.base import Filter, Refusal
from trimtab.filters.catalogue import ALWAYS
from trimtab.filters.huge_pages import OrdinaryMemory
from trimtab.filters.manager import FilterManager, applies, judge
from trimtab.filters.movability import TENANTS_BLOCKERS
from trimtab.filters.prefilters import ZonePin
from trimtab.model.cluster import Cluster
from trimtab.model.host_facts import Cpu, Inventories, Membership
from trimtab.model.host_state import HostState
from trimtab.model.plan import Rules
from trimtab.model.request import Request
from trimtab.model.snapshot import Host, Instance, ServerGroup
from trimtab.scheduler.weighers import HostScores
from trimtab.text import counted

NOWHERE = ""  # The host of a guest that is yet to be placed.
# The host itself checks the hard groups once more.
_EVEN_IF_FORCED = (*ALWAYS, ServerGroupAffinityFilter, ServerGroupAntiAffinityFilter)
_REQUEST = "the request"
FORCING_HINTS = ("force_hosts", "force_nodes", "ignore_hosts")
# Nova's API has dealt with these before it asks the scheduler, or does not mind them.
_NOT_THE_SCHEDULERS = (
    "state",
    "task_state",
    "locked",
    "optimize",
    "unverified",
    *TENANTS_BLOCKERS,
)


class Target(NamedTuple):
    """The hosts that a request is narrowed to. Empty means any."""

    hosts: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()  # Hypervisors' names.
    ignored: tuple[str, ...] = ()
    forced: bool = False  # The filters are skipped. Placement and hard groups still hold.

    def with_hints(self, hints: Mapping[str, list[str]]) -> "Target":
        """Nova has these three only internally. A host that is named outright wins."""
        hosts, nodes, ignored = (
            tuple(name.strip() for text in hints.get(key, ()) for name in text.split(",") if name)
            for key in FORCING_HINTS
        )
        if self.hosts or self.nodes:
            return self._replace(ignored=ignored)
        return Target(hosts, nodes, ignored, forced=bool(hosts or nodes))

    def allows(self, host: HostState) -> bool:
        node = host.record.capabilities.hypervisor_hostname or host.name
        return (
            host.name not in self.ignored
            and (not self.hosts or host.name in self.hosts)
            and (not self.nodes or node in self.nodes)
        )


ANY_HOST = Target()


class FilterStep(NamedTuple):
    """One rule of the filter chain, with the number of hosts that are left after it."""

    rule: str
    left: int  # Hosts.
    example: str | None = None  # Why it refused one of the others.

    def __str__(self) -> str:
        subject = "The request" if self.rule == _REQUEST else f"The rule {self.rule}"
        refused = f" It refuses {self.example}." if self.example else ""
        return f"{subject} leaves {counted(self.left, 'host')}.{refused}"


def refusing_steps(stages: Sequence[FilterStep]) -> list[str]:
    """Sentences on each step that leaves fewer hosts than the step before it."""
    return [str(step) for before, step in pairwise(stages) if step.left < before.left]


class Scheduler:
    """A model of nova-scheduler, which filters a cluster's hosts for a request."""

    def __init__(self, cluster: Cluster) -> None:
        """Raises InputError if a filter is unknown."""
        self.cluster, self._manager = cluster, FilterManager(cluster, Rules(allow_unverified=True))
        record = Host(NOWHERE, 0, 0, 0)
        facts = (
            Membership((), cluster.settings.default_availability_zone),
            Inventories(record),
            Cpu({}),
        )
        self._nowhere = HostState(-1, record, *facts, cluster.demand)
        aggregates = cluster.snapshot.aggregates
        self.named_zones = {each.metadata.get("availability_zone") for each in aggregates}

    def boot_request(self, guest: Instance, group: ServerGroup | None = None) -> Request:
        return Request(guest, self.cluster.demand(guest), group, self._nowhere, "cold")

    def rules(self, request: Request, forced: bool = False) -> list[Filter]:
        is_new = request.source is self._nowhere
        # To Nova, a zone that no aggregate names restricts nothing.
        is_pinned = request.instance.pinned_availability_zone in self.named_zones
        return [
            rule
            for rule in self._manager.filters
            if not (is_new and rule.moves_only)
            and not isinstance(rule, OrdinaryMemory)  # Nova has no such rule.
            and (is_pinned or not isinstance(rule, ZonePin))
            and (not forced or type(rule) in _EVEN_IF_FORCED)
        ]

    def shortlist(
        self, request: Request, target: Target = ANY_HOST, rules: list[Filter] | None = None
    ) -> "Shortlist":
        hosts = self.cluster.hosts
        stages = [FilterStep("hosts", len(hosts))]
        named = [host for host in hosts if target.allows(host) and host is not request.source]
        if len(named) < len(hosts):
            stages.append(FilterStep(_REQUEST, len(named)))
        for refusal in self.blockers(request):
            return Shortlist(self.cluster, request, [], [], [*stages, _none_left(refusal)])
        rules = self.rules(request, target.forced) if rules is None else rules
        for rule in rules:
            if not named:
                break
            named, example = _filtered(rule, request, named)
            if example or type(rule) not in ALWAYS:
                stages.append(FilterStep(rule.name, len(named), example))
        return Shortlist(self.cluster, request, named, rules, stages)

    def blockers(self, request: Request) -> list[Refusal]:
        """Why no host will do, whatever it is like."""
        found = [r for r in self._manager.blockers(request) if r.rule not in _NOT_THE_SCHEDULERS]
        if request.source is self._nowhere:
            return [each for each in found if each.rule != "accelerator"]  # It only bars moves.
        return found


class Shortlist:
    """The hosts that take a request. `admit` changes the cluster."""

    def __init__(
        self,
        cluster: Cluster,
        request: Request,
        hosts: list[HostState],
        rules: list[Filter],
        stages: list[FilterStep],
    ) -> None:
        self.request, self.hosts, self.stages, self._cluster = request, hosts, stages, cluster
        self.dynamic_filters = [
            r for r in rules if applies(r, request) and r.host_facts(request) is None
        ]
        self.stopped_by: dict[str, list[Refusal]] = {}  # The hosts that `admit` has filled.
        self._open = np.ones(len(hosts), dtype=bool)
        self._position = {host.name: position for position, host in enumerate(hosts)}
        self._scores: HostScores | None = None

    def winners(self) -> list[HostState]:
        """Those with the best score, in the snapshot's order."""
        if not self._open.any():
            return []
        self._scores = self._scores or HostScores(self._cluster.settings, self.request, self.hosts)
        return [self.hosts[at] for at in self._scores.best(np.flatnonzero(self._open))]

    def admit(self, guest: Instance, host: HostState) -> None:
        """Put a new guest that is like the request's on a host."""
        self._cluster.instances[guest.id] = guest = replace(guest, host=host.name)
        host.add(guest)
        affected = [host]
        if group := self.request.group:
            members = (*group.members, guest.id)
            self.request = edited(self.request, group=replace(group, members=members))
            if group.policy == "affinity":
                affected = [self.hosts[at] for at in np.flatnonzero(self._open)]
        for each in affected:
            if refusals := judge(self.dynamic_filters, self.request, each):
                self._open[self._position[each.name]] = False
                self.stopped_by[each.name] = refusals
        if self._scores:
            self._scores.measure(self.request, self._position[host.name])

    def account(self) -> str:
        """How many hosts there are, and which rules refuse them."""
        hosts = f"The cloud has {counted(self.stages[0].left, 'host')}."
        return " ".join([hosts, *refusing_steps(self.stages)])


def _none_left(refusal: Refusal) -> FilterStep:
    return FilterStep(refusal.rule, 0, f"every host: {refusal.reason}")


def _filtered(
    rule: Filter, request: Request, hosts: Sequence[HostState]
) -> tuple[list[HostState], str | None]:
    """Hosts that agree on all that the rule reads are asked about once."""
    if not applies(rule, request):
        return list(hosts), None
    kind_of: Callable[[HostState], Hashable] = attrgetter(*(rule.host_facts(request) or ("name",)))
    kinds = [kind_of(host) for host in hosts]
    examples = dict(zip(reversed(kinds), reversed(hosts), strict=True))
    refused = {
        kind: found for kind in examples if (found := judge([rule], request, examples[kind]))
    }
    first = next((kind for kind in kinds if kind in refused), None)
    return (
        [host for host, kind in zip(hosts, kinds, strict=True) if kind not in refused],
        f"{examples[first].name}: {refused[first][0].reason}" if refused else None,
    )
