"""A refresh against a real Nova, and which changes its `changes-since` does not report."""

import subprocess
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from msgspec import to_builtins
from msgspec.structs import replace

from tests.support.lab import HOSTS
from trimtab.cloud.client.connection import connect
from trimtab.cloud.reading.nova import Nova
from trimtab.cloud.reading.reader import read_cloud
from trimtab.cloud.reading.server_listing import OVERLAP

NAMES = ("idle", "moved", "deleted", "archived", "tagged", "freed", "locked", "renamed", "stopped")


def quiet_snapshot(connection):
    """One with no change just before it, and not so late that the next read is tomorrow's first."""
    while (datetime.now(UTC) + timedelta(minutes=2)).date() != datetime.now(UTC).date():
        time.sleep(1)
    time.sleep(OVERLAP.total_seconds() + 1.5)
    return read_cloud(connection)


def refreshed(connection, previous):
    """The snapshot, and the names of the servers that Nova listed for it."""
    names = set()

    def note(reply, **_):
        if "/servers/detail" in reply.url:
            names.update(server["name"] for server in reply.json()["servers"])

    hooks = connection.session.session.hooks["response"]
    hooks.append(note)
    snapshot = read_cloud(connection, previous=previous)
    hooks.remove(note)
    return snapshot, names


def archive_deleted_rows(lab):
    manage = Path(lab.variables["LAB_BIN"]) / "nova-manage"
    command = [manage, f"--config-file={lab.nova_conf}", "db", "archive_deleted_rows"]
    done = subprocess.run([*command, "--until-complete"], capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr  # 1 says that rows were archived.


@pytest.fixture(scope="module")
def ids(lab):
    lab.aggregate("east", HOSTS[:3], zone="east")
    ids = {
        name: lab.boot(
            name,
            HOSTS[n % 3],
            metadata={"optimize": "false"} if name == "freed" else {},
            wait=False,
        )
        for n, name in enumerate(NAMES)
    }
    ids["group"] = lab.group("soft-affinity")
    ids["member"] = lab.boot("member", zone="east", group=ids["group"], metadata={"a": "b"})
    lab.wait(*(ids[name] for name in NAMES))
    return ids


def test_a_refresh_equals_a_full_read_and_lists_only_what_changed(lab, ids):
    connection = connect("lab")
    before = quiet_snapshot(connection)
    lab.delete(ids["archived"])
    archive_deleted_rows(lab)
    lab.boot("booted", "compute-4")
    lab.delete(ids["deleted"])
    lab.live_migrate(ids["moved"], "compute-5")
    lab.set_metadata(ids["tagged"], {"optimize": "false"})
    lab.compute.delete(f"/servers/{ids['freed']}/metadata/optimize")
    lab.act(ids["locked"], "lock")
    lab.compute.put(f"/servers/{ids['renamed']}", json={"server": {"name": "new name"}})
    lab.act(ids["stopped"], "os-stop", until="SHUTOFF")
    lab.compute.delete(f"/os-server-groups/{ids['group']}")
    lab.aggregate("gold", ["compute-6"], {"tier": "gold"})
    lab.add_traits("compute-2", "CUSTOM_NEW")

    after, listed = refreshed(connection, before)

    whole = replace(read_cloud(connection), taken_at=after.taken_at)
    assert to_builtins(after) == to_builtins(whole)
    guests = {guest.name: guest for guest in after.instances}
    assert not {"archived", "deleted"} & guests.keys()
    assert (guests["moved"].host, guests["freed"].metadata) == ("compute-5", {})
    assert listed == {"booted", "deleted", "moved", "tagged", "locked", "new name", "stopped"}


def test_the_changes_that_nova_does_not_report(lab, ids):
    """The docs list these. If this fails, Nova has improved, and a refresh sees them."""
    connection = connect("lab")
    before = quiet_snapshot(connection)
    for name, zone in (("member", None), ("idle", "east")):
        lab.compute.put(
            f"/servers/{ids[name]}", json={"server": {"pinned_availability_zone": zone}}
        )
    lab.compute.delete(f"/servers/{ids['member']}/metadata/a")
    # Nova's periodic tasks may touch others meanwhile.
    changed = Nova(connection.compute).guests_changed(before.taken_at)
    assert not {ids["member"], ids["idle"]} & changed.keys()

    yesterdays = replace(before, taken_at=before.taken_at - timedelta(days=1))
    guests = {guest.name: guest for guest in read_cloud(connection, previous=yesterdays).instances}
    assert guests["idle"].pinned_availability_zone == "east"
    assert (guests["member"].pinned_availability_zone, guests["member"].metadata) == (None, {})


@pytest.mark.parametrize(("source", "destination"), [(1, 6), (6, 1)])
def test_a_guest_that_moves_between_two_listings_is_there_once(
    lab, ids, monkeypatch, source, destination
):
    mover = lab.boot("mover", f"compute-{source}")
    guests_on = Nova.guests_on

    def move_midway(nova, host):
        if host == "compute-3":
            lab.live_migrate(mover, f"compute-{destination}")
        return guests_on(nova, host)

    with monkeypatch.context() as patch:
        patch.setattr(Nova, "guests_on", move_midway)
        snapshot = read_cloud(connect("lab"), parallel=1)
    assert [g.host for g in snapshot.instances if g.id == mover] == [f"compute-{destination}"]
    assert snapshot.hosts == read_cloud(connect("lab")).hosts  # Nothing seems to have leaked.
