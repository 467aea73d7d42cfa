"""A consolidation names the hosts that it frees, and its figures add up to the cloud."""

import pytest

from tests.support.clouds import Cloud
from trimtab.api import Scope, make_plan
from trimtab.demo.generate import generate_cloud
from trimtab.planner.effects import snapshot_after
from trimtab.planner.freed_hosts import freed_hosts

NODE = "node_resource_consolidation"
DISABLING = ("basic", "vm_workload_consolidation")
LEFT_OUT = "The figures leave out 3 hosts that are disabled, down or out of scope."


def mixed_plan(strategy):
    cloud = Cloud(*"ABC", "idle", "out").host("off", status="disabled").host("dead", state="down")
    for host in ("B", "C", "out", "off", "dead"):
        cloud.guest(f"on-{host}", host, 1)
    cloud.guest("fixed", "A", 1, locked=True)
    scope = Scope(exclude_hosts=("out",))
    return make_plan(cloud.snapshot(), strategy, {"keep_failover": False}, scope=scope)


@pytest.mark.parametrize("strategy", DISABLING)
def test_hosts_that_were_empty_are_told_from_those_that_are_emptied(strategy):
    plan = mixed_plan(strategy)
    assert plan.summary.startswith(
        "2 moves free 3 of 4 hosts. The plan empties 2 hosts (B, C). "
        "The plan disables 1 already empty host (idle). 1 host stays in use because "
    )
    assert LEFT_OUT in plan.summary
    assert freed_hosts(plan) == (["B", "C"], ["idle"])


def test_an_empty_host_that_stays_enabled_is_not_counted_as_freed():
    plan = mixed_plan(NODE)
    assert plan.summary.startswith("2 moves free 2 of 4 hosts. The plan empties 2 hosts (B, C). ")
    assert f"The plan leaves 1 already empty host enabled. {LEFT_OUT}" in plan.summary
    assert freed_hosts(plan) == (["B", "C"], [])


@pytest.mark.parametrize("strategy", [NODE, *DISABLING])
def test_an_empty_host_that_takes_guests_is_named(strategy):
    cloud = Cloud("A", "B").host("C", 64, 256).guest("a", "A", 1, gib=40).guest("b", "B", 1, gib=40)
    plan = make_plan(cloud.snapshot(), strategy, {"keep_failover": False})
    assert "The plan empties 2 hosts (A, B). The plan fills 1 empty host (C)." in plan.summary


@pytest.mark.parametrize(("strategy", "seed"), [(NODE, 1), (DISABLING[0], 2), (DISABLING[1], 3)])
def test_the_freed_hosts_are_empty_afterwards_and_as_many_as_the_efficacy_says(strategy, seed):
    cloud = generate_cloud(30, seed)
    plan = make_plan(cloud, strategy, suggest=False)
    names = freed_hosts(plan).names
    assert len(names) == plan.efficacy["released_compute_nodes_count"] > 0
    assert f" {len(names)} of {plan.efficacy['compute_nodes_count']} hosts." in plan.summary
    assert not {guest.host for guest in snapshot_after(cloud, plan).instances} & set(names)


def test_a_search_that_was_cut_short_does_not_say_that_no_host_can_be_freed():
    cloud = Cloud("A", "B").guest("a", "A", 1).guest("b", "B", 1).snapshot()
    plan = make_plan(cloud, NODE, {"keep_failover": False}, time_limit=0)
    assert plan.summary.startswith("The time limit ended the search")


def test_every_guest_that_holds_a_host_is_named_with_its_id():
    cloud = Cloud("A", "B")
    for number in range(10):
        cloud.guest(f"web-{number}", "AB"[number % 2], 0.1, locked=True, id=f"id-{number}")
    plan = make_plan(cloud.snapshot(), NODE, {"keep_failover": False})
    reasons = " ".join(entry.reason for entry in plan.unresolved)
    assert all(f"web-{number} [id-{number}]" in reasons for number in range(10))


def test_the_source_of_a_move_that_waits_to_be_confirmed_says_so():
    cloud = Cloud("A", "B").guest("a", "A", 1, locked=True).guest("g", "A", 1, state="resized")
    cloud.migration("g", "B", "A")
    plan = make_plan(cloud.snapshot(), NODE, {"keep_failover": False})
    [reason] = [entry.reason for entry in plan.unresolved if entry.host == "B"]
    assert "holds room on B until someone confirms the move" in reason
