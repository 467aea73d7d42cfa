"""What `check` says of a cloud and of a plan."""

import json

import pytest

from tests.support.clouds import Cloud
from tests.support.command import trimtab
from trimtab.audit.pipeline import make_plan
from trimtab.failover.check import check_failover
from trimtab.queries.check import Leak, check_cloud

HELD = {"VCPU": 1, "MEMORY_MB": 2048, "DISK_GB": 10}
MOVE = {"instance": "g", "source": "A", "destination": "B", "id": "one"}
OTHER = {"instance": "h", "source": "A", "destination": "B", "id": "two"}


def said(result):
    return " ".join(result.out.split())


def two_down(gib):
    cloud = Cloud("C").host("A", state="down").host("B", state="down")
    return cloud.guest("a", "A", gib=gib).guest("b", "B", gib=gib)


def test_the_guests_of_hosts_that_are_down_must_all_fit_at_once(tmp_path):
    result = trimtab("check", two_down(48).write(tmp_path / "cloud.json"), "--failover")
    assert result.status == 1
    assert "B is down, and no new host is found for 1 of 1 guest" in said(result)
    result = trimtab("check", two_down(24).write(tmp_path / "cloud.json"), "--failover")
    assert result.status == 0
    assert "Down already, with guests: A, B." in said(result)


def test_the_guests_of_a_host_that_is_down_take_the_room_for_the_next_failure():
    cloud = Cloud(*"BC").host("A", state="down").guest("a", "A", gib=48).guest("b", "B", gib=48)
    assert [each.host for each in check_failover(cloud.snapshot())] == ["B"]


@pytest.mark.parametrize("hosts", [["B"], ["A", "B"]])
def test_a_guest_whose_allocation_is_on_the_wrong_host_is_named(tmp_path, hosts):
    cloud = Cloud("A").host("B", allocated=HELD).guest("g", "A", allocated_on=hosts)
    result = trimtab("check", cloud.write(tmp_path / "cloud.json"))
    assert result.status == 1
    assert "g runs on A." in said(result)
    assert "holds its allocation on B." in said(result)
    assert "belong to no guest" not in said(result)


def test_a_leak_beside_a_misplaced_allocation_is_still_found():
    cloud = Cloud("A").host("B", allocated=HELD | {"VCPU": 5}).guest("g", "A", allocated_on=["B"])
    assert check_cloud(cloud.snapshot()).leaks == [Leak("B", {"VCPU": 4})]


def test_an_allocation_on_the_destination_of_a_migration_is_in_order():
    cloud = Cloud(*"AB").guest("g", "A", allocated_on=["B"]).migration("g", "A", "B")
    assert check_cloud(cloud.snapshot()) == ([], [])


MALFORMED = {
    "wait for each other": {"moves": [MOVE | {"parents": ["two"]}, OTHER | {"parents": ["one"]}]},
    "there is no action 'three'": {"moves": [MOVE | {"parents": ["three"]}]},
    "duplicate id": {"moves": [MOVE, OTHER | {"id": "one"}]},
    "unknown action": {"moves": [], "actions": [{"action_type": "explode"}]},
    "rules.manners": {"moves": [MOVE], "rules": {"manners": ["polite"]}},
}


@pytest.mark.parametrize("cause", MALFORMED)
def test_a_plan_that_apply_would_refuse_is_refused(tmp_path, cause):
    cloud = Cloud(*"AB").guest("g", "A").guest("h", "A").write(tmp_path / "cloud.json")
    (plan := tmp_path / "plan.json").write_text(json.dumps(MALFORMED[cause]))
    result = trimtab("check", cloud, plan)
    assert result.status == 2
    assert cause in " ".join(result.err.split())


LEFT_ALONE = {
    "disabled or down (B)": lambda: Cloud("A").host("B", status="disabled").guest("g", "B"),
    "holds only on arrival": lambda: (
        Cloud("A")
        .guest("g", "A", specs={"capabilities:free_ram_mb": ">= 60000"})
        .guest("h", "A", gib=32)
    ),
    "allocation on another host": lambda: Cloud(*"AB").guest("g", "A", allocated_on=["B"]),
}


@pytest.mark.parametrize("words", LEFT_ALONE)
def test_policy_repair_says_why_it_leaves_what_check_lists(words):
    snapshot = LEFT_ALONE[words]().snapshot()
    assert len(check_cloud(snapshot).violations) == 1
    summary = make_plan(snapshot, "policy_repair").summary
    assert summary.startswith("No guest needs a repair. `trimtab check` lists 1 guest")
    assert words in summary


def test_check_says_what_policy_repair_leaves(tmp_path):
    cloud = LEFT_ALONE["disabled or down (B)"]().write(tmp_path / "cloud.json")
    assert "For 1 of them, the only fault is that the host is" in said(trimtab("check", cloud))
