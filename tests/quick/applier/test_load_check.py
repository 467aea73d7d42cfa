"""A move that would make its destination too busy is skipped."""

import pytest
from msgspec.structs import replace

from tests.support.applying import Bench, move, plan_of
from tests.support.clouds import Cloud
from trimtab.applier.job import Job
from trimtab.audit.pipeline import make_plan
from trimtab.config.settings import Settings
from trimtab.demo.generate import generate_cloud
from trimtab.errors import MetricsError
from trimtab.model.snapshot import Usage


def planned(strategy="workload_balance", **parameters):
    """Host a is at 50% CPU. One move takes it to 25%, and b to 31%."""
    cloud = Cloud(*"ab").guest("a1", "a", cores=4).guest("a2", "a", cores=4)
    bench = Bench(cloud.guest("b1", "b", cores=1, vcpus=16, gib=32))
    return bench, make_plan(bench.fake_cloud.snapshot(), strategy, parameters)


def test_a_destination_that_is_as_planned_takes_the_guest():
    bench, plan = planned(threshold=40)
    assert bench.succeeds(plan) and len(bench.requests()) == 1
    assert bench.review.notes == []


@pytest.mark.parametrize(
    ("usage", "said"),
    [
        (Usage(25, 1024), "50.0% CPU, and threshold is 40"),
        (Usage(None, 1024), "counting 1 guest with no sample as fully busy"),
        (Usage(1, 32_000), "RAM, and other_threshold is 40"),
    ],
)
def test_a_destination_that_has_become_busy_is_spared(usage, said):
    bench, plan = planned(threshold=40, other_threshold=40)
    bench.fake_cloud.state.edit("b1", usage=usage)
    assert said in bench.job(plan).dry_run()["move-1"].reason
    assert not bench.succeeds(plan)
    assert said in bench.outcomes["move-1"].reason
    assert bench.requests() == []
    assert bench.review.notes == ["a is still hot: 50.0% CPU, and threshold is 40."]


@pytest.mark.parametrize(
    ("strategy", "parameters"),
    [
        ("workload_stabilization", {}),
        ("vm_workload_consolidation", {"keep_failover": False}),
        ("node_resource_consolidation", {"keep_failover": False}),
    ],
)
def test_the_ceiling_of_other_strategies_holds_too(strategy, parameters):
    bench, plan = planned(strategy, **parameters)
    bench.fake_cloud.state.edit("b1", usage=Usage(95, 1024))
    assert not bench.succeeds(plan)
    assert "and ceiling is" in bench.outcomes["move-1"].reason
    assert bench.requests("migrate") == []


def test_balancing_by_allocation_needs_no_metrics():
    bench = Bench(Cloud(*"ab").guest("a1", "a", None, gib=20).guest("a2", "a", None, gib=20))
    given = {"metrics": "allocated_ram", "threshold": 40}
    plan = make_plan(bench.fake_cloud.snapshot(), "workload_balance", given)
    bench.boot("late", "b", like="a1")
    assert not bench.succeeds(plan)
    assert "62.5% allocated RAM" in bench.outcomes["move-1"].reason


def unreachable(_snapshot, _wanted):
    raise MetricsError("Gnocchi is away")


def empty(snapshot, _wanted):
    return replace(snapshot, instances=[replace(g, usage=Usage()) for g in snapshot.instances])


@pytest.mark.parametrize(("measure", "why"), [(unreachable, "Gnocchi is"), (empty, "no metrics")])
def test_with_no_metrics_the_move_is_made_and_that_is_said(measure, why):
    bench, plan = planned(threshold=40)
    parts = (bench.cloud, bench.clock, bench.journal, Settings(), bench.events.append)
    job = Job(plan, *parts, measure=measure)
    assert job.succeeded(job.run())
    (note,) = job.review.notes
    assert why in note and note in [event.message for event in bench.events]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("strategy", "parameters"),
    [
        ("workload_balance", {"threshold": 20}),
        ("workload_stabilization", {"thresholds": {"instance_cpu_usage": 0.05}}),
        ("vm_workload_consolidation", {"keep_failover": False}),
    ],
)
def test_no_move_is_skipped_on_the_cloud_that_it_was_planned_for(strategy, parameters, seed):
    bench = Bench(replace(generate_cloud(16, seed=seed), migrations=[]))
    plan = make_plan(bench.fake_cloud.snapshot(), strategy, parameters, suggest=False)
    assert plan.moves
    assert bench.succeeds(plan), bench.outcomes


