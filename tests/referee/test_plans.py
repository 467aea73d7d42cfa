"""Nova's code judges whole plans of workload_balance, and its figures check theirs."""

import msgspec
import pytest
from msgspec.structs import replace

from tests.support.random_clouds import random_cloud
from trimtab.api import MetricsError, Snapshot, make_plan
from trimtab.demo.generate import generate_cloud
from trimtab.model.snapshot import Usage


def judged(referee, snapshot, metric, threshold, **parameters):
    given = {"metrics": f"instance_{metric}_usage", "threshold": threshold, **parameters}
    plan = make_plan(snapshot, parameters=given, suggest=False)
    verdict = referee.check(snapshot, plan, metric, threshold)
    assert verdict["rejections"] == []
    assert verdict["after"]["total_excess"] <= verdict["before"]["total_excess"]
    return plan, verdict


@pytest.mark.parametrize(
    ("hosts", "seed", "metric", "threshold", "parameters"),
    [
        (50, 1, "cpu", 20, {}),
        (50, 2, "ram", 30, {"cross_zones": True}),
        (100, 3, "cpu", 17, {"cross_zones": True, "max_leaving": 4, "max_arriving": 4}),
        (200, 4, "ram", 40, {"ignore_hints": True}),
        (1000, 5, "cpu", 25, {}),
    ],
)
def test_plans_for_generated_clouds_with_gaps(referee, hosts, seed, metric, threshold, parameters):
    cloud = generate_cloud(hosts, seed, tied=0.3)
    guests = [g if n % 50 else replace(g, usage=Usage()) for n, g in enumerate(cloud.instances)]
    plan, verdict = judged(
        referee, replace(cloud, instances=guests), metric, threshold, **parameters
    )
    assert plan.moves
    assert verdict["after"]["hosts_over"] == len(plan.unresolved)


def test_plans_for_small_dense_clouds(referee):
    moves = 0
    for seed in range(60):
        snapshot = msgspec.convert(random_cloud(seed, hosts=6, guests=24), Snapshot)
        metric, threshold = ("cpu", "ram")[seed % 2], (15, 25, 40)[seed % 3]
        try:
            plan, _ = judged(referee, snapshot, metric, threshold, cross_zones=seed % 4 == 0)
        except MetricsError:
            continue
        moves += len(plan.moves)
    assert moves >= 40
