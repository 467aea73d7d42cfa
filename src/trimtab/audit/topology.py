"""How a cloud's hosts are grouped, and each group's load and free room."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec import Struct

from trimtab.audit.grouping_mistakes import Mistake, grouping_mistakes
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.snapshot import Instance, Snapshot

ROOM_CLASSES = ("VCPU", "MEMORY_MB", "DISK_GB")


class Figures(Struct, frozen=True, kw_only=True):
    instances: int
    cpu_percent: float | None  # Of the hosts in service. None if a guest there is unmeasured.
    ram_percent: float | None
    free: dict[str, int]  # What Placement would still hand out, by resource class.


class HostFigures(Figures, frozen=True):
    name: str
    cell: str | None
    zone: str
    aggregates: list[str]
    status: str  # enabled, disabled or down.


class GroupFigures(Figures, frozen=True):
    name: str | None  # None is the cell of the hosts that name none.
    hosts: list[str]
    metadata: dict[str, str] = {}


class Topology(Struct, frozen=True):
    cells: list[GroupFigures]
    zones: list[GroupFigures]
    aggregates: list[GroupFigures]
    hosts: list[HostFigures]
    mistakes: list[Mistake]


def topology(snapshot: Snapshot) -> Topology:
    """Raises InputError if a filter is unknown."""
    cluster = Cluster(snapshot)
    hosts = {host.name: _of_host(cluster, host) for host in cluster.hosts}

    def grouped(name_of: Callable[[HostFigures], str | None]) -> list[GroupFigures]:
        members: defaultdict[str | None, list[HostFigures]] = defaultdict(list)
        for host in hosts.values():
            members[name_of(host)].append(host)
        names = sorted(members, key=lambda name: name or "")
        return [_of_group(cluster, name, members[name], {}) for name in names]

    aggregates = [
        _of_group(
            cluster,
            each.name,
            [hosts[name] for name in dict.fromkeys(each.hosts) if name in hosts],
            each.metadata,
        )
        for each in snapshot.aggregates
    ]
    cells, zones = grouped(lambda host: host.cell), grouped(lambda host: host.zone)
    return Topology(cells, zones, aggregates, list(hosts.values()), grouping_mistakes(snapshot))


def _of_host(cluster: Cluster, host: HostState) -> HostFigures:
    record = host.record
    guests = [guest for guest in host.guests.values() if guest.host == host.name]
    running = [guest for guest in guests if guest.state != "stopped"]

    def cores(guest: Instance) -> float | None:
        percent = guest.usage.cpu_percent
        return None if percent is None else percent * cluster.flavors[guest.flavor].vcpus / 100

    free = {
        name: max(0, int(capacity - host.used.get(name, 0))) if record.in_service else 0
        for name, capacity in host.stock.capacity.items()
    }
    return HostFigures(
        name=host.name,
        instances=len(guests),
        cpu_percent=_percent([cores(guest) for guest in running], record.vcpus),
        ram_percent=_percent([guest.usage.ram_mb for guest in running], record.memory_mb),
        free=free,
        cell=record.cell,
        zone=host.zone,
        aggregates=[each.name for each in host.membership.aggregates],
        status=record.status if record.state == "up" else "down",
    )


def _of_group(
    cluster: Cluster, name: str | None, hosts: list[HostFigures], metadata: dict[str, str]
) -> GroupFigures:
    serving = [(h, cluster.host_named[h.name].record) for h in hosts if h.status == "enabled"]
    free = dict.fromkeys(ROOM_CLASSES, 0)
    for host in hosts:
        for resource, amount in host.free.items():
            free[resource] = free.get(resource, 0) + amount
    return GroupFigures(
        name=name,
        instances=sum(host.instances for host in hosts),
        cpu_percent=_mean([(host.cpu_percent, record.vcpus) for host, record in serving]),
        ram_percent=_mean([(host.ram_percent, record.memory_mb) for host, record in serving]),
        free=free,
        hosts=[host.name for host in hosts],
        metadata=metadata,
    )


def _percent(amounts: Sequence[float | None], total: int) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return 100 * sum(known) / total if total and len(known) == len(amounts) else None


def _mean(percents: list[tuple[float | None, int]]) -> float | None:
    """Weighted by the hosts' sizes."""
    sized = [(percent, size) for percent, size in percents if size]
    amounts = [None if percent is None else percent * size / 100 for percent, size in sized]
    return _percent(amounts, sum(size for _, size in sized))
