"""Nova's code judges stabilization, consolidation, and the places that the failover check finds."""

from collections import Counter

import msgspec
import pytest
from msgspec.structs import replace

from tests.support.failover import stranded
from tests.support.random_clouds import random_cloud
from trimtab.api import Snapshot, make_plan
from trimtab.demo.generate import generate_cloud
from trimtab.failover.restarts import Failover
from trimtab.model.cluster import Cluster

CPU, RAM = "instance_cpu_usage", "instance_ram_usage"
STABLE = {"metrics": [CPU, RAM], "thresholds": {CPU: 0.04, RAM: 0.06}}
CONSOLIDATING = ("basic", "vm_workload_consolidation", "node_resource_consolidation")
NO_MANNERS = {"cross_zones": True, "ignore_hints": True, "enter_special_pools": True}


def judged(referee, cloud, strategy, given):
    plan = make_plan(cloud, strategy, given, suggest=False)
    verdict = referee.check(cloud, plan)
    assert verdict["rejections"] == []
    assert len({move.instance for move in plan.moves}) == len(plan.moves)
    if strategy in CONSOLIDATING:
        emptied = Counter(move.source for move in plan.moves)
        assert emptied == Counter(guest.host for guest in cloud.instances if guest.host in emptied)
        assert emptied.keys().isdisjoint(move.destination for move in plan.moves)
    return plan, verdict


@pytest.mark.parametrize("hosts", [50, 200, 1000])
def test_stabilization_on_seeded_clouds(referee, hosts):
    plan, verdict = judged(referee, generate_cloud(hosts, hosts), "workload_stabilization", STABLE)
    assert plan.outcome == "solved"
    assert verdict["after"]["cpu"]["stdev"] <= 4 < verdict["before"]["cpu"]["stdev"]
    assert verdict["after"]["ram"]["stdev"] <= 6


@pytest.mark.parametrize(("strategy", "hosts"), [*zip(CONSOLIDATING, [50, 200, 1000], strict=True)])
def test_consolidation_on_seeded_clouds(referee, strategy, hosts):
    plan, _ = judged(referee, generate_cloud(hosts, hosts), strategy, {})
    assert plan.efficacy["released_nodes_ratio"] > (20 if hosts < 200 else 35)


@pytest.mark.parametrize("strategy", [*CONSOLIDATING, "workload_stabilization", "workload_balance"])
def test_small_dense_clouds(referee, strategy):
    own = {"workload_stabilization": STABLE, "workload_balance": {"threshold": 60}}
    moves = Counter()
    for seed in range(20 if strategy == "workload_balance" else 30):
        cloud = msgspec.convert(random_cloud(f"{strategy}{seed}", 7, 24 + seed), Snapshot)
        careful = seed % 2 == 0 or strategy == "workload_balance"
        given = own.get(strategy, {}) | {"keep_failover": careful}
        plan, _ = judged(referee, cloud, strategy, given | (NO_MANNERS if seed % 3 else {}))
        moves[careful] += len(plan.moves)
        if careful:
            assert stranded(cloud, plan) <= stranded(cloud), seed
    assert min(moves.values()) > 5


def test_every_place_that_the_failover_check_finds_is_legal(referee):
    """The referee knows no evacuation. A cold move of a guest that nothing holds is the same."""
    placed = 0
    for seed in range(30):
        cloud = msgspec.convert(random_cloud(seed, 5, 36), Snapshot)
        free = {"state": "active", "task_state": None, "locked": False, "metadata": {}}
        loose = replace(cloud, instances=[replace(guest, **free) for guest in cloud.instances])
        failover = Failover(Cluster(cloud))
        for index, host in enumerate(cloud.hosts):
            moves = [
                {"instance": guest.id, "source": host.name, "destination": cloud.hosts[at].name}
                | {"migration_type": "cold"}
                for guest, at in failover.restart(index).placed
            ]
            if host.state == "up":
                verdict = referee.check(loose, {"version": 1, "moves": moves})
                assert verdict["rejections"] == [], (seed, host.name)
                placed += len(moves)
    assert placed > 600
