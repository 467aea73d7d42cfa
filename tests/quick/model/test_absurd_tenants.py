"""What one tenant writes holds that tenant's guest, and stops nothing else."""

import json

import pytest

from tests.support.absurd import ABSURD, PLACE, with_absurdity
from tests.support.clouds import Cloud
from tests.support.command import trimtab
from trimtab import limits
from trimtab.errors import InputError
from trimtab.formats.files import read_snapshot, write_json


def cloud(**fields):
    return Cloud("a", "b", "c").guest("odd", "a", **fields).guest("plain", "a")


def drained(path):
    plan = trimtab("drain", path, "a", "--format", "json").json()
    moved = {move["instance"]: move["destination"] for move in plan["moves"]}
    return moved, json.dumps(plan["unresolved"]), " ".join(plan["warnings"])


@pytest.mark.parametrize("field", ["scheduler_hints", "metadata"])
@pytest.mark.parametrize("kind", ABSURD)
def test_only_that_guest_stays(tmp_path, field, kind):
    path = tmp_path / "cloud.json"
    path.write_bytes(with_absurdity(cloud(**{field: PLACE}).data, kind))
    moved, unresolved, warnings = drained(path)
    assert list(moved) == ["plain"]
    assert f"part of its {field}" in unresolved
    assert "keep 1 guest in place: odd" in warnings


def test_its_other_hints_still_count_and_it_stays_held_once_saved(tmp_path):
    given = Cloud("a", "b", "c").guest("plain", "a").guest("filler", "c", vcpus=8, gib=32)
    given.guest("odd", "b", scheduler_hints={"x": [float("nan")], "different_host": ["plain"]})
    (path := tmp_path / "cloud.json").write_text(json.dumps(given.data))
    write_json(path, read_snapshot(path))
    odd = read_snapshot(path).instances[-1]
    assert (odd.scheduler_hints, odd.unreadable) == (
        {"different_host": ["plain"]},
        ("scheduler_hints",),
    )
    assert drained(path)[0] == {"plain": "c"}


def test_what_only_looks_odd_is_read_as_it_is(tmp_path):
    metadata = {"note": 'NaN \\ud800 "[[[" \U0001f600', "metadata": "Infinity"}
    given = cloud(metadata={"x": "\ud800"}).guest("fine", "a", metadata=metadata)
    given.guest("full", "a", scheduler_hints={"different_host": ["g"] * limits.HINT_VALUES})
    (path := tmp_path / "cloud.json").write_text(json.dumps(given.data))
    guests = read_snapshot(path).instances
    assert [guest.unreadable for guest in guests] == [("metadata",), (), (), ()]
    assert guests[2].metadata == metadata


def test_nan_in_a_hosts_size_is_still_an_error(tmp_path):
    given = cloud().host("d", cpu_allocation_ratio=float("nan"))
    (path := tmp_path / "cloud.json").write_text(json.dumps(given.data))
    with pytest.raises(InputError, match=r"line 1, column \d+: not JSON.*NaN"):
        read_snapshot(path)


@pytest.mark.parametrize("query", ["[" * 2000 + "]" * 2000, '["not",' * 500 + "1" + "]" * 500, "{"])
def test_an_absurd_query_is_refused_by_every_host(tmp_path, query):
    given = cloud(scheduler_hints={"query": [query]})
    given.data["scheduler"]["enabled_filters"].append("JsonFilter")
    (path := tmp_path / "cloud.json").write_text(json.dumps(given.data))
    assert list(drained(path)[0]) == ["plain"]


def test_the_members_of_a_huge_group_stay(tmp_path):
    given = cloud().group("soft-affinity", "odd", *map(str, range(limits.GROUP_MEMBERS)))
    (path := tmp_path / "cloud.json").write_text(json.dumps(given.data))
    moved, unresolved, _ = drained(path)
    assert list(moved) == ["plain"]
    assert "server group has more than the limit" in unresolved


@pytest.mark.parametrize(("policy", "target"), [("anti-affinity", "c"), ("affinity", "b")])
def test_a_large_group_below_the_limit_keeps_its_rule(tmp_path, policy, target):
    given = Cloud("a", "b", "c").guest("odd", "a").guest("mate", "b").guest("stranger", "c")
    given.group(policy, *map(str, range(limits.GROUP_MEMBERS - 2)), "odd", "mate")
    (path := tmp_path / "cloud.json").write_text(json.dumps(given.data))
    assert drained(path)[0] == {"odd": target}
