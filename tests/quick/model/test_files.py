"""Reading and writing snapshots and plans."""

import errno
import json
import os

import pytest

from tests.support.clouds import Cloud
from trimtab.errors import InputError
from trimtab.formats.files import read_plan, read_snapshot, write_json
from trimtab.model.plan import Move, Plan

MOVE = {"instance": "vm", "source": "a", "destination": "b"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.json"


def cloud():
    made = Cloud("a", "b").guest("vm", "a", 0.5, properties={"os_distro": "é"}).guest("two", "b")
    return made.zone("east", "a", "gone").group("affinity", "vm", "deleted")


def changed(place, value):
    """The cloud's JSON with one value replaced. `...` removes it."""
    data = node = cloud().data
    *steps, last = [int(step) if step.isdigit() else step for step in place.split(".")]
    for step in steps:
        node = node[step]
    node[last] = value
    if value is ...:
        del node[last]
    return json.dumps(data, indent=1)


def complaint(path, content, read=read_snapshot):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(InputError) as caught:
        read(path)
    assert str(caught.value).startswith(f"{path}: ")
    return str(caught.value)


def test_what_is_written_is_read_back(path):
    write_json(path, cloud().snapshot())
    assert read_snapshot(path) == cloud().snapshot()
    plan = Plan(moves=[Move("vm", "a", "b", "cold", step=0, parents=())], outcome="solved")
    write_json(path, plan)
    assert read_plan(path) == plan


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_encodings(path, encoding):
    text = json.dumps(cloud().data, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    path.write_bytes(text.encode(encoding))
    assert read_snapshot(path) == cloud().snapshot()


@pytest.mark.parametrize(
    "place",
    [
        *("scheduler", "scheduler.enabled_filters", "aggregates", "taken_at", "hosts.0.reserved"),
        *("hosts.0.cpu_allocation_ratio", "instances.0.usage", "instances.0.usage.ram_mb"),
        *("instances.0.state", "flavors.0.extra_specs", "server_groups.0.rules", "hosts.0.new"),
    ],
)
def test_null_is_the_same_as_absent(path, place):
    path.write_text(changed(place, None))
    with_null = read_snapshot(path)
    path.write_text(changed(place, ...))
    assert with_null == read_snapshot(path)


def test_unknown_fields_are_ignored(path):
    path.write_text(changed("hosts.0.rack", {"row": [1, None]}))
    assert read_snapshot(path) == cloud().snapshot()


@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        ("version", 2, "format version 2 is newer"),
        ("version", 0, "no format version 0"),
        ("version", "1", "version: expected a whole number, but found text"),
        ("version", ..., "missing required field `version`"),
        ("hosts", None, "missing required field `hosts`"),
        ("hosts", {}, "hosts: expected a list, but found an object"),
        ("hosts.1", None, "hosts[1]"),
        ("hosts.1.vcpus", "16", "hosts[1].vcpus: expected a whole number from "),
        ("hosts.1.vcpus", -1, "hosts[1].vcpus"),
        ("hosts.1.vcpus", 10**30, "hosts[1].vcpus"),
        ("hosts.1.vcpus", None, "hosts[1]: missing required field `vcpus`"),
        ("hosts.1.state", "asleep", "hosts[1].state: 'asleep' is not allowed. Give one of "),
        ("hosts.1.name", "", "hosts[1].name"),
        ("hosts.1.name", "a", "hosts[1].name: duplicate name 'a', also at hosts[0]"),
        ("hosts.0.cpu_allocation_ratio", float("nan"), "not JSON: invalid character at 'NaN"),
        ("flavors.1.name", "flavor-vm", "flavors[1].name: duplicate name"),
        ("flavors.0.extra_specs", {"ssd": True}, "flavors[0].extra_specs"),
        ("instances.1.id", "vm", "instances[1].id: duplicate id 'vm', also at instances[0]"),
        ("instances.1.host", "bb", "instances[1].host: unknown host 'bb' for instance two. Did"),
        ("instances.1.flavor", "huge", "instances[1].flavor: unknown flavor 'huge'"),
        ("instances.1.usage.cpu_percent", -5, "instances[1].usage.cpu_percent"),
        ("instances.1.usage.ram_mb", 1e300, "instances[1].usage.ram_mb"),
        ("server_groups.0.policy", "apart", "server_groups[0].policy"),
        ("taken_at", "yesterday", "taken_at"),
    ],
)
def test_a_fault_is_named_with_its_place(path, place, value, words):
    assert words in complaint(path, changed(place, value))


