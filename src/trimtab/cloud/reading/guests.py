"""Turn servers into instances, each with its own copy of a flavor and an image. Makes no call."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import ceil
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from trimtab.cloud.client.api import Json, Version
from trimtab.cloud.reading.hosts import Resources
from trimtab.formats.tenant_input import screened
from trimtab.model.image_properties import is_true
from trimtab.model.snapshot import Flavor, Image, Instance, Snapshot

PINS_FROM, IMAGE_PROPERTIES_FROM, HINTS_FROM = (2, 96), (2, 98), (2, 100)
HOST = "OS-EXT-SRV-ATTR:host"
DEVICES = (  # By the start of the resource class.
    ("VGPU", "a vGPU"),
    ("NET_", "guaranteed network bandwidth or packet rate"),
    ("CUSTOM_PCI_", "a PCI device"),
    ("DISK_GB", "disk from a shared provider"),
)
# What `OS-EXT-STS:power_state` says of a guest that is neither running (1) nor paused (3).
POWER_STATES = {0: "NOSTATE", 4: "SHUTDOWN", 6: "CRASHED", 7: "SUSPENDED"}
UNMEASURED = Instance("-", "", "").usage  # Files leave out only this very object.
Copy = TypeVar("Copy", Flavor, Image)


class GuestRecord(Struct, frozen=True, gc=False):
    """An instance with its own flavor and image, which have the names that Nova gives them."""

    instance: Instance
    flavor: Flavor
    image: Image | None
    volumes: tuple[str, ...] = ()  # Not kept in a snapshot, nor are the fields below.
    root_device: str | None = None
    has_addresses: bool = False  # Then it has a port, whether or not Neutron shows one.


def guest_from(server: Json, version: Version) -> GuestRecord | None:
    """None for a server that is deleted or on no host.

    The image is as Nova shows it: `images.with_images` completes it.
    """
    if server["status"] in ("DELETED", "SOFT_DELETED") or not server[HOST]:
        return None
    flavor, image = _flavor_from(server["flavor"]), None
    if shown := server["image"]:
        properties = shown["properties"] if version >= IMAGE_PROPERTIES_FROM else {}
        image = Image(shown["id"], as_text(properties))
    pin = server["pinned_availability_zone"] if version >= PINS_FROM else None
    hints = server["scheduler_hints"] if version >= HINTS_FROM else None
    if version < HINTS_FROM:
        pin = pin or server["OS-EXT-AZ:availability_zone"]
    attached = server.get("os-extended-volumes:volumes_attached") or ()
    volumes = tuple(volume["id"] for volume in attached)
    should_run = server["OS-EXT-STS:vm_state"] in ("active", "paused")
    power_state = POWER_STATES.get(server.get("OS-EXT-STS:power_state", 1))
    instance = Instance(
        id=server["id"],
        host=server[HOST],
        flavor=flavor.name,
        name=server["name"],
        image=image.id if image else None,
        project_id=server["tenant_id"],
        state=server["OS-EXT-STS:vm_state"],
        task_state=server["OS-EXT-STS:task_state"],
        locked=server["locked"],
        volume_backed=image is None,
        pinned_availability_zone=pin or None,
        scheduler_hints=_by_key(hints or {}),
        metadata=_by_key(server["metadata"]),
        config_drive=is_true(server.get("config_drive")),
        power_state=power_state if should_run else None,
        has_volumes=bool(volumes),
        has_encrypted_volume=None if volumes else False,
    )
    root_device = server.get("OS-EXT-SRV-ATTR:root_device_name")
    has_addresses = bool(server.get("addresses"))
    return GuestRecord(screened(instance), flavor, image, volumes, root_device, has_addresses)


def with_allocations(guest: GuestRecord, held: Sequence[Resources]) -> GuestRecord:
    """Add what only Placement shows. `held` is what the guest has on each provider."""
    # Memory is on a host's root provider. What is anywhere else needs a device to be found.
    classes = {name for resources in held if "MEMORY_MB" not in resources for name in resources}
    needs = {
        next((words for start, words in DEVICES if name.startswith(start)), f"a {name} device")
        for name in classes
    }
    # A server that was given both an image and a root volume shows the image.
    disk, flavor = sum(resources.get("DISK_GB", 0) for resources in held), guest.flavor
    rootless = (
        bool(held and guest.volumes and flavor.disk_gb)
        and disk == flavor.ephemeral_gb + ceil(flavor.swap_mb / 1024)
        and "resources:DISK_GB" not in flavor.extra_specs
    )
    instance = replace(
        guest.instance,
        volume_backed=guest.instance.volume_backed or rootless,
        unverified=tuple(sorted({*guest.instance.unverified, *needs})),
    )
    return replace(guest, instance=instance)


def records_of(guests: Iterable[GuestRecord]) -> tuple[list[Instance], list[Flavor], list[Image]]:
    """A snapshot's three lists, sorted. Where copies with one name differ, each gets a suffix."""
    ordered = sorted(guests, key=lambda guest: guest.instance.id)
    flavors = _named([guest.flavor for guest in ordered], "name", "original_name")
    images = _named([guest.image for guest in ordered if guest.image], "id", "original_id")
    instances = [
        replace(
            guest.instance,
            flavor=flavors[_content(guest.flavor)].name,
            image=images[_content(guest.image)].id if guest.image else None,
        )
        for guest in ordered
    ]
    return (
        instances,
        sorted(flavors.values(), key=lambda flavor: flavor.name),
        sorted(images.values(), key=lambda image: image.id),
    )


