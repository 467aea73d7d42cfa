"""Drains and repairs that need other guests to make room, one for the next."""

import random

import pytest

from tests.support.brute_force import BruteForce
from tests.support.clouds import Cloud
from tests.support.planning import HAS_TRAIT, NEEDS_TRAIT, checked_plan, moves

both_strategies = pytest.mark.parametrize("strategy", ["host_maintenance", "policy_repair"])


def test_a_drain_follows_a_cascade_of_two_guests():
    cloud = Cloud().host("A", 16, 128).host("B", 16, 128).host("C", 16, 64).host("D", 16, 32)
    for name, host, gib in (("erp", "A", 96), ("db", "B", 48), ("web", "C", 24)):
        cloud.guest(name, host, 1, vcpus=8, gib=gib, used_gib=gib / 2)
    plan = checked_plan(cloud, "host_maintenance")
    assert (plan.outcome, moves(plan)) == ("solved", [("web", "D"), ("db", "C"), ("erp", "B")])


def chain(depth):
    """Each guest fits on the next host once that host's guest has left. The last host is empty."""
    cloud = Cloud("A")
    for number in range(depth + 1):
        gib = 64 - 2 * number
        cloud.guest(f"g{number}", f"h{number}" if number else "A", 1, gib=gib, **NEEDS_TRAIT)
        cloud.host(f"h{number + 1}", 16, gib, **HAS_TRAIT)
    return cloud


@both_strategies
@pytest.mark.parametrize("depth", range(3, 11))
def test_a_long_chain_is_found(strategy, depth):
    plan = checked_plan(chain(depth), strategy)
    assert plan.outcome == "solved"
    assert moves(plan) == [(f"g{number}", f"h{number + 1}") for number in range(depth, -1, -1)]


@both_strategies
@pytest.mark.parametrize("depth", [1, 3, 10])
@pytest.mark.parametrize("locked", [True, False], ids=["locked", "too large to move"])
def test_a_chain_is_found_among_hosts_that_have_more_room_but_lead_nowhere(strategy, depth, locked):
    cloud = chain(depth)
    for name in (f"decoy-{number}" for number in range(30)):
        cloud.host(name, 16, 110, **HAS_TRAIT)
        cloud.guest(f"on-{name}", name, 1, gib=70, locked=locked, **NEEDS_TRAIT)
    plan = checked_plan(cloud, strategy)
    assert (plan.outcome, len(plan.moves)) == ("solved", depth + 1)


def tight_cloud(rng):
    """The other hosts have a little more room in sum than the guests on A need."""
    cloud, hosts = Cloud("A"), ["B", "C", "D"]
    sizes = {"A": [rng.randint(4, 8) for _ in range(rng.choice((1, 1, 2)))]}
    sizes |= {host: [rng.randint(1, 6) for _ in range(rng.choice((1, 2)))] for host in hosts}
    spare = rng.choices(hosts, k=sum(sizes["A"]) + rng.randint(0, 2))
    for host, own in sizes.items():
        if host != "A":
            cloud.host(host, 16, sum(own) + spare.count(host), **HAS_TRAIT)
        for number, gib in enumerate(own):
            cloud.guest(f"{host}{number}", host, 0.5, gib=gib, used_gib=gib / 2, **NEEDS_TRAIT)
    if rng.random() < 0.4:
        cloud.group("anti-affinity", "A0", "B0")
    return cloud.snapshot()


class Draining(BruteForce):
    def undone(self, ends):
        free = {name: host.record.memory_mb for name, host in self.hosts.items()}
        for guest, end in zip(self.guests, ends, strict=True):
            free[end] -= self.flavor(guest).ram_mb
        return ends.count("A") if min(free.values()) >= 0 else None


def compare(strategy, seed):
    """Returns the plan's result, and the best."""
    rng = random.Random(seed)
    snapshot = tight_cloud(rng)
    plan = checked_plan(
        snapshot,
        strategy,
        minimize=rng.choice(("moves", "ram")),
        parking=rng.random() < 0.3,
        max_migrations=rng.choice((None, None, None, 2, 3)),
    )
    force = Draining(snapshot, plan)
    force.closed = {"A"}
    found, best = force.result_of(plan), force.best()
    assert found >= best, f"seed {seed}: the brute force has missed a plan"
    assert found == best or not plan.optimal, f"seed {seed}"
    assert (plan.lower_bound or 0) <= best.moves, f"seed {seed}"
    assert (found.undone == 0) == (plan.outcome == "solved"), f"seed {seed}"
    assert found.moves <= force.cap, f"seed {seed}"
    assert not plan.moves or "A" in {move.source for move in plan.moves}, f"seed {seed}"
    return found, best


@both_strategies
def test_claims_hold_and_nearly_every_host_that_can_be_emptied_is(strategy):
    results = [compare(strategy, seed) for seed in range(50)]
    possible = [(found, best) for found, best in results if not best.undone]
    assert sum(best.moves >= 3 for _, best in possible) >= 10
    assert sum(not found.undone for found, _ in possible) >= 0.9 * len(possible)
