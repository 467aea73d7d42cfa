"""The state file: an ordinary snapshot, with one more key that only the sandbox reads."""

from collections import Counter
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from trimtab.cloud.protocol import cloud_id
from trimtab.errors import InputError
from trimtab.limits import JSON_BYTES
from trimtab.model.cluster import Cluster
from trimtab.model.files import read_bytes, read_snapshot, write_json
from trimtab.model.snapshot import CloudIdentity, Host, Instance, Snapshot
from trimtab.sandbox.keystone import REGION
from trimtab.sandbox.world import STOCK_IMAGE, Extras, World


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
        raise InputError(f"{path}: not a sandbox's state: {error}") from None
    if extras.sandbox is None:
        raise InputError(
            f"{path}: no sandbox wrote this snapshot, and --state would overwrite it; "
            "give it as SNAPSHOT, and --state a new file"
        )
    flavors = {flavor.name for flavor in snapshot.flavors}
    for ident, stranded in extras.sandbox.stranded.items():
        if stranded.guest.flavor not in flavors:
            raise InputError(f"{path}: sandbox.stranded: {ident} has an unknown flavor")
    return snapshot, extras.sandbox


def write_state(path: Path, world: World) -> None:
    snapshot, stranded = _at_rest(world)
    extras = replace(
        world.extras,
        flavors=world.shelf.all_listings(),
        stranded={
            each.id: replace(world.extras.stranded[each.id], guest=each) for each in stranded
        },
    )
    write_json(path, _Saved(**asdict(snapshot), sandbox=extras))


def _at_rest(world: World) -> tuple[Snapshot, list[Instance]]:
    """With each moving guest settled where it is now. Also gives the guests that have no host."""
    whole, moving = world.snapshot(), world.migrations.open
    guests = [
        replace(each, state=moving[each.id].guest.state, task_state=None)
        if each.id in moving
        else each
        for each in whole.instances
    ]
    stranded = [each.guest for each in world.extras.stranded.values()]
    flavors, renamed = world.shelf.for_a_snapshot(guests + stranded)
    used_images = {each.image for each in renamed}
    snapshot = replace(
        whole,
        cloud=CloudIdentity(cloud_id(world.extras.id, REGION), "sandbox", REGION),
        warnings=world.warnings,
        hosts=list(world.estate.hosts.values()),
        flavors=flavors,
        images=[each for each in whole.images if each != STOCK_IMAGE or each.id in used_images],
        migrations=[each for each in whole.migrations if not each.in_flight],
        instances=renamed[: len(guests)],
    )
    return replace(snapshot, hosts=_with_leaks(snapshot, world)), renamed[len(guests) :]


def _with_leaks(snapshot: Snapshot, world: World) -> list[Host]:
    """`allocated` is kept only where Placement held more than the guests from the start."""
    hosts = [replace(host, allocated={}) for host in snapshot.hosts]
    leaks = {name: held[""] for name, held in world.estate.allocations.items() if "" in held}
    if not leaks:
        return hosts
    return [
        replace(host.record, allocated=dict(Counter(host.used) + Counter(leaks[host.name])))
        if host.name in leaks
        else host.record
        for host in Cluster(replace(snapshot, hosts=hosts)).hosts
    ]
