"""What can be done to a server: stop, start, lock, resize, migrate and evacuate."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from trimtab.cloud.protocol import Refused
from trimtab.model.demand import demand_of
from trimtab.sandbox.flavor_store import as_offered
from trimtab.sandbox.moves import MoveRequest, no_valid_host
from trimtab.sandbox.nova.flavors import flavor_with_id
from trimtab.sandbox.nova.versions import PREFIX
from trimtab.sandbox.web import ApiCall, Name, Reply, RouteTable, StrictBody, absent
from trimtab.sandbox.world import USER

routes = RouteTable(f"{PREFIX}/servers")


class _Live(StrictBody):
    host: Name | None
    block_migration: bool | Literal["auto"]
    disk_over_commit: bool | None = None
    force: bool | None = None


class _Cold(StrictBody):
    host: Name | None = None


class _Evacuate(StrictBody):
    host: Name | None = None
    password: str | None = field(name="adminPass", default=None)


class _Resize(Struct):
    flavor: str | int = field(name="flavorRef")


class _Reset(StrictBody):
    state: Literal["active", "error"]


def _reset_state(call: ApiCall, server_id: str) -> None:
    state, guest = call.body("os-resetState", _Reset).state, call.world.placed(server_id, "reset")
    if guest.id in call.world.migrations.open:  # Nova would allow it, and lose track of the move.
        raise Refused(f"Cannot 'reset' instance {guest.id} while it is in a migration", 409)
    call.world.reset_state(guest.id, state)


def _migrate_live(call: ApiCall, server_id: str) -> None:
    asked = call.body("os-migrateLive", _Live)
    if asked.force is not None and (call.since(68) or not call.since(30)):
        raise Refused("Invalid input: only microversions 2.30 to 2.67 have 'force'.", 400)
    if asked.force and not asked.host:
        raise Refused("Can't force to a non-provided destination", 400)
    forced = bool(asked.force or (asked.host and not call.since(30)))
    move_request, moves = MoveRequest("live", asked.host, forced=forced), call.world.migrations
    guest = call.world.movable(server_id, move_request, "os-migrateLive")
    # Before 2.34, Nova answers only once its scheduler has.
    if not call.since(34) and not (shortlist := moves.shortlist(guest, move_request)).hosts:
        raise Refused(no_valid_host(shortlist), 400)
    moves.submit(guest, move_request, USER)


def _migrate_cold(call: ApiCall, server_id: str) -> None:
    is_named = call.since(56) and call.json()["migrate"] is not None
    move_request = MoveRequest("cold", call.body("migrate", _Cold).host if is_named else None)
    call.world.migrations.submit(
        call.world.movable(server_id, move_request, "migrate"), move_request, USER
    )


def _evacuate(call: ApiCall, server_id: str) -> None:
    world, host = call.world, call.body("evacuate", _Evacuate).host
    guest = world.placed(server_id, "evacuate")
    host = host or world.migrations.evacuation_host(guest)
    world.evacuations.begin(guest, host, USER, stop=call.since(95))


def _resize(call: ApiCall, server_id: str) -> None:
    asked, world = call.body("resize", _Resize), call.world
    guest = world.movable(server_id, MoveRequest("cold"), "resize")
    old, new = world.state.flavors[guest.flavor], flavor_with_id(call, str(asked.flavor), 400)
    # Edited extra specs leave it the same flavor. One made again in another size is another.
    if new == replace(as_offered(old), extra_specs=new.extra_specs):
        raise Refused("When resizing, instances must change flavor!", 400)
    # At boot, Nova notes the flavor's disk as the least that the image needs.
    least = world.first_disks.setdefault(guest.id, old.disk_gb)
    if not guest.volume_backed and (new.disk_gb < least or (old.disk_gb and not new.disk_gb)):
        raise Refused(f"Flavor's disk of {new.disk_gb} GB is too small for this server.", 400)
    image = world.state.images.get(guest.image or "")
    if problem := demand_of(new, image, guest.volume_backed).problem:
        raise Refused(f"Invalid input received: {problem}.", 400)
    world.migrations.submit(
        guest, MoveRequest("cold", flavor=world.flavor_store.copy_of(new)), USER
    )


_ACTIONS: dict[str, Callable[[ApiCall, str], None]] = {
    "os-migrateLive": _migrate_live,
    "migrate": _migrate_cold,
    "resize": _resize,
    "evacuate": _evacuate,
    "confirmResize": lambda call, server_id: call.world.confirm(server_id),
    "revertResize": lambda call, server_id: call.world.revert(server_id),
    "os-resetState": _reset_state,
    "os-stop": lambda call, server_id: call.world.stop(server_id),
    "os-start": lambda call, server_id: call.world.start(server_id),
    "lock": lambda call, server_id: call.world.set_locked(server_id, True),
    "unlock": lambda call, server_id: call.world.set_locked(server_id, False),
}


@routes.on("POST", "/{}/action")
def _act(call: ApiCall, server_id: str) -> Reply:
    if (action := call.action()) not in _ACTIONS:
        raise absent(f"The action {action!r}")
    _ACTIONS[action](call, server_id)
    return Reply({"confirmResize": 204, "evacuate": 200}.get(action, 202))
