"""N+1: if one host failed, where could its guests restart?

A restart is an evacuation. The scheduler's rules hold; locks, manners and the limits of a live
migration do not. A guest counts as safe only when a place was found for it beside all the others.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

import numpy as np

from trimtab.filters.base import Filter, Refusal
from trimtab.filters.catalogue import ALWAYS, BUILT_IN
from trimtab.filters.counts import AggregateNumInstancesFilter, NumInstancesFilter, guest_limits
from trimtab.filters.feasible_hosts import FeasibilityIndex, HostSet, Indexes, Mask
from trimtab.filters.manager import FilterManager, judge
from trimtab.filters.movability import TENANTS_BLOCKERS
from trimtab.filters.placement import Capacity
from trimtab.limits import GROUP_MEMBERS
from trimtab.model.cluster import Cluster
from trimtab.model.demand import COMMON_CLASSES, Demand
from trimtab.model.host_state import HostState
from trimtab.model.plan import Rules
from trimtab.model.request import Request
from trimtab.model.snapshot import Instance

Amounts = tuple[float, ...]  # vCPUs, MB, GB and guests.

_STOP_AN_EVACUATION = frozenset(
    {"group_filter_not_enabled", "group_weigher_not_enabled", "bad_request"}
    | {"accelerator", "unverified", *TENANTS_BLOCKERS}
)
_COUNTING = (NumInstancesFilter, AggregateNumInstancesFilter)
_BUILT_IN = {*ALWAYS, *BUILT_IN.values()}
_NEAR_MISSES_WEIGHED = 3
_PLACEMENTS_RETRIED = 300  # For one host, so one with few guests gets many tries.
_MOST_STRANDED_TO_RETRY = 4  # With more, another order seldom saves them all.


class Restart(NamedTuple):
    """What would become of one host's guests."""

    placed: list[tuple[Instance, int]]  # With a host's index, in an order that is legal.
    stranded: list[Instance]


@dataclass(eq=False, slots=True)
class _Kind:
    """Guests of one size that may go to the same hosts."""

    hosts: HostSet
    takes: Amounts
    needs: Amounts  # The same, but a class that they do not ask for may be overfull.
    fitting: list[int] | None = None  # The hosts with room for one of them, roomiest first.


@dataclass(eq=False, slots=True)
class _Evacuee:
    request: Request
    kind: _Kind
    rules: Sequence[Filter]  # Those that neither the kind's hosts nor the room stand for.
    barred: list[Refusal]  # Why no host will ever do.


@dataclass(slots=True)
class _Attempt:
    placed: list[tuple[_Evacuee, int]] = field(default_factory=list)
    stranded: list[_Evacuee] = field(default_factory=list)


