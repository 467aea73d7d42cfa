"""Nova's code rejects no move of a drain, a wave, an undo, a repair or the actuator."""

import random
from collections import Counter

import msgspec
import pytest
from msgspec.structs import replace

from tests.support.random_clouds import random_cloud
from tests.support.small_drains import dense_cloud
from trimtab.audit.pipeline import make_plan
from trimtab.demo.generate import generate_cloud
from trimtab.maintenance.undo import plan_undo
from trimtab.maintenance.waves import plan_waves
from trimtab.model.snapshot import Snapshot
from trimtab.planner.effects import snapshot_after
from trimtab.queries.check import check_cloud

STRATEGIES = {"drain", "undo", "zone", "actuator", "repair", "wave"}


def plans_for(snapshot, rng, count):
    """Each name, with a cloud and a plan that takes guests off `count` of its hosts."""
    names = [host.name for host in snapshot.hosts]
    hosts = [names[0], *rng.sample(names[1:], count - 1)]
    cold = {"disable_live_migration": rng.random() < 0.2, "ignore_hints": rng.random() < 0.3}
    drain = make_plan(snapshot, "host_maintenance", {"maintenance_node": hosts, **cold})
    yield "drain", snapshot, drain
    after = snapshot_after(snapshot, drain)
    yield "undo", after, plan_undo(after, drain)
    routes = [{"src_node": host} for host in hosts]
    routes[0]["dst_node"] = rng.choice(names[1:])
    yield "zone", snapshot, make_plan(snapshot, "zone_migration", {"compute_nodes": routes})
    wishes = [
        {
            "action_type": "migrate",
            "resource_id": guest.id,
            "input_parameters": {
                "source_node": guest.host,
                "destination_node": rng.choice([None, rng.choice(names[1:])]),
            },
        }
        for guest in snapshot.instances
        if guest.host == names[0]
    ]
    if wishes:
        yield "actuator", snapshot, make_plan(snapshot, "actuator", {"actions": wishes})
    forced = forced_boots(snapshot, rng, 5 * count)
    yield "repair", forced, make_plan(forced, "policy_repair")
    for _, plan in plan_waves(snapshot, hosts, {"wave_size": max(1, count // 2)}).rounds:
        yield "wave", snapshot, plan
        snapshot = snapshot_after(snapshot, plan)


def forced_boots(snapshot, rng, count):
    guests = list(snapshot.instances)
    for at in rng.sample(range(len(guests)), min(count, len(guests) // 4)):
        guests[at] = replace(guests[at], host=rng.choice(snapshot.hosts).name)
    return replace(snapshot, instances=guests)


def judged(referee, snapshot, seed, count):
    moves = Counter()
    for name, cloud, plan in plans_for(snapshot, random.Random(seed), count):
        if plan.moves:
            # The referee reads no actions, and these all come before the moves.
            cloud = snapshot_after(cloud, replace(plan, moves=[]))
            assert referee.check(cloud, plan)["rejections"] == [], name
            moves[name] += len(plan.moves)
    return moves


@pytest.mark.parametrize("hosts", [50, 200, 1000])
def test_seeded_clouds(referee, hosts):
    moves = judged(referee, generate_cloud(hosts, seed=hosts), hosts, 6)
    assert set(moves) == STRATEGIES


@pytest.mark.parametrize("tight", [False, True])
def test_small_dense_clouds(referee, tight):
    moves = Counter()
    for seed in range(12):
        cloud = dense_cloud(seed) if tight else msgspec.convert(random_cloud(seed, 6, 30), Snapshot)
        moves += judged(referee, cloud, seed, 1 if tight else 2)
    # One cloud may allow no move, but each strategy must have given the referee some to judge.
    assert set(moves) == STRATEGIES


def test_a_repair_leaves_only_what_it_says_and_breaks_nothing(referee):
    passing = {"disabled", "down", "ComputeFilter", "IoOpsFilter", "AggregateIoOpsFilter"}
    passing |= {"ComputeCapabilitiesFilter", "JsonFilter"}  # These clouds ask them for free RAM.

    def faulty(cloud):
        found = referee.audit(cloud)["violations"]
        return {each["instance"] for each in found if set(each["reasons"]) - passing}

    mended = 0
    for seed in range(14):
        snapshot = msgspec.convert(random_cloud(seed, 6, 30), Snapshot)
        plan = make_plan(snapshot, "policy_repair", suggest=False)
        before, after = faulty(snapshot), faulty(snapshot_after(snapshot, plan))
        grouped = {m for g in snapshot.server_groups if g.policy == "affinity" for m in g.members}
        listed = {entry.instance for entry in plan.unresolved}
        assert after <= before, seed
        assert listed <= {each.instance.id for each in check_cloud(snapshot).violations}, seed
        assert after <= listed | grouped, seed
        mended += len(before - after)
    assert mended > 14
