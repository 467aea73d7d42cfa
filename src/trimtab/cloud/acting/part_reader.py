"""Read the part of a real cloud that decides a few moves."""

from collections.abc import Collection

from msgspec.structs import replace

from trimtab.cloud.client.connection import Connection
from trimtab.cloud.client.workers import Workers
from trimtab.cloud.protocol import bare_host, named_in_hints
from trimtab.cloud.reading.cells import Cells
from trimtab.cloud.reading.guests import (
    IMAGE_PROPERTIES_FROM,
    GuestRecord,
    records_of,
    with_allocations,
)
from trimtab.cloud.reading.images import without_glance
from trimtab.cloud.reading.nova import Nova
from trimtab.cloud.reading.numa_layouts import Records, numa_guests, with_layouts
from trimtab.cloud.reading.placement import PlacementClient
from trimtab.cloud.reading.reread import read_guest, read_host
from trimtab.model.snapshot import SNAPSHOT_VERSION, Capabilities, Host, ServerGroup, Snapshot


class PartReader:
    """A reader of a few hosts and guests, with all that the filters need to judge them."""

    def __init__(
        self, connection: Connection, workers: Workers, leave_out_down_cells: bool
    ) -> None:
        self._leave_out_down_cells = leave_out_down_cells
        self._connection, self._workers = connection, workers
        self._nova, self._placement = (
            Nova(connection.compute),
            PlacementClient(connection.placement),
        )
        self._hypervisor_names: dict[str, str] = {}
        self._is_volume_backed: dict[str, bool] = {}

    def read(self, guests: Collection[str], hosts: Collection[str]) -> Snapshot:
        """As `Cloud.part`. The guests themselves are read last, so they are the freshest."""
        each, nova = self._workers.each, self._nova
        aggregates = nova.aggregates()
        records = [host for host in self._hosts(sorted(set(hosts))).values() if host]
        found: dict[str, GuestRecord] = {}
        for listed in each(lambda at: self._guests_on(records[at]), range(len(records))).values():
            found |= listed
        found |= each(lambda ident: self._sized(found[ident]), _may_be_on_volumes(found))
        groups = {g.id: g for own in each(self._groups_of, guests).values() for g in own}
        movers = each(lambda ident: read_guest(self._connection, ident), guests)
        tied = {member for group in groups.values() for member in group.members}
        tied = tied.union(*(named_in_hints(mover.instance) for mover in movers.values() if mover))
        others = each(nova.guest, sorted(tied - found.keys() - movers.keys()))
        near = {key: guest and without_glance(guest) for key, guest in (found | others).items()}
        present = [guest for guest in (near | movers).values() if guest]
        instances, flavors, images = self._records({g.instance.id: g for g in present}, guests)
        elsewhere = {guest.host for guest in instances} - {host.name for host in records}
        return Snapshot(
            version=SNAPSHOT_VERSION,
            hosts=[*records, *map(bare_host, sorted(elsewhere))],
            aggregates=aggregates,
            flavors=flavors,
            images=images,
            server_groups=list(groups.values()),
            instances=instances,
        )

    def _records(self, present: dict[str, GuestRecord], movers: Collection[str]) -> Records:
        """A NUMA fit depends on the layouts of the other guests, and so on their whole images."""
        records = records_of(present.values())
        wanted = numa_guests(records)
        if any(guest.id in movers for guest in wanted):
            hides_images = self._nova.version < IMAGE_PROPERTIES_FROM
            partial = (i for i, guest in present.items() if hides_images or not guest.image)
            again = self._workers.each(
                lambda ident: read_guest(self._connection, ident),
                (ident for ident in partial if ident not in movers),
            )
            records = records_of(filter(None, {**present, **again}.values()))
            wanted = numa_guests(records)
        else:  # Only its layout shows whether such a guest takes ordinary memory.
            specs = {flavor.name: flavor.extra_specs for flavor in records[1]}
            wanted = [g for g in wanted if specs[g.flavor].get("hw:mem_page_size") == "any"]
        return with_layouts(self._nova.api, self._workers, records[0], wanted), *records[1:]

    def _hosts(self, names: list[str]) -> dict[str, Host | None]:
        """While a cell is down, Nova cannot look a hypervisor up by its name."""
        cells = Cells(self._nova, may_leave_out=True) if self._leave_out_down_cells else None
        if not cells or not cells.down_hosts:
            return self._workers.each(self._host, names)
        nodes = cells.nodes()
        if unread := cells.unread_hosts.intersection(names):
            raise self._nova.cell_is_down(cells.down_hosts, f", so {min(unread)} cannot be read")
        return self._workers.each(
            lambda name: read_host(self._connection, bare_host(name), nodes), names
        )

    def _host(self, name: str) -> Host | None:
        """Nova finds a hypervisor only by its own name, which nearly always holds the host's."""
        known = Capabilities(hypervisor_hostname=self._hypervisor_names.get(name))
        if host := read_host(self._connection, replace(bare_host(name), capabilities=known)):
            return host
        if name not in self._nova.services(name):
            return None
        self._hypervisor_names = {node.host: node.name for node in self._nova.nodes()}
        known = Capabilities(hypervisor_hostname=self._hypervisor_names.get(name))
        return read_host(self._connection, replace(bare_host(name), capabilities=known))

    def _guests_on(self, host: Host) -> dict[str, GuestRecord]:
        """A cell that misses one call gives an empty list, so a host in use is asked twice."""
        guests = self._nova.guests_on(host.name)
        return self._nova.guests_on(host.name) if host.allocated and not guests else guests

    def _sized(self, guest: GuestRecord) -> GuestRecord:
        """Only Placement shows that its root disk takes no room on the host."""
        ident = guest.instance.id
        if ident not in self._is_volume_backed:
            held = self._placement.held_by(ident)
            self._is_volume_backed[ident] = with_allocations(guest, held).instance.volume_backed
        instance = replace(guest.instance, volume_backed=self._is_volume_backed[ident])
        return replace(guest, instance=instance)

    def _groups_of(self, guest_id: str) -> list[ServerGroup]:
        found = map(self._nova.group, self._nova.group_ids_of(guest_id))
        return [group for group in found if group]


def _may_be_on_volumes(guests: dict[str, GuestRecord]) -> list[str]:
    return [ident for ident, guest in guests.items() if guest.image and guest.volumes]
