"""`workload_stabilization` by allocation fills new hosts, and needs no telemetry."""

from collections import Counter

import pytest

from tests.support.clouds import Cloud
from tests.support.planning import checked_plan
from trimtab.load.measures import ALLOCATED_RAM, ALLOCATED_VCPUS


@pytest.mark.parametrize(
    "metrics", [[ALLOCATED_RAM], [ALLOCATED_VCPUS], [ALLOCATED_RAM, ALLOCATED_VCPUS]], ids=" ".join
)
def test_new_hosts_get_their_share(metrics):
    cloud = Cloud("A", "B", "C", "D", "new-1", "new-2")
    for number in range(24):
        cloud.guest(f"g{number}", "ABCD"[number % 4], None, vcpus=8, gib=8)
    thresholds = dict.fromkeys(metrics, 0.01)
    plan = checked_plan(cloud, "workload_stabilization", metrics=metrics, thresholds=thresholds)
    assert plan.outcome == "solved"
    assert Counter(move.destination for move in plan.moves) == {"new-1": 4, "new-2": 4}
    assert Counter(move.source for move in plan.moves) == dict.fromkeys("ABCD", 2)
