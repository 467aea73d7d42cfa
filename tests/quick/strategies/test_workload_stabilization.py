"""Hosts have 16 cores and 64 GiB, and loads are busy cores, unless a test says otherwise."""

from collections import Counter
from statistics import pstdev

import pytest

from tests.support.clouds import Cloud
from trimtab.api import InputError, MetricsError, make_plan
from trimtab.demo.generate import generate_cloud
from trimtab.planner.effects import snapshot_after

NAME, CPU, RAM = "workload_stabilization", "instance_cpu_usage", "instance_ram_usage"


def plan_for(cloud, threshold=0.1, **parameters):
    thresholds = {CPU: threshold, RAM: threshold}
    return make_plan(cloud.snapshot(), NAME, {"thresholds": thresholds} | parameters)


def moves(plan):
    return [(move.instance, move.destination) for move in plan.moves]


def deviations(snapshot):
    flavors, cpu, ram = {flavor.name: flavor for flavor in snapshot.flavors}, Counter(), Counter()
    for guest in snapshot.instances:
        cpu[guest.host] += guest.usage.cpu_percent / 100 * flavors[guest.flavor].vcpus
        ram[guest.host] += guest.usage.ram_mb
    hosts = [host for host in snapshot.hosts if host.in_service]
    return (
        pstdev(cpu[host.name] / host.vcpus for host in hosts),
        pstdev(ram[host.name] / host.memory_mb for host in hosts),
    )


def lopsided(*hosts, **fields):
    """A is at 75%, and only g can leave."""
    return Cloud("A", *hosts).guest("fixed", "A", 6, locked=True).guest("g", "A", 6, **fields)


def test_an_even_cloud_has_nothing_to_do():
    plan = plan_for(Cloud("A", "B").guest("a", "A", 4).guest("b", "B", 3))
    assert (plan.outcome, plan.moves) == ("nothing_to_do", [])


def test_one_good_move_is_preferred_to_many_small_ones_and_watchers_indicators_say_so():
    cloud = Cloud("A", "B").guest("large", "A", 4)
    for number in range(4):
        cloud.guest(f"small{number}", "A", 1)
    plan = plan_for(cloud)
    assert (plan.outcome, moves(plan)) == ("solved", [("large", "B")])
    assert plan.efficacy == pytest.approx(
        {
            "instance_migrations_count": 1,
            "instances_count": 5,
            "standard_deviation_before_audit": 0.25,
            "standard_deviation_after_audit": 0.0,
            "live_migrations_count": 20.0,
        }
    )


def test_cpu_and_ram_come_under_their_thresholds_together():
    cloud = generate_cloud(60, 2)
    given = {"metrics": [CPU, RAM], "thresholds": {CPU: 0.04, RAM: 0.05}}
    plan = make_plan(cloud, NAME, given)
    assert min(deviations(cloud)) > 0.05
    cpu, ram = deviations(snapshot_after(cloud, plan))
    assert (plan.outcome, cpu <= 0.04, ram <= 0.05) == ("solved", True, True)
    assert plan.efficacy["standard_deviation_after_audit"] == pytest.approx(cpu + ram)
    assert len({move.instance for move in plan.moves}) == len(plan.moves) < 60
    assert make_plan(cloud, NAME, given).moves == plan.moves


def test_a_metric_within_its_threshold_is_not_pushed_over():
    cloud = lopsided("B", gib=32, used_gib=30).guest("b", "B", 0, gib=32, used_gib=30)
    assert moves(plan_for(cloud, ceiling=None)) == [("g", "B")]
    assert not plan_for(cloud, ceiling=None, metrics=[CPU, RAM]).moves


def test_evening_out_ram_does_not_overload_the_cpu():
    cloud = Cloud("A", "B").guest("b", "B", 14.4)
    for name in ("a1", "a2"):
        cloud.guest(name, "A", 4, gib=24, used_gib=24)
    plan = plan_for(cloud, metrics=RAM)
    assert plan.outcome == "blocked"
    assert "would pass the ceiling" in plan.unresolved[0].reason


def test_a_host_whose_ram_is_all_allocated_gets_no_guest():
    plan = plan_for(lopsided("B").guest("idle", "B", 0, gib=64))
    assert plan.outcome == "blocked"
    assert "B is the best destination, but it needs 2,048 MEMORY_MB" in plan.unresolved[0].reason
    assert "fixed: it is locked" in plan.unresolved[0].reason


@pytest.mark.parametrize("policy", ["anti-affinity", "soft-anti-affinity"])
def test_the_coolest_host_is_passed_over_for_a_partner(policy):
    cloud = lopsided("B", "C").guest("partner", "B", 0).guest("c", "C", 1, locked=True)
    assert moves(plan_for(cloud.group(policy, "g", "partner"))) == [("g", "C")]


def test_hosts_of_different_sizes_compare_by_share():
    cloud = Cloud("A").host("B", 128).guest("b", "B", 40, locked=True)
    for number in range(4):
        cloud.guest(f"a{number}", "A", 3.8)
    assert [destination for _, destination in moves(plan_for(cloud))] == ["B", "B"]


def test_it_does_not_overshoot_and_a_second_audit_plans_nothing():
    cloud = Cloud("A", "B")
    for number in range(28):
        cloud.guest(f"g{number}", "A", 0.5)
    plan = plan_for(cloud, 0)
    assert [load.after for load in plan.loads] == [43.75, 43.75]
    assert not make_plan(snapshot_after(cloud.snapshot(), plan), NAME, plan.parameters).moves


def test_a_host_of_unmeasured_guests_does_not_pass_for_idle():
    cloud = lopsided("B", "C").guest("c", "C", 2)
    for number in range(12):
        cloud.guest(f"unknown{number}", "B", None)
    plan = plan_for(cloud)
    assert moves(plan) == [("g", "C")]
    assert "No CPU samples for 12 guests" in plan.warnings[0]


def test_no_samples_at_all_is_an_error():
    with pytest.raises(MetricsError, match="no running guest has a CPU sample"):
        plan_for(Cloud("A", "B").guest("g", "A", None))


def test_a_search_that_is_cut_short_says_so():
    plan = make_plan(lopsided("B").snapshot(), NAME, time_limit=0)
    assert "cut the search short" in plan.warnings[0]


def test_what_crashes_watcher_is_accepted():
    plan = plan_for(lopsided("B"), periods='{"instance": 60}', retry_count=9, host_choice="cycle")
    assert moves(plan) == [("g", "B")]
    assert plan.warnings[0].endswith("no effect here: host_choice, retry_count.")
    assert plan.parameters["periods"] == {"instance": 60, "compute_node": 600, "node": 0}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"metrics": '["cpu_util"]'}, "cpu_util"),
        ({"thresholds": '{"instance_cpu_usage": 20}'}, "instance_cpu_usage: expected a number "),
        ({"thresholds": '{"cpu": 0.2}'}, "unknown field `cpu`"),
        ({"thresholds": "0.2"}, "thresholds=0.2: expected a JSON object"),
        ({"weights": '{"instance_cpu_usage_weight": 0}'}, "needs a weight above 0"),
    ],
)
def test_wrong_parameters_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        plan_for(lopsided("B"), **given)


def test_a_plan_says_if_its_thresholds_were_the_defaults():
    assert "default thresholds" in plan_for(lopsided("B")).summary
    assert "default" not in plan_for(lopsided("B"), thresholds={"instance_cpu_usage": 0.2}).summary
