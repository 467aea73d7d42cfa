"""Hosts have 16 cores and 64 GiB, and loads are busy cores, unless a test says otherwise."""

from collections import Counter
from itertools import accumulate

import pytest

from tests.support.clouds import Cloud
from trimtab.api import InputError, MetricsError, Scope, check_failover, make_plan
from trimtab.audit.pipeline import Auditor
from trimtab.demo.generate import generate_cloud
from trimtab.planner.effects import snapshot_after
from trimtab.search.budget import Budget

NODE = "node_resource_consolidation"
DISABLING = ("basic", "vm_workload_consolidation")


def plan_for(cloud, strategy=NODE, scope=None, **parameters):
    return make_plan(cloud.snapshot(), strategy, {"keep_failover": False} | parameters, scope=scope)


def moves(plan):
    return sorted((move.instance, move.destination) for move in plan.moves)


def disabled(plan):
    return [action.input_parameters["resource_name"] for action in plan.actions]


def in_use(snapshot, plan):
    return {guest.host for guest in snapshot_after(snapshot, plan).instances}


def two_and_one(**fields):
    return Cloud("A", "B").guest("a1", "A", 2).guest("a2", "A", 2).guest("b", "B", 2, **fields)


@pytest.mark.parametrize("strategy", [NODE, *DISABLING])
def test_the_emptier_host_is_freed_and_watchers_indicators_say_so(strategy):
    plan = plan_for(two_and_one(), strategy)
    assert (plan.outcome, moves(plan)) == ("solved", [("b", "A")])
    assert disabled(plan) == ["B"] * (strategy in DISABLING)
    assert plan.efficacy == {
        "compute_nodes_count": 2,
        "released_compute_nodes_count": 1,
        "instance_migrations_count": 1,
        "released_nodes_ratio": 50.0,
    }


def test_a_host_is_disabled_before_its_guests_leave():
    plan = plan_for(two_and_one(), "basic")
    assert plan.actions[0].input_parameters["disabled_reason"] == "watcher_disabled"
    assert plan.moves[0].parents == (plan.actions[0].id,)


@pytest.mark.parametrize("strategy", [NODE, *DISABLING])
@pytest.mark.parametrize(("ratio", "count"), [(1.0, 0), (1.5, 1)])
def test_used_and_allocated_are_not_mixed_up(strategy, ratio, count):
    cloud = Cloud()
    for host in "AB":
        cloud.host(host, ram_allocation_ratio=ratio).guest(f"g{host}", host, 1, gib=48, used_gib=4)
    plan = plan_for(cloud, strategy)
    assert len(plan.moves) == count
    if not count:
        assert plan.outcome == "nothing_to_do"
        assert "it needs 49,152 MEMORY_MB, and 16,384 is free" in plan.summary


@pytest.mark.parametrize("strategy", [NODE, *DISABLING])
def test_three_hosts_at_80_percent_do_not_become_one_at_240(strategy):
    cloud = Cloud("A", "B", "C")
    for host in "ABC":
        cloud.guest(f"g{host}", host, 12.8)
    plan = plan_for(cloud, strategy)
    assert (plan.outcome, plan.moves, plan.actions) == ("nothing_to_do", [], [])
    assert "would pass ceiling=80" in plan.summary
    assert len(plan_for(cloud, strategy, ceiling="null").moves) == 2


@pytest.mark.parametrize(
    ("usage", "count"),
    [
        ({"cpu_percent": 10, "ram_mb": 100}, 1),
        ({"cpu_percent": 10, "ram_mb": 100, "cpu_percent_peak": 73.3}, 1),
        ({"cpu_percent": 10, "ram_mb": 100, "cpu_percent_peak": 73.4}, 0),
        ({"cpu_percent": 80, "ram_mb": 100, "cpu_percent_peak": 10}, 0),
        ({"cpu_percent": 10, "ram_mb": 100, "ram_mb_peak": 51_000}, 0),
        ({"cpu_percent": 10, "ram_mb": 100, "cpu_percent_peak": 9000}, 0),
        ({"cpu_percent": 10}, 0),
        ({"ram_mb": 100}, 0),
    ],
)
def test_peaks_count_and_what_is_unknown_is_fully_busy(usage, count):
    assert len(plan_for(two_and_one(vcpus=12, gib=56, usage=usage)).moves) == count


