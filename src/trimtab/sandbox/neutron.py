"""Ports and subnets, to read. A guest has the ports that explain what its snapshot says of it."""

from collections.abc import Iterator

from trimtab.model.snapshot import Instance
from trimtab.sandbox.web import ApiCall, Json, RouteTable

routes = RouteTable("/network/v2.0")


@routes.on("GET", "/ports")
def _ports(call: ApiCall) -> Json:
    guests = call.world.state.guests
    ids = [call.query["device_id"]] if "device_id" in call.query else guests
    return {"ports": [port for ident in ids if ident in guests for port in _of(guests[ident])]}


@routes.on("GET", "/subnets")
def _subnets(call: ApiCall) -> Json:
    """Each segment has one subnet and one network, with the segment's id."""
    guests = call.world.state.guests.values()
    segments = sorted({segment for guest in guests for segment in guest.segments or ()})
    return {"subnets": [dict.fromkeys(("id", "network_id", "segment_id"), s) for s in segments]}


def _of(guest: Instance) -> Iterator[Json]:
    kinds: list[tuple[str, str | None]] = [(kind, None) for kind in guest.sriov_ports or ()]
    kinds += [("normal", segment) for segment in guest.segments or ()]
    for number, (vnic_type, segment) in enumerate(kinds):
        yield {
            "id": f"{guest.id}-{number}",
            "device_id": guest.id,
            "network_id": segment or "",
            "fixed_ips": [{"subnet_id": segment}] if segment else [],
            "binding:vnic_type": vnic_type,
        }