def balancing(*moves):
    """The moves run one after another. Hosts a, b and c are at 50%, 31% and 37.5% CPU."""
    cloud = Cloud(*"abc").guest("big", "a", cores=4, gib=40).guest("a2", "a", cores=4)
    cloud.guest("small", "b", cores=2, vcpus=8).guest("b2", "b", cores=3, vcpus=8)
    cloud.guest("c1", "c", cores=6, gib=20)
    chain = [move(*each, parents=None) for each in moves]
    return Bench(cloud), plan_of(*chain, strategy="workload_balance", parameters={"threshold": 45})


SWAP = (("big", "a", "b"), ("small", "b", "a"))
PARKING = (("big", "a", "c"), ("small", "b", "a"), ("big", "c", "b"))


@pytest.mark.parametrize("moves", [SWAP, PARKING])
def test_a_host_may_pass_the_limit_until_the_next_move(moves):
    bench, plan = balancing(*moves)
    job = bench.job(plan)
    assert job.succeeded(job.dry_run())
    assert bench.succeeds(plan)
    assert (bench.host_of("big"), bench.host_of("small")) == ("b", "a")


@pytest.mark.parametrize(
    ("moves", "guest", "change", "said"),
    [
        (SWAP, "b2", {"usage": Usage(90, 1024)}, "b would be too busy"),
        (SWAP, "small", {"locked": True}, "b would be too busy"),
        (SWAP, "small", {"usage": Usage(90, 1024)}, "small must then leave b, but a would be"),
        (PARKING, "b2", {"usage": Usage(90, 1024)}, "b would be too busy"),
    ],
)
def test_the_first_move_is_skipped_if_the_end_would_be_too_busy(moves, guest, change, said):
    bench, plan = balancing(*moves)
    bench.fake_cloud.state.edit(guest, **change)
    assert not bench.succeeds(plan)
    assert said in bench.outcomes["move-1"].reason and bench.requests() == []


def test_a_temporary_stop_may_not_run_out_of_ram():
    bench, plan = balancing(*PARKING)
    bench.fake_cloud.state.edit("big", usage=Usage(100, 44 * 1024))
    bench.fake_cloud.state.edit("c1", usage=Usage(100, 21 * 1024))
    plan = replace(plan, parameters={"threshold": 45, "other_threshold": None})
    assert not bench.succeeds(plan)
    assert "c would be at 101.6% RAM" in bench.outcomes["move-1"].reason


@pytest.mark.parametrize(("moves", "host"), [(SWAP, "b"), (PARKING, "c")])
def test_a_swap_or_a_stop_that_is_left_half_done_is_a_fault(moves, host):
    bench, plan = balancing(*moves)
    bench.at(5, lambda: bench.fake_cloud.state.edit("small", locked=True))
    assert not bench.succeeds(plan)
    assert bench.review.faults[0].startswith(f"{host} is busier than planned: it took big,")


def test_each_metric_that_is_evened_out_may_rise_to_its_mean():
    cloud = Cloud(*"ab").guest("b1", "b", cores=1, gib=8, used_gib=8)
    for number in range(5):
        cloud.guest(f"a{number}", "a", cores=1, gib=8, used_gib=8)
    bench = Bench(cloud)
    given = {"metrics": ["instance_cpu_usage", "instance_ram_usage"], "ceiling": 20}
    plan = make_plan(bench.fake_cloud.snapshot(), "workload_stabilization", given)
    assert plan.other_loads["instance_ram_usage"][1].after > 20
    assert bench.succeeds(plan)
