"""A snapshot with hosts added or taken away."""

from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from trimtab.errors import InputError
from trimtab.failover.prospects import NeverRestarts
from trimtab.failover.restarts import Failover
from trimtab.filters.placement import DISABLED_TRAIT
from trimtab.model.cluster import Cluster
from trimtab.model.snapshot import Instance, Snapshot
from trimtab.text import listed


class Stranded(Struct, frozen=True):
    """A guest of a host that is taken away, for which no other host was found."""

    instance: str
    name: str
    host: str
    lacks_room: bool  # If not, it could not restart however much room there was.
    reason: str
    detail: str


def with_hosts_like(snapshot: Snapshot, model: str, count: int) -> Snapshot:
    """The new hosts are empty and in service, and in the model's aggregates. Raises InputError."""
    cluster = Cluster(snapshot)
    host = cluster.find_host(model).record
    names = [f"new host {number} like {model}" for number in range(1, count + 1)]
    if taken := sorted(cluster.host_named.keys() & names):
        raise InputError(f"--add: the cloud already has a host named {listed(taken, 1)}")
    empty = replace(
        host,
        status="enabled",
        state="up",
        disabled_reason=None,
        forced_down=False,
        traits=tuple(trait for trait in host.traits if trait != DISABLED_TRAIT),
        allocated={},
        usage=None,
        lowest_load=None,
    )

    def joined(members: tuple[str, ...]) -> tuple[str, ...]:
        return (*members, *names) if model in members else members

    settings = snapshot.scheduler
    if model in settings.isolated_hosts:
        settings = replace(settings, isolated_hosts=joined(settings.isolated_hosts))
    return replace(
        snapshot,
        scheduler=settings,
        hosts=[*snapshot.hosts, *(replace(empty, name=name) for name in names)],
        aggregates=[replace(each, hosts=joined(each.hosts)) for each in snapshot.aggregates],
    )


def without_hosts(snapshot: Snapshot, names: Collection[str]) -> tuple[Snapshot, list[Stranded]]:
    """The hosts fail together, and their guests restart on the others.

    The hosts stay in the snapshot, down and empty. Guests that find no place are left out.
    """
    gone = set(names)
    hosts = [replace(h, state="down") if h.name in gone else h for h in snapshot.hosts]
    snapshot = _without_migrations(replace(snapshot, hosts=hosts), gone)
    cluster, stranded = Cluster(snapshot), list[Stranded]()
    failover = Failover(cluster)
    failover.losses.append(tuple(host.index for host in cluster.hosts if host.name in gone))
    for index in failover.down:
        if cluster.hosts[index].name in gone:
            stranded += (_stranded(failover, guest) for guest in failover.evacuate(index).stranded)
    places = ((guest, cluster.host_of(guest).name) for guest in snapshot.instances)
    guests = [
        guest if host == guest.host else replace(guest, host=host, allocated_on=(), numa=None)
        for guest, host in places
        if host not in gone
    ]
    hosts = [
        replace(host.record, allocated={} if host.name in gone else dict(host.used))
        if host.record.allocated
        else host.record
        for host in cluster.hosts
    ]
    return replace(snapshot, hosts=hosts, instances=guests), stranded


def _without_migrations(snapshot: Snapshot, gone: set[str]) -> Snapshot:
    """A migration from or to a host that fails ends. Its guest counts on the other host."""
    known = {host.name for host in snapshot.hosts} - gone
    kept, ends = [], dict[str, str]()
    for each in snapshot.migrations:
        if not (each.in_flight and gone & {each.source, each.destination}):
            kept.append(each)
        else:
            ends.update((each.instance, end) for end in known & {each.source, each.destination})
    guests = [replace(g, host=ends[g.id]) if g.id in ends else g for g in snapshot.instances]
    return replace(snapshot, migrations=kept, instances=guests)


def _stranded(failover: Failover, guest: Instance) -> Stranded:
    """The last of the failover's losses is that of all the hosts."""
    why = failover.why_stranded(guest, len(failover.losses) - 1)
    return Stranded(guest.id, guest.label, guest.host, not isinstance(why, NeverRestarts), *why)
