"""Placement, to read: one provider for each host. Also what trimtab cannot ask of a real cloud."""

from collections import Counter

import msgspec
from msgspec.structs import replace

from trimtab.cloud.protocol import Refused
from trimtab.cloud.reading.disclosure import disclosure_of
from trimtab.model.host_facts import Inventories
from trimtab.model.snapshot import Host
from trimtab.sandbox.nova.hosts import node_name
from trimtab.sandbox.web import ApiCall, Json, RouteTable
from trimtab.sandbox.world import stable_id

routes = RouteTable("")
_PROVIDER = "/placement/resource_providers/{}"
_GENERATION = {"resource_provider_generation": 1}


@routes.on("GET", f"{_PROVIDER}/inventories")
def _inventories(call: ApiCall, provider: str) -> Json:
    inventories = {
        name: msgspec.structs.asdict(each)
        | {"max_unit": each.total if each.max_unit is None else each.max_unit}
        for name, each in Inventories(_host(call, provider)).by_class.items()
    }
    return {"inventories": inventories, **_GENERATION}


@routes.on("GET", f"{_PROVIDER}/traits")
def _traits(call: ApiCall, provider: str) -> Json:
    return {"traits": _host(call, provider).traits, **_GENERATION}


@routes.on("GET", f"{_PROVIDER}/allocations")
def _allocations(call: ApiCall, provider: str) -> Json:
    held = call.world.state.allocations[_host(call, provider).name]
    allocations = {
        consumer or stable_id("leak", provider): {"resources": resources}
        for consumer, resources in held.items()
    }
    return {"allocations": allocations, **_GENERATION}


@routes.on("GET", f"{_PROVIDER}/usages")
def _usages(call: ApiCall, provider: str) -> Json:
    host = _host(call, provider)
    used = Counter(dict.fromkeys(Inventories(host).by_class, 0))
    for resources in call.world.state.allocations[host.name].values():
        used.update(resources)
    return {"usages": dict(used), **_GENERATION}


@routes.on("GET", _PROVIDER)
def _provider(call: ApiCall, provider: str) -> Json:
    return _view(provider, _host(call, provider))


@routes.on("GET", "/placement/resource_providers")
def _providers(call: ApiCall) -> Json:
    call.only_filters("in_tree", "uuid", "name")
    hosts, known = call.world.state.hosts, call.world.provider_hosts
    wanted = {call.query[key] for key in ("in_tree", "uuid") if key in call.query}
    views = (_view(ident, hosts[name]) for ident, name in known.items() if wanted <= {ident})
    name = call.query.get("name")
    return {"resource_providers": [each for each in views if name in (None, each["name"])]}


@routes.on("GET", "/placement/allocations/{}")
def _held_by(call: ApiCall, consumer: str) -> Json:
    allocations = {
        call.world.provider_ids[host]: {"resources": held[consumer], "generation": 1}
        for host, held in call.world.state.allocations.items()
        if consumer in held
    }
    return {"allocations": allocations}


@routes.on("GET", "/sandbox/disclosure")
def _disclosure(call: ApiCall) -> Json:
    state = call.world.state
    hosts, guests = state.hosts.values(), state.guests.values()
    told = disclosure_of(state.settings, call.world.warnings, hosts, guests)
    return {"disclosure": replace(told, is_copy=call.world.extras.is_copy)}


def _host(call: ApiCall, provider: str) -> Host:
    if provider not in call.world.provider_hosts:
        raise Refused(f"No resource provider with uuid {provider} found", 404)
    return call.world.state.hosts[call.world.provider_hosts[provider]]


def _view(provider: str, host: Host) -> Json:
    return {
        "uuid": provider,
        "name": node_name(host),
        "generation": 1,
        "parent_provider_uuid": None,
        "root_provider_uuid": provider,
        "links": [],
    }
