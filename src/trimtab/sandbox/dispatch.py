"""From a request to its handler, and from a refusal to the fault that Nova would send."""

import re
import traceback
import uuid
from urllib.parse import parse_qsl, unquote

from werkzeug.exceptions import MethodNotAllowed, NotFound
from werkzeug.routing import Map

from trimtab.cloud.protocol import Refused
from trimtab.sandbox import glance, gnocchi, ironic, keystone, neutron, placement
from trimtab.sandbox.nova import (
    actions,
    aggregates,
    boot,
    flavors,
    groups,
    hosts,
    key_pairs,
    migrations,
    servers,
    versions,
)
from trimtab.sandbox.web import ApiCall, Handler, Reply, absent, normalized
from trimtab.sandbox.world import World

_NOVA = (actions, aggregates, boot, flavors, groups, hosts, key_pairs, migrations, servers)
_OPEN = Map(rule for part in (keystone, versions) for rule in part.routes.rules)
_GUARDED = Map(
    rule
    for part in (placement, *_NOVA, glance, gnocchi, ironic, neutron)
    for rule in part.routes.rules
)
_FAULTS = {
    400: "badRequest",
    401: "unauthorized",
    403: "forbidden",
    404: "itemNotFound",
    405: "badMethod",
    409: "conflictingRequest",
    413: "overLimit",
}
_LOCAL = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)


def answer(
    world: World, url: str, method: str, target: str, headers: dict[str, str], data: bytes
) -> Reply:
    path, _, query = target.partition("?")
    call = ApiCall(world, url, path, dict(parse_qsl(query, keep_blank_values=True)), data)
    call.subject_token = headers.get("x-subject-token", "")
    own = dict.fromkeys(("x-openstack-request-id", "x-compute-request-id"), f"req-{uuid.uuid4()}")
    try:
        # A web page can reach loopback through a name of its own, but not with this header.
        if not _LOCAL.fullmatch(headers.get("host", "localhost")):
            raise Refused("The sandbox answers only on loopback.", 403)
        route = normalized(path)
        if f"{route}/".startswith("/compute/"):
            call.version = versions.asked_for(headers)
            own |= versions.headers(call.version)
        if not (found := _match(_OPEN, method, route)):
            call.project = keystone.project_of(headers.get("x-auth-token", "")) or ""
            if not call.project:
                raise Refused("The request you have made requires authentication.", 401)
            if not (found := _match(_GUARDED, method, route)):
                raise absent(f"{method} {path}", 404 if method == "GET" else 400)
        handler, arguments = found
        result = handler(call, *arguments)
        reply = result if isinstance(result, Reply) else Reply(200, result)
    except Refused as refusal:
        reply = fault(refusal.status, str(refusal))
    except Exception as error:
        traceback.print_exc()
        reply = fault(500, f"This is a bug in trimtab's sandbox: {error!r}")
    return reply._replace(headers={**own, **reply.headers})


def fault(status: int, message: str) -> Reply:
    return Reply(
        status, {_FAULTS.get(status, "computeFault"): {"code": status, "message": message}}
    )


def _match(routes: Map, method: str, path: str) -> tuple[Handler, list[str]] | None:
    """Segments are decoded after the match, since a name can hold an encoded slash."""
    try:
        handler, named = routes.bind("localhost").match(path, method)
    except (NotFound, MethodNotAllowed):
        return None
    return handler, [unquote(named[name]) for name in sorted(named)]
