"""Nova's code rejects no move of a plan with several thresholds, a cap, least RAM or parking."""

import pytest
from msgspec.structs import replace

from tests.support.random_audits import STRATEGIES, random_audit, random_swap
from tests.support.swaps import SWAPS
from trimtab.api import make_plan
from trimtab.planner.effects import snapshot_after


def judged(referee, snapshot, strategy, parameters):
    plan = make_plan(snapshot, strategy, parameters, suggest=False)
    if plan.moves:
        # The referee reads no actions, and these all come before the moves.
        cloud = snapshot_after(snapshot, replace(plan, moves=[]))
        assert referee.check(cloud, plan)["rejections"] == [], parameters
    return plan


def parked(plan):
    return len(plan.moves) - len({move.instance for move in plan.moves})


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_random_parameters(referee, strategy):
    audits = (random_audit(strategy, seed) for seed in range(20))
    assert sum(len(judged(referee, cloud, strategy, given).moves) for cloud, given in audits) >= 5


@pytest.mark.parametrize("strategy", SWAPS)
def test_a_swap_by_way_of_a_third_host(referee, strategy):
    make, parameters, _ = SWAPS[strategy]
    assert parked(judged(referee, make().snapshot(), strategy, parameters | {"parking": True})) == 1


def test_parking_among_random_rules(referee):
    swaps = map(random_swap, range(30))
    plans = [judged(referee, cloud, "zone_migration", given) for cloud, given in swaps]
    assert sum(map(parked, plans)) >= 4
