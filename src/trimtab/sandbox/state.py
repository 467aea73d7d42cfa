"""The state file: an ordinary snapshot, with one more key that only the sandbox reads."""

from collections import Counter
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from trimtab.cloud.protocol import cloud_id
from trimtab.errors import InputError
from trimtab.formats.files import read_bytes, read_snapshot, write_json
from trimtab.limits import JSON_BYTES
from trimtab.model import msgspec_errors
from trimtab.model.cluster import Cluster
from trimtab.model.snapshot import CloudIdentity, Host, Instance, Snapshot
from trimtab.sandbox.keystone import REGION
from trimtab.sandbox.world import Extras, World


class _Saved(Snapshot, frozen=True, kw_only=True):
    sandbox: Extras


class _Beside(Struct):
    sandbox: Extras | None = None


def read_state(path: Path) -> tuple[Snapshot, Extras]:
    """Raises InputError, also for a snapshot that no sandbox wrote: it would be overwritten."""
    snapshot = read_snapshot(path)
    try:
        extras = msgspec.json.decode(
            read_bytes(path, JSON_BYTES).removeprefix(b"\xef\xbb\xbf"), type=_Beside
        )
    except msgspec.DecodeError as error:
        cause = msgspec_errors.in_record(error, _Beside)
        raise InputError(f"{path}: not a sandbox's state: {cause}") from None
    if extras.sandbox is None:
        raise InputError(
            f"{path}: no sandbox wrote this snapshot, and --state would overwrite it; "
            "give it as SNAPSHOT, and --state a new file"
        )
    flavors = {flavor.name for flavor in snapshot.flavors}
    stranded = [each.guest for each in extras.sandbox.stranded.values()]
    for key, guests in (("stranded", stranded), ("deleted", extras.sandbox.deleted.values())):
        for guest in guests:
            if guest.flavor not in flavors:
                raise InputError(f"{path}: sandbox.{key}: {guest.id} has an unknown flavor")
    return snapshot, extras.sandbox


def write_state(path: Path, world: World) -> None:
    snapshot, hostless = _at_rest(world)
    stranded = world.extras.stranded
    servers = *world.state.guests.values(), *(each.guest for each in stranded.values())
    updated = {each.id: world.updated_at(each) for each in (*servers, *world.deleted.values())}
    extras = replace(
        world.extras,
        flavors=world.flavor_store.all_listings(),
        stranded={ident: replace(each, guest=hostless[ident]) for ident, each in stranded.items()},
        deleted={ident: hostless[ident] for ident in world.deleted},
        began=world.began,
        updated={ident: at for ident, at in updated.items() if at != world.began},
        migrations=world.migrations.history(),
        last_migration_id=world.migrations.last_id,
    )
    write_json(path, _Saved(**asdict(snapshot), sandbox=extras))


def _at_rest(world: World) -> tuple[Snapshot, dict[str, Instance]]:
    """The cloud with each moving guest settled where it is, and the stranded and deleted guests."""
    whole, moving = world.snapshot(), world.migrations.open
    guests = [
        replace(each, state=moving[each.id].guest.state, task_state=None)
        if each.id in moving
        else each
        for each in whole.instances
    ]
    stranded = [each.guest for each in world.extras.stranded.values()]
    flavors, renamed = world.flavor_store.for_a_snapshot(
        [*guests, *stranded, *world.deleted.values()]
    )
    snapshot = replace(
        whole,
        cloud=CloudIdentity(cloud_id(world.extras.id, REGION), "sandbox", REGION),
        warnings=world.warnings,
        hosts=list(world.state.hosts.values()),
        flavors=flavors,
        migrations=[each for each in whole.migrations if not each.in_flight],
        instances=renamed[: len(guests)],
    )
    hostless = {each.id: each for each in renamed[len(guests) :]}
    return replace(snapshot, hosts=_with_leaks(snapshot, world)), hostless


def _with_leaks(snapshot: Snapshot, world: World) -> list[Host]:
    """`allocated` is kept only where Placement held more than the guests from the start."""
    hosts = [replace(host, allocated={}) for host in snapshot.hosts]
    leaks = {name: held[""] for name, held in world.state.allocations.items() if "" in held}
    if not leaks:
        return hosts
    return [
        replace(host.record, allocated=dict(Counter(host.used) + Counter(leaks[host.name])))
        if host.name in leaks
        else host.record
        for host in Cluster(replace(snapshot, hosts=hosts)).hosts
    ]
