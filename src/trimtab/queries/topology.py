"""How a cloud's hosts are grouped, and each group's load and free room."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Struct

from trimtab.load.guest_table import GuestTable
from trimtab.load.measures import CPU, RAM, Load, dedicated_load, measure
from trimtab.model.cluster import Cluster
from trimtab.model.disk_stores import disk_stores
from trimtab.model.host_state import HostState
from trimtab.model.power import is_switched_off
from trimtab.model.snapshot import Aggregate, Snapshot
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
    dedicated_cpu_percent: float | None = None  # `cpu_percent` is of the shared cores.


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
    table = GuestTable(cluster)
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
        return [_of_group(table, name, members[name], {}, free) for name in names]

    def of_aggregate(aggregate: Aggregate) -> GroupFigures:
        hosts = [named[name] for name in dict.fromkeys(aggregate.hosts) if name in named]
        return _of_group(table, aggregate.name, hosts, aggregate.metadata, free)

    return Topology(
        cells=grouped(lambda host: host.record.cell),
        zones=grouped(lambda host: host.zone),
        aggregates=[of_aggregate(each) for each in snapshot.aggregates],
        hosts=[_of_host(table, host, free) for host in cluster.hosts],
        mistakes=grouping_mistakes(snapshot),
    )


def _of_host(table: GuestTable, host: HostState, free: _Free) -> HostFigures:
    record = host.record
    return HostFigures(
        **_figures(table, [host], [host]),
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
    table: GuestTable,
    name: str | None,
    hosts: list[HostState],
    metadata: dict[str, str],
    free: _Free,
) -> GroupFigures:
    figures = _figures(table, hosts, [host for host in hosts if host.record.in_service])
    names = [host.name for host in hosts]
    return GroupFigures(**figures, free=free(hosts), name=name, hosts=names, metadata=metadata)


def _figures(table: GuestTable, hosts: list[HostState], loaded: list[HostState]) -> dict[str, Any]:
    """The fields of `Figures` but `free`, with the load taken over the `loaded` hosts."""
    indexes = [host.index for host in loaded]
    rows = np.concatenate([np.empty(0, np.intp), *map(table.rows_on, indexes)])
    running = rows[~table.stopped[rows]]

    def percent(load: Load | None) -> float | None:
        if load is None or not (total := load.size[indexes].sum()):
            return None
        counted = running if load.set_apart is None else running[~load.set_apart[running]]
        if len(counted) and load.unknown[counted].all():
            return None
        return float((load.low[counted].sum() + load.overhead[indexes].sum()) / total)

    cpu, ram = measure(table, CPU), measure(table, RAM)
    dedicated = table.cached("dedicated", lambda: dedicated_load(table))
    no_cpu = (
        cpu.unknown[running] | dedicated.unknown[running] if dedicated else cpu.unknown[running]
    )
    unknown = [int(no_cpu.sum()), int(ram.unknown[running].sum())]
    return {
        "instances": sum(len(table.rows_on(host.index)) for host in hosts),
        # A metric that no guest has is shown as unknown, so it does not count here.
        "unmeasured": max((each for each in unknown if each < len(running)), default=len(running)),
        "cpu_percent": percent(cpu),
        "ram_percent": percent(ram),
        "dedicated_cpu_percent": percent(dedicated),
    }


def _free(hosts: list[HostState]) -> dict[str, int]:
    free = dict.fromkeys(ROOM_CLASSES, 0)
    for host in hosts:
        for name, capacity in host.inventories.capacity.items():
            free[name] = free.get(name, 0) + max(0, int(capacity - host.used.get(name, 0)))
    return free
