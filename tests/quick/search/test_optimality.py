"""The bounds of `workload_balance` and its claims of optimality, against trying every plan."""

import itertools
import random

import pytest

from tests.support.brute_force import BruteForce
from tests.support.clouds import Cloud
from trimtab.api import make_plan
from trimtab.load.measures import CPU, RAM
from trimtab.search.exact.bounds import Bounds
from trimtab.search.exact.cheapest_cover import cheapest_cover
from trimtab.search.stages import overload

OTHER_THRESHOLD = 90
ONE, BOTH = {"thresholds": {CPU: 60}}, {"thresholds": {CPU: 60, RAM: 55}}
VARIANTS = {
    "one threshold": ONE,
    "two thresholds": BOTH,
    "least RAM": ONE | {"minimize": "ram"},
    "two thresholds, least RAM": BOTH | {"minimize": "ram"},
    "parking": ONE | {"parking": True},
    "everything": BOTH | {"parking": True, "minimize": "ram"},
}


def tiny_cloud(rng):
    cloud, hosts = Cloud(), [f"h{number}" for number in range(rng.choice((2, 3, 3, 3)))]
    for name in hosts:
        vcpus = 8 if name == hosts[0] else rng.choice((8, 12, 16))
        cloud.host(name, vcpus, gib=rng.choice((16, 24, 64)))
    names = [f"g{number}" for number in range(rng.randint(5, 7))]
    for name in names:
        gib, luck = rng.choice((2, 4, 8)), rng.random()
        cores = None if luck < 0.04 else round(rng.choice((0.1, 2, 4, 6)) * rng.uniform(0.3, 1), 2)
        hints = {rng.choice(("different_host", "same_host")): rng.choice(names)}
        cloud.guest(
            name,
            rng.choice([hosts[0], *hosts]),
            cores,
            gib=gib,
            used_gib=gib * rng.choice((0.5, 1)),
            locked=luck > 0.9,
            scheduler_hints=hints if rng.random() < 0.08 else {},
        )
    if rng.random() < 0.4:
        cloud.group("anti-affinity", *rng.sample(names, 2))
    return cloud.snapshot()


def full_cloud(rng):
    """Two hosts have nearly all their RAM allocated. A third has room, but little CPU to spare."""
    cloud = Cloud().host("spare", 8, rng.choice((4, 8)))
    cloud.guest("busy", "spare", rng.uniform(4, 4.8), gib=1, used_gib=0.25, locked=True)
    for host, cores in (("hot", (2.2, 4.5)), ("cool", (0.2, 1.8))):
        sizes = rng.choices((2, 3, 4), k=rng.randint(2, 3))
        cloud.host(host, 10, sum(sizes) + rng.choice((0, 0, 1)))
        for number, gib in enumerate(sizes):
            busy, used = round(rng.uniform(*cores), 2), gib * rng.choice((0.25, 0.5, 0.75))
            cloud.guest(f"{host}{number}", host, busy, gib=gib, used_gib=used)
    return cloud.snapshot()


class Balancing(BruteForce):
    def may_move(self, guest):
        return not guest.locked and guest.usage.cpu_percent is not None

    def points(self, guests, host, metric, unknown=0):
        """A guest with no samples counts as `unknown` percent busy."""
        total = 0.0
        for guest in guests:
            flavor, usage = self.flavor(guest), guest.usage
            if metric == CPU:
                percent = unknown if usage.cpu_percent is None else usage.cpu_percent
                total += percent * flavor.vcpus / host.vcpus
            else:
                used = unknown * flavor.ram_mb if usage.ram_mb is None else 100 * usage.ram_mb
                total += used / host.memory_mb
        return total

    def over(self, guests, host, limits, unknown=0):
        found = {m: self.points(guests, host, m, unknown) - most for m, most in limits.items()}
        return {metric: points for metric, points in found.items() if points > 1e-9}

    def undone(self, ends):
        thresholds, total = self.given["thresholds"], 0.0
        for host in self.cluster.snapshot.hosts:
            there = [g for g, end in zip(self.guests, ends, strict=True) if end == host.name]
            limits = {RAM: OTHER_THRESHOLD} | thresholds
            if any(g.host != host.name for g in there) and self.over(there, host, limits, 100):
                return None
            if over := self.over(there, host, thresholds):
                own = [guest for guest in self.guests if guest.host == host.name]
                was_over = self.over(own, host, thresholds)
                for guest in (guest for guest in own if guest not in there):
                    if all(self.points([guest], host, metric) < 1 for metric in was_over):
                        return None  # It gains less than `min_gain`.
                total += sum(over.values())
        return total


def compare(seed, variant):
    """Returns the plan, and whether it is as good as the best."""
    rng = random.Random(seed)
    snapshot = full_cloud(rng) if "parking" in variant and seed % 3 else tiny_cloud(rng)
    cap = rng.choice((None, None, None, None, 1, 2, 3))
    parameters = variant | {"max_migrations": cap, "ignore_hints": seed % 5 == 0}
    plan = make_plan(snapshot, parameters=parameters, suggest=False)
    force = Balancing(snapshot, plan)
    found, best = force.result_of(plan), force.best()
    assert len(plan.moves) <= force.cap, f"seed {seed}"
    assert found >= best, f"seed {seed}: the brute force has missed a plan"
    assert plan.lower_bound <= min(best.moves, found.moves), f"seed {seed}"
    assert found == best or not plan.optimal, f"seed {seed}"
    assert (found.undone == 0) == (not plan.unresolved), f"seed {seed}"
    return plan, found == best


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_bounds_hold_and_optimal_means_optimal(variant):
    results = [compare(seed, variant) for seed in range(50)]
    assert sum(bool(plan.moves) for plan, _ in results) >= 20
    assert sum(is_best for _, is_best in results) >= 48
    assert sum(plan.optimal for plan, _ in results) >= 30
    parks = any(len({move.instance for move in p.moves}) < len(p.moves) for p, _ in results)
    assert parks == ("parking" in variant)


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_the_bounds_and_the_annealer_hold_without_the_exact_stage(monkeypatch, variant):
    monkeypatch.setattr(overload, "_CHOICES_SOLVED_EXACTLY", 0)
    results = [compare(seed, variant) for seed in range(100, 120)]
    assert sum(is_best for _, is_best in results) >= 17


def test_the_bound_from_prices_holds_by_itself(monkeypatch):
    tightened, tighten = [], Bounds.tighten
    monkeypatch.setattr(overload, "_CHOICES_SOLVED_EXACTLY", 0)
    monkeypatch.setattr(Bounds, "tighten", lambda *given: tightened.append(tighten(*given)))
    for seed in range(300, 380):
        compare(seed, ONE)
    assert len(tightened) >= 8


def test_the_cheapest_cover_is_the_cheapest_of_all_subsets():
    for seed in range(400):
        rng = random.Random(seed)
        loads = sorted((rng.randint(1, 40) / 4 for _ in range(rng.randint(0, 8))), reverse=True)
        costs = [rng.choice((1, 1, 2, 4, 16, 64)) for _ in loads]
        need = rng.randint(1, 120) / 4
        prices = [
            sum(itertools.compress(costs, taken))
            for taken in itertools.product((0, 1), repeat=len(loads))
            if sum(itertools.compress(loads, taken)) >= need
        ]
        cover = cheapest_cover(loads, costs, need)
        assert (cover is None) == (not prices), seed
        if cover:
            assert cover.is_cheapest, seed
            assert cover.cost == sum(costs[item] for item in cover.items) == min(prices), seed
            assert sum(loads[item] for item in set(cover.items)) >= need, seed
