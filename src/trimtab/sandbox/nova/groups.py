"""Server groups. A snapshot does not say whose they are, so every project sees them all."""

import uuid

from trimtab.cloud.protocol import Refused
from trimtab.model.record import Positive
from trimtab.model.snapshot import GroupRules, Policy, ServerGroup
from trimtab.sandbox.nova.versions import PREFIX
from trimtab.sandbox.web import PAGE_SIZE, ApiCall, Json, Name, Reply, RouteTable, StrictBody
from trimtab.sandbox.world import USER

routes = RouteTable(f"{PREFIX}/os-server-groups")


class _Rules(StrictBody):
    max_server_per_host: Positive | None = None


class _New(StrictBody):
    name: Name
    policy: Policy
    rules: _Rules | None = None


class _NewBefore64(StrictBody):
    name: Name
    policies: tuple[Policy]


def group_with_id(call: ApiCall, group_id: str, status: int = 404) -> ServerGroup:
    if group := call.world.state.groups.get(group_id):
        return group
    raise Refused(f"Instance group {group_id} could not be found.", status)


@routes.on("GET", "")
def _list(call: ApiCall) -> Json:
    call.only_filters("all_projects", "offset")
    start, limit = call.number("offset", 0), min(call.number("limit", 0) or PAGE_SIZE, PAGE_SIZE)
    groups = list(call.world.state.groups.values())[start : start + limit]
    return {"server_groups": [_view(call, group) for group in groups]}


@routes.on("POST", "")
def _create(call: ApiCall) -> Json:
    if call.since(64):
        new = call.body("server_group", _New)
    else:
        old = call.body("server_group", _NewBefore64)
        new = _New(old.name, old.policies[0])
    most = new.rules.max_server_per_host if new.rules else None
    if most and new.policy != "anti-affinity":
        raise Refused("Only anti-affinity policy supports rules.", 400)
    group = ServerGroup(str(uuid.uuid4()), new.policy, new.name, (), GroupRules(most or 1))
    call.world.state.groups[group.id] = group
    return {"server_group": _view(call, group)}


@routes.on("GET", "/{}")
def _show(call: ApiCall, group_id: str) -> Json:
    return {"server_group": _view(call, group_with_id(call, group_id))}


@routes.on("DELETE", "/{}")
def _delete(call: ApiCall, group_id: str) -> Reply:
    del call.world.state.groups[group_with_id(call, group_id).id]
    return Reply(204)


def _view(call: ApiCall, group: ServerGroup) -> Json:
    most = group.rules.max_server_per_host
    policy = {"policy": group.policy, "rules": {"max_server_per_host": most} if most > 1 else {}}
    return {
        "id": group.id,
        "name": group.name,
        "members": group.members,
        "project_id": call.project,
        "user_id": USER,
        **(policy if call.since(64) else {"policies": [group.policy], "metadata": {}}),
    }
