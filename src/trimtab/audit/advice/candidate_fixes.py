"""Guess which small changes might resolve an entry. `replanning.py` tests them."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from trimtab.audit.advice.changes import setting
from trimtab.filters.base import Refusal
from trimtab.filters.manager import judge
from trimtab.model.host_facts import Membership
from trimtab.model.host_state import HostState
from trimtab.model.plan import Change, Unresolved
from trimtab.model.request import Request
from trimtab.model.snapshot import Aggregate, Instance
from trimtab.strategies.base import Strategy
from trimtab.strategies.evacuate.relocating import Relocating
from trimtab.strategies.wording.refusals import SWITCHES

_GUESTS_OF_A_HOST = 2  # Of those that may move, and as many of those that may not.
_MATES = 4
_KINDS_OF_HOST = 12
_SAMPLE_OF_A_KIND = 4
_AGGREGATES_TRIED = 8
_RISKY = setting("ram_ceiling", None)  # Offered only if nothing else helps.
_SETTINGS = {rule: setting(name, True) for rule, name in SWITCHES.items()} | {
    "ram_ceiling": _RISKY,
    "cooldown": setting("cooldown", 0),
    "failure_cooldown": setting("failure_cooldown", 0),
    "failed_recently": setting("failure_cooldown", 0),
    "disable_live_migration": setting("disable_live_migration", False),
    "disable_cold_migration": setting("disable_cold_migration", False),
}


class CandidateFix(NamedTuple):
    """A set of changes that might resolve an entry, and that is yet to be tried."""

    changes: tuple[Change, ...]
    hosts: tuple[HostState, ...] = ()  # Where guests would go; those that it opens come first.


class CandidateFixes:
    """The strategy's cluster must be as the plan leaves it."""

    def __init__(self, strategy: Strategy[Any]) -> None:
        self._strategy, self._cluster = strategy, strategy.cluster
        self._nearby: dict[Membership, list[HostState]] = {}
        self._misfits: dict[str, list[Refusal]] = {}  # A group's entries all ask about its mates.
        self.work = 0  # Questions to the filter chain.

    def for_entry(self, entry: Unresolved) -> list[CandidateFix]:
        """The smallest first. Among those of a size, a parameter before a change to the cloud."""
        found: dict[tuple[Change, ...], dict[HostState, None]] = {}
        for guest in self._guests(entry):
            for changes, host in self._for_guest(guest):
                found.setdefault(changes, {})[host] = None
        if not entry.instance and (everyone := self._freeing_all(entry)):
            found.setdefault(everyone, {host: None for own in found.values() for host in own})
        as_it_is = found.pop((), {})
        ranked = sorted(
            found, key=lambda own: (_RISKY in own, len(own), sum(not c.parameter for c in own))
        )
        return [CandidateFix(changes, tuple(found[changes] | as_it_is)) for changes in ranked]

    def destinations(self, entry: Unresolved) -> tuple[HostState, ...]:
        """Cool hosts that are like the entry's own."""
        host = self._cluster.host_named.get(entry.host or "")
        return tuple(self._near(host)) if host else ()

    def _freeing_all(self, entry: Unresolved) -> tuple[Change, ...]:
        """For a host that needs several guests to leave."""
        host = self._cluster.host_named.get(entry.host or "")
        changes = (
            _freeing(guest, refusal)
            for guest in (host.guests.values() if host else ())
            for refusal in self._strategy.held_back(self._cluster.request(guest))
        )
        return tuple(sorted(set(filter(None, changes)), key=repr))

    def _guests(self, entry: Unresolved) -> list[Instance]:
        cluster = self._cluster
        if entry.instance in cluster.instances:
            guest = cluster.instances[entry.instance or ""]
            return [guest, *islice(self._mates_elsewhere(guest), _MATES)]
        if (host := cluster.host_named.get(entry.host or "")) is None:
            return []
        by_freedom: dict[bool, list[Instance]] = {True: [], False: []}
        for guest in sorted(host.guests.values(), key=self._busy_cores, reverse=True):
            by_freedom[not self._strategy.held_back(cluster.request(guest))].append(guest)
        return [guest for own in by_freedom.values() for guest in own[:_GUESTS_OF_A_HOST]]

    def _mates_elsewhere(self, guest: Instance) -> Iterator[Instance]:
        """A split affinity group is mended as well if the others come to the guest."""
        cluster, group = self._cluster, self._cluster.group_of.get(guest.id)
        if group and group.policy == "affinity" and len(cluster.headcount(group)) > 1:
            own = cluster.host_of(guest)
            yield from (mate for mate in cluster.members(group) if cluster.host_of(mate) is not own)

    def _for_guest(self, guest: Instance) -> Iterator[tuple[tuple[Change, ...], HostState]]:
        strategy = self._strategy
        is_cold = isinstance(strategy, Relocating) and strategy.moves_cold(guest)
        request = self._cluster.request(guest, "cold" if is_cold else None)
        if guest.id not in self._misfits:
            self._misfits[guest.id] = strategy.filter_manager.violations(guest)
        if misfits := self._misfits[guest.id]:
            for change in self._memberships(request, request.source, misfits):
                yield (change,), request.source
        freeing = [_freeing(guest, refusal) for refusal in strategy.held_back(request)]
        if None in freeing:
            return
        mates = self._cluster.members(request.group) if request.group else ()
        tied = map(self._cluster.host_of, islice(mates, _SAMPLE_OF_A_KIND))
        for host in dict.fromkeys([*self._near(request.source), *tied]):
            if host is not request.source and (opening := self._opening(request, host)) is not None:
                yield tuple(dict.fromkeys(each for each in freeing + opening if each)), host

    def _opening(self, request: Request, host: HostState) -> list[Change | None] | None:
        """What would let the host take the guest. None if nothing small would."""
        self.work += 1
        changes: list[Change | None] = []
        rest = []
        for refusal in self._strategy.refusals(request, host):
            if refusal.rule in _SETTINGS:
                changes.append(_SETTINGS[refusal.rule])
            elif refusal.rule in ("disabled", "ComputeFilter") and host.record.state == "up":
                changes.append(Change("enable_host", host=host.name))
            else:
                rest.append(refusal)
        if not rest:
            return changes
        if not all(map(_is_about_aggregates, rest)):
            return None
        joining = next(self._memberships(request, host, rest), None)
        return [*changes, joining] if joining else None

    def _memberships(
        self, request: Request, host: HostState, refusals: list[Refusal]
    ) -> Iterator[Change]:
        """Aggregates in which the host would take the guest, and still suit those that it has."""
        names = {refusal.rule for refusal in refusals if _is_about_aggregates(refusal)}
        cluster, chain = self._cluster, self._strategy.filter_manager.filters
        if not (rules := [rule for rule in chain if rule.name in names]):
            return
        about_members = [rule for rule in chain if rule.reads and "membership" in rule.reads]
        own, view = host.membership.aggregates, copy(host)
        options = (*request.source.membership.aggregates, *self._pools[:_AGGREGATES_TRIED])
        for aggregate in {each.name: each for each in options if _is_a_pool(each)}.values():
            self.work += 1
            zone = cluster.settings.default_availability_zone
            view.membership = Membership((*own, aggregate), zone)
            if judge(rules, request, view):
                continue
            self.work += len(host.guests) // 2
            if not any(
                len(judge(about_members, resident, view))
                > len(judge(about_members, resident, host))
                for resident in map(cluster.request, host.guests.values())
            ):
                yield Change("add_to_aggregate", host=host.name, aggregate=aggregate.name)

    def _near(self, source: HostState) -> list[HostState]:
        """A cool host of each of the kinds that are most like this one."""
        if source.membership not in self._nearby:
            own = {each.name for each in source.membership.aggregates}

            def distance(kind: list[HostState]) -> tuple[bool, int]:
                names = {each.name for each in kind[0].membership.aggregates}
                return kind[0].zone != source.zone, len(own ^ names)

            kinds = sorted(self._kinds, key=distance)[:_KINDS_OF_HOST]
            self._nearby[source.membership] = [host for kind in kinds for host in self._cool(kind)]
            self.work += len(kinds) * _SAMPLE_OF_A_KIND
        return self._nearby[source.membership]

    def _cool(self, kind: list[HostState]) -> list[HostState]:
        def cpu_load(host: HostState) -> float:
            return sum(map(self._busy_cores, host.guests.values())) / max(host.record.vcpus, 1)

        sample = sorted(kind, key=lambda host: len(host.guests))[:_SAMPLE_OF_A_KIND]
        return sorted(sample, key=cpu_load)[: 1 if len(self._kinds) > _KINDS_OF_HOST else 3]

    @cached_property
    def _kinds(self) -> list[list[HostState]]:
        kinds: dict[object, list[HostState]] = {}
        chosen = self._strategy.selection.hosts
        for host in self._cluster.hosts:
            if (record := host.record).state == "up" and host.name in chosen:
                version = record.capabilities.hypervisor_version
                key = host.membership, host.inventories, record.status, record.traits, version
                kinds.setdefault((key, host.cpu), []).append(host)
        return list(kinds.values())

    @cached_property
    def _pools(self) -> list[Aggregate]:
        return list(filter(_is_a_pool, self._cluster.snapshot.aggregates))

    def _busy_cores(self, guest: Instance) -> float:
        percent = guest.usage.cpu_percent
        return self._cluster.flavors[guest.flavor].vcpus * (100 if percent is None else percent)


def _freeing(guest: Instance, refusal: Refusal) -> Change | None:
    if refusal.rule == "locked":
        return Change("unlock", instance=guest.id)
    if refusal.rule == "optimize":
        return Change("allow_optimize", instance=guest.id)
    return _SETTINGS.get(refusal.rule)


def _is_about_aggregates(refusal: Refusal) -> bool:
    return refusal.rule.startswith("Aggregate") or refusal.rule == "tenant_aggregate"


def _is_a_pool(aggregate: Aggregate) -> bool:
    """Nova lets no host that has guests change its zone."""
    return bool(aggregate.metadata) and "availability_zone" not in aggregate.metadata