def test_with_no_samples_only_packing_by_allocation_goes_on():
    cloud = Cloud("A", "B").guest("a", "A", None, vcpus=8).guest("b", "B", None, vcpus=8)
    with pytest.raises(MetricsError, match="ceiling=null"):
        plan_for(cloud, "basic")
    careful = plan_for(cloud)
    assert not careful.moves
    assert "With ceiling=null" in careful.warnings[-1]
    assert len(plan_for(cloud, ceiling=None).moves) == 1


@pytest.mark.parametrize("strategy", [NODE, *DISABLING])
def test_a_host_that_someone_disabled_is_left_alone(strategy):
    cloud = two_and_one().host("C", 128, 512, status="disabled", disabled_reason="broken DIMM")
    plan = plan_for(cloud.guest("c", "C", 1), strategy)
    assert moves(plan) == [("b", "A")]
    assert "C" not in disabled(plan)


def test_a_host_is_emptied_whole_or_left_alone_and_the_guest_in_the_way_is_named():
    cloud = two_and_one(locked=True).guest("b2", "B", 1).guest("a3", "A", 1, locked=True)
    plan = plan_for(cloud)
    assert (plan.outcome, plan.moves) == ("blocked", [])
    assert [each.host for each in plan.unresolved] == ["A", "B"]
    assert "b: it is locked" in plan.unresolved[1].reason


def test_a_locked_guest_is_no_fault_on_a_host_that_is_needed():
    cloud = Cloud("A", "B")
    for host in "AB":
        cloud.guest(f"g{host}", host, 1, gib=40, locked=True)
    assert plan_for(cloud).outcome == "nothing_to_do"


def test_guests_gather_round_one_that_cannot_move():
    assert moves(plan_for(two_and_one(locked=True))) == [("a1", "B"), ("a2", "B")]


def test_no_guest_moves_to_trade_one_host_for_another():
    cloud = Cloud("A").host("B", 64, 256).guest("g", "A", 1)
    assert plan_for(cloud).outcome == "nothing_to_do"
    assert (disabled(plan := plan_for(cloud, "basic")), plan.moves) == (["B"], [])


def test_an_empty_host_is_used_if_that_frees_several():
    cloud = Cloud("A", "B").host("C", 64, 256).guest("a", "A", 1, gib=40).guest("b", "B", 1, gib=40)
    assert moves(plan_for(cloud)) == [("a", "C"), ("b", "C")]


def test_a_small_full_host_is_kept_if_that_saves_moves():
    cloud = Cloud("A").host("B", 64, 256).guest("b", "B", 1)
    for number in range(5):
        cloud.guest(f"a{number}", "A", 1)
    assert moves(plan_for(cloud)) == [("b", "A")]


def test_anti_affinity_and_zones_keep_hosts():
    assert not plan_for(two_and_one().group("anti-affinity", "a1", "b")).moves
    zoned = two_and_one().zone("east", "A").zone("west", "B")
    assert plan_for(zoned).outcome == "nothing_to_do"
    assert moves(plan_for(zoned, cross_zones=True)) == [("b", "A")]


def test_a_host_that_a_guest_is_migrating_to_is_not_freed():
    cloud = two_and_one().host("C").migration("a1", "A", "C")
    assert disabled(plan_for(cloud, "basic")) == ["B"]


def test_hosts_outside_the_scope_are_not_touched():
    cloud = two_and_one().host("C").host("D").guest("c", "C", 1)
    plan = plan_for(cloud, "basic", Scope(exclude_hosts=("C", "D")))
    assert (moves(plan), disabled(plan)) == ([("b", "A")], ["B"])


@pytest.mark.parametrize("strategy", [NODE, *DISABLING])
def test_by_default_enough_is_kept_to_lose_a_host(strategy):
    cloud = two_and_one().host("C").guest("c", "C", 1).snapshot()
    plan = make_plan(cloud, strategy)
    assert (len(plan.moves), len(in_use(cloud, plan))) == (1, 2)
    assert "1 host stays in use because of keep_failover" in plan.summary
    assert make_plan(snapshot_after(cloud, plan), strategy).outcome == "nothing_to_do"


def test_the_last_spare_host_is_not_disabled():
    cloud = Cloud("A", "B", "C").guest("g", "A", 1).snapshot()
    assert len(make_plan(cloud, "basic").actions) == 1


def test_a_host_that_is_exposed_already_does_not_switch_the_reserve_off():
    cloud = two_and_one().group("affinity", "a1").snapshot()
    assert make_plan(cloud, "basic").actions == []


