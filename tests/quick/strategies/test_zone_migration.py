from collections import Counter
from itertools import pairwise

import pytest

from tests.support.applying import Bench
from tests.support.clouds import Cloud
from trimtab.audit.pipeline import make_plan
from trimtab.errors import InputError


def migrate(cloud, *routes, **parameters):
    nodes = [dict(zip(("src_node", "dst_node"), route, strict=False)) for route in routes]
    return make_plan(cloud.snapshot(), "zone_migration", {"compute_nodes": nodes, **parameters})


def eight_each(*sources):
    cloud = Cloud(*"ABCD")
    for source in sources:
        for number in range(8):
            cloud.guest(f"{source}{number}", source)
    return cloud


def test_the_parallel_limits_pace_the_plan_and_cut_nothing():
    cloud = eight_each("A", "B")
    plan = migrate(cloud, "AC", "BD", parallel_total=3)
    assert Counter((m.source, m.destination) for m in plan.moves) == {("A", "C"): 8, ("B", "D"): 8}
    assert max(Counter(move.step for move in plan.moves).values()) == 3
    assert max(Counter((move.step, move.source) for move in plan.moves).values()) == 2
    assert migrate(cloud, "AC", parallel_per_node=1).rules.limits.leaving == 1


def test_the_applier_keeps_to_parallel_total():
    cloud = eight_each("A", "B")
    bench = Bench(cloud)
    statuses = bench.apply(migrate(cloud, "AC", "BD", parallel_total=1), allow_old=True)
    starts = bench.times("migrate")
    assert list(statuses.values()) == ["done"] * 16
    assert all(later - earlier >= 10 for earlier, later in pairwise(starts))


def test_with_no_destination_no_source_takes_a_guest():
    plan = migrate(eight_each("A"), "A", "B")
    assert {move.destination for move in plan.moves} == {"C", "D"}
    assert (plan.outcome, plan.actions) == ("solved", [])


def test_a_named_destination_may_be_in_another_zone_but_a_pin_holds():
    cloud = Cloud(*"AB").zone("old", "A").zone("new", "B").guest("free", "A", state="stopped")
    cloud.guest("pinned", "A", pinned_availability_zone="old").guest("running", "A")
    plan = migrate(cloud, "AB")
    assert {move.instance for move in plan.moves} == {"free", "running"}
    assert "pinned to zone old" in plan.unresolved[0].reason
    assert {name: value for name, value in plan.efficacy.items() if value} == {
        "live_migrate_instance_count": 2,
        "planned_live_migrate_instance_count": 1,
        "live_instance_migrate_ratio": 50,
        "cold_migrate_instance_count": 1,
        "planned_cold_migrate_instance_count": 1,
        "cold_instance_migrate_ratio": 100,
    }
    assert migrate(cloud, "A").outcome == "blocked"


def test_a_full_destination_sends_nobody_elsewhere():
    cloud = Cloud(*"AC").host("B", gib=4).guest("g1", "A").guest("g2", "A").guest("own", "B")
    plan = migrate(cloud, "AB")
    assert [move.destination for move in plan.moves] == ["B"]
    assert "MEMORY_MB" in plan.unresolved[0].reason


def test_priority_orders_the_moves():
    cloud = Cloud(*"AB").guest("wide", "A", vcpus=8).guest("deep", "A", gib=32)
    cloud.guest("vip", "A", project_id="p")
    priority = {"project": ["p"], "compute": ["vcpu_num"]}
    plan = migrate(cloud, "AB", priority=priority, parallel_total=1)
    assert [move.instance for move in plan.moves] == ["vip", "wide", "deep"]


def test_the_headline_names_the_sources_that_keep_guests():
    cloud = Cloud(*"ABCD").guest("g", "A").guest("h", "B").guest("arriving", "D")
    plan = migrate(cloud.migration("arriving", "D", "B"), "AC", "BC")
    assert plan.summary.startswith("1 guest cannot leave B. A will be empty.")
    assert (plan.outcome, plan.unresolved[0].instance) == ("partial", "arriving")


def test_priority_takes_one_word_as_in_watcher():
    cloud = Cloud(*"AB").guest("small", "A").guest("large", "A", gib=32)
    plan = migrate(cloud, "AB", priority='{"compute": "mem_size"}')
    assert [move.instance for move in plan.moves] == ["large", "small"]
    plan = migrate(cloud, "AB", priority={"compute": "created_at"})
    assert len(plan.moves) == 2
    assert any("created_at has no effect" in warning for warning in plan.warnings)


@pytest.mark.parametrize("limit", ["parallel_total", "parallel_per_node"])
def test_a_limit_of_zero_moves_nothing_and_says_why(limit):
    plan = migrate(eight_each("A"), "AB", **{limit: 0})
    assert (plan.outcome, plan.moves, len(plan.unresolved)) == ("blocked", [], 8)
    assert f"{limit}=0 allows no move" in plan.unresolved[0].reason


@pytest.mark.parametrize(
    ("routes", "parameters", "message"),
    [
        ([], {"storage_pools": '[{"src_pool": "a"}]'}, "storage_pools: not supported"),
        (["AA"], {}, "A is its own dst_node"),
        (["AZ"], {}, "compute_nodes: there is no host 'Z'"),
    ],
)
def test_bad_parameters_are_refused(routes, parameters, message):
    with pytest.raises(InputError, match=message):
        migrate(Cloud(*"AB"), *routes, **parameters)
