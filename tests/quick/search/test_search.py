"""Properties of plans on generated clouds."""

import math
from collections import Counter

import msgspec
import pytest

from tests.support.random_clouds import random_cloud
from trimtab.api import Snapshot, check_plan, make_plan
from trimtab.demo.generate import generate_cloud
from trimtab.filters.manager import FilterManager
from trimtab.model.cluster import Cluster
from trimtab.planner.verify import rejections


def guest_loads(snapshot):
    vcpus = {flavor.name: flavor.vcpus for flavor in snapshot.flavors}
    return {g.id: (g.usage.cpu_percent or 0) * vcpus[g.flavor] for g in snapshot.instances}


def mean_load(snapshot):
    return sum(guest_loads(snapshot).values()) / sum(host.vcpus for host in snapshot.hosts)


def shed_busiest_first(snapshot, threshold):
    loads, count = guest_loads(snapshot), 0
    for host in Cluster(snapshot).hosts:
        own = sorted(loads[ident] for ident in host.guests)
        while sum(own) > threshold * host.record.vcpus:
            own.pop()
            count += 1
    return count


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_plain_cloud_is_cleared_with_as_few_moves_as_its_hosts_need(seed):
    snapshot = generate_cloud(300, seed, plain=True)
    plan = make_plan(snapshot)
    assert (plan.outcome, plan.optimal) == ("solved", True)
    assert len(plan.moves) == plan.lower_bound == shed_busiest_first(snapshot, 25) > 20


def test_a_tight_cloud_is_cleared_near_the_bound_and_the_same_way_each_time():
    snapshot = generate_cloud(60, 4, plain=True)
    parameters = {"threshold": 1.13 * mean_load(snapshot)}
    plan = make_plan(snapshot, parameters=parameters)
    assert plan.outcome == "solved"
    assert plan.lower_bound <= len(plan.moves) <= 1.45 * plan.lower_bound
    assert make_plan(snapshot, parameters=parameters).moves == plan.moves


@pytest.mark.parametrize("seconds", [0, 0.001, 0.02, 0.3])
def test_any_time_limit_gives_a_legal_plan(seconds):
    snapshot = generate_cloud(60, 5)
    plan = make_plan(snapshot, parameters={"threshold": mean_load(snapshot)}, time_limit=seconds)
    assert check_plan(snapshot, plan) == []
    assert plan.lower_bound <= len(plan.moves)
    assert seconds or any("time limit" in warning for warning in plan.warnings)


@pytest.mark.parametrize(("seed", "threshold"), [(1, 25), (2, 20), (3, 18)])
def test_no_host_stays_hot_while_a_worthwhile_legal_move_is_left(seed, threshold):
    snapshot = generate_cloud(48, seed, tied=0.4)
    plan = make_plan(snapshot, parameters={"threshold": threshold, "other_threshold": None})
    cluster, loads = Cluster(snapshot), guest_loads(snapshot)
    manager = FilterManager(cluster, plan.rules)
    assert rejections(manager, plan) == []
    totals = {host: math.fsum(loads[ident] for ident in host.guests) for host in cluster.hosts}
    hot = [host for host, total in totals.items() if total > threshold * host.record.vcpus + 1e-6]
    assert {host.name for host in hot} == {each.host for each in plan.unresolved}
    assert not {move.destination for move in plan.moves} & {host.name for host in hot}
    for host in hot:
        for guest in [g for g in host.guests.values() if loads[g.id] >= host.record.vcpus]:
            for other, total in totals.items():
                if total + loads[guest.id] <= threshold * other.record.vcpus:
                    assert manager.verdict(cluster.request(guest), other)


@pytest.mark.parametrize("first", [0, 100])
def test_plans_for_dense_clouds_keep_to_their_limits(first):
    moves = 0
    for seed in range(first, first + 15):
        snapshot = msgspec.convert(random_cloud(seed), Snapshot)
        plan = make_plan(
            snapshot, parameters={"threshold": min(100, 1 + 1.2 * mean_load(snapshot))}
        )
        group_of, steps = Cluster(snapshot).group_of, {move.id: move.step for move in plan.moves}
        moves += len(plan.moves)
        assert len({move.instance for move in plan.moves}) == len(plan.moves)
        assert all(steps[parent] < move.step for move in plan.moves for parent in move.parents)
        assert all(move.reason for move in plan.moves)
        for positions in plan.steps():
            step = [plan.moves[position] for position in positions]
            groups = [group_of[move.instance].id for move in step if move.instance in group_of]
            assert max(Counter(move.source for move in step).values()) == 1
            assert max(Counter(move.destination for move in step).values()) <= 2
            assert len(groups) == len(set(groups))
    assert moves >= 10
