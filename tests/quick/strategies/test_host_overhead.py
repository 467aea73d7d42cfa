"""A host's own use counts as load, and stays on it whatever moves."""

import random

import pytest
from msgspec.structs import replace

from tests.support.applying import Bench
from tests.support.clouds import Cloud
from trimtab.audit.pipeline import make_plan
from trimtab.load.cloud_load import cloud_load
from trimtab.load.measures import CPU, RAM
from trimtab.model.snapshot import HostUsage


def with_ceph(**hosts):
    """The busy cores of each host's own. Host a has two guests of 3 cores."""
    cloud = Cloud()
    for name, cores in hosts.items():
        cloud.host(name, usage={"overhead_cpus": cores})
    return cloud.guest("a1", "a", cores=3).guest("a2", "a", cores=3)


def test_overhead_makes_a_host_hot_and_rules_out_a_destination():
    plan = make_plan(with_ceph(a=8, b=11, c=2).snapshot(), "workload_balance", {"threshold": 80})
    assert [move.destination for move in plan.moves] == ["c"]
    assert [(e.host, e.before, e.after) for e in plan.loads] == [
        ("a", 87.5, 68.75),
        ("c", 12.5, 31.25),
    ]


def test_the_reserve_of_an_old_snapshot_is_no_load():
    cloud = Cloud().host("a", reserved={"vcpus": 8}).guest("a1", "a", cores=4)
    assert cloud_load(cloud.snapshot()).hosts[0].before.percent == 25
    assert not make_plan(cloud.snapshot(), "workload_balance", {}).counts_overhead


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("strategy", "parameters", "metric"),
    [
        ("workload_balance", {"threshold": 70}, CPU),
        ("workload_balance", {"threshold": 70, "metrics": RAM}, RAM),
        ("workload_stabilization", {"ceiling": 70}, CPU),
        ("vm_workload_consolidation", {"ceiling": 70, "keep_failover": False}, CPU),
    ],
)
def test_no_plan_fills_a_destination_past_its_limit(seed, strategy, parameters, metric):
    """Some hosts are over the limit by their overhead alone."""
    draw, cloud, own = random.Random(seed), Cloud(), {}
    for name in "abcde":
        cores, gib = draw.choice([0, 1, 4, 8, 13]), draw.choice([0, 4, 16, 32, 50])
        cloud.host(name, usage={"overhead_cpus": cores, "overhead_ram_mb": gib * 1024})
        own[name] = 100 * (cores / 16 if metric == CPU else gib / 64)
        for number in range(draw.randint(0, 4)):
            cloud.guest(f"{name}{number}", name, draw.uniform(0.5, 2), gib=6, used_gib=6)
    snapshot = cloud.snapshot()
    plan = make_plan(snapshot, strategy, parameters)
    ends = {move.instance: move.destination for move in plan.moves}
    vcpus = {flavor.name: flavor.vcpus for flavor in snapshot.flavors}
    for guest in snapshot.instances:
        share = guest.usage.cpu_percent * vcpus[guest.flavor] / 16 if metric == CPU else 600 / 64
        own[ends.get(guest.id, guest.host)] += share
    assert all(own[host] <= 70 + 1e-6 for host in ends.values())
    shown = cloud_load(snapshot, plan, {metric: None})
    assert {e.name: e.after.percent for e in shown.hosts} == pytest.approx(own, abs=1e-3)
    if plan.metric == metric:
        assert all(e.after == pytest.approx(own[e.host], abs=1e-3) for e in plan.loads)


def test_stabilization_evens_out_the_whole_load():
    cloud = with_ceph(a=0, b=6)
    assert make_plan(cloud.snapshot(), "workload_stabilization", {}).moves == []


def test_a_drain_prefers_the_host_with_less_overhead():
    cloud = with_ceph(a=0, b=12, c=0).guest("c1", "c", cores=2)
    plan = make_plan(cloud.snapshot(), "host_maintenance", {"maintenance_node": "a"})
    assert [move.destination for move in plan.moves] == ["c", "c"]


@pytest.mark.parametrize("counts_overhead", [True, False])
def test_the_applier_counts_overhead_if_the_plan_did(counts_overhead):
    bench = Bench(with_ceph(a=8, b=0))
    plan = make_plan(bench.fake_cloud.snapshot(), "workload_balance", {"threshold": 80})
    hosts = bench.fake_cloud.state.hosts
    hosts["b"] = replace(hosts["b"], usage=HostUsage(overhead_cpus=11))
    done = bench.succeeds(plan if counts_overhead else replace(plan, counts_overhead=False))
    assert done is not counts_overhead
    assert done or "87.5% CPU, and threshold is 80" in bench.outcomes["move-1"].reason


@pytest.mark.parametrize(
    ("cpu", "steal", "own", "is_warned"),
    [(98, None, None, True), (98, 4, None, False), (80, None, None, False), (80, None, 99, True)],
)
def test_a_full_host_with_unknown_steal_is_warned_of(cpu, steal, own, is_warned):
    usage = {"cpu_percent": cpu, "ram_mb": 900, "cpu_steal_percent": steal}
    cloud = Cloud("b").host("a", usage={"cpu_percent": own}).guest("a1", "a", vcpus=16, usage=usage)
    warnings = make_plan(cloud.snapshot(), "workload_balance", {}).warnings
    assert any("no reading of CPU steal: a (9" in each for each in warnings) is is_warned


def test_pressure_is_warned_of():
    cloud = Cloud().host("a", usage={"ram_pressure_percent": 12, "cpu_pressure_percent": 12})
    warnings = make_plan(cloud.guest("a1", "a", 1).snapshot(), "workload_balance", {}).warnings
    assert warnings == ["Tasks wait for memory for 5% of the time or more on a (12%)."]
