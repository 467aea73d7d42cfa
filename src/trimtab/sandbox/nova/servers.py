"""List, show and delete servers, and edit their metadata."""

from collections.abc import Callable, Iterable
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import count, islice

from trimtab.cloud.protocol import Refused
from trimtab.model.snapshot import Instance, NumaLayout
from trimtab.sandbox.nova.hosts import node_name
from trimtab.sandbox.nova.versions import PREFIX
from trimtab.sandbox.web import ApiCall, Json, Key, Reply, RouteTable, Text, absent, stamp
from trimtab.sandbox.world import DEFAULT_IMAGE, USER, World, stable_id

routes = RouteTable(f"{PREFIX}/servers")

_STATUSES = {
    "stopped": "SHUTOFF",
    "resized": "VERIFY_RESIZE",
    "building": "BUILD",
    "rescued": "RESCUE",
}
_POWER_STATES = {"active": 1, "resized": 1, "paused": 3, "stopped": 4, "suspended": 7}
_FILTERS = (
    *("all_tenants", "project_id", "tenant_id", "host", "status", "uuid", "name", "deleted"),
    *("changes-since", "flavor", "image", "availability_zone"),
)


@routes.on("GET", "", "/detail")
def _list(call: ApiCall) -> Json:
    call.only_filters(*_FILTERS)
    guests = _candidates(call)
    for test in _tests(call):
        guests = list(filter(test, guests))
    if not call.path.rstrip("/").endswith("detail"):
        return call.page("servers", guests, _id, lambda g: {"id": g.id, "name": g.label})
    return call.page("servers", guests, _id, lambda guest: _view(call, guest))


@routes.on("GET", "/{}")
def _show(call: ApiCall, server_id: str) -> Json:
    group = call.world.state.group_of(server_id)
    groups = {"server_groups": [group.id] if group else []}
    return {"server": _view(call, call.world.server(server_id)) | groups}


@routes.on("DELETE", "/{}")
def _delete(call: ApiCall, server_id: str) -> Reply:
    call.world.delete(server_id)
    return Reply(204)


@routes.on("GET", "/{}/topology")
def _topology(call: ApiCall, server_id: str) -> Json:
    """The sandbox chooses no NUMA nodes, so a guest that it has booted or moved shows none."""
    guest, vcpus = call.world.server(server_id), count()
    layout = guest.numa if guest.numa and guest.numa.host == guest.host else NumaLayout(guest.host)
    nodes = []
    for node in layout.nodes:
        own = list(islice(vcpus, node.pinned_vcpus + node.shared_vcpus))
        pinning = {str(vcpu): vcpu for vcpu in own[: node.pinned_vcpus]}
        where = {"host_node": node.host_node, "cpu_pinning": pinning}
        nodes.append({"vcpu_set": own, "siblings": [], "memory_mb": node.memory_mb, **where})
    return {"nodes": nodes, "pagesize_kb": layout.page_size_kb}


@routes.on("GET", "/{}/metadata")
def _metadata(call: ApiCall, server_id: str) -> Json:
    return {"metadata": call.world.server(server_id).metadata}


@routes.on("POST", "/{}/metadata")
def _add_metadata(call: ApiCall, server_id: str) -> Json:
    added = call.body("metadata", dict[Key, Text])
    merged = call.world.placed(server_id, "update metadata").metadata | added
    call.world.state.edit(server_id, metadata=merged)
    return {"metadata": merged}


@routes.on("DELETE", "/{}/metadata/{}")
def _remove_metadata(call: ApiCall, server_id: str, key: str) -> Reply:
    kept = dict(call.world.placed(server_id, "delete metadata").metadata)
    if kept.pop(key, None) is None:
        raise Refused("Metadata item was not found", 404)
    call.world.state.edit(server_id, metadata=kept)
    return Reply(204)


def _id(guest: Instance) -> str:
    return guest.id


def _candidates(call: ApiCall) -> list[Instance]:
    """Newest first."""
    world, query = call.world, call.query
    only_deleted = call.flag("deleted") or query.get("status", "").upper() == "DELETED"
    deleted = list(world.deleted.values()) if only_deleted or "changes-since" in query else []
    if only_deleted:
        return deleted
    if (host := query.get("host")) is not None:
        living = [world.state.guests[each] for each in sorted(world.state.ids_on.get(host, ()))]
        return living + [guest for guest in deleted if guest.host == host]
    stranded = (each.guest for each in world.extras.stranded.values())
    return [*deleted, *world.state.guests.values(), *stranded][::-1]


