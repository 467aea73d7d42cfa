"""Bounds and claims of optimality, against trying every plan on tiny clouds."""

import itertools
import random

import pytest

from tests.support.clouds import Cloud
from trimtab.api import make_plan
from trimtab.filters.manager import FilterManager
from trimtab.model.cluster import Cluster
from trimtab.search.exact.bounds import Bounds as Bound
from trimtab.search.stages import overload as balance

THRESHOLD, RAM_CEILING = 60, 90


def tiny_cloud(rng):
    cloud, hosts = Cloud(), [f"h{number}" for number in range(rng.choice((2, 3, 3, 3)))]
    for name in hosts:
        cloud.host(name, vcpus=rng.choice((8, 12, 16)), gib=rng.choice((16, 24, 64)))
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


class BruteForce:
    """Every end state that some legal order reaches, with each guest moved at most once."""

    def __init__(self, snapshot, rules):
        self.cluster = Cluster(snapshot)
        self.manager = FilterManager(self.cluster, rules)
        self.guests, self.hosts = snapshot.instances, self.cluster.host_named

    def cpu(self, guest, unknown):
        percent = unknown if guest.usage.cpu_percent is None else guest.usage.cpu_percent
        return percent * self.cluster.flavors[guest.flavor].vcpus

    def excess(self, ends):
        """None if the strategy's own conditions rule the end state out."""
        total = 0.0
        for name, host in self.hosts.items():
            there = [g for g, end in zip(self.guests, ends, strict=True) if end == name]
            size = host.record.vcpus
            over = sum(self.cpu(guest, 0) for guest in there) / size - THRESHOLD
            if any(guest.host != name for guest in there):
                ram = sum(g.usage.ram_mb or self.cluster.flavors[g.flavor].ram_mb for g in there)
                if sum(self.cpu(guest, 100) for guest in there) / size > THRESHOLD + 1e-9:
                    return None
                if 100 * ram / host.record.memory_mb > RAM_CEILING + 1e-9:
                    return None
            if over > 1e-9:
                gone = [guest for guest in self.guests if guest.host == name and guest not in there]
                if any(self.cpu(guest, 0) / size < 1 for guest in gone):
                    return None
                total += over
        return total

    def can_order(self, moves):
        for guest, end in moves:
            if not self.manager.verdict(self.cluster.request(guest), self.hosts[end]):
                self.cluster.move(guest, self.hosts[end])
                done = self.can_order([move for move in moves if move[0] is not guest])
                self.cluster.move(guest, self.hosts[guest.host])
                if done:
                    return True
        return not moves

    def best(self, cap):
        choices = [
            [guest.host] if guest.locked or guest.usage.cpu_percent is None else self.hosts
            for guest in self.guests
        ]
        ranked = []
        for ends in itertools.product(*choices):
            moves = [(g, end) for g, end in zip(self.guests, ends, strict=True) if end != g.host]
            if len(moves) <= cap and (excess := self.excess(ends)) is not None:
                ranked.append((round(excess, 6), len(moves), moves))
        ranked.sort(key=lambda entry: entry[:2])
        return next(entry[:2] for entry in ranked if self.can_order(entry[2]))


def compare(seed):
    """Returns the plan, and whether it is as good as the best."""
    rng = random.Random(seed)
    snapshot, cap = tiny_cloud(rng), rng.choice((None, None, None, 1, 2))
    parameters = {"threshold": THRESHOLD, "max_migrations": cap, "ignore_hints": seed % 5 == 0}
    plan = make_plan(snapshot, parameters=parameters)
    force = BruteForce(snapshot, plan.rules)
    ends = {move.instance: move.destination for move in plan.moves}
    excess = force.excess([ends.get(guest.id, guest.host) for guest in snapshot.instances])
    assert excess is not None, f"seed {seed}: the plan breaks the strategy's conditions"
    assert len(plan.moves) <= (cap or 99), f"seed {seed}"
    least_excess, fewest = force.best(cap or 99)
    is_best = (round(excess, 6), len(plan.moves)) == (least_excess, fewest)
    assert plan.lower_bound <= min(fewest, len(plan.moves)), f"seed {seed}"
    assert is_best or not plan.optimal, f"seed {seed}"
    return plan, is_best


def test_the_bound_from_prices_holds_by_itself(monkeypatch):
    tightened = []
    tighten = Bound.tighten
    monkeypatch.setattr(balance, "_CHOICES_SOLVED_EXACTLY", 0)
    monkeypatch.setattr(Bound, "tighten", lambda *given: tightened.append(tighten(*given)))
    for seed in range(300, 450):
        compare(seed)
    assert len(tightened) >= 15


@pytest.mark.parametrize("first", [0, 100, 200])
def test_bounds_hold_and_optimal_means_optimal(first):
    results = [compare(seed) for seed in range(first, first + 100)]
    assert sum(bool(plan.moves) for plan, _ in results) >= 40
    assert sum(is_best for _, is_best in results) >= 98
    assert sum(plan.optimal for plan, _ in results) >= 85
