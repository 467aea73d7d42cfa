"""A run names what stays wrong, and does not go on beside a dead host or a leak."""

import pytest

from tests.support.applying import Bench, move, plan_of
from tests.support.clouds import Cloud
from trimtab.audit.pipeline import make_plan
from trimtab.maintenance.waves import plan_waves


def with_a_disabled():
    cloud = Cloud(*"bc").host("a", status="disabled", disabled_reason="bad DIMM")
    return Bench(cloud.guest("g1", "a").guest("g2", "b"))


def test_waves_stop_at_a_dead_host_that_someone_else_disabled():
    bench = with_a_disabled()
    waves = plan_waves(bench.fake_cloud.snapshot(), ["a", "b"], {"wave_size": 1})
    first, second = waves.rounds
    assert first.hosts == ["a"] and bench.succeeds(first.plan)
    bench.fake_cloud.set_up("a", False)
    made, job = bench.requests(), bench.job(second.plan)
    assert "done" not in {outcome.status for outcome in job.dry_run().values()}
    for plan in (second.plan, waves.finish):
        assert not bench.succeeds(plan)
        assert "a is not back in service: it is down." in bench.review.faults
    assert bench.requests() == made
    bench.fake_cloud.set_up("a", True)
    assert bench.succeeds(second.plan) and bench.succeeds(waves.finish)
    assert bench.disabled() == {"a"}


def test_the_last_wave_is_checked_even_if_there_is_nothing_to_enable():
    bench = with_a_disabled()
    waves = plan_waves(bench.fake_cloud.snapshot(), ["a"])
    assert bench.succeeds(waves.rounds[0].plan) and bench.succeeds(waves.finish)
    bench.fake_cloud.set_up("a", False)
    assert not bench.succeeds(waves.finish)


def test_no_command_enables_a_host_that_someone_else_disabled():
    bench = with_a_disabled()
    plan = make_plan(bench.fake_cloud.snapshot(), "host_maintenance", {"maintenance_node": "a,b"})
    assert bench.succeeds(plan)
    assert bench.review.remarks() == [
        "These hosts stay disabled: a (bad DIMM; this plan did not disable it), "
        "b (watcher_maintaining).",
        "To enable b, run `openstack compute service set --enable b nova-compute`.",
    ]


@pytest.mark.parametrize("outcome", ["blocked", "partial"])
def test_a_repair_fails_for_as_long_as_guests_break_their_rules(outcome):
    cloud = Cloud(*"abc").guest("g1", "a", locked=True).guest("g2", "a", locked=True)
    cloud.group("anti-affinity", "g1", "g2")
    if outcome == "partial":
        cloud.guest("g3", "b").guest("g4", "b").group("anti-affinity", "g3", "g4")
    bench = Bench(cloud)
    plan = make_plan(bench.fake_cloud.snapshot(), "policy_repair")
    assert plan.outcome == outcome and not bench.succeeds(plan)
    assert bench.review.faults == [
        "2 guests still break a rule: g1 (locked) on a, g2 (locked) on a."
    ]
    assert bench.review.unresolved == plan.unresolved
    bench.fake_cloud.delete("g1")
    assert bench.succeeds(plan) and bench.review.unresolved == []


def test_a_repair_fails_if_an_affinity_group_stays_split():
    cloud = Cloud(*"ab").guest("g1", "a", locked=True).guest("g2", "b", locked=True)
    bench = Bench(cloud.group("affinity", "g1", "g2"))
    assert not bench.succeeds(make_plan(bench.fake_cloud.snapshot(), "policy_repair"))


def test_a_leaked_allocation_stops_the_later_moves(monkeypatch):
    cloud, guests = Cloud(*"ab"), [f"g{number}" for number in range(6)]
    for guest in guests:
        cloud.guest(guest, "a")
    bench = Bench(cloud)
    monkeypatch.setattr(bench.fake_cloud.migrations, "_release", lambda _: None)
    assert not bench.succeeds(plan_of(*(move(guest, "a", "b") for guest in guests)))
    assert len(bench.requests("migrate")) == 2
    assert "Placement has not released" in bench.outcomes["move-6"].reason


def test_no_move_goes_to_a_host_on_which_the_move_before_has_leaked(monkeypatch):
    bench = Bench(Cloud(*"abc").guest("g1", "a").guest("g2", "c"))
    monkeypatch.setattr(bench.fake_cloud.migrations, "_release", lambda _: None)
    plan = plan_of(move("g1", "a", "b"), move("g2", "c", "a", parents=["move-1"]))
    assert bench.apply(plan) == {"move-1": "done", "move-2": "not_started"}


def test_a_migration_is_not_taken_for_a_guest_with_a_sequential_id():
    first, second = (f"00000000-0000-4000-8000-{number:012}" for number in (1, 2))
    bench = Bench(Cloud(*"ab").guest(first, "a").guest(second, "a"))
    assert bench.succeeds(plan_of(move(second, "a", "b")))
