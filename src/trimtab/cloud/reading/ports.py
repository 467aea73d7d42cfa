"""Complete each guest with what only Neutron shows: its SR-IOV ports and its routed segments."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from trimtab.cloud.client.api import Api, Json, Query
from trimtab.cloud.client.page_size import PAGE
from trimtab.cloud.reading.guests import GuestRecord
from trimtab.model.ports import SRIOV_TYPES
from trimtab.text import counted, listed

PORTS_UNKNOWN = "so SR-IOV ports and routed segments are unknown"


class Port(NamedTuple):
    """A Neutron port of a guest."""

    vnic_type: str
    network: str
    subnets: tuple[str, ...]


class Subnet(NamedTuple):
    """A Neutron subnet. Only that of a routed network has a segment."""

    network: str
    segment: str | None


def with_ports(
    neutron: Api | None, guests: Collection[GuestRecord]
) -> tuple[list[GuestRecord], list[str]]:
    """The guests, and warnings. It lists all ports and subnets, unless there is only one guest."""
    ports: dict[str, list[Port]] = {}
    subnets: dict[str, Subnet] = {}
    if neutron and guests:
        ids = {guest.instance.id for guest in guests}
        ports = _ports(neutron, ids, {"device_id": min(ids)} if len(ids) == 1 else {})
        if networks := sorted({port.network for own in ports.values() for port in own}):
            subnets = _subnets(neutron, {"network_id": networks} if len(ids) == 1 else {})
    routed = {subnet.network for subnet in subnets.values() if subnet.segment}
    completed, unknown = [], []
    for guest in guests:
        own = ports.get(guest.instance.id, [])
        if own or (neutron and not guest.has_addresses):
            types = tuple(sorted(SRIOV_TYPES.intersection(port.vnic_type for port in own)))
            segments = _segments(own, subnets, routed)
            instance = replace(guest.instance, sriov_ports=types, segments=segments)
        else:
            unknown.append(guest.instance.label)
            instance = replace(guest.instance, sriov_ports=None, segments=None)
        completed.append(replace(guest, instance=instance))
    if not unknown:
        return completed, []
    cause = "Neutron shows this user no port" if neutron else "The cloud lists no Neutron"
    return completed, [
        f"{cause}, {PORTS_UNKNOWN} for "
        f"{counted(len(unknown), 'guest')}: "
        f"{listed(sorted(unknown))}. A live migration unplugs an SR-IOV port until it ends."
    ]


def _segments(
    ports: list[Port], subnets: dict[str, Subnet], routed: set[str]
) -> tuple[str, ...] | None:
    """None if a port's segment cannot be told, as for one with no address on a routed network."""
    found = set()
    for port in ports:
        if not subnets.keys() >= {*port.subnets} or (port.network in routed and not port.subnets):
            return None
        found |= {segment for uuid in port.subnets if (segment := subnets[uuid].segment)}
    return tuple(sorted(found))


def _ports(neutron: Api, guests: set[str], filters: Query) -> dict[str, list[Port]]:
    found = defaultdict(list)
    fields = ("device_id", "network_id", "fixed_ips", "binding:vnic_type")
    with neutron.expecting("/ports"):
        for reply in _listed(neutron, "ports", fields, filters):
            if reply["device_id"] in guests:
                subnets = tuple(address["subnet_id"] for address in reply["fixed_ips"])
                port = Port(reply["binding:vnic_type"], reply["network_id"], subnets)
                found[reply["device_id"]].append(port)
    return found


def _subnets(neutron: Api, filters: Query) -> dict[str, Subnet]:
    with neutron.expecting("/subnets"):
        replies = _listed(neutron, "subnets", ("network_id", "segment_id"), filters)
        # Without the segments plug-in, a subnet has no such field.
        return {each["id"]: Subnet(each["network_id"], each.get("segment_id")) for each in replies}


def _listed(neutron: Api, kind: str, fields: tuple[str, ...], filters: Query) -> Iterator[Json]:
    for page in neutron.pages(
        f"/{kind}", kind, {**filters, "fields": ("id", *fields), "limit": PAGE}
    ):
        yield from page