def test_consolidating_a_cloud_with_rules_keeps_its_promises():
    cloud = generate_cloud(72, 3)
    plan = make_plan(cloud, "basic", suggest=False)
    assert len(plan.actions) >= 15
    assert max(Counter(move.instance for move in plan.moves).values()) == 1
    assert {move.source for move in plan.moves} == set(disabled(plan))
    assert in_use(cloud, plan).isdisjoint(disabled(plan))
    before = {each.host: len(each.stranded) for each in check_failover(cloud)}
    assert all(len(e.stranded) <= before.get(e.host, 0) for e in check_failover(cloud, plan))
    assert make_plan(cloud, "basic", suggest=False).moves == plan.moves


@pytest.mark.parametrize("seed", [1, 2])
def test_200_plain_hosts_pack_within_5_percent_of_the_simple_bound(seed):
    cloud = generate_cloud(200, seed, plain=True)
    flavors = {flavor.name: flavor for flavor in cloud.flavors}
    sizes = [(flavors[g.flavor].ram_mb, flavors[g.flavor].vcpus, 1) for g in cloud.instances]
    limit = cloud.scheduler.max_instances_per_host
    rooms = [(h.memory_mb - h.reserved.memory_mb, 4 * h.vcpus, limit) for h in cloud.hosts]
    bound = max(
        1 + sum(total < sum(wanted) for total in accumulate(sorted(offered, reverse=True)))
        for wanted, offered in zip(zip(*sizes, strict=True), zip(*rooms, strict=True), strict=True)
    )
    plan = make_plan(cloud, NODE, {"keep_failover": False})
    assert bound <= len(in_use(cloud, plan)) <= 1.05 * bound


def test_113_half_full_hosts_with_15769_guests_are_planned_or_cut_short():
    cloud = Cloud(filters=["ComputeFilter"])
    for number in range(113):
        cloud.host(f"h{number}", 128, 560, disk_gb=3000)
    for number in range(15_769):
        cloud.guest(f"g{number}", f"h{number % 113}", 0.1, flavor="flavor-g0")
    snapshot = cloud.snapshot()
    hurried = make_plan(snapshot, NODE, time_limit=0)
    assert not hurried.moves
    assert "cut the search short" in hurried.warnings[0]
    assert len(in_use(snapshot, make_plan(snapshot, NODE))) == 58  # 57 hold them, and one may fail.


def test_parameters_without_effect_are_accepted_and_named():
    assert plan_for(two_and_one(), "basic").warnings == []
    plan = plan_for(two_and_one(), "basic", migration_attempts=5)
    assert plan.warnings == ["Accepted as in Watcher, but of no effect here: migration_attempts."]
    assert "host_choice" in plan_for(two_and_one(), host_choice="specify").warnings[0]


@pytest.mark.parametrize(
    ("strategy", "given", "message"),
    [
        (NODE, {"ceiling": "0.8"}, "ceiling=0.8: expected a number from 1 to 100"),
        (NODE, {"ceiling": "101"}, "ceiling=101"),
        ("basic", {"aggregation_method": '{"instanse": "mean"}'}, "unknown field `instanse`"),
        ("vm_workload_consolidation", {"period": "0"}, "period=0"),
    ],
)
def test_wrong_parameters_are_refused(strategy, given, message):
    with pytest.raises(InputError, match=message):
        plan_for(two_and_one(), strategy, **given)


def test_a_move_shows_the_peak_use_that_the_ceiling_limits():
    usage = {"cpu_percent": 25, "cpu_percent_peak": 50, "ram_mb": 1024, "ram_mb_peak": 2048}
    cloud = Cloud(*"AB").guest("g", "A", vcpus=8, usage=usage)
    cloud.guest("fixed", "B", 2, gib=8, used_gib=6, locked=True)
    assert plan_for(cloud).moves[0].reason == (
        "Empties A. After the whole plan, B peaks at 37.5% CPU and 12.5% RAM."
    )
    assert plan_for(cloud, ceiling=None).moves[0].reason == "Empties A."


def test_no_host_is_freed_if_the_time_runs_out_during_the_failover_check():
    cloud = Cloud(*"ABCD").guest("a", "A", 1).guest("b", "B", 1).guest("c", "C", 1).snapshot()
    now = [0.0]

    def progress(message):
        if message == "checking failover":
            now[0] = 60.0

    def audit(progress):
        auditor = Auditor(cloud, "basic", {}, None, ())
        return auditor.audit(Budget(10, lambda: now[0]), progress)[0]

    assert disabled(audit(lambda _: None))
    late = audit(progress)
    assert (late.moves, late.actions) == ([], [])
    assert late.summary.startswith("The time limit ended the search")
