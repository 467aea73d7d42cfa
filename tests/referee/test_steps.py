"""Moves that run at once: trimtab judges them as the referee does, and orders them safely."""

import random
from collections import Counter
from itertools import combinations

import pytest
from msgspec.structs import replace

from tests.referee.cases import codes, manager_of
from tests.support import random_clouds as rules
from trimtab.filters.policies.defaults import POLICIES
from trimtab.model.plan import Limits, Move, Plan
from trimtab.planner.schedule import Relocation, schedule
from trimtab.planner.verify import rejections

# The rules whose verdict another move can change.
CROWDING = (
    rules.tight_hosts,
    rules.custom_resources,
    rules.capabilities,
    rules.guest_limits,
    rules.io_limits,
    rules.anti_affinity,
    rules.affinity,
    rules.different_host_hints,
    rules.same_host_hints,
    rules.query_hints,
    rules.guests_at_rest,
)


def crowded_cloud(seed):
    chosen = random.Random(seed).sample(CROWDING, 3) if seed % 5 else None
    return rules.random_cloud(seed, hosts=5, guests=25, rules=chosen)


def random_request(cluster, rng):
    guest = rng.choice(cluster.snapshot.instances)
    return cluster.request(guest, "cold" if rng.random() < 0.2 else None)


def legal_sequence(manager, rng, tries):
    cluster, sequence = manager.cluster, []
    for _ in range(tries):
        request, host = random_request(cluster, rng), rng.choice(cluster.hosts)
        if not manager.verdict(request, host):
            sequence.append(Relocation(request, host, "by chance"))
            cluster.move(request.instance, host)
    return sequence


def careless_plan(cloud, rng):
    """Each move but a few is legal when its step starts. Together they may not be."""
    manager, moves = manager_of(cloud), []
    cluster = manager.cluster
    for step in range(3):
        first = len(moves)
        for _ in range(30):
            request, host = random_request(cluster, rng), rng.choice(cluster.hosts)
            if not manager.verdict(request, host) or rng.random() < 0.2:
                ends = (request.source.name, host.name)
                move = Move(request.instance.id, *ends, request.migration_type, step)
                slip = rng.choice(["instance", "source", "destination", *[None] * 60])
                moves.append(replace(move, **{slip: "nowhere"}) if slip else move)
        rejections(manager, Plan(moves=moves[first:]))  # Moves the guests on.
    return Plan(moves=moves)


def test_rejections_agree(referee):
    seen, moves = Counter(), 0
    for seed in range(120):
        cloud = crowded_cloud(seed)
        plan = careless_plan(cloud, random.Random(seed))
        found = referee.check(cloud, plan)["rejections"]
        theirs = {each["index"]: set(each["reasons"]) for each in found}
        ours = {each.position: codes(each.refusals) for each in rejections(manager_of(cloud), plan)}
        assert ours == theirs, seed
        seen.update(rule for reasons in ours.values() for rule in reasons)
        moves += len(plan.moves) - len(ours)
    assert moves > 2000
    for rule in ("breaks_earlier_move", "already_moving", "wrong_source", "unknown_host"):
        assert seen[rule] >= 30, rule
    for rule in ("unknown_instance", "IoOpsFilter", "SameHostFilter", "capacity:MEMORY_MB"):
        assert seen[rule] >= 30, rule


def another_order(moves, rng, share):
    """Steps that respect `parents` and nothing else. Each takes a share of the ready moves."""
    done, waiting, ordered = set(), list(moves), []
    while waiting:
        ready = [move for move in waiting if done.issuperset(move.parents)]
        # Late moves first: that is the furthest from the order that was checked.
        chosen = rng.sample(ready, max(1, round(len(ready) * share))) if share else ready[-1:]
        ordered += [replace(move, step=len(done)) for move in chosen]
        done.update(move.id for move in chosen)
        waiting = [move for move in waiting if move.id not in done]
    return ordered


def related_in_one_step(cluster, plan):
    """Nova's own check of groups and hints can lose a race, even where both moves are legal."""
    for positions in plan.steps():
        for one, other in combinations((plan.moves[at].instance for at in positions), 2):
            group = cluster.group_of.get(one)
            yield other in {
                *cluster.partners(cluster.instances[one]),
                *(group.members if group else ()),
            }


@pytest.mark.parametrize("manners", [(), tuple(POLICIES)], ids=["nova", "manners"])
def test_any_order_that_the_parents_allow_is_legal(referee, manners):
    total = steps = 0
    for seed in range(60):
        cloud, rng = crowded_cloud(seed + 1000 * len(manners)), random.Random(seed)
        manager = manager_of(cloud, manners=manners)
        sequence = legal_sequence(manager, rng, tries=50)
        moves = schedule(manager, sequence, rng.choice([Limits(), Limits(9, 9)]))
        assert len(moves) == len(sequence)
        for order in (moves, *(another_order(moves, rng, share) for share in (1, 0.5, 0))):
            plan = Plan(moves=order)
            assert not any(related_in_one_step(manager.cluster, plan)), seed
            assert referee.check(cloud, plan)["rejections"] == [], seed
            assert rejections(manager_of(cloud, manners=manners), plan) == [], seed
        total, steps = total + len(moves), steps + len(Plan(moves=moves).steps())
    assert total > 1000
    assert steps < 0.7 * total  # One move at a time would be legal too.
