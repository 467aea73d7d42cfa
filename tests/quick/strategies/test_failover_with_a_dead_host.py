"""`keep_failover` and `check --failover` agree on the room that a dead host's guests need."""

import msgspec
import pytest

from tests.support.clouds import Cloud
from tests.support.failover import stranded
from tests.support.random_clouds import random_cloud
from trimtab.api import Snapshot, make_plan


def test_a_consolidation_keeps_a_spare_host_beside_the_room_for_them():
    cloud = Cloud(*"ABCD").host("dead", state="down").guest("lost", "dead", 1, gib=40)
    for name in "AB":
        cloud.guest(name.lower(), name, 1, gib=40)
    for name in "CD":
        cloud.guest(name.lower(), name, 1, gib=4)
    assert make_plan(cloud.snapshot(), "basic", {"keep_failover": False}).moves
    assert not make_plan(cloud.snapshot(), "basic").moves


@pytest.mark.parametrize(
    ("strategy", "given"),
    [("basic", {}), ("workload_balance", {"metrics": "allocated_ram", "threshold": 30})],
)
@pytest.mark.parametrize("guests", [6, 24], ids=["some hosts are empty", "none is"])
def test_no_plan_makes_the_check_worse(strategy, given, guests):
    moves = 0
    for seed in range(30):
        data = random_cloud(f"dead{seed}", 7, guests + seed // 3)
        next(h for h in data["hosts"] if h["name"] == data["instances"][0]["host"])["state"] = (
            "down"
        )
        cloud = msgspec.convert(data, Snapshot)
        options = given | {"keep_failover": True, "cross_zones": True}
        plan = make_plan(cloud, strategy, options, suggest=False)
        assert stranded(cloud, plan) <= stranded(cloud), seed
        moves += len(plan.moves)
    assert moves > 5
