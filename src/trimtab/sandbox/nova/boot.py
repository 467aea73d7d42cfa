"""Create servers."""

import json
import uuid
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from trimtab.cloud.protocol import Refused
from trimtab.model.demand import demand_of
from trimtab.model.snapshot import Image, Instance
from trimtab.sandbox.glance import images_of
from trimtab.sandbox.nova.flavors import flavor_with_id
from trimtab.sandbox.nova.groups import group_with_id
from trimtab.sandbox.nova.hosts import node_name
from trimtab.sandbox.nova.versions import PREFIX
from trimtab.sandbox.web import ApiCall, Json, Key, Name, Reply, RouteTable, Text, absent, converted
from trimtab.sandbox.world import World
from trimtab.scheduler.selection import NOWHERE, Target

routes = RouteTable(f"{PREFIX}/servers")

_Count = Annotated[int, Meta(ge=1, le=1000)]


class _Disk(Struct):
    boot_index: int | str | None = None
    source_type: str | None = None
    destination_type: str | None = None
    uuid: str | None = None


class _New(Struct, rename={"flavor": "flavorRef", "image": "imageRef"}):
    """What decides no host, such as networks and user data, is accepted and ignored."""

    name: Name
    flavor: str | int
    image: str | None = None
    availability_zone: Name | None = None
    host: Name | None = None
    hypervisor_hostname: Name | None = None
    key_name: Name | None = None
    metadata: dict[Key, Text] = {}
    min_count: _Count = 1
    max_count: _Count | None = None
    block_device_mapping_v2: list[_Disk] = []


@routes.on("POST", "")
def _create(call: ApiCall) -> Reply:
    new, world = call.body("server", _New), call.world
    hints, count = _hints(call.json()), new.max_count or new.min_count
    if new.min_count > count:
        raise Refused("min_count must be <= max_count", 400)
    flavor = flavor_with_id(call, str(new.flavor), 400)
    image, volume_backed = _root(world, new)
    if problem := demand_of(flavor, image, volume_backed).problem:
        raise Refused(f"Invalid input received: {problem}.", 400)
    if new.key_name and new.key_name not in world.extras.key_pairs:
        raise Refused("Invalid key_name provided.", 400)
    group = group_with_id(call, hints["group"][0], 400) if hints.get("group") else None
    pin, target = _destination(world, new)
    model = Instance(
        id="",
        host=NOWHERE,
        flavor=world.flavor_store.copy_of(flavor),
        image=image.id,
        project_id=call.project,
        volume_backed=volume_backed,
        pinned_availability_zone=pin,
        scheduler_hints=dict(hints),
        metadata=new.metadata,
    )
    names = [new.name] if count == 1 else [f"{new.name}-{n}" for n in range(1, count + 1)]
    guests = [replace(model, id=str(uuid.uuid4()), name=name) for name in names]
    world.boot(guests, group.id if group else None, target.with_hints(hints))
    if new.key_name:
        world.extras.key_names.update((guest.id, new.key_name) for guest in guests)
    return Reply(202, {"server": {"id": guests[0].id, "links": []}})


def _hints(body: Json) -> dict[str, list[str]]:
    given = body.get("os:scheduler_hints") or body.get("OS-SCH-HNT:scheduler_hints") or {}
    return {
        name: [
            each if isinstance(each, str) else json.dumps(each)
            for each in (value if isinstance(value, list) else [value])
        ]
        for name, value in converted(given, dict[str, Any], "os:scheduler_hints").items()
    }


def _root(world: World, new: _New) -> tuple[Image, bool]:
    """The image, and whether it is copied to a volume."""
    roots = (disk for disk in new.block_device_mapping_v2 if disk.boot_index in (0, "0"))
    root = next(roots, _Disk(0, "image", "local"))
    if root.source_type != "image":
        raise absent("Booting from an existing volume or snapshot")
    if not (image_id := root.uuid or new.image):
        raise Refused("Missing imageRef attribute", 400)
    if not (image := images_of(world).get(image_id)):
        raise Refused(f"Image {image_id} could not be found.", 400)
    return image, root.destination_type == "volume"


def _destination(world: World, new: _New) -> tuple[str | None, Target]:
    """The zone that the server is pinned to, and the hosts that it is narrowed to."""
    zone, host, node, *rest = [*(new.availability_zone or "").split(":"), "", ""]
    if len(rest) > 2:
        raise Refused("Invalid input received: Unable to parse availability_zone", 400)
    hosts, zones = world.state.hosts, world.zones()
    if not host and not node:
        if zone and not any(zones[h] == zone and hosts[h].status == "enabled" for h in hosts):
            raise Refused("The requested availability zone is not available", 400)
        return zone or None, _requested(world, new)
    if new.host or new.hypervisor_hostname:
        raise Refused("Give host and hypervisor_hostname, or zone:host:node, but not both.", 400)
    owner = host or next((name for name in hosts if node_name(hosts[name]) == node), "")
    # A zone that the forced host is not in is dropped.
    pin = zone if zones.get(owner, world.state.settings.default_availability_zone) == zone else None
    return pin, Target(_one(host), _one(node), forced=True)


def _requested(world: World, new: _New) -> Target:
    host, node = new.host, new.hypervisor_hostname
    if (host or node) and not any(
        host in (None, each.name) and node in (None, node_name(each))
        for each in world.state.hosts.values()
    ):
        raise Refused(f"Compute host {host or node} could not be found.", 400)
    return Target(_one(host), _one(node))


def _one(name: str | None) -> tuple[str, ...]:
    return (name,) if name else ()
