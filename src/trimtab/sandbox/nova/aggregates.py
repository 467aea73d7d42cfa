"""Aggregates, and the rules that keep a host in one zone."""

import re

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from trimtab.cloud.protocol import Refused
from trimtab.model.snapshot import Aggregate
from trimtab.sandbox.nova.versions import PREFIX
from trimtab.sandbox.web import (
    ApiCall,
    Json,
    Key,
    Name,
    Reply,
    RouteTable,
    StrictBody,
    Text,
    absent,
    first,
)
from trimtab.sandbox.world import World, stable_id

ZONE = "availability_zone"

routes = RouteTable(f"{PREFIX}/os-aggregates")


class _New(StrictBody):
    name: Name
    availability_zone: Name | None = None


class _Update(StrictBody):
    name: Name | UnsetType = UNSET
    availability_zone: Name | UnsetType | None = UNSET


class _Member(StrictBody):
    host: Name


class _Metadata(StrictBody):
    metadata: dict[Key, Text | None]


@routes.on("GET", "")
def _list(call: ApiCall) -> Json:
    return {"aggregates": [_view(each) for each in call.world.state.aggregates]}


@routes.on("POST", "")
def _create(call: ApiCall) -> Json:
    new, world = call.body("aggregate", _New), call.world
    _check_zone_name(new.availability_zone)
    _check_unused(world, new.name)
    metadata = {ZONE: new.availability_zone} if new.availability_zone else {}
    aggregate = Aggregate(new.name, (), metadata, world.next_aggregate_id())
    world.state.aggregates.append(aggregate)
    shown = _view(aggregate)
    del shown["hosts"], shown["metadata"]
    return {"aggregate": shown}


@routes.on("GET", "/{}")
def _show(call: ApiCall, number: str) -> Json:
    return {"aggregate": _view(_find(call.world, number))}


@routes.on("PUT", "/{}")
def _update(call: ApiCall, number: str) -> Json:
    update, world = call.body("aggregate", _Update), call.world
    if update == _Update():
        raise Refused("Invalid input: give a name or an availability_zone.", 400)
    _check_zone_name(update.availability_zone or None)
    aggregate = _find(world, number)
    if update.name is not UNSET and update.name != aggregate.name:
        _check_unused(world, update.name)
        # As in Nova, the new name stays even if the zone is then refused.
        _store(world, aggregate := replace(aggregate, name=update.name))
    if update.availability_zone is not UNSET:
        aggregate = _with_metadata(world, aggregate, {ZONE: update.availability_zone}, "aggregate")
    return _store(world, aggregate)


@routes.on("DELETE", "/{}")
def _delete(call: ApiCall, number: str) -> Reply:
    aggregate = _find(call.world, number)
    if aggregate.hosts:
        raise _cannot("remove host from aggregate", aggregate, "Host aggregate is not empty", 400)
    call.world.state.aggregates.remove(aggregate)
    return Reply(200)


@routes.on("POST", "/{}/action")
def _act(call: ApiCall, number: str) -> Json:
    action, world = call.action(), call.world
    if action == "set_metadata":
        changes = call.body(action, _Metadata).metadata
        edited = _with_metadata(world, _find(world, number), changes, "metadata of aggregate")
    elif action in ("add_host", "remove_host"):
        host = call.body(action, _Member).host
        edit = _with_host if action == "add_host" else _without_host
        edited = edit(world, _find(world, number), host)
    else:
        raise absent(f"The action {action!r}")
    return _store(world, edited)


def _with_host(world: World, aggregate: Aggregate, host: str) -> Aggregate:
    if host not in world.state.hosts:
        raise Refused(f"Compute host {host} could not be found.", 404)
    if zone := aggregate.metadata.get(ZONE):
        others = _zones_of(world, (host,), aggregate)
        if reason := _conflict(zone, others) or (
            not others and host not in aggregate.hosts and _rezoning(world, host, None, zone)
        ):
            raise _cannot("add host to aggregate", aggregate, reason, 409)
    if host in aggregate.hosts:
        raise Refused(f"Aggregate {aggregate.id} already has host {host}.", 409)
    return replace(aggregate, hosts=(*aggregate.hosts, host))


