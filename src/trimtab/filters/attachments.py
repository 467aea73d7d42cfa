"""The rules that follow from a guest's ports and volumes."""

from collections.abc import Container, Hashable, Iterator

from trimtab.filters.base import MEMBERSHIP, Filter, Refusal
from trimtab.filters.migration_checks import has_local_disk
from trimtab.filters.request_keys import SEGMENTS, decided_by
from trimtab.model.host_state import HostState
from trimtab.model.plan import Rules
from trimtab.model.ports import ACCELERATOR_TYPES, SEGMENT_AGGREGATE, UNPLUGGED_TYPES
from trimtab.model.request import Request
from trimtab.model.scheduler_settings import ComputeOptions
from trimtab.model.snapshot import Snapshot
from trimtab.text import listed


class SameSegments(Filter):
    """The destination must reach the routed segment of each of the guest's ports.

    A guest whose ports are unknown may be on any segment that its host reaches.
    """

    code = "network_segment"
    reads = MEMBERSHIP
    moves_only = True

    @decided_by(SEGMENTS)
    def request_key(self, request: Request) -> Hashable | None:
        return _needed_segments(request) or None

    def refuses(self, request: Request, host: HostState) -> str | None:
        needed = _needed_segments(request)
        if not needed or not (missing := needed - host.membership.segments):
            return None
        lack = f"the host is not in the aggregate '{SEGMENT_AGGREGATE}{min(missing)}'"
        if request.instance.segments is None:
            return f"its ports' segments are unknown, and unlike its own host, {lack}"
        return f"it has a port on a routed segment, and {lack}"


def hosts_that_tunnel_disks(snapshot: Snapshot) -> set[str]:
    """Those whose live migrations copy local disks through libvirt's tunnel."""
    cloud, found = snapshot.scheduler, set[str]()
    own = {host: options for options in cloud.compute_hosts for host in options.hosts}
    if not own and not cloud.live_migration_tunnelled:
        return found
    for host in snapshot.hosts:
        options = own.get(host.name, ComputeOptions())
        is_tunnelled = options.live_migration_tunnelled
        if is_tunnelled is None:
            is_tunnelled = cloud.live_migration_tunnelled
        is_shared = host.storage_domain or (options.images_type or cloud.images_type) == "rbd"
        if is_tunnelled and not is_shared:
            found.add(host.name)
    return found


def attachment_blockers(
    request: Request, rules: Rules, tunnelling: Container[str]
) -> Iterator[Refusal]:
    """Why the guest's ports or volumes keep it in place. See `hosts_that_tunnel_disks`."""
    guest, is_live = request.instance, request.migration_type == "live"
    if ports := guest.sriov_ports:
        if ACCELERATOR_TYPES.intersection(ports):
            yield Refusal("accelerator", "it has a port on a Cyborg accelerator")
        elif not rules.allow_sriov_ports:
            risk = "and no API shows whether another host has one free"
            if is_live and UNPLUGGED_TYPES.intersection(ports):
                risk = "which Nova unplugs for the whole of a live migration"
            yield Refusal("sriov_port", f"it has an SR-IOV port ({listed(ports)}), {risk}")
    if guest.has_encrypted_volume and not rules.allow_encrypted_volumes:
        reason = "it has an encrypted volume, whose key an administrator cannot read by default"
        yield Refusal("encrypted_volume", reason)
    if is_live and request.source.name in tunnelling and _has_disk_and_volume(request):
        reason = (
            "it has a local disk and a volume, and Nova does not move both live "
            "while live_migration_tunnelled is on"
        )
        yield Refusal("tunnelled_block_migration", reason)


def _needed_segments(request: Request) -> frozenset[str]:
    own = request.instance.segments
    return request.source.membership.segments if own is None else frozenset(own)


def _has_disk_and_volume(request: Request) -> bool:
    guest = request.instance
    return bool(guest.has_volumes or guest.volume_backed) and has_local_disk(request)
