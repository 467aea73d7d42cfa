"""Cut a few hosts out of a cluster, as a cloud of their own."""

from collections.abc import Collection

from msgspec.structs import replace

from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.scope import Scope, Selection
from trimtab.model.snapshot import Host, Snapshot


def subcluster_of(
    cluster: Cluster, selection: Selection, hosts: Collection[HostState]
) -> tuple[Snapshot, Scope]:
    """With the guests where they are now. Every aggregate stays: rules read even empty ones."""
    snapshot, ordered = cluster.snapshot, sorted(hosts, key=lambda host: host.index)
    guests = {
        guest.id: guest if guest.host == host.name else replace(guest, host=host.name)
        for host in ordered
        for guest in host.guests.values()
        if cluster.host_of(guest) is host or cluster.host_of(guest) not in hosts
    }
    members: dict[str, list[str]] = {}
    for host in ordered:
        for aggregate in host.membership.aggregates:
            members.setdefault(aggregate.name, []).append(host.name)
    groups = {group.id: group for ident in guests if (group := cluster.group_of.get(ident))}
    subcluster = replace(
        snapshot,
        hosts=[_record(host) for host in ordered],
        instances=list(guests.values()),
        aggregates=[replace(a, hosts=tuple(members.get(a.name, ()))) for a in snapshot.aggregates],
        server_groups=list(groups.values()),
    )
    scope = Scope(
        exclude_hosts=tuple(host.name for host in ordered if host.name not in selection.hosts),
        exclude_instances=tuple(
            guest.id for guest in subcluster.instances if selection.excludes(guest)
        ),
    )
    return subcluster, scope


def _record(host: HostState) -> Host:
    if not host.record.allocated:
        return host.record
    return replace(host.record, allocated=dict(host.used) if host.unaccounted else {})