def _without_host(world: World, aggregate: Aggregate, host: str) -> Aggregate:
    zone, others = aggregate.metadata.get(ZONE), _zones_of(world, (host,), aggregate)
    # Nova makes this check first, so it can refuse a host that is no member.
    is_rezoned = zone and zone not in others
    if is_rezoned and (reason := _rezoning(world, host, zone, next(iter(others), None))):
        raise _cannot("remove host from aggregate", aggregate, reason, 409)
    if host not in aggregate.hosts:
        raise Refused(f"Cannot remove host {host} in aggregate {aggregate.id}", 404)
    return replace(aggregate, hosts=tuple(name for name in aggregate.hosts if name != host))


def _with_metadata(
    world: World, aggregate: Aggregate, changes: dict[str, str | None], what: str
) -> Aggregate:
    if ZONE in changes and (reason := _against_zone(world, aggregate, changes[ZONE])):
        raise _cannot(f"update {what}", aggregate, reason, 400)
    merged = {**aggregate.metadata, **changes}
    if len({key.lower() for key in merged}) < len(merged):
        raise Refused(f"Aggregate {aggregate.id} already has such a key, in another case.", 400)
    return replace(aggregate, metadata={k: v for k, v in merged.items() if v is not None})


def _against_zone(world: World, aggregate: Aggregate, zone: str | None) -> str | None:
    if not zone:
        return f"Aggregate {aggregate.name} does not support empty named availability zone"
    if conflict := _conflict(zone, _zones_of(world, aggregate.hosts, aggregate)):
        return conflict
    if zone != aggregate.metadata.get(ZONE) and any(map(world.state.ids_on.get, aggregate.hosts)):
        return "One or more hosts contain instances in this zone"
    return None


def _zones_of(world: World, hosts: tuple[str, ...], leaving_out: Aggregate) -> list[str]:
    members = set(hosts)
    return [
        each.metadata[ZONE]
        for each in world.state.aggregates
        if ZONE in each.metadata and each.id != leaving_out.id and members.intersection(each.hosts)
    ]


def _conflict(zone: str, others: list[str]) -> str | None:
    clashing = [other for other in others if other != zone]
    return f"One or more hosts already in availability zone(s) {clashing}" if clashing else None


def _rezoning(world: World, host: str, old: str | None, new: str | None) -> str | None:
    if not (count := len(world.state.ids_on.get(host, ()))):
        return None
    return (
        f"The host's zone would change from '{old}' to '{new}', and it has {count} instance(s). "
        "Move them away first"
    )


def _cannot(verb: str, aggregate: Aggregate, reason: str, status: int) -> Refused:
    return Refused(f"Cannot {verb} {aggregate.id}. Reason: {reason}.", status)


def _check_zone_name(zone: str | None) -> None:
    if zone and ":" in zone:
        raise Refused(f"Invalid input for field/attribute {ZONE}. {zone!r} has a colon.", 400)


def _check_unused(world: World, name: str) -> None:
    # Nova's database compares names without regard to case.
    if any(each.name.lower() == name.lower() for each in world.state.aggregates):
        raise Refused(f"Aggregate {name} already exists.", 409)


def _find(world: World, number: str) -> Aggregate:
    if not re.fullmatch(r"-?[0-9]{1,18}", number):
        raise Refused("Invalid input received: id must be an integer", 400)
    found = (each for each in world.state.aggregates if each.id == int(number))
    return first(found, f"Aggregate {number} could not be found.")


def _store(world: World, aggregate: Aggregate) -> Json:
    aggregates = world.state.aggregates
    aggregates[:] = [aggregate if each.id == aggregate.id else each for each in aggregates]
    return {"aggregate": _view(aggregate)}


def _view(aggregate: Aggregate) -> Json:
    return {
        "id": aggregate.id,
        "uuid": stable_id("aggregate", str(aggregate.id)),
        "name": aggregate.name,
        ZONE: aggregate.metadata.get(ZONE),
        "hosts": aggregate.hosts,
        "metadata": aggregate.metadata,
        **dict.fromkeys(("created_at", "updated_at", "deleted_at")),
        "deleted": False,
    }