def guests_of(snapshot: Snapshot) -> dict[str, GuestRecord]:
    """The reverse of `records_of`."""
    flavors = {
        flavor.name: replace(flavor, name=flavor.original_name or flavor.name, original_name=None)
        for flavor in snapshot.flavors
    }
    images = {
        image.id: replace(image, id=image.original_id or image.id, original_id=None)
        for image in snapshot.images
    }
    guests = {}
    for instance in snapshot.instances:
        flavor = flavors[instance.flavor]
        image = images.get(instance.image, Image(instance.image)) if instance.image else None
        plain = replace(instance, flavor=flavor.name, image=image.id if image else None)
        guests[instance.id] = GuestRecord(plain, flavor, image)
    return guests


def as_listed(guest: GuestRecord) -> GuestRecord:
    """Without what was added after Nova listed it, so that this can be worked out again."""
    instance = replace(
        guest.instance,
        usage=UNMEASURED,
        last_moved_at=None,
        earlier_moves=(),
        last_move_seconds=None,
        unverified=(),
        allocated_on=(),
    )
    return replace(guest, instance=instance, has_addresses=instance.sriov_ports is None)


def as_text(pairs: Mapping[str, object]) -> dict[str, str]:
    return {key: "" if value is None else str(value) for key, value in sorted(pairs.items())}


def fingerprint(value: object) -> str:
    return hashlib.sha256(_content(value)).hexdigest()[:8]


def listed_flavor_from(reply: Json) -> Flavor:
    """From Nova's list of flavors, which spells some fields unlike a server's copy."""
    renamed = {"original_name": reply["name"], "ephemeral": reply["OS-FLV-EXT-DATA:ephemeral"]}
    return _flavor_from({"extra_specs": {}, **reply, **renamed})


def _by_key(pairs: Any) -> Any:
    """A null is empty text. What is not text at all is left for `screened`."""
    if not isinstance(pairs, dict):
        return pairs
    return {key: "" if pairs[key] is None else pairs[key] for key in sorted(pairs)}


def _flavor_from(reply: Json) -> Flavor:
    return Flavor(
        name=reply["original_name"],
        vcpus=int(reply["vcpus"]),
        ram_mb=int(reply["ram"]),
        disk_gb=int(reply["disk"]),
        ephemeral_gb=int(reply["ephemeral"] or 0),
        swap_mb=int(reply["swap"] or 0),
        extra_specs=as_text(reply["extra_specs"]),
    )


def _content(value: object) -> bytes:
    return msgspec.json.encode(value, order="deterministic")


def _named(copies: Iterable[Copy], key: str, original: str) -> dict[bytes, Copy]:
    """The distinct copies, by their content, each with a unique `key`."""
    variants: dict[str, dict[bytes, Copy]] = defaultdict(dict)
    for copy in copies:
        variants[getattr(copy, key)][_content(copy)] = copy
    taken, named = set(variants), {}
    for name, alike in sorted(variants.items()):
        for content, copy in sorted(alike.items()):
            if len(alike) > 1:
                unique = f"{name}~{fingerprint(copy)}"
                while unique in taken:
                    unique += "~"
                taken.add(unique)
                copy = replace(copy, **{key: unique, original: name})
            named[content] = copy
    return named
