"""Read one guest or one host again, in a few calls, just as `read_cloud` would read it.

`Nova` has the rest: `groups`, `aggregates`, `migrations` and `ids_on`.
"""

from msgspec.structs import replace

from trimtab.cloud.client.connection import Connection
from trimtab.cloud.client.workers import Workers
from trimtab.cloud.reading.completion import completed
from trimtab.cloud.reading.guests import GuestRecord, with_allocations
from trimtab.cloud.reading.hosts import Node, host_from
from trimtab.cloud.reading.nova import Nova
from trimtab.cloud.reading.placement import PlacementClient
from trimtab.model.snapshot import Host


def read_guest(connection: Connection, server_id: str) -> GuestRecord | None:
    """None if it is gone or on no host. `last_moved_at` and `last_move_seconds` are not set.

    `guests.guests_of` and `guests.records_of` put it into a snapshot.
    """
    if not (guest := Nova(connection.compute).guest(server_id)):
        return None
    guest = with_allocations(guest, PlacementClient(connection.placement).held_by(server_id))
    return completed(connection, [guest], Workers(), images_singly_up_to=1)[0][0]


def read_host(connection: Connection, known: Host, nodes: list[Node] | None = None) -> Host | None:
    """None if it is gone. Its cell and storage domain, which no API shows, are kept.

    `nodes` are hypervisors that include its own, if they have just been read.
    """
    nova, placement = Nova(connection.compute), PlacementClient(connection.placement)
    service = nova.services(known.name).get(known.name)
    alike = nodes or nova.nodes_like(known.capabilities.hypervisor_hostname or known.name)
    nodes = sorted((node for node in alike if node.host == known.name), key=lambda n: n.name)
    if not service or not nodes:
        return None
    tree = placement.trees(nodes[0].id).get(nodes[0].id) if len(nodes) == 1 else None
    host = host_from(service, nodes[0], placement.providers(tree) if tree else [])
    return replace(host, cell=known.cell, storage_domain=known.storage_domain)
