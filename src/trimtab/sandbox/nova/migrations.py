"""Migration records, and the instance actions that say why one failed."""

from trimtab.cloud.fake.migrations import FakeMigration
from trimtab.cloud.protocol import CopyStats, Refused
from trimtab.sandbox.nova.hosts import node_name
from trimtab.sandbox.nova.versions import PREFIX
from trimtab.sandbox.web import ApiCall, Json, Reply, RouteTable, absent, first, stamp
from trimtab.sandbox.world import World

routes = RouteTable(PREFIX)

_SAME_NAME = ("instance_uuid", "status", "migration_type", "source_compute", "user_id")
_TYPES = {"live": "live-migration", "cold": "migration", "evacuation": "evacuation"}
_ACTIONS = {"migration": "migrate", "evacuation": "evacuate"}


@routes.on("GET", "/os-migrations")
def _list(call: ApiCall) -> Json:
    call.only_filters(*_SAME_NAME, "project_id", "host", "changes-since")
    moves, query = call.world.migrations, call.query
    migrations = list(moves.listed.values())
    if "instance_uuid" in query:
        migrations = moves.of_guest.get(query["instance_uuid"], [])
    if "status" in query:
        migrations = [each for each in migrations if each.record.status == query["status"]]
    if since := call.moment("changes-since"):
        migrations = [p for p in migrations if p.record.updated_at and p.record.updated_at >= since]
    views = [
        view
        for view in (_view(call.world, each) for each in reversed(migrations))
        if all(view[key] == query[key] for key in query.keys() & {*_SAME_NAME, "project_id"})
        if "host" not in query or query["host"] in (view["source_compute"], view["dest_compute"])
    ]
    return call.page("migrations", views, lambda view: view["uuid"], lambda view: view)


@routes.on("GET", "/servers/{}/migrations")
def _under_way(call: ApiCall, server_id: str) -> Json:
    live = (p for p in _of(call, server_id) if p.record.kind == "live")
    shown = (p for p in live if p.record.status in ("queued", "preparing", "running"))
    views = (_view(call.world, p) | _counts(call.world, p) for p in shown)
    return {"migrations": [view | {"server_uuid": server_id} for view in views]}


@routes.on("GET", "/servers/{}/diagnostics")
def _diagnostics(call: ApiCall, server_id: str) -> Json:
    """Only the state, which tells whether a guest in ERROR still runs."""
    guest = call.world.placed(server_id, "get_diagnostics")
    if not call.world.is_running(guest.id):
        raise Refused(f"Cannot 'get_diagnostics' instance {guest.id} while it does not run", 409)
    return {"state": "running", "driver": "libvirt"}


@routes.on("DELETE", "/servers/{}/migrations/{}")
def _abort(call: ApiCall, server_id: str, number: str) -> Reply:
    call.world.abort(_numbered(call, server_id, number).record)
    return Reply(202)


@routes.on("POST", "/servers/{}/migrations/{}/action")
def _force_complete(call: ApiCall, server_id: str, number: str) -> Reply:
    if (action := call.action()) != "force_complete":
        raise absent(f"The action {action!r}")
    call.world.force_complete(_numbered(call, server_id, number).record)
    return Reply(202)


@routes.on("GET", "/servers/{}/os-instance-actions")
def _actions(call: ApiCall, server_id: str) -> Json:
    """Only moves are recorded."""
    migrations = [] if "marker" in call.query else reversed(_of(call, server_id))
    return {"instanceActions": [_action(call.world, each) for each in migrations]}


@routes.on("GET", "/servers/{}/os-instance-actions/{}")
def _show_action(call: ApiCall, server_id: str, request_id: str) -> Json:
    named = (each for each in _of(call, server_id) if f"req-{each.record.uuid}" == request_id)
    migration = first(named, f"Action {request_id} not found")
    record, is_live = migration.record, migration.record.kind == "live"
    event = {
        "event": "conductor_live_migrate_instance" if is_live else "conductor_migrate_server",
        "start_time": stamp(record.created_at),
        "finish_time": stamp(record.updated_at),
        "result": "Error" if migration.reason else "Success",
        "details": migration.reason,
        "traceback": None,
    }
    return {"instanceAction": _action(call.world, migration) | {"events": [event]}}


def _of(call: ApiCall, server_id: str) -> list[FakeMigration]:
    return call.world.migrations.of_guest.get(call.world.server(server_id).id, [])


def _numbered(call: ApiCall, server_id: str, number: str) -> FakeMigration:
    found = (each for each in _of(call, server_id) if str(each.record.id) == number)
    return first(found, f"Migration {number} for server {server_id} could not be found.")


def _type(world: World, migration: FakeMigration) -> str:
    return "resize" if world.migrations.new_flavor(migration) else _TYPES[migration.record.kind]


def _view(world: World, migration: FakeMigration) -> Json:
    record = migration.record
    source, destination = (
        world.state.hosts.get(name or "") for name in (record.source, record.destination)
    )
    return {
        "id": record.id,
        "uuid": record.uuid,
        "instance_uuid": record.instance,
        "migration_type": _type(world, migration),
        "status": record.status,
        "source_compute": record.source,
        "dest_compute": record.destination,
        "source_node": source and node_name(source),
        "dest_node": destination and node_name(destination),
        **dict.fromkeys(("dest_host", "old_instance_type_id", "new_instance_type_id")),
        "user_id": record.user_id,
        "project_id": migration.guest.project_id,
        "created_at": stamp(record.created_at),
        "updated_at": stamp(record.updated_at),
    }


def _counts(world: World, migration: FakeMigration) -> Json:
    stats = world.copy_stats(migration.record)
    names = (name for name in CopyStats.__struct_fields__ if name != "at")
    counts = {f"{name}_bytes": stats and getattr(stats, name) for name in names}
    return counts | ({"updated_at": stamp(stats.at)} if stats else {})


def _action(world: World, migration: FakeMigration) -> Json:
    record, kind = migration.record, _type(world, migration)
    return {
        "action": _ACTIONS.get(kind, kind),
        "instance_uuid": record.instance,
        "request_id": f"req-{record.uuid}",
        "user_id": record.user_id,
        "project_id": migration.guest.project_id,
        "start_time": stamp(record.created_at),
        "updated_at": stamp(record.changed_at),
        "message": "Error" if migration.reason else None,
    }
