"""As much of Ironic as it takes to switch hosts: a node for each, and its power."""

from typing import Literal

from msgspec import Struct

from trimtab.cloud.protocol import Refused
from trimtab.sandbox.web import ApiCall, Json, Reply, RouteTable, converted
from trimtab.sandbox.world import World, stable_id

routes = RouteTable("/baremetal/v1")


class _PowerTarget(Struct):
    target: Literal["power on", "power off", "soft power off"]


@routes.on("GET", "/nodes")
def _nodes(call: ApiCall) -> Json:
    call.only_filters("fields")
    hosts = list(call.world.state.hosts)
    return call.page("nodes", hosts, _uuid, lambda host: _node(call.world, host))


@routes.on("GET", "/nodes/{}")
def _show_node(call: ApiCall, ident: str) -> Json:
    return _node(call.world, _host(call.world, ident))


@routes.on("PUT", "/nodes/{}/states/power")
def _set_power(call: ApiCall, ident: str) -> Reply:
    target = converted(call.json(), _PowerTarget, "body").target
    call.world.set_power(_host(call.world, ident), target == "power on")
    return Reply(202)


def _uuid(host: str) -> str:
    return stable_id("node", host)


def _host(world: World, ident: str) -> str:
    for host in world.state.hosts:
        if ident in (host, _uuid(host)):
            return host
    raise Refused(f"Node {ident} could not be found.", 404)


def _node(world: World, host: str) -> Json:
    return {
        "uuid": _uuid(host),
        "name": host,
        "extra": {"compute_node_id": world.provider_ids[host]},
        "maintenance": False,
        "power_state": f"power {world.power(host)}",
        "target_power_state": None,
    }
