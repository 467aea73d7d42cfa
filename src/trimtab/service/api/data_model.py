"""The cloud as the engine last saw it, in Watcher's flat rows."""

from trimtab.formats.scope_file import parse_scope
from trimtab.model.cluster import Cluster
from trimtab.model.scope import Scope, Selection
from trimtab.model.snapshot import Flavor, Host, Instance
from trimtab.service.api.errors import ApiError, not_found
from trimtab.service.api.listing import stored
from trimtab.service.api.routes import Call, Fields, Routes
from trimtab.service.api.versions import require_version
from trimtab.service.engine.queries import data_model
from trimtab.service.store.tables import Audit

routes = Routes()


@routes("GET", "/v1/data_model", "data_model:get_all", query=("data_model_type", "audit_uuid"))
def show_data_model(call: Call) -> Fields:
    """List each guest with its host, and each empty host. From version 1.3."""
    require_version(call.version, 3, "The data model")
    if (kind := call.query.get("data_model_type", "compute")) != "compute":
        raise not_found("The data model", kind, " There is only compute.")
    scope = Scope()
    if "audit_uuid" in call.query:
        with call.store.reading() as session:
            scope = parse_scope(stored(session, Audit, call.query["audit_uuid"]).scope)
    if (snapshot := data_model(call.store)) is None:
        raise ApiError(503, "The cloud has not been read yet. If this lasts, the log says why.")
    cluster = Cluster(snapshot)
    selection = Selection(scope, cluster)
    rows = []
    for host in cluster.hosts:
        if host.name in selection.hosts:
            node = _node(host.record)
            servers = [
                call.in_version(_server(g, cluster.flavors[g.flavor], selection.excludes(g)))
                for g in host.guests.values()
            ]
            rows += [node | server for server in servers] or [node]
    return {"context": rows}


def _node(host: Host) -> Fields:
    fields: Fields = {
        "uuid": None,  # A snapshot knows hosts by name.
        "hostname": host.name,
        "status": host.status,
        "state": host.state,
        "disabled_reason": host.disabled_reason,
    }
    kept = host.reserved
    for resource, names, *values in (
        (
            "VCPU",
            ("vcpus", "vcpu_reserved", "vcpu_ratio"),
            host.vcpus,
            kept.vcpus,
            host.cpu_allocation_ratio,
        ),
        (
            "MEMORY_MB",
            ("memory", "memory_mb_reserved", "memory_ratio"),
            host.memory_mb,
            kept.memory_mb,
            host.ram_allocation_ratio,
        ),
        (
            "DISK_GB",
            ("disk", "disk_gb_reserved", "disk_ratio"),
            host.disk_gb,
            kept.disk_gb,
            host.disk_allocation_ratio,
        ),
    ):
        if inventory := host.inventories.get(resource):
            values = [inventory.total, inventory.reserved, inventory.allocation_ratio]
        fields.update(zip(names, values, strict=True))
    return {f"node_{name}": value for name, value in fields.items()}


def _server(guest: Instance, flavor: Flavor, excluded: bool) -> Fields:
    return {
        "server_uuid": guest.id,
        "server_name": guest.name,
        "server_state": guest.state,
        "server_vcpus": flavor.vcpus,
        "server_memory": flavor.ram_mb,
        "server_disk": 0 if guest.volume_backed else flavor.disk_gb,
        "server_metadata": guest.metadata,
        "server_project_id": guest.project_id,
        "server_locked": guest.locked,
        "server_watcher_exclude": excluded,
        "server_pinned_az": guest.pinned_availability_zone or "",
        "server_flavor_extra_specs": flavor.extra_specs,
    }