class Failover:
    """Answers for the cluster as it stood at the last `look`, whatever moves led there."""

    def __init__(self, cluster: Cluster, *, allow_unverified: bool = True) -> None:
        self._cluster, self._hosts = cluster, cluster.hosts
        self._manager = FilterManager(cluster, Rules(allow_unverified=allow_unverified))
        self._in_service = np.array([host.record.in_service for host in self._hosts], dtype=bool)
        self._index = FeasibilityIndex(self._manager, self._in_service)
        self._limits = guest_limits(self._manager.filters, self._hosts)
        self._all_built_in = {type(rule) for rule in self._manager.filters} <= _BUILT_IN
        self._kinds: dict[tuple[HostSet, Demand], _Kind] = {}
        self._alike: dict[tuple[HostSet, Amounts], _Kind] = {}
        self._uncounted: dict[tuple[tuple[Filter, ...], Demand], list[Filter]] = {}
        self._barred: dict[object, list[Refusal]] = {}
        self._evacuees: dict[str, _Evacuee] = {}
        self._room: list[Amounts] = [()] * len(self._hosts)
        self._table = np.zeros((len(self._hosts), len(COMMON_CLASSES) + 1))
        self.look()

    def look(self, changed: Iterable[int] | None = None, *, closed: Mask | None = None) -> None:
        """Take in the moves on these hosts, or on all. `closed` hosts take no guest."""
        for index in range(len(self._hosts)) if changed is None else changed:
            host = self._hosts[index]
            used, capacity = host.used, host.inventories.capacity
            free = [math.floor(capacity[name]) - used.get(name, 0) for name in COMMON_CLASSES]
            self._table[index] = self._room[index] = (*free, self._limits[index] - len(host.guests))
        self._open = self._in_service if closed is None else self._in_service & ~closed
        self._by_room = np.argsort(
            -self._table[:, COMMON_CLASSES.index("MEMORY_MB")], kind="stable"
        )
        self._ranked: dict[HostSet, Indexes] = {}
        for kind in self._alike.values():
            kind.fitting = None

    def restart(self, host: int) -> Restart:
        """The hardest guests first. If some find no place, again with those at the front."""
        hopeful, hopeless = [], []
        for guest in self._hosts[host].guests.values():
            evacuee = self._evacuee(guest)
            if evacuee.barred or self._fitting(evacuee.kind) in ([], [host]):
                hopeless.append(evacuee)
            else:
                hopeful.append(evacuee)
        hopeful.sort(key=_hardest_first)
        best = last = self._attempt(host, hopeful, tightly=False)
        for retry in range(3 + _PLACEMENTS_RETRIED // (len(hopeful) + 1)):
            if not 0 < len(best.stranded) <= _MOST_STRANDED_TO_RETRY:
                break
            if retry:
                others = [evacuee for evacuee, _ in last.placed]
                if retry > 2:  # Or the same few orders would come round again and again.
                    Random(retry).shuffle(others)
                hopeful = last.stranded + others
            last = self._attempt(host, hopeful, tightly=retry % 3 != 1)
            best = min(best, last, key=lambda attempt: len(attempt.stranded))
        hopeless.sort(key=_hardest_first)
        return Restart(
            [(evacuee.request.instance, at) for evacuee, at in best.placed],
            [evacuee.request.instance for evacuee in hopeless + best.stranded],
        )

    def allowed_hosts(self, guest: Instance) -> Mask | None:
        """The hosts that the rules allow it, given room. None if room cannot help."""
        evacuee = self._evacuee(guest)
        return None if evacuee.barred else evacuee.kind.hosts.mask

    def why_stranded(self, guest: Instance) -> Refusal:
        evacuee = self._evacuee(guest)
        if evacuee.barred:
            return evacuee.barred[0]
        allowed = self._others(guest, self._ranked_hosts(evacuee.kind.hosts).tolist())
        usable = allowed or self._others(guest, self._by_room[self._open[self._by_room]].tolist())
        if not usable:
            return Refusal("no_other_host", "no other host is in service")
        near = (self._others(guest, self._fitting(evacuee.kind)) or usable)[:_NEAR_MISSES_WEIGHED]
        verdicts = ((self._manager.refusals(evacuee.request, host), host) for host in near)
        refusals, nearest = min(verdicts, key=lambda verdict: len(verdict[0]))
        if not refusals:
            return Refusal("crowded", "no place was found for it beside the host's other guests")
        lead = "no allowed host takes it" if allowed else "the rules allow no other host"
        return Refusal(refusals[0].rule, f"{lead}; on {nearest.name}, {refusals[0].reason}")

    def _others(self, guest: Instance, hosts: list[int]) -> list[HostState]:
        return [host for at in hosts if guest.id not in (host := self._hosts[at]).guests]

    def _attempt(self, failed: int, order: list[_Evacuee], *, tightly: bool) -> _Attempt:
        attempt = _Attempt()
        left: dict[int, Amounts] = {failed: (0, 0, 0, -1)}
        passed: dict[_Kind, int] = {}  # How many of a kind's hosts have no more room for it.
        shown = 0  # Moving guests in the cluster is slow, so it waits until a rule looks there.
        for evacuee, company in _in_parties(order):
            if evacuee.rules:
                for earlier, host in attempt.placed[shown:]:
                    self._cluster.move(earlier.request.instance, self._hosts[host])
                shown = len(attempt.placed)
            at = self._place_party(evacuee, company, left) if company else None
            if at is None and (at := self._place(evacuee, left, passed, tightly)) is None:
                attempt.stranded.append(evacuee)
                continue
            room, takes = left.get(at) or self._room[at], evacuee.kind.takes
            left[at] = (room[0] - takes[0], room[1] - takes[1], room[2] - takes[2], room[3] - 1)
            attempt.placed.append((evacuee, at))
        for evacuee, _ in attempt.placed[:shown]:
            self._cluster.move(evacuee.request.instance, evacuee.request.source)
        return attempt

    def _place(
        self, evacuee: _Evacuee, left: dict[int, Amounts], passed: dict[_Kind, int], tightly: bool
    ) -> int | None:
        kind, rooms = evacuee.kind, self._room
        hosts, (vcpus, ram, disk, _) = self._fitting(kind), kind.needs
        unbroken = True
        for position in range(passed.get(kind, 0), len(hosts)):
            at = hosts[~position if tightly else position]
            room = left.get(at) or rooms[at]
            if room[3] >= 1 and room[1] >= ram and room[0] >= vcpus and room[2] >= disk:
                if not evacuee.rules or self._accepts(evacuee, self._hosts[at]):
                    return at
                unbroken = False
            elif unbroken:
                passed[kind] = position + 1
        return None

    def _place_party(
        self, leader: _Evacuee, company: Sequence[_Evacuee], left: dict[int, Amounts]
    ) -> int | None:
        """A host for the leader that the guests who must follow it fit on as well."""
        wanted = np.sum([each.kind.takes for each in (leader, *company)], axis=0)
        hosts = self._ranked_hosts(leader.kind.hosts)
        for follower in company:
            hosts = hosts[follower.kind.hosts.mask[hosts]]
        for at in hosts[(self._table[hosts] >= wanted).all(axis=1)].tolist():
            roomy = at not in left or (left[at] >= wanted).all()
            if roomy and self._accepts(leader, self._hosts[at]):
                return int(at)
        return None

    def _accepts(self, evacuee: _Evacuee, host: HostState) -> bool:
        request = evacuee.request
        return request.instance.id not in host.guests and not judge(evacuee.rules, request, host)

    def _fitting(self, kind: _Kind) -> list[int]:
        if kind.fitting is None:
            hosts = self._ranked_hosts(kind.hosts)
            kind.fitting = hosts[(self._table[hosts] >= kind.needs).all(axis=1)].tolist()
        return kind.fitting

    def _ranked_hosts(self, hosts: HostSet) -> Indexes:
        if hosts not in self._ranked:
            self._ranked[hosts] = self._by_room[(hosts.mask & self._open)[self._by_room]]
        return self._ranked[hosts]

    def _evacuee(self, guest: Instance) -> _Evacuee:
        known = self._evacuees.get(guest.id)
        if known and not (known.rules or known.barred):  # Else others' moves may matter.
            if (source := self._cluster.host_of(guest)) is known.request.source:
                return known
            if self._is_alike(known.request.source, source):
                known.request.source = source
                return known
        request = self._cluster.request(guest, "cold")
        feasible, demand = self._index.feasible_hosts(request), request.demand
        if (rules := self._uncounted.get((feasible.dynamic_filters, demand))) is None:
            counted_here = (
                (*_COUNTING, Capacity) if demand.resources.keys() <= {*COMMON_CLASSES} else ()
            )
            rules = [rule for rule in feasible.dynamic_filters if type(rule) not in counted_here]
            self._uncounted[feasible.dynamic_filters, demand] = rules
        barred = self._blockers(request)
        if guest.id in self._cluster.in_flight:
            rules = list(feasible.dynamic_filters)
        if rules:
            barred = barred + self._index.pins(request, feasible)
        found = _Evacuee(request, self._kind(feasible.hosts, demand), rules, barred)
        self._evacuees[guest.id] = found
        return found

    def _blockers(self, request: Request) -> list[Refusal]:
        """Those that stop an evacuation, which guests of one flavor and image mostly share."""
        guest, policy = request.instance, request.group and request.group.policy
        is_huge = request.group and len(request.group.members) > GROUP_MEMBERS
        key = (request.demand, policy, is_huge, guest.unverified, guest.unreadable)
        if (found := self._barred.get(key)) is None:
            found = [o for o in self._manager.blockers(request) if o.rule in _STOP_AN_EVACUATION]
            if request.demand.setting("tpm_version"):
                found.append(Refusal("vtpm", "Nova does not evacuate a guest with a vTPM"))
            self._barred[key] = found
        return found

    def _is_alike(self, one: HostState, other: HostState) -> bool:
        """Whether it makes no difference to an evacuation which of them a guest leaves."""
        first, second = one.record, other.record
        same = first.cell == second.cell and first.storage_domain == second.storage_domain
        return same and self._all_built_in

    def _kind(self, hosts: HostSet, demand: Demand) -> _Kind:
        if (kind := self._kinds.get((hosts, demand))) is None:
            takes = (*(demand.resources.get(name, 0) for name in COMMON_CLASSES), 1)
            needs = (*(demand.resources.get(name, -math.inf) for name in COMMON_CLASSES), 1)
            kind = self._alike.setdefault((hosts, needs), _Kind(hosts, takes, needs))
            self._kinds[hosts, demand] = kind
        return kind


def _hardest_first(evacuee: _Evacuee) -> tuple[object, ...]:
    """Ids settle ties, so the way in which guests came to the host makes no difference."""
    kind, ident = evacuee.kind, evacuee.request.instance.id
    return not evacuee.rules, len(kind.fitting or ()), -kind.takes[1], -kind.takes[0], ident


def _in_parties(order: list[_Evacuee]) -> list[tuple[_Evacuee, Sequence[_Evacuee]]]:
    """A guest that a same_host hint names comes just before those who follow it, given with it."""
    hinting = [each for each in order if each.rules and each.request.instance.hint("same_host")]
    if not hinting:
        return [(each, ()) for each in order]
    by_id = {each.request.instance.id: each for each in order}
    parties = {each: [each] for each in order}
    for follower in hinting:
        named = (by_id[i] for i in follower.request.instance.hint("same_host") if i in by_id)
        own = parties[follower]
        if leader := next((each for each in named if parties[each] is not own), None):
            parties[leader] += own
            parties.update(dict.fromkeys(own, parties[leader]))
    distinct = {parties[each][0]: parties[each] for each in order}.values()
    return [(each, () if at else party[1:]) for party in distinct for at, each in enumerate(party)]
