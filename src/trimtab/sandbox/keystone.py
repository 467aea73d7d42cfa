"""Logging in, the catalogue, and the version documents of the small services."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from trimtab.cloud.protocol import Refused
from trimtab.cloud.reading import disclosure
from trimtab.sandbox.web import ApiCall, Json, Name, Reply, RouteTable, stamp
from trimtab.sandbox.world import USER

PASSWORD = "sandbox"
REGION = "sandbox"
_TOKEN = "sandbox-"  # The project follows, in hexadecimal.
_DOMAIN = {"id": "default", "name": "Default"}
_SERVICES = {
    "identity": ("keystone", "/identity/v3"),
    "compute": ("nova", "/compute/v2.1"),
    "placement": ("placement", "/placement"),
    "image": ("glance", "/image"),
    "network": ("neutron", "/network"),
    "baremetal": ("ironic", "/baremetal"),
    "metric": ("gnocchi", "/metric"),
    disclosure.SERVICE_TYPE: ("trimtab", "/sandbox"),
}

routes = RouteTable("")


class _Project(Struct):
    id: Name | None = None
    name: Name = USER


class _Scope(Struct):
    project: _Project | None = None


class _User(Struct):
    password: str


class _Password(Struct):
    user: _User


class _Identity(Struct):
    password: _Password | None = None


class _Auth(Struct):
    identity: _Identity
    scope: _Scope | str | None = None


def project_of(token: str) -> str | None:
    """None if no sandbox could have issued the token."""
    with suppress(ValueError):
        if token.startswith(_TOKEN):
            return bytes.fromhex(token.removeprefix(_TOKEN)).decode() or None
    return None


@routes.on("GET", "/")
def _introduction(_call: ApiCall) -> Json:
    return {"name": "trimtab sandbox", "description": "A cloud in memory. No guest really runs."}


@routes.on("POST", "/identity/v3/auth/tokens")
def _log_in(call: ApiCall) -> Reply:
    """Any project exists, its id is its name, and the user is its administrator."""
    auth = call.body("auth", _Auth)
    if not auth.identity.password or auth.identity.password.user.password != PASSWORD:
        raise Refused(f"This is trimtab's sandbox, whose password is {PASSWORD!r}.", 401)
    asked = (auth.scope.project if isinstance(auth.scope, _Scope) else None) or _Project()
    return _token(call, asked.id or asked.name, 201)


@routes.on("GET", "/identity/v3/auth/tokens")
def _validate(call: ApiCall) -> Reply:
    if not (project := project_of(call.subject_token)):
        raise Refused("Failed to validate token", 404)
    return _token(call, project, 200)


def _token(call: ApiCall, project: str, status: int) -> Reply:
    now = datetime.now(UTC)
    token = {
        "methods": ["password"],
        "user": {"id": USER, "name": USER, "domain": _DOMAIN},
        "project": {"id": project, "name": project, "domain": _DOMAIN},
        "roles": [{"id": role, "name": role} for role in ("admin", "member", "reader")],
        "issued_at": f"{stamp(now)}Z",
        "expires_at": f"{stamp(now + timedelta(days=1))}Z",
        "catalog": [_service(call, kind) for kind in _SERVICES],
    }
    return Reply(status, {"token": token}, {"X-Subject-Token": _TOKEN + project.encode().hex()})


@routes.on("GET", "/identity")
def _identity_versions(call: ApiCall) -> Json:
    return {"versions": {"values": [_version(call, "v3.14", "/identity/v3")]}}


@routes.on("GET", "/identity/v3")
def _identity_version(call: ApiCall) -> Json:
    return {"version": _version(call, "v3.14", "/identity/v3")}


@routes.on("GET", "/image")
def _image_versions(call: ApiCall) -> Json:
    return {"versions": [_version(call, "v2.16", "/image/v2")]}


@routes.on("GET", "/network")
def _network_versions(call: ApiCall) -> Json:
    return {"versions": [_version(call, "v2.0", "/network/v2.0")]}


@routes.on("GET", "/network/v2.0/networks/{}")
def _network(_call: ApiCall, network: str) -> Json:
    """`openstack server create` looks its networks up. Any will do, since a boot ignores them."""
    return {"network": {"id": network, "name": network, "status": "ACTIVE"}}


@routes.on("GET", "/placement")
def _placement_versions(call: ApiCall) -> Json:
    limits = {"min_version": "1.0", "max_version": "1.39"}
    return {"versions": [_version(call, "v1.0", "/placement") | limits]}


def _version(call: ApiCall, name: str, path: str) -> Json:
    return {"id": name, "status": "CURRENT", "links": [{"rel": "self", "href": call.url + path}]}


def _service(call: ApiCall, kind: str) -> Json:
    name, path = _SERVICES[kind]
    place = {"region": REGION, "region_id": REGION, "url": call.url + path}
    return {
        "id": call.world.extras.id if kind == "compute" else name,  # It tells clouds apart.
        "type": kind,
        "name": name,
        "endpoints": [
            {"id": f"{name}-{interface}", "interface": interface, **place}
            for interface in ("public", "internal", "admin")
        ],
    }
