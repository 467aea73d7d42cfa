"""Work out what each host uses itself: what it reports, less what its guests account for."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from trimtab.metrics.readings import HostReading
from trimtab.model.snapshot import Flavor, Host, HostUsage, Instance, Snapshot, in_utc


def with_overhead(
    snapshot: Snapshot, readings: Mapping[str, HostReading], since: float
) -> list[Host]:
    """The guests must have their usage, which is of the time after `since`.

    Where a host has no reading of its own, its reserve is taken to be in use.
    """
    flavors = {flavor.name: flavor for flavor in snapshot.flavors}
    moving = {each.instance: each for each in snapshot.migrations if each.in_flight}
    guests: defaultdict[str | None, list[Instance]] = defaultdict(list)
    for guest in snapshot.instances if readings else ():
        migration = moving.get(guest.id)
        for name in {guest.host, *((migration.source, migration.destination) if migration else ())}:
            guests[name].append(guest)

    def usage(host: Host) -> HostUsage | None:
        reading, own = readings.get(host.name, HostReading()), guests[host.name]
        settled = [g for g in own if g.id not in moving and not _moved_after(g, since)]
        found = replace(
            reading.usage,
            overhead_cpus=_cpus(host, reading, settled, flavors),
            overhead_ram_mb=_ram_mb(host, reading.usage, own, flavors),
        )
        return None if found == HostUsage() else found

    return [replace(host, usage=usage(host)) for host in snapshot.hosts]


def _cpus(
    host: Host, reading: HostReading, guests: Sequence[Instance], flavors: Mapping[str, Flavor]
) -> float | None:
    if reading.usage.cpu_percent is None:
        return _reserve(host, "VCPU", host.reserved.vcpus)
    used = sum(
        ((each.usage.cpu_percent or 0) - (each.usage.cpu_steal_percent or 0))
        * flavors[each.flavor].vcpus
        for each in guests
    )
    # The kernel's figure lacks QEMU's threads, but holds guests that have left or have no sample.
    of_guests = max(used / 100, reading.cpus_in_guests)
    pinned = host.inventories.get("PCPU")
    kept_from_nova = max(reading.cpus - host.vcpus - (pinned.total if pinned else 0), 0)
    busy = reading.cpus * reading.usage.cpu_percent / 100
    return round(max(busy - of_guests - kept_from_nova, 0.0), 2)


def _ram_mb(
    host: Host, usage: HostUsage, guests: Sequence[Instance], flavors: Mapping[str, Flavor]
) -> float | None:
    if usage.ram_mb is None:
        return _reserve(host, "MEMORY_MB", host.reserved.memory_mb)
    # A guest with no sample counts in full, as it does on a destination, so not twice.
    of_guests = sum(
        flavors[each.flavor].ram_mb if each.usage.ram_mb is None else each.usage.ram_mb
        for each in guests
    )
    pool = sum(each.size_kb * each.total for each in usage.huge_pages if each.node is None) / 1024
    pool += usage.other_huge_pages_mb or 0
    return round(max(usage.ram_mb - pool - of_guests, 0.0), 0)


def _reserve(host: Host, resource_class: str, otherwise: int) -> float | None:
    inventory = host.inventories.get(resource_class)
    return float(inventory.reserved if inventory else otherwise) or None


def _moved_after(guest: Instance, time: float) -> bool:
    return guest.last_moved_at is not None and in_utc(guest.last_moved_at).timestamp() > time
