"""Clouds that slow a planner take work in proportion to their size, and heed a time limit."""

from functools import cache
from itertools import count

import pytest

from tests.support.awkward_clouds import KINDS, awkward_cloud
from tests.support.clouds import Cloud
from tests.support.planning import checked_plan
from trimtab.api import check_plan, make_plan
from trimtab.audit import pipeline
from trimtab.filters.policies.special_pools import SpecialPools
from trimtab.search.budget import Budget
from trimtab.search.moves.ejection_chain import EjectionChain
from trimtab.search.moves.single import SingleMove
from trimtab.search.state import Assignment

HOSTS = 60
cloud_of = cache(awkward_cloud)


@pytest.fixture
def calls(monkeypatch):
    """`calls(Class, name)` gives a list that gets the `self` of each call of that method."""

    def record(kind, name):
        seen, method = [], getattr(kind, name)

        def recording(self, *args, **kwargs):
            seen.append(self)
            return method(self, *args, **kwargs)

        monkeypatch.setattr(kind, name, recording)
        return seen

    return record


def first_hosts(snapshot, number):
    return [host.name for host in snapshot.hosts[:number]]


def test_aggregates_that_nobody_asks_for_are_not_compared_host_by_host(calls):
    asked = calls(SpecialPools, "refuses")
    plan = make_plan(cloud_of("aggregates", HOSTS))
    assert plan.outcome == "solved"
    assert len(asked) <= 2 * HOSTS + 3 * len(plan.moves)


def test_a_cloud_that_is_hot_everywhere_needs_no_search(calls):
    states = calls(Assignment, "__init__")
    plan = checked_plan(cloud_of("hot", HOSTS), "workload_balance", threshold=25)
    assert (plan.outcome, plan.optimal, states[0].work) == ("blocked", True, 0)


def test_hosts_are_cleared_where_all_ram_is_allocated(calls, monkeypatch):
    monkeypatch.setattr("trimtab.search.solver._improve", lambda _search: None)
    states = calls(Assignment, "__init__")
    plan = checked_plan(cloud_of("full", 120), "workload_balance", threshold=27)
    hot = sum(load.before > 27 for load in plan.loads)
    assert hot >= 30
    assert len(plan.unresolved) <= hot // 10
    assert states[0].work < 30 * len(plan.moves)


def test_a_drain_with_too_little_room_moves_the_guests_that_fit():
    cloud = Cloud("A").host("B", gib=8).guest("large", "A", gib=8)
    for number in range(4):
        cloud.guest(f"small-{number}", "A", gib=2)
    plan = checked_plan(cloud, "host_maintenance")
    assert [entry.instance for entry in plan.unresolved] == ["large"]


def test_guests_that_are_alike_do_not_repeat_a_chain_that_failed(calls):
    cloud = Cloud().host("A", 64, gib=512)
    for number in range(40):
        cloud.guest(f"stuck-{number}", "A", gib=8)
    for host in "BCDEFGHIJK":
        cloud.host(host, gib=38).guest(f"resident-{host}", host, gib=32)
    chains = calls(EjectionChain, "cheapest")
    assert checked_plan(cloud, "host_maintenance").outcome == "blocked"
    assert len(chains) <= 4


def test_a_large_drain_of_a_full_cloud_takes_few_steps_for_each_guest(calls):
    states, snapshot = calls(Assignment, "__init__"), cloud_of("full", HOSTS)
    plan = checked_plan(snapshot, "host_maintenance", maintenance_node=first_hosts(snapshot, 6))
    assert plan.outcome == "partial"
    assert states[0].work < 100 * (len(plan.moves) + len(plan.unresolved))


def test_stabilization_does_not_look_for_room_that_no_host_has(calls):
    looks = calls(SingleMove, "destinations")
    thresholds = {"instance_cpu_usage": 0.06}
    plan = checked_plan(cloud_of("full", HOSTS), "workload_stabilization", thresholds=thresholds)
    assert plan.outcome == "partial"
    assert len(looks) < 5 * len(plan.moves)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("readings", [0, 6])
def test_a_plan_that_the_time_limit_cuts_short_is_legal_and_says_so(kind, readings, monkeypatch):
    def budget(limit=None, **options):
        return Budget(limit, count().__next__, **options)

    monkeypatch.setattr(pipeline, "Budget", budget)
    snapshot = cloud_of(kind, 30)
    jobs = {
        "workload_balance": {"keep_failover": True},
        "workload_stabilization": {"thresholds": {"instance_cpu_usage": 0.02}},
        "host_maintenance": {"maintenance_node": first_hosts(snapshot, 3)},
    }
    for strategy, parameters in jobs.items():
        plan = make_plan(snapshot, strategy, parameters, time_limit=readings, suggest=False)
        assert check_plan(snapshot, plan) == []
        if plan.unresolved and not plan.optimal:
            assert "time limit" in " ".join([plan.summary, *plan.warnings]), strategy


def test_advice_ends_soon_after_the_time_limit(calls):
    snapshot, audits = cloud_of("hot", HOSTS), calls(pipeline.Auditor, "audit")
    plan = make_plan(snapshot, time_limit=0)
    assert len(audits) <= 10
    assert any("reached the time limit. Fixes may be" in warning for warning in plan.warnings)
