"""Every strategy keeps to tenants' terms, and so does `maintain`."""

from collections import Counter
from datetime import UTC, datetime
from random import Random

import pytest

from tests.support.clouds import Cloud
from tests.support.domains import random_racks
from tests.support.maintaining import Night
from tests.support.planning import HAS_TRAIT, NEEDS_TRAIT, OFF_A, checked_plan, first_plan
from tests.support.terms import OFFICE_HOURS, bank, under
from trimtab.api import Proposal, Strategy, make_plan
from trimtab.maintenance.batches import BatchRules, Standing
from trimtab.maintenance.forecast import forecast
from trimtab.maintenance.waves import plan_waves
from trimtab.model.tenants import TenantTerms
from trimtab.planner.schedule import Relocation


def busy_host():
    """Every strategy moves at least two guests off A."""
    cloud = Cloud("A").host("B", vcpus=64, **HAS_TRAIT).host("C", vcpus=64, **HAS_TRAIT)
    for name in "wxyz":
        cloud.guest(name, "A", 4, project_id="p", **NEEDS_TRAIT)
    return cloud.guest("b", "B", gib=30, locked=True).guest("c", "C", gib=30, locked=True)


@pytest.mark.parametrize("strategy", OFF_A)
def test_every_strategy_keeps_to_hours_and_limits(strategy):
    cloud = busy_host()
    assert len(checked_plan(cloud, strategy).moves) >= 2
    closed = under(cloud, bank(**OFFICE_HOURS))
    assert not checked_plan(closed, strategy).moves
    assert checked_plan(closed, strategy, ignore_terms=True).moves
    assert len(checked_plan(under(cloud, bank(max_per_day=1)), strategy).moves) <= 1
    plan = checked_plan(under(cloud, bank(max_at_once=1)), strategy, max_leaving=4)
    assert len(plan.steps()) == len(plan.moves) >= 2


@pytest.mark.parametrize(
    ("strategy", "given"),
    [
        ("basic", {"keep_failover": False}),
        ("workload_balance", {"threshold": 40, "parking": True, "keep_failover": True}),
        ("host_maintenance", {"maintenance_node": "a1"}),
    ],
)
def test_no_plan_passes_a_projects_limits(strategy, given):
    bitten = 0
    for seed in range(12):
        rng = Random(seed)
        cloud, most = random_racks(rng, 16), rng.randint(1, 3)
        for guest in (earlier := rng.sample(cloud.data["instances"], 2)):
            guest["last_moved_at"] = "2026-01-05T02:00:00Z"
        terms = TenantTerms("both", ("p", "q"), max_per_day=most, max_at_once=1)
        plan = first_plan(snapshot := under(cloud, terms), strategy, **given, max_leaving=3)
        project = {guest.id: guest.project_id for guest in snapshot.instances}
        before = Counter(guest["project_id"] for guest in earlier)
        for own, count in Counter(project[move.instance] for move in plan.moves).items():
            assert count + before[own] <= most, seed
            bitten += count + before[own] == most
        assert len({(m.step, project[m.instance]) for m in plan.moves}) == len(plan.moves), seed
    assert bitten > 3


def drain(snapshot, **given):
    return make_plan(snapshot, "host_maintenance", {"maintenance_node": "A", **given})


def test_a_drain_uses_what_is_left_of_the_day_and_says_when_the_rest_may_go():
    cloud = busy_host().guest("other", "A").guest("flying", "B", project_id="p")
    times = {"last_moved_at": "2026-01-05T09:00:00Z", "earlier_moves": ["2026-01-04T12:00:00Z"]}
    cloud.guest("twice", "B", project_id="p", **times).migration("flying", "B", "C")
    cloud.guest("long ago", "B", project_id="p", last_moved_at="2026-01-04T09:59:00Z")
    plan = drain(under(cloud, bank(max_per_day=5)))
    assert (len(plan.moves), plan.outcome, plan.optimal) == (3, "partial", None)
    assert {each.not_before for each in plan.unresolved} == {datetime(2026, 1, 5, 12, tzinfo=UTC)}
    assert plan.summary.endswith(
        "Tenants' terms hold 2 guests. The wait ends on Mon 2026-01-05 12:00 UTC for the first "
        "guest, and on Tue 2026-01-06 09:00 UTC for all."
    )
    assert all("ignore_terms" in each.next_step for each in plan.unresolved)


