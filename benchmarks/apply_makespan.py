"""How long 1,000 moves take on the fake cloud, against the least time that their limits allow.

Time is simulated, so the figures are the same on any machine.
"""

import random
import sys
from collections import Counter

from msgspec.structs import replace

from trimtab.applier.job import Job
from trimtab.applier.outcomes import succeeded
from trimtab.cloud.fake.clock import FakeClock
from trimtab.cloud.fake.cloud import FakeCloud
from trimtab.cloud.fake.copying import GAP, ScriptedOutcome
from trimtab.config.settings import ApplierOptions, Settings
from trimtab.demo.generate import generate_cloud
from trimtab.filters.manager import FilterManager
from trimtab.filters.policies.defaults import POLICIES
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Plan, Rules
from trimtab.planner.schedule import Relocation, schedule

MOVES, TARGET = 1000, 1.25
CALL_SECONDS, PART_SECONDS = 0.05, 1.0  # A call, and the reading before a move.
POLLS = ("migrations_changed", "migrations_in_flight", "migrations_of", "guest")


def copying(_guest, flavor):
    """10 s, and the guest's RAM at 2 Gbit/s."""
    return ScriptedOutcome(10 + 4 * flavor.ram_mb / 1024)


def spread(rng, hosts):
    """Sources and destinations apart: the cloud's limit binds."""
    half = len(hosts) // 2
    return lambda: (rng.choice(hosts[:half]), rng.choice(hosts[half:]))


def shuffle(rng, hosts):
    """Few hosts that both send and receive: long chains of parents bind."""
    return lambda: rng.sample(hosts[:40], 2)


def drain(rng, hosts):
    """The fullest hosts are emptied one after another, in the plan's order."""
    fullest = sorted(hosts, key=lambda host: -len(host.guests))
    sources = [host for host in fullest[: len(hosts) // 2] for _ in range(3 * len(host.guests))]
    turns = iter(sources)
    return lambda: (next(turns), rng.choice(fullest[len(hosts) // 2 :]))


def plan_for(snapshot, shape):
    rng, rules = random.Random(1), Rules(snapshot.scheduler, manners=tuple(POLICIES))
    manager = FilterManager(cluster := Cluster(snapshot), rules)
    pair, sequence = shape(rng, cluster.hosts), []
    while len(sequence) < MOVES:
        source, destination = pair()
        if source.guests:
            request = cluster.request(rng.choice(list(source.guests.values())))
            if not manager.verdict(request, destination):
                sequence.append(Relocation(request, destination, shape.__name__))
                cluster.move(request.instance, destination)
    return Plan(rules=rules, moves=schedule(manager, sequence, rules.limits))


def least_seconds(snapshot, plan, at_once):
    """No schedule beats its longest chain of parents, its busiest host, or the cloud's limit."""
    cluster, limits = Cluster(snapshot), plan.rules.limits
    assert limits.leaving == 1
    spans, busy, chain = {}, Counter(), 0
    for move in plan.moves:
        guest = cluster.instances[move.instance]
        seconds = copying(guest, cluster.flavors[guest.flavor]).seconds + 3 * GAP
        start = _all_ended(spans[parent] for parent in move.parents)
        spans[move.id], chain = (start, seconds, move.source), max(chain, start + seconds)
        busy["leaving", move.source] += seconds
        busy["arriving", move.destination] += seconds / limits.arriving
        busy["cloud", ""] += seconds / at_once
    (bound, _), seconds = busy.most_common(1)[0]
    return (seconds, bound) if seconds > chain - 1e-6 else (chain, "chain")


def _all_ended(spans):
    """At the earliest, given that those which leave one host go one at a time."""
    free_at = Counter()
    for start, seconds, source in sorted(spans):
        free_at[source] = max(free_at[source], start) + seconds
    return max(free_at.values(), default=0)


class Metered:
    """A fake cloud whose calls take time, and are counted."""

    def __init__(self, fake_cloud, clock):
        self._fake_cloud, self._clock, self.calls = fake_cloud, clock, Counter()
        self.identity, self.user_id = fake_cloud.identity, fake_cloud.user_id

    def __getattr__(self, name):
        self.calls[name] += 1
        self._clock.sleep(PART_SECONDS if name == "part" else CALL_SECONDS)
        return getattr(self._fake_cloud, name)


class NoJournal:
    def entries(self):
        return ()

    def append(self, entry):
        pass


def measure(hosts, shape, plain, at_once=10):
    snapshot = replace(generate_cloud(hosts, seed=1, plain=plain), migrations=[])
    plan, clock = plan_for(snapshot, shape), FakeClock()
    settings = Settings(applier=ApplierOptions(parallelization={"migrate": at_once}))
    cloud = Metered(FakeCloud(snapshot, clock, copying), clock)
    if not succeeded(Job(plan, cloud, clock, NoJournal(), settings).run()):
        sys.exit(f"{shape.__name__} on {hosts} hosts: some moves did not succeed")
    least, bound = least_seconds(snapshot, plan, at_once)
    ratio, polls = clock.seconds() / least, sum(cloud.calls[name] for name in POLLS)
    print(
        f"{shape.__name__:8} {'plain' if plain else 'rules':6} {hosts:6,} {at_once:7} "
        f"{bound:9} {least:8,.0f} {clock.seconds():8,.0f} {ratio:6.2f} "
        f"{polls:7,} {cloud.calls['part']:9,}",
        flush=True,
    )
    return ratio


def main():
    print("plan     cloud   hosts at once bound by   least s  taken s  ratio   polls  rechecks")
    cases = [(200, spread, False), (1000, spread, False), (5000, spread, False)]
    cases += [(200, drain, True), (200, drain, True, 25)]
    cases += [(200, shuffle, False), (200, shuffle, True, 25)]
    worst = max(measure(*case) for case in cases)
    print(f"The worst ratio is {worst:.2f}; the target is {TARGET}.")
    return int(worst > TARGET)


if __name__ == "__main__":
    sys.exit(main())