def test_a_guest_in_two_groups(path):
    text = json.dumps(cloud().group("anti-affinity", "vm").data)
    assert "server_groups[1].members: vm is already in group group-1" in complaint(path, text)


def test_a_newer_version_is_named_even_if_its_types_differ(path):
    assert "upgrade trimtab" in complaint(path, '{"hosts": {"a": 1}, "version": 3}')


def test_a_file_cut_off_anywhere_is_refused(path):
    data = json.dumps(cloud().data, ensure_ascii=False).encode()
    for length in range(1, len(data)):
        assert "truncated" in complaint(path, data[:length]), data[:length]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (" \n", "the file is empty"),
        ("[]", "expected an object, but found a list"),
        ('{\n "version": 1,\n hosts: []}', "line 3, column 2: not JSON"),
        ('{"version": 1, "x": ' + "[" * 100_000, "nested too deeply"),
        (b'{"version": 1, "warnings": ["\xe9"]}', "not UTF-8"),
        (b"\x1f\x8b\x08\x00\x00\x00", "compressed; unpack it"),
        (json.dumps({"version": 1, "moves": []}), "not a valid snapshot"),
    ],
    ids=range(7),
)
def test_other_things_than_snapshots(path, content, words):
    assert words in complaint(path, content)


def test_a_file_that_cannot_be_read(tmp_path):
    for path in (tmp_path, tmp_path / "absent.json"):
        with pytest.raises(InputError, match="cannot be read"):
            read_snapshot(path)


def test_a_plans_defaults(path):
    moves = [MOVE | {"step": 7}, MOVE | {"step": None, "migration_type": None}, MOVE | {"step": 1}]
    path.write_text(json.dumps({"moves": moves, "rules": None}))
    plan = read_plan(path)
    assert (plan.steps(), plan.moves[1].migration_type) == ([[1, 2], [0]], "live")


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        ({"version": 1}, "not a valid plan: missing required field `moves`"),
        ({"version": 2, "moves": []}, "format version 2 is newer"),
        ({"moves": [MOVE, {"instance": "vm"}]}, "moves[1]: missing required field `source`"),
        ({"moves": [MOVE | {"migration_type": "warm"}]}, "moves[0].migration_type"),
        ({"moves": [MOVE | {"step": "first"}]}, "moves[0].step"),
    ],
)
def test_a_bad_plan(path, plan, words):
    assert words in complaint(path, json.dumps(plan), read_plan)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def full_disk(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(InputError, match=r"file\.json: cannot be written: No space left"):
        write_json(path, cloud().snapshot())
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])


def test_a_reader_of_the_old_file_sees_all_of_it(path):
    path.write_text("old")
    with path.open() as reader:
        write_json(path, Plan(moves=[]))
        assert reader.read() == "old"


def test_a_write_keeps_the_mode_and_follows_a_link(path):
    path.write_text("old")
    path.chmod(0o600)
    link = path.with_name("latest.json")
    link.symlink_to(path)
    write_json(link, Plan(moves=[]))
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o600)
    assert read_plan(path).moves == []


def test_a_place_that_cannot_be_written(tmp_path):
    for path in (tmp_path, tmp_path / "absent/plan.json"):
        with pytest.raises(InputError, match="cannot be written"):
            write_json(path, Plan(moves=[]))
