"""`noisy_neighbor` on clouds that can be checked by hand."""

import pytest

from tests.support.applying import Bench
from tests.support.clouds import Cloud
from tests.support.planning import checked_plan, moves
from tests.support.random_audits import random_audit
from trimtab.anonymize.snapshot import anonymized
from trimtab.api import MetricsError, make_plan
from trimtab.model.priority import priority_of
from trimtab.model.snapshot import Usage


def saturated(cores, size=16, others="B", **fields):
    """The guests of A want these cores, and share what it has. `fields` are by guest."""
    cloud, waiting = Cloud(*others).host("A", size), max(1 - size / sum(cores.values()), 0)
    for name, count in cores.items():
        usage = {"cpu_percent": 100, "cpu_steal_percent": 100 * waiting, "ram_mb": 512}
        cloud.guest(name, "A", count, **{"usage": usage} | fields.get(name, {}))
    return cloud


def priority(number):
    return {"metadata": {"watcher-priority": str(number)}}


def plan_for(cloud, **parameters):
    return checked_plan(cloud, "noisy_neighbor", **parameters)


CORES = {"noisy": 10, "db": 8, "web": 4, "tiny": 2}  # Each waits for a third of the time.


def test_the_guest_whose_leaving_relieves_most_is_moved():
    plan = plan_for(saturated(CORES))
    assert (moves(plan), plan.outcome) == ([("noisy", "B")], "solved")
    assert plan.summary == "4 guests have over 10% steal. 1 move should bring them all under that."
    assert plan.moves[0].reason.endswith(
        "The whole plan should lower the steal of db from 33.3% to 0.0%. It leaves B at 62.5% CPU."
    )


def test_a_guest_does_not_move_for_less_important_ones():
    assert moves(plan_for(saturated(CORES, noisy=priority(1)))) == [("db", "B")]


def test_of_moves_that_help_alike_the_least_important_guest_goes():
    cloud = saturated(CORES, db=priority(9), noisy=priority(5), web=priority(1))
    assert moves(plan_for(cloud, steal_threshold=20, min_gain=0))[0][0] == "db"


def test_the_only_guest_that_suffers_stays():
    cloud = Cloud("B").host("A", 12)
    cloud.guest("victim", "A", 8, usage={"cpu_percent": 100, "cpu_steal_percent": 25})
    cloud.guest("noisy", "A", 6, usage={"cpu_percent": 100, "cpu_steal_percent": 0})
    assert moves(plan_for(cloud)) == [("noisy", "B")]


def test_the_expected_steal_is_that_of_a_fair_share():
    locked = {name: {"locked": True} for name in ("noisy", "db", "tiny")}
    plan = plan_for(saturated(CORES, **locked))
    assert (moves(plan), plan.outcome) == ([("web", "B")], "partial")
    (left,) = plan.unresolved
    assert "noisy (20.0%)" in left.reason and "locked" in left.reason  # They want 20 of 16.


def test_no_guest_goes_where_it_would_cause_steal():
    cloud = saturated(CORES, others="BC")
    cloud.guest("busy", "B", 10, usage={"cpu_percent": 100, "cpu_steal_percent": 0})
    cloud.guest("waiting", "C", 1, usage={"cpu_percent": 50, "cpu_steal_percent": 20})
    plan = plan_for(cloud)
    assert plan.outcome == "blocked"
    reasons = {each.host: each.reason for each in plan.unresolved}
    assert "over 70% CPU (ceiling)" in reasons["A"]
    assert "Only 1.9% of its CPU is known to be in use" in reasons["C"]


def test_steal_from_before_the_noisy_guest_left_moves_nobody():
    cloud = saturated(CORES, others="BC")
    cloud.data["instances"][0]["host"] = "B"
    assert plan_for(cloud).moves == []


def test_a_host_with_a_migration_under_way_is_left_alone():
    plan = plan_for(saturated(CORES, others="BC").migration("noisy", "A", "B"))
    assert plan.moves == []
    assert any("A migration is under way" in each.reason for each in plan.unresolved)


def test_steal_from_a_quota_moves_nobody():
    cloud = Cloud("A", "B").guest("n", "A", 12, usage={"cpu_percent": 100, "cpu_steal_percent": 0})
    held = {"cpu_percent": 100, "cpu_steal_percent": 50}
    plan = plan_for(cloud.guest("capped", "A", 2, usage=held, specs={"quota:cpu_quota": "50000"}))
    assert plan.outcome == "nothing_to_do"
    assert any("(capped) with pinned vCPUs or a CPU quota" in each for each in plan.warnings)


def test_unknown_steal_is_not_zero():
    cloud = Cloud("A", "B").guest("x", "A", 16).guest("y", "A", 8)
    with pytest.raises(MetricsError, match="series = libvirt"):
        plan_for(cloud)
    plan = plan_for(cloud.guest("z", "B", 1, usage={"cpu_percent": 9, "cpu_steal_percent": 0}))
    assert plan.summary.startswith("No guest is known to have")
    assert any("No reading of CPU steal for 2 guests" in each for each in plan.warnings)


def test_watchers_parameters_and_a_garbled_priority_are_named():
    plan = plan_for(saturated(CORES, noisy=priority("{high}")), cache_threshold=20, period=100.0)
    assert moves(plan) == [("noisy", "B")]
    assert any("no effect here: cache_threshold" in each for each in plan.warnings)
    assert any("is not a whole number for 1 guest (noisy)" in each for each in plan.warnings)


def test_an_anonymous_copy_keeps_the_priorities():
    copy = anonymized(saturated(CORES, noisy=priority(1)).snapshot())
    assert copy.legend[plan_for(copy.snapshot).moves[0].instance] == "db (db)"


def test_the_applier_spares_a_destination_that_has_become_busy():
    bench = Bench(saturated(CORES).guest("quiet", "B", 0, vcpus=8))
    plan = plan_for(bench.fake_cloud.snapshot())
    bench.fake_cloud.state.edit("quiet", usage=Usage(50, 1024))
    assert not bench.succeeds(plan)
    assert "87.5% CPU, and ceiling is 70" in bench.outcomes["move-1"].reason


def test_every_move_leaves_behind_a_guest_that_suffered_and_is_as_important():
    count = 0
    for seed in range(30):
        snapshot, parameters = random_audit("noisy_neighbor", seed)
        plan = make_plan(snapshot, "noisy_neighbor", parameters, suggest=False)
        guests, moved = {g.id: g for g in snapshot.instances}, {m.instance for m in plan.moves}
        suffering = [
            guest
            for guest in snapshot.instances
            if guest.usage.cpu_steal_percent > parameters["steal_threshold"]
        ]
        for move in plan.moves:
            helped = [g for g in suffering if g.host == move.source and g.id not in moved]
            assert min(map(priority_of, helped)) <= priority_of(guests[move.instance])
            assert move.destination not in {guest.host for guest in suffering}
            count += 1
    assert count >= 10
