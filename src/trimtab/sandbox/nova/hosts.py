"""Services, hypervisors and zones: three views of the hosts."""

from collections import defaultdict
from typing import Literal

from trimtab.cloud.protocol import Refused
from trimtab.model.demand import Demand
from trimtab.model.host_facts import Cpu
from trimtab.model.snapshot import Host
from trimtab.sandbox.nova.versions import PREFIX
from trimtab.sandbox.web import ApiCall, Json, RouteTable, StrictBody, Text, converted, stamp
from trimtab.sandbox.world import World

BINARY = "nova-compute"

routes = RouteTable(PREFIX)


class _ServiceUpdate(StrictBody):
    status: Literal["enabled", "disabled"] | None = None
    disabled_reason: Text | None = None
    forced_down: bool | None = None


def node_name(host: Host) -> str:
    return host.capabilities.hypervisor_hostname or host.name


@routes.on("GET", "/os-services")
def _services(call: ApiCall) -> Json:
    call.only_filters("binary", "host")
    hosts, zones = call.world.state.hosts, call.world.zones()
    names = [name for name in hosts if call.query.get("host", name) == name]
    names = names if call.query.get("binary", BINARY) == BINARY else []
    return {"services": [_service(call.world, hosts[name], zones[name]) for name in names]}


@routes.on("PUT", "/os-services/{}")
def _update_service(call: ApiCall, service_id: str) -> Json:
    update, world = converted(call.json(), _ServiceUpdate, "body"), call.world
    if not (name := world.provider_hosts.get(service_id)):
        raise Refused(f"Service {service_id} could not be found.", 404)
    if update.status is None and update.forced_down is None:
        raise Refused("No updates were requested: give status or forced_down.", 400)
    if update.disabled_reason and update.status == "enabled":
        raise Refused("Specifying 'disabled_reason' with status 'enabled' is invalid.", 400)
    if update.status:
        world.set_service(name, update.status == "enabled", update.disabled_reason)
    if update.forced_down:
        world.force_down(name)
    elif update.forced_down is not None:
        world.set_up(name, True)
    return {"service": _service(world, world.state.hosts[name], world.zones()[name])}


@routes.on("GET", "/os-hypervisors", "/os-hypervisors/detail")
def _hypervisors(call: ApiCall) -> Json:
    call.only_filters("hypervisor_hostname_pattern", "with_servers")
    world, pattern = call.world, call.query.get("hypervisor_hostname_pattern", "")
    hosts = [host for host in world.state.hosts.values() if pattern in node_name(host)]
    if pattern and not hosts:
        raise Refused(f"No hypervisor matching '{pattern}' could be found.", 404)
    detailed = call.path.rstrip("/").endswith("detail")
    return call.page(
        "hypervisors",
        hosts,
        lambda host: world.provider_ids[host.name],
        lambda host: _hypervisor(call, host, detailed),
    )


@routes.on("GET", "/os-hypervisors/{}")
def _show_hypervisor(call: ApiCall, node_id: str) -> Json:
    if not (name := call.world.provider_hosts.get(node_id)):
        raise Refused(f"Hypervisor with ID '{node_id}' could not be found.", 404)
    return {"hypervisor": _hypervisor(call, call.world.state.hosts[name], True)}


@routes.on("GET", "/os-availability-zone", "/os-availability-zone/detail")
def _zones(call: ApiCall) -> Json:
    """A zone is available if one of its hosts is enabled."""
    members: defaultdict[str, Json] = defaultdict(dict)
    updated = stamp(call.world.events.now())
    for name, zone in call.world.zones().items():
        host, shown = call.world.state.hosts[name], members[zone]
        if host.status == "enabled":
            state = {"available": host.state == "up", "active": True, "updated_at": updated}
            shown[name] = {BINARY: state}
    detailed = call.path.rstrip("/").endswith("detail")
    zones = [
        {
            "zoneName": zone,
            "zoneState": {"available": bool(hosts)},
            "hosts": hosts if detailed and hosts else None,
        }
        for zone, hosts in sorted(members.items())
    ]
    return {"availabilityZoneInfo": zones}


def _service(world: World, host: Host, zone: str) -> Json:
    return {
        "id": world.provider_ids[host.name],
        "binary": BINARY,
        "host": host.name,
        "zone": zone,
        "status": host.status,
        "state": host.state,
        "disabled_reason": host.disabled_reason,
        "forced_down": host.forced_down,
        "updated_at": stamp(world.service_changed_at(host.name)),
    }


def _hypervisor(call: ApiCall, host: Host, detailed: bool) -> Json:
    state, ident = call.world.state, call.world.provider_ids[host.name]
    view: Json = {"id": ident, "hypervisor_hostname": node_name(host)}
    view |= {"state": host.state, "status": host.status}
    if call.flag("with_servers"):
        ids = sorted(state.ids_on[host.name])
        view["servers"] = [{"uuid": each, "name": state.guests[each].label} for each in ids]
    if not detailed:
        return view
    view |= {
        "hypervisor_type": host.capabilities.hypervisor_type,
        "hypervisor_version": host.capabilities.hypervisor_version,
        "host_ip": host.capabilities.host_ip,
        "service": {"id": ident, "host": host.name, "disabled_reason": host.disabled_reason},
    }
    return view | ({"uptime": None} if call.since(88) else _sizes(call.world, host))


def _sizes(world: World, host: Host) -> Json:
    state = world.state
    guests = [state.guests[ident] for ident in state.ids_on[host.name]]
    flavors = [state.flavors[guest.flavor] for guest in guests]
    ram = host.reserved.memory_mb + sum(flavor.ram_mb for flavor in flavors)
    disk = host.reserved.disk_gb + sum(
        Demand(flavor, None, guest.volume_backed).local_disk_gb
        for guest, flavor in zip(guests, flavors, strict=True)
    )
    return {
        "cpu_info": Cpu(host.capabilities.cpu_info).info,
        "vcpus": host.vcpus,
        "vcpus_used": host.reserved.vcpus + sum(flavor.vcpus for flavor in flavors),
        "memory_mb": host.memory_mb,
        "memory_mb_used": ram,
        "free_ram_mb": host.memory_mb - ram,
        "local_gb": host.disk_gb,
        "local_gb_used": disk,
        "free_disk_gb": host.disk_gb - disk,
        "disk_available_least": host.disk_gb - disk,
        "running_vms": len(guests),
        "current_workload": 0,
    }
