"""Every strategy on random clouds, with random combinations of the parameters of the search."""

import random
from collections import Counter

import pytest

from tests.support.random_audits import STRATEGIES, random_audit
from trimtab.api import check_plan, make_plan
from trimtab.load.measures import ALLOCATED_RAM, ALLOCATED_VCPUS, CPU, RAM
from trimtab.maintenance.undo import plan_undo
from trimtab.model.cluster import Cluster
from trimtab.planner.effects import snapshot_after


def percent(cluster, host, metric):
    flavors = [(guest.usage, cluster.flavors[guest.flavor]) for guest in host.guests.values()]
    if metric == CPU:
        return (
            sum(usage.cpu_percent * flavor.vcpus for usage, flavor in flavors) / host.record.vcpus
        )
    if metric == RAM:
        return 100 * sum(usage.ram_mb for usage, _ in flavors) / host.record.memory_mb
    name = {ALLOCATED_RAM: "MEMORY_MB", ALLOCATED_VCPUS: "VCPU"}[metric]
    return 100 * host.used.get(name, 0) / max(host.inventories.capacity[name], 1e-9)


def limits_of(plan):
    """The percentages that no host may end over, if it gains a running guest."""
    given = plan.parameters
    if "steal_threshold" in given:
        return {CPU: given["ceiling"], RAM: given["ram_ceiling"]}
    if "ram_ceiling" in given:
        return {RAM: given["ram_ceiling"]}
    if "ceiling" in given:
        return dict.fromkeys((CPU, RAM), given["ceiling"])
    return given["thresholds"]


def check(strategy, seed):
    """Returns the number of moves."""
    snapshot, parameters = random_audit(strategy, seed)
    seconds = random.Random(seed).choice((None, None, None, 0, 0.002, 0.03))
    plan = make_plan(snapshot, strategy, parameters, time_limit=seconds, suggest=seed % 8 == 7)
    assert check_plan(snapshot, plan) == []
    assert len(plan.moves) <= (parameters["max_migrations"] or len(plan.moves))
    assert (plan.lower_bound or 0) <= len(plan.moves)
    trips = Counter(move.instance for move in plan.moves)
    assert max(trips.values(), default=0) <= (2 if parameters["parking"] else 1)
    assert (2 in trips.values()) == any("twice" in warning for warning in plan.warnings)
    destinations = {move.destination for move in plan.moves}
    for move in plan.moves:
        assert move.source in destinations or not move.reason.startswith("Makes room")
    after = snapshot_after(snapshot, plan)
    cluster = Cluster(after)
    for guest in (cluster.instances[ident] for ident in trips):
        host = cluster.host_of(guest)
        for metric, most in limits_of(plan).items() if guest.state != "stopped" else ():
            assert percent(cluster, host, metric) <= most + 1e-6, (host.name, metric)
    if strategy == "workload_balance" and not plan.unresolved:
        for host in (host for host in cluster.hosts if host.record.in_service):
            assert all(
                percent(cluster, host, m) <= most + 1e-6 for m, most in limits_of(plan).items()
            )
    if seconds is None:
        assert make_plan(snapshot, strategy, parameters, suggest=False).moves == plan.moves
    assert check_plan(after, plan_undo(after, plan)) == []
    return len(plan.moves)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_plan_is_legal_repeatable_and_within_its_limits(strategy):
    assert sum(check(strategy, seed) for seed in range(10)) >= 3