def test_the_next_step_is_not_to_wait_if_the_hours_never_open():
    plan = drain(under(busy_host(), bank(no_moves=("00:00-24:00",))))
    assert {each.next_step.partition(".")[0] for each in plan.unresolved} == {
        "Waiting does not help"
    }


def test_each_project_has_a_limit_of_its_own_under_shared_metadata():
    cloud = Cloud("A", "B")
    for name, project in zip("xyz", "ppq", strict=True):
        cloud.guest(name, "A", project_id=project, metadata={"tier": "gold"})
    plan = drain(under(cloud, TenantTerms("gold", metadata=("tier=gold",), max_per_day=1)))
    assert len(plan.moves) == 2 and "z" in {move.instance for move in plan.moves}


def test_no_guest_is_stopped_in_its_closed_hours():
    off = {"disable_live_migration": True, "disable_cold_migration": True}
    plan = drain(under(busy_host(), bank(**OFFICE_HOURS)), **off)
    assert len(plan.unresolved) == 4 and "stop" not in {each.action_type for each in plan.actions}


def test_a_plan_that_may_last_into_closed_hours_says_so():
    plan = drain(under(busy_host(), bank(no_moves=("10:11-12:00",))))
    assert len(plan.moves) == 4 and any("may last into" in each for each in plan.warnings)


def test_a_plug_in_that_knows_nothing_of_terms_is_cut_short():
    class Careless(Strategy):
        name = "careless"

        def propose(self):
            a, b, _ = self.cluster.hosts
            return Proposal(
                "", [Relocation(self.cluster.request(g), b, "") for g in a.guests.values()]
            )

    assert len(make_plan(under(busy_host(), bank(max_per_day=3)), Careless).moves) == 3
    assert make_plan(under(busy_host(), bank(**OFFICE_HOURS)), Careless).outcome == "blocked"


def two_hosts_with_two_guests():
    cloud = Cloud("A", "B", "C", "D")
    for name, host in zip("wxyz", "AABB", strict=True):
        cloud.guest(name, host, project_id="p")
    return cloud


def test_waves_share_one_day_and_say_why_a_host_is_left_out():
    snapshot = under(two_hosts_with_two_guests(), bank(max_per_day=3))
    waves = plan_waves(snapshot, ["A", "B"])
    assert ([each.hosts for each in waves.rounds], waves.left_out) == ([["A"]], ["B"])
    assert "the terms bank leave it 1 move" in waves.unresolved[0].reason


def test_maintain_waits_for_the_hours_and_for_the_next_day():
    snapshot = under(two_hosts_with_two_guests(), bank(**OFFICE_HOURS, max_per_day=3))
    planned = forecast(snapshot, BatchRules(), Standing(["A", "B"]))
    words = {at: wait.in_words for at, wait in planned.waits.items()}
    assert words == {0: "Mon 2026-01-05 18:00 CET", 1: "Tue 2026-01-06 18:00 CET"}
    night = Night(two_hosts_with_two_guests())
    night.terms = snapshot.terms
    assert night.run(["A", "B"]).succeeded
    starts = sorted(each.record.created_at for each in night.fake.migrations.listed.values())
    assert [(at.day, at.hour) for at in starts] == [(5, 17), (5, 17), (6, 17), (6, 17)]


def test_an_interrupt_ends_the_wait_of_maintain_and_no_host_stays_disabled():
    night = Night(two_hosts_with_two_guests())
    night.terms = (bank(**OFFICE_HOURS),)
    sleep = night.clock.sleep
    night.clock.sleep = lambda seconds: (sleep(seconds), night.running.interrupt())
    assert not night.run(["A"]).succeeded
    assert night.clock.seconds() < 60 and not night.disabled()


def test_maintain_does_not_wait_for_a_host_that_no_day_is_enough_for():
    night = Night(two_hosts_with_two_guests())
    night.terms = (bank(max_per_day=1),)
    [entry] = night.run(["A"]).unresolved
    assert "A has 2 guests of one project" in entry.reason and night.clock.seconds() < 600


def test_a_consolidation_spends_the_day_on_hosts_that_it_can_empty():
    cloud = Cloud("A", "B", "C").host("big", gib=256).guest("held", "big", locked=True)
    for name, host in zip("uvwxyz", "AAABBC", strict=True):
        cloud.guest(name, host, project_id="p")
    plan = checked_plan(under(cloud, bank(max_per_day=2)), "basic")
    [freed] = [action.input_parameters["resource_name"] for action in plan.actions]
    assert {move.source for move in plan.moves} == {freed} and freed != "A"
