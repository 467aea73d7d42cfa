"""The sets of hosts that capacity is reported for: the whole cloud, its zones and its pools."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from trimtab.errors import InputError
from trimtab.filters.policies.special_pools import SpecialPools
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.snapshot import Aggregate
from trimtab.text import did_you_mean

GroupKind = Literal["cloud", "zone", "pool"]


class Group(NamedTuple):
    """The whole cloud, a zone or a pool, with its hosts."""

    kind: GroupKind
    name: str  # Empty for the whole cloud.
    hosts: list[HostState]
    project: str | None = None  # For a pool that is kept for some projects, the first of them.


def host_groups(
    cluster: Cluster, zones: Sequence[str] = (), aggregates: Sequence[str] = ()
) -> list[Group]:
    """Those that are named and exist. With no names, the cloud and all its zones and pools."""
    in_zone: dict[str, list[HostState]] = {}
    for host in cluster.hosts:
        in_zone.setdefault(host.zone, []).append(host)
    everything, special = not (zones or aggregates), SpecialPools(cluster)
    groups = [Group("cloud", "", cluster.hosts)] if everything else []
    groups += [Group("zone", n, in_zone[n]) for n in sorted(in_zone) if everything or n in zones]
    for each in sorted(cluster.snapshot.aggregates, key=lambda each: each.name):
        if each.name in aggregates or (everything and _is_pool(cluster, special, each)):
            named = cluster.host_named
            hosts = [named[name] for name in dict.fromkeys(each.hosts) if name in named]
            groups.append(Group("pool", each.name, hosts, first_project(each)))
    return groups


def check_names(cluster: Cluster, zones: Sequence[str], aggregates: Sequence[str]) -> None:
    """Raises InputError for a zone or an aggregate that the cloud does not have."""
    for kind, names, known in (
        ("zone", zones, {host.zone for host in cluster.hosts}),
        ("aggregate", aggregates, {each.name for each in cluster.snapshot.aggregates}),
    ):
        for name in names:
            if name not in known:
                raise InputError(f"there is no {kind} {name!r}.{did_you_mean(name, known)}")


def first_project(aggregate: Aggregate) -> str | None:
    """Of those that the aggregate is kept for."""
    lists = (ids for key, ids in aggregate.metadata.items() if key.startswith("filter_tenant_id"))
    return next((each.strip() for ids in lists for each in ids.split(",") if each.strip()), None)


def _is_pool(cluster: Cluster, special: SpecialPools, aggregate: Aggregate) -> bool:
    """Whether a flavor, an image or a hint asks for it, or it is kept for some projects."""
    settings = cluster.settings
    reads_hints = "AggregateHintFilter" in settings.enabled_filters
    is_hinted = reads_hints and not aggregate.metadata.keys().isdisjoint(
        settings.aggregate_hint_keys
    )
    return is_hinted or special.is_asked_for(aggregate) or bool(first_project(aggregate))