def _tests(call: ApiCall) -> Iterable[Callable[[Instance], bool]]:
    world, query = call.world, call.query
    if not call.flag("all_tenants"):
        yield lambda guest: guest.project_id in (call.project, None)
    elif project := query.get("project_id") or query.get("tenant_id"):
        yield lambda guest: guest.project_id == project
    if since := call.moment("changes-since"):
        yield lambda guest: world.updated_at(guest) >= since
    if "name" in query:
        pattern = _as_glob(query["name"])
        yield lambda guest: fnmatchcase(guest.label.lower(), pattern)
    exact: dict[str, Callable[[Instance], str | None]] = {
        "uuid": _id,
        "status": _status,
        "flavor": lambda guest: _flavor_id(world, guest),
        "image": lambda guest: (_image(world, guest) or {}).get("id"),
        "availability_zone": lambda guest: world.zones().get(guest.host),
    }
    for key in exact.keys() & query.keys():
        yield _equal(exact[key], query[key].upper() if key == "status" else query[key])


def _equal(read: Callable[[Instance], str | None], wanted: str) -> Callable[[Instance], bool]:
    return lambda guest: read(guest) == wanted


def _as_glob(pattern: str) -> str:
    """Nova takes a regular expression. This takes its `^`, `$`, `.` and `.*`, which cannot hang."""
    if len(pattern) > 255:
        raise absent("A name filter of that length")
    start = "" if pattern.startswith("^") else "*"
    end = "" if pattern.endswith("$") else "*"
    middle = pattern.removeprefix("^").removesuffix("$").lower().replace("[", "[[]")
    return start + middle.replace(".*", "*").replace(".", "?") + end


def _view(call: ApiCall, guest: Instance) -> Json:
    world = call.world
    host, stranded = world.state.hosts.get(guest.host), world.extras.stranded.get(guest.id)
    created = world.created.get(guest.id, world.began)
    volumes = [{"id": stable_id("volume", guest.id)}] if guest.volume_backed else []
    shown: Json = {
        "id": guest.id,
        "name": guest.label,
        "status": _status(guest),
        "tenant_id": guest.project_id,
        "user_id": USER,
        "flavor": _flavor(world, guest) if call.since(47) else {"id": _flavor_id(world, guest)},
        "image": _image(world, guest) or "",
        "metadata": guest.metadata,
        "addresses": {},
        "links": [],
        "key_name": world.extras.key_names.get(guest.id),
        "created": _in_seconds(created),
        "updated": _in_seconds(world.updated_at(guest)),
        "locked": guest.locked,
        "progress": 0,
        "OS-EXT-AZ:availability_zone": world.zones().get(guest.host, ""),
        "OS-EXT-SRV-ATTR:host": host and host.name,
        "OS-EXT-SRV-ATTR:hypervisor_hostname": host and node_name(host),
        "OS-EXT-STS:vm_state": guest.state,
        "OS-EXT-STS:task_state": guest.task_state,
        "OS-EXT-STS:power_state": _POWER_STATES.get(guest.state, 0),
        "os-extended-volumes:volumes_attached": volumes,
        "config_drive": "True" if guest.config_drive else "",
    }
    if call.since(96):
        shown["pinned_availability_zone"] = guest.pinned_availability_zone
    if call.since(100):
        shown["scheduler_hints"] = {name: guest.hint(name) for name in guest.scheduler_hints}
    if stranded:
        shown["fault"] = {"code": 500, "message": stranded.fault, "created": shown["created"]}
    return shown


def _in_seconds(moment: datetime) -> str:
    return f"{str(stamp(moment))[:19]}Z"


def _status(guest: Instance) -> str:
    if guest.task_state == "migrating":
        return "MIGRATING"
    if (guest.task_state or "").startswith("resize_"):
        return "RESIZE"
    if (guest.task_state or "").startswith("rebuild"):
        return "REBUILD"
    return _STATUSES.get(guest.state, guest.state.upper())


def _flavor(world: World, guest: Instance) -> Json:
    flavor = world.state.flavors[guest.flavor]
    return {
        "original_name": flavor.original_name or flavor.name,
        "vcpus": flavor.vcpus,
        "ram": flavor.ram_mb,
        "disk": flavor.disk_gb,
        "ephemeral": flavor.ephemeral_gb,
        "swap": flavor.swap_mb,
        "extra_specs": flavor.extra_specs,
    }


def _flavor_id(world: World, guest: Instance) -> str:
    name = world.state.flavors[guest.flavor].original_name or guest.flavor
    return world.flavor_store.listings[name].id if name in world.flavor_store.listings else name


def _image(world: World, guest: Instance) -> Json | None:
    """To clients, no image means a root volume, so a server with neither gets the default image."""
    if guest.image is None and guest.volume_backed:
        return None
    image = world.state.images.get(guest.image or "", DEFAULT_IMAGE)
    return {"id": image.original_id or image.id, "properties": image.properties}
