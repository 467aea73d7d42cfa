"""With `parking`, a guest stops on a third host so that two full hosts can swap guests."""

import pytest
from msgspec.structs import replace

from tests.support.applying import Bench
from tests.support.clouds import Cloud
from tests.support.planning import HAS_TRAIT, checked_plan, moves
from tests.support.swaps import SWAPS, to_balance
from trimtab.api import Scope, check_plan, make_plan
from trimtab.maintenance.undo import plan_undo
from trimtab.planner.effects import snapshot_after

every_strategy = pytest.mark.parametrize("strategy", SWAPS)


def plan_for(strategy, cloud=None, **parameters):
    make, own, _ = SWAPS[strategy]
    return checked_plan(cloud or make(), strategy, **{"parking": True, **own, **parameters})


def hosts_of(snapshot):
    return {guest.id: guest.host for guest in snapshot.instances}


@every_strategy
def test_the_smaller_guest_parks_and_the_plan_says_so(strategy):
    assert plan_for(strategy, parking=False).outcome == "blocked"
    plan = plan_for(strategy)
    assert (plan.outcome, len(plan.moves)) == ("solved", SWAPS[strategy][2])
    assert [move for move in moves(plan) if move[0] != "g"] == [
        ("y", "stop"),
        ("x", "Y"),
        ("y", "X"),
    ]
    assert plan.moves[0].reason.startswith("Waits on stop")
    assert any("twice, by way of stop" in warning for warning in plan.warnings)
    assert f"{len(plan.moves)} moves" in plan.summary


@every_strategy
def test_the_applier_carries_it_out_and_undo_reverses_it(strategy):
    before, plan = SWAPS[strategy][0]().snapshot(), plan_for(strategy)
    after, bench = snapshot_after(before, plan), Bench(before)
    assert bench.succeeds(plan, allow_old=True)
    assert {name: bench.host_of(name) for name in hosts_of(before)} == hosts_of(after)
    if strategy in ("host_maintenance", "policy_repair"):
        return  # A does not suit g, so no undo may take it back.
    undo = plan_undo(after, plan)
    assert (undo.outcome, check_plan(after, undo)) == ("solved", [])
    assert bench.succeeds(undo, allow_old=True)
    assert {name: bench.host_of(name) for name in hosts_of(before)} == hosts_of(before)


def test_undo_reverses_a_drain_that_parked():
    cloud = SWAPS["host_maintenance"][0]()
    cloud.data["hosts"][0]["traits"] = ["CUSTOM_NEW"]
    plan = plan_for("host_maintenance", cloud)
    after = snapshot_after(cloud.snapshot(), plan)
    undo = plan_undo(after, plan)
    assert (undo.outcome, check_plan(after, undo)) == ("solved", [])
    assert hosts_of(snapshot_after(after, undo)) == hosts_of(cloud.snapshot())


@every_strategy
def test_undo_brings_back_a_guest_that_a_failed_run_left_parked(strategy):
    before, plan = SWAPS[strategy][0]().snapshot(), plan_for(strategy)
    halted = snapshot_after(before, replace(plan, moves=plan.moves[:1]))
    assert moves(plan_undo(halted, plan)) == [("y", "Y")]


def with_versions(cloud, **versions):
    for host in cloud.data["hosts"]:
        host["capabilities"] = {"hypervisor_version": versions.get(host["name"], 8_000_000)}
    return cloud


UNFIT_STOPS = {
    "newer hypervisor": lambda make: with_versions(make(), stop=9_000_000),
    "older hypervisor": lambda make: with_versions(make(), stop=7_000_000),
    "another zone": lambda make: make().zone("far", "stop"),
    "GPU host": lambda make: make(inventories={"VGPU": {"total": 4}}),
    "another tenant": lambda make: make().aggregate("theirs", "stop", filter_tenant_id="other"),
    "disabled": lambda make: make(status="disabled"),
    "different_host": lambda make: with_hints(make(), different_host=["fixed"]),
}


def with_hints(cloud, **hints):
    for guest in cloud.data["instances"]:
        if guest["id"] in ("x", "y"):
            guest["scheduler_hints"] = hints
    return cloud


@every_strategy
@pytest.mark.parametrize("spoil", UNFIT_STOPS.values(), ids=UNFIT_STOPS)
def test_a_stop_breaks_no_rule(strategy, spoil):
    assert plan_for(strategy, spoil(SWAPS[strategy][0])).moves == []


@every_strategy
def test_a_stop_may_be_in_another_zone_if_that_is_allowed(strategy):
    cloud = SWAPS[strategy][0]().zone("far", "stop")
    assert plan_for(strategy, cloud, cross_zones=True).outcome == "solved"


def test_a_stop_may_be_in_the_zone_that_the_operator_sends_the_guest_to():
    cloud = to_balance().zone("far", "X", "stop")
    assert moves(plan_for("zone_migration", cloud))[0] == ("y", "stop")


def test_a_stop_does_not_run_out_of_memory():
    cloud = to_balance(ram_allocation_ratio=2)
    cloud.guest("hungry", "stop", 0, gib=14, used_gib=14, locked=True)
    assert plan_for("zone_migration", cloud).moves == []


def test_a_running_guest_is_not_rebooted_twice():
    """An undo moves a guest cold if the plan did."""
    cloud = to_balance().snapshot()
    plan = plan_for("zone_migration")
    done = replace(plan, moves=[replace(move, migration_type="cold") for move in plan.moves])
    assert plan_undo(snapshot_after(cloud, plan), done).moves == []


@every_strategy
def test_a_cap_counts_both_moves_of_a_parked_guest(strategy):
    needed = SWAPS[strategy][2]
    assert plan_for(strategy, max_migrations=needed).outcome == "solved"
    plan = plan_for(strategy, max_migrations=needed - 1)
    assert (plan.outcome, plan.moves) == ("blocked", [])


@every_strategy
def test_keep_failover_judges_a_parked_guest_where_it_ends(strategy):
    cloud = SWAPS[strategy][0]()
    for name in ("reserve-1", "reserve-2"):  # They take restarts, and no move.
        cloud.host(name, **HAS_TRAIT)
    scope = Scope(exclude_hosts=("reserve-1", "reserve-2"))
    parameters = SWAPS[strategy][1] | {"parking": True, "keep_failover": True}
    plan = make_plan(cloud.snapshot(), strategy, parameters, scope=scope)
    assert (plan.outcome, len(plan.moves)) == ("solved", SWAPS[strategy][2])


@pytest.mark.parametrize("strategy", ["workload_balance", "zone_migration"])
def test_keep_failover_refuses_a_swap_that_does_harm(strategy):
    """Only Y could restart `wide`, and x would fill Y."""
    cloud = to_balance()
    del cloud.data["instances"][2:]
    cloud.guest("wide", "stop", 9, locked=True)
    assert plan_for(strategy, cloud).outcome == "solved"
    plan = plan_for(strategy, cloud, keep_failover=True)
    assert (plan.outcome, plan.moves) == ("blocked", [])


def test_a_swap_warns_of_the_host_that_is_hot_until_its_second_move():
    cloud = Cloud("A", "B").guest("fixed", "A", 5, locked=True).guest("large", "A", 6)
    cloud.guest("other", "B", 3, locked=True).guest("small", "B", 4)
    plan = make_plan(cloud.snapshot(), parameters={"threshold": 60})
    assert (plan.outcome, len(plan.moves)) == ("solved", 2)
    first = plan.moves[0].destination
    assert any(f"takes {first} over the threshold" in warning for warning in plan.warnings)
