"""Key pairs. They open nothing, since no guest runs."""

import base64
import hashlib
from typing import Annotated, Literal

from msgspec import Meta

from trimtab.cloud.protocol import Refused
from trimtab.sandbox.nova.versions import PREFIX
from trimtab.sandbox.web import ApiCall, Json, Reply, RouteTable, StrictBody, absent
from trimtab.sandbox.world import USER

routes = RouteTable(f"{PREFIX}/os-keypairs")


class _New(StrictBody):
    name: Annotated[str, Meta(min_length=1, max_length=255, pattern=r"\A[a-zA-Z0-9@._ -]*\Z")]
    public_key: str | None = None
    type: Literal["ssh"] = "ssh"
    user_id: str | None = None


@routes.on("GET", "")
def _list(call: ApiCall) -> Json:
    after = call.query.get("marker", "")
    names = sorted(name for name in call.world.extras.key_pairs if name > after)
    return {"keypairs": [_show(call, name) for name in names]}


@routes.on("POST", "")
def _create(call: ApiCall) -> Reply:
    new, pairs = call.body("keypair", _New), call.world.extras.key_pairs
    if new.public_key is None:
        raise absent("Making a key (give a public key, as Nova asks from 2.92)")
    if not _fingerprint(new.public_key):
        raise Refused("Keypair data is invalid: failed to generate fingerprint", 400)
    if new.name in pairs:
        raise Refused(f"Key pair '{new.name}' already exists.", 409)
    pairs[new.name] = new.public_key
    return Reply(201 if call.since(2) else 200, _show(call, new.name))


@routes.on("GET", "/{}")
def _show(call: ApiCall, name: str) -> Json:
    if (key := call.world.extras.key_pairs.get(name)) is None:
        raise Refused(f"Keypair {name} not found for user {USER}", 404)
    facts = {"name": name, "public_key": key, "fingerprint": _fingerprint(key)}
    return {"keypair": {**facts, "type": "ssh", "user_id": USER}}


@routes.on("DELETE", "/{}")
def _delete(call: ApiCall, name: str) -> Reply:
    _show(call, name)
    del call.world.extras.key_pairs[name]
    return Reply(204 if call.since(2) else 202)


def _fingerprint(public_key: str) -> str | None:
    try:
        blob = base64.b64decode(public_key.split()[1], validate=True)
    except (IndexError, ValueError):
        return None
    return hashlib.md5(blob, usedforsecurity=False).digest().hex(":")
