"""Ask each rule the same questions of a snapshot and of its anonymous copy.

Like guests and like hosts are asked about once, as a search does.
"""

from collections.abc import Hashable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from trimtab.anonymize.records import plugin_filters
from trimtab.filters.base import Filter
from trimtab.filters.manager import FilterManager, judge
from trimtab.filters.placement import Capacity
from trimtab.filters.policies.defaults import POLICIES
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Rules
from trimtab.model.request import Request
from trimtab.model.snapshot import Snapshot

Facts = tuple[str, ...] | None
_KIND_OF_HOST = ("membership", "inventories")  # All that has names, for rules that count or add up.
_MOST_RELATED_HOSTS = 8  # Or a large group would cost the cube of its size.


class Difference(NamedTuple):
    """An example of a verdict that differs between a snapshot and its anonymous copy."""

    rule: str
    guest: int  # Positions in either snapshot.
    host: int | None  # None: it is about whether the guest can move at all.


def differences(original: Snapshot, copy: Snapshot) -> list[Difference]:
    """One example for each rule that judges them differently. Plug-ins are not asked."""
    settings = original.scheduler
    ignored = (*settings.ignored_filters, *plugin_filters(settings))
    original = replace(original, scheduler=replace(settings, ignored_filters=ignored))
    return list(_Comparison(original, copy).differences())


class _Comparison:
    def __init__(self, *snapshots: Snapshot) -> None:
        self._old, self._new = managers = [
            FilterManager(Cluster(each), Rules(manners=tuple(POLICIES))) for each in snapshots
        ]
        requests = (map(m.cluster.request, m.cluster.snapshot.instances) for m in managers)
        self._requests = list(zip(*requests, strict=True))
        self._examples: dict[tuple[Facts, Facts], Sequence[int]] = {}

    def differences(self) -> Iterator[Difference]:
        old, new = self._old, self._new
        stuck: dict[str, Difference] = {}
        for at, (was, now) in enumerate(self._requests):
            rules = {each.rule for each in old.blockers(was)}
            for rule in sorted(rules ^ {each.rule for each in new.blockers(now)}):
                stuck.setdefault(rule, Difference(rule, at, None))
        yield from stuck.values()
        for pair in zip(old.filters + old.policies, new.filters + new.policies, strict=True):
            if found := self._first_difference(*pair):
                yield found

    def _first_difference(self, old: Filter, new: Filter) -> Difference | None:
        seen: set[Hashable] = set()
        for at, (was, now) in enumerate(self._requests):
            keys = old.request_key(was), new.request_key(now)
            if keys == (None, None):
                continue
            hosts: list[int] = []
            facts = None
            if keys == (was.instance.id, now.instance.id):  # Only its group and hints set it apart.
                keys, hosts = (was.flavor.name, was.demand.volume_backed), self._related(was, now)
                facts = _KIND_OF_HOST, _KIND_OF_HOST
            elif isinstance(old, Capacity):
                keys = tuple(was.demand.resources.items()), tuple(now.demand.resources.items())
                facts = _KIND_OF_HOST, _KIND_OF_HOST
            if keys not in seen:
                seen.add(keys)
                hosts += self._host_examples(*facts or (old.host_facts(was), new.host_facts(now)))
            for index in hosts:
                refused = judge([old], was, old.cluster.hosts[index])
                if len(refused) != len(judge([new], now, new.cluster.hosts[index])):
                    return Difference(old.name, at, index)
        return None

    def _related(self, *requests: Request) -> list[int]:
        found: set[int] = set()
        for manager, request in zip((self._old, self._new), requests, strict=True):
            ids = [*manager.cluster.partners(request.instance)]
            ids += request.group.members if request.group else ()
            found.update(host.index for host in manager.cluster.hosts_of(ids))
        return sorted(found)[:_MOST_RELATED_HOSTS]

    def _host_examples(self, *facts: Facts) -> Sequence[int]:
        """One host of each kind that either cloud tells apart."""
        old, new = facts
        if old is None or new is None:
            return range(len(self._old.cluster.hosts))
        if (old, new) not in self._examples:
            kinds = (
                map(attrgetter(*names) if names else lambda _: (), manager.cluster.hosts)
                for names, manager in ((old, self._old), (new, self._new))
            )
            last = {kind: index for index, kind in enumerate(zip(*kinds, strict=True))}
            self._examples[old, new] = list(last.values())
        return self._examples[old, new]
