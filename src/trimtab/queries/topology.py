"""How a cloud's hosts are grouped, and each group's load and free room."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from trimtab.load.measures import CPU, MEASURED, RAM
from trimtab.model.cluster import Cluster
from trimtab.model.disk_stores import disk_stores
from trimtab.model.host_state import HostState
from trimtab.model.power import is_switched_off
from trimtab.model.snapshot import Aggregate, Instance, Snapshot
from trimtab.queries.grouping_mistakes import Mistake, grouping_mistakes

ROOM_CLASSES = ("VCPU", "MEMORY_MB", "DISK_GB")
_Free = Callable[[list[HostState]], dict[str, int]]


class Figures(Struct, frozen=True, kw_only=True):
    """The guest count, load and free capacity of some hosts."""

    instances: int
    unmeasured: int  # Running guests that the next two leave out.
    cpu_percent: float | None  # For a group, of its hosts in service. None if none is measured.
    ram_percent: float | None
    free: dict[str, int]  # By resource class. A disk store that hosts share counts once.


class HostFigures(Figures, frozen=True):
    """The figures of one host, with the groups that it is in."""

    name: str
    cell: str | None
    zone: str
    aggregates: list[str]
    status: str  # enabled, disabled or down.


class GroupFigures(Figures, frozen=True):
    """The figures of one cell, zone or aggregate."""

    name: str | None  # None is the cell of the hosts that name none.
    hosts: list[str]
    metadata: dict[str, str] = {}


class Topology(Struct, frozen=True):
    """A cloud's cells, zones, aggregates and hosts, with the mistakes in their grouping."""

    cells: list[GroupFigures]
    zones: list[GroupFigures]
    aggregates: list[GroupFigures]
    hosts: list[HostFigures]
    mistakes: list[Mistake]


def topology(snapshot: Snapshot) -> Topology:
    """Group a snapshot's hosts and sum their figures. Raises InputError for an unknown filter."""
    cluster = Cluster(snapshot)
    named, stores = cluster.host_named, disk_stores(cluster.hosts)
    free_gb = {store: store.free_gb for store in set(stores.values())}

    def free(hosts: list[HostState]) -> dict[str, int]:
        usable = [host for host in hosts if host.record.in_service]
        disk = sum(free_gb[store] for store in {stores[host] for host in usable})
        return _free(usable) | {"DISK_GB": disk}

    def grouped(name_of: Callable[[HostState], str | None]) -> list[GroupFigures]:
        members: defaultdict[str | None, list[HostState]] = defaultdict(list)
        for host in cluster.hosts:
            members[name_of(host)].append(host)
        names = sorted(members, key=lambda name: name or "")
        return [_of_group(cluster, name, members[name], {}, free) for name in names]

    def of_aggregate(aggregate: Aggregate) -> GroupFigures:
        hosts = [named[name] for name in dict.fromkeys(aggregate.hosts) if name in named]
        return _of_group(cluster, aggregate.name, hosts, aggregate.metadata, free)

    return Topology(
        cells=grouped(lambda host: host.record.cell),
        zones=grouped(lambda host: host.zone),
        aggregates=[of_aggregate(each) for each in snapshot.aggregates],
        hosts=[_of_host(cluster, host, free) for host in cluster.hosts],
        mistakes=grouping_mistakes(snapshot),
    )


def _of_host(cluster: Cluster, host: HostState, free: _Free) -> HostFigures:
    record = host.record
    return HostFigures(
        **_figures(cluster, [host], [host]),
        free=free([host]),
        name=host.name,
        cell=record.cell,
        zone=host.zone,
        aggregates=[each.name for each in host.membership.aggregates],
        status=record.status
        if record.state == "up"
        else "off"
        if is_switched_off(record)
        else "down",
    )


def _of_group(
    cluster: Cluster,
    name: str | None,
    hosts: list[HostState],
    metadata: dict[str, str],
    free: _Free,
) -> GroupFigures:
    figures = _figures(cluster, hosts, [host for host in hosts if host.record.in_service])
    names = [host.name for host in hosts]
    return GroupFigures(**figures, free=free(hosts), name=name, hosts=names, metadata=metadata)


def _figures(cluster: Cluster, hosts: list[HostState], loaded: list[HostState]) -> dict[str, Any]:
    """The fields of `Figures` but `free`, with the load taken over the `loaded` hosts."""
    running = [guest for guest in _guests(loaded) if guest.state != "stopped"]
    cores = [
        guest.usage.cpu_percent * cluster.flavors[guest.flavor].vcpus / 100
        for guest in running
        if guest.usage.cpu_percent is not None
    ]
    megabytes = [guest.usage.ram_mb for guest in running if guest.usage.ram_mb is not None]

    def percent(amounts: list[float], metric: str) -> float | None:
        kind, records = MEASURED[metric], [host.record for host in loaded]
        total = sum(map(kind.host_size, records))
        used = 100 * sum(amounts) + float(kind.overheads(records).sum())
        return used / total if total and (amounts or not running) else None

    return {
        "instances": len(_guests(hosts)),
        "unmeasured": len(running) - min(len(cores or megabytes), len(megabytes or cores)),
        "cpu_percent": percent(cores, CPU),
        "ram_percent": percent(megabytes, RAM),
    }


def _free(hosts: list[HostState]) -> dict[str, int]:
    free = dict.fromkeys(ROOM_CLASSES, 0)
    for host in hosts:
        for name, capacity in host.inventories.capacity.items():
            free[name] = free.get(name, 0) + max(0, int(capacity - host.used.get(name, 0)))
    return free


def _guests(hosts: list[HostState]) -> list[Instance]:
    """One in flight counts where it is, and not where it is going."""
    return [guest for host in hosts for guest in host.guests.values() if guest.host == host.name]
