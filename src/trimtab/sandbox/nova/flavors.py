"""Flavors and their extra specs."""

import re
import uuid
from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import replace

from trimtab.cloud.protocol import Refused
from trimtab.model.demand import demand_of
from trimtab.model.snapshot import Flavor
from trimtab.sandbox.flavor_store import Listing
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
    converted,
)

routes = RouteTable(f"{PREFIX}/flavors")

_Size = Annotated[int, Meta(ge=0, lt=2**31)]
_Positive = Annotated[int, Meta(ge=1, lt=2**31)]
_Id = Annotated[str, Meta(min_length=1, max_length=255, pattern=r"\A(?! )[a-zA-Z0-9._ -]*(?<! )\Z")]
_Specs = dict[Key, Text | int | float]
_VALUES = {r"trait[\w-]*:.*": "required|forbidden", r"resources[\w-]*:.*": "[0-9]+"}


class _New(StrictBody):
    name: Name
    ram: _Positive
    vcpus: _Positive
    disk: _Size
    id: _Id | int | None = None
    ephemeral: _Size = field(default=0, name="OS-FLV-EXT-DATA:ephemeral")
    swap: _Size = 0
    rxtx_factor: float = 1.0
    is_public: bool = field(default=True, name="os-flavor-access:is_public")
    description: str | None = None


def flavor_with_id(call: ApiCall, flavor_id: str, status: int = 404) -> Flavor:
    if flavor := call.world.flavor_store.with_id(flavor_id):
        return flavor
    raise Refused(f"Flavor {flavor_id} could not be found.", status)


@routes.on("GET", "", "/detail")
def _list(call: ApiCall) -> Json:
    call.only_filters("is_public", "minRam", "minDisk", "name")
    listings = call.world.flavor_store.listings
    either = call.query.get("is_public", "").lower() == "none"
    public = "is_public" not in call.query or call.flag("is_public")
    ram, disk = call.number("minRam", 0), call.number("minDisk", 0)
    flavors = [
        flavor
        for flavor in sorted(
            call.world.flavor_store.offered.values(), key=lambda f: listings[f.name].id
        )
        if either or listings[flavor.name].is_public == public
        if flavor.ram_mb >= ram and flavor.disk_gb >= disk
        if call.query.get("name", "") in flavor.name
    ]
    return call.page("flavors", flavors, lambda f: listings[f.name].id, lambda f: _view(call, f))


@routes.on("POST", "")
def _create(call: ApiCall) -> Json:
    new, flavor_store = call.body("flavor", _New), call.world.flavor_store
    flavor_id = str(uuid.uuid4() if new.id is None else new.id)
    if new.name.lower() in map(str.lower, flavor_store.offered):
        raise Refused(f"Flavor with name {new.name} already exists.", 409)
    if flavor_store.with_id(flavor_id):
        raise Refused(f"Flavor with ID {flavor_id} already exists.", 409)
    flavor = Flavor(new.name, new.vcpus, new.ram, new.disk, new.ephemeral, new.swap)
    flavor_store.add(flavor, Listing(flavor_id, new.is_public, new.description))
    return {"flavor": _view(call, flavor)}


@routes.on("GET", "/{}")
def _show(call: ApiCall, flavor_id: str) -> Json:
    return {"flavor": _view(call, flavor_with_id(call, flavor_id))}


@routes.on("DELETE", "/{}")
def _delete(call: ApiCall, flavor_id: str) -> Reply:
    call.world.flavor_store.remove(flavor_with_id(call, flavor_id).name)
    return Reply(202)


@routes.on("GET", "/{}/os-extra_specs")
def _specs(call: ApiCall, flavor_id: str) -> Json:
    return {"extra_specs": flavor_with_id(call, flavor_id).extra_specs}


@routes.on("POST", "/{}/os-extra_specs")
def _set_specs(call: ApiCall, flavor_id: str) -> Json:
    return {"extra_specs": _merge(call, flavor_id, call.body("extra_specs", _Specs))}


@routes.on("GET", "/{}/os-extra_specs/{}")
def _spec(call: ApiCall, flavor_id: str, key: str) -> Json:
    return {key: _having(call, flavor_id, key).extra_specs[key]}


@routes.on("PUT", "/{}/os-extra_specs/{}")
def _set_spec(call: ApiCall, flavor_id: str, key: str) -> Json:
    if list(specs := converted(call.json(), _Specs, "extra_specs")) != [key]:
        raise Refused("Request body and URI mismatch", 400)
    return dict(_merge(call, flavor_id, specs))


@routes.on("DELETE", "/{}/os-extra_specs/{}")
def _unset_spec(call: ApiCall, flavor_id: str, key: str) -> Reply:
    flavor = _having(call, flavor_id, key)
    specs = {name: value for name, value in flavor.extra_specs.items() if name != key}
    call.world.flavor_store.offered[flavor.name] = replace(flavor, extra_specs=specs)
    return Reply(200)


def _having(call: ApiCall, flavor_id: str, key: str) -> Flavor:
    if key not in (flavor := flavor_with_id(call, flavor_id)).extra_specs:
        raise Refused(f"Flavor {flavor_id} has no extra specs with key {key}.", 404)
    return flavor


def _merge(call: ApiCall, flavor_id: str, given: _Specs) -> dict[str, str]:
    specs = {key: str(value) for key, value in given.items()}
    if call.since(86):
        for key, value in specs.items():
            _validate(key, value)
    flavor = flavor_with_id(call, flavor_id)
    call.world.flavor_store.offered[flavor.name] = replace(
        flavor, extra_specs=flavor.extra_specs | specs
    )
    return specs


def _validate(key: str, value: str) -> None:
    """Only the specs that decide a host. Nova checks many more."""
    problem = demand_of(Flavor(key, 1, 1, 1, extra_specs={key: value}), None, False).problem
    for keys, values in _VALUES.items():
        if re.fullmatch(keys, key) and not re.fullmatch(values, value):
            problem = f"{key} is {value!r}, which does not match {values}"
    if problem:
        raise Refused(f"Validation failed; {problem}.", 400)


def _view(call: ApiCall, flavor: Flavor) -> Json:
    listing = call.world.flavor_store.listings[flavor.name]
    return {
        "id": listing.id,
        "name": flavor.name,
        "vcpus": flavor.vcpus,
        "ram": flavor.ram_mb,
        "disk": flavor.disk_gb,
        "swap": flavor.swap_mb if flavor.swap_mb or call.since(75) else "",
        "OS-FLV-EXT-DATA:ephemeral": flavor.ephemeral_gb,
        "OS-FLV-DISABLED:disabled": False,
        "os-flavor-access:is_public": listing.is_public,
        "rxtx_factor": 1.0,
        "description": listing.description,
        "links": [],
        **({"extra_specs": flavor.extra_specs} if call.since(61) else {}),
    }
