"""A refresh gives what a full read gives, and lists only the servers that changed."""

import random
from datetime import timedelta

import pytest
from msgspec.json import encode
from msgspec.structs import replace

from tests.quick.cloud.canned import HOST, refusing
from trimtab.errors import InputError
from trimtab.formats.files import read_snapshot, write_json
from trimtab.model.snapshot import CloudIdentity, Usage


@pytest.mark.parametrize("newest", ["2.79", "2.104"])
def test_a_chain_of_refreshes_after_random_changes(canned, read, tmp_path, newest):
    canned.newest, rng, path = newest, random.Random(1), tmp_path / "cloud.json"
    root = {"attachments": [], "volume_image_metadata": {"hw_disk_bus": "scsi"}}
    canned.volumes["root"] = {"id": "root", **root}
    canned.add_server("from-volume", "c", ["root"], image="")
    for number in range(20):
        canned.add_server(f"s{number}", rng.choice("abc"))
    flavor = canned.servers["a1"]["flavor"]
    edits = [
        {HOST: "c"},
        {HOST: None},
        {"status": "DELETED"},
        {"locked": True},
        {"flavor": {**flavor, "vcpus": 3}},
        {"image": {"id": "img", "properties": {"hw_disk_bus": "ide"}}},
    ]
    write_json(path, read())
    for turn in range(6):
        canned.now += timedelta(minutes=1)
        alive = [name for name, s in canned.servers.items() if s["status"] == "ACTIVE"]
        purged, *changed = rng.sample([name for name in alive if name != "from-volume"], 4)
        canned.purge(purged)
        for name in changed:
            canned.change(name, **rng.choice(edits))
        canned.add_server(f"new{turn}", rng.choice("abc"), updated=canned.stamp())
        canned.images["img"] = {"id": "img", "os_hidden": False, f"trait:CUSTOM_{turn}": "required"}
        canned.now += timedelta(minutes=1)
        snapshot = read(previous=read_snapshot(path))
        assert set(canned.listed) == {*changed, f"new{turn}"}
        assert encode(snapshot) == encode(read())
        write_json(path, snapshot)


def test_what_was_laid_over_the_old_snapshot_is_not_kept(canned, read):
    whole = read()
    stale = {"usage": Usage(50.0), "last_moved_at": whole.taken_at, "unverified": ("a vGPU",)}
    old = replace(whole, instances=[replace(guest, **stale) for guest in whole.instances])
    assert read(previous=replace(old, warnings=["old"])) == whole
    assert canned.listed == []


def test_guests_that_the_old_snapshot_lacks_are_found(canned, read):
    whole = read()
    assert read(previous=replace(whole, instances=whole.instances[:2])) == whole
    assert canned.listed == ["b1"]


def test_the_hint_of_a_deleted_group_goes_with_it(canned, read):
    canned.add_groups(2)
    canned.servers["a1"]["scheduler_hints"] = {"group": ["g0"], "query": ["q"]}
    canned.servers["a2"]["scheduler_hints"] = {"group": ["g1"]}
    old = read()
    del canned.groups[0]
    hints = [guest.scheduler_hints for guest in read(previous=old).instances]
    assert hints == [{"query": ["q"]}, {"group": ["g1"]}, {}]


def test_a_leak_lists_no_server(canned, read):
    canned.hold("nobody", "rp-a", VCPU=1)
    assert read(previous=read()).hosts[0].allocated["VCPU"] == 5
    assert canned.listed == []


@pytest.mark.parametrize("count", [1, 50])
def test_a_deleted_optimize_key_is_seen_in_few_calls(canned, read, count):
    read(previous=read())
    usual = len(canned.calls)
    servers = [
        canned.add_server(f"s{n}", "c", metadata={"optimize": "false"}) for n in range(count)
    ]
    old = read()
    servers[0]["metadata"] = {}
    snapshot = read(previous=old)
    assert len(canned.calls) <= usual + 2
    assert sum(bool(guest.metadata) for guest in snapshot.instances) == count - 1


@pytest.mark.parametrize("cause", ["next day", "future", "no time", "upgrade", "new zone"])
def test_when_a_refresh_reads_everything(canned, read, cause):
    canned.newest = "2.90"
    old = read()
    match cause:
        case "next day":
            canned.now += timedelta(hours=12)
        case "future":
            old = replace(old, taken_at=old.taken_at + timedelta(minutes=5))
        case "no time":
            old = replace(old, taken_at=None)
        case "upgrade":
            canned.newest = "2.100"
        case "new zone":
            zone = {"availability_zone": "east"}
            canned.aggregates.append({"id": 1, "name": "e", "hosts": ["a"], "metadata": zone})
    read(previous=old)
    assert sorted(canned.listed) == ["a1", "a2", "b1"]


@pytest.mark.parametrize(
    ("cloud", "message"),
    [(CloudIdentity("1234", "prod"), "another cloud: 'prod'.*not 'test'"), (None, "which cloud")],
)
def test_a_snapshot_of_another_cloud_is_refused(canned, read, cloud, message):
    old = replace(read(), cloud=cloud)
    with pytest.raises(InputError, match=message):
        read(previous=old)
    assert canned.calls == []


def test_guests_are_not_dropped_because_one_listing_skipped_their_cell(canned, read):
    canned.hold("nobody", "rp-a", VCPU=1)
    whole = read()
    canned.before = refusing(r"servers\?.*host=a", 200, {"servers": []})
    assert read(previous=whole) == whole
