"""The applier keeps to tenants' terms, whatever the plan says."""

from itertools import pairwise

from msgspec.structs import replace

from tests.support.applying import Bench, action, move, plan_of
from tests.support.clouds import Cloud
from tests.support.terms import OFFICE_HOURS, bank, under
from trimtab.config.settings import Settings
from trimtab.maintenance.evacuation import plan_evacuation
from trimtab.model.plan import Rules

PLAN = plan_of(move("x", "A", "D"), move("y", "B", "E"), move("z", "C", "F"))


def bench():
    cloud = Cloud(*"ABCDEF").guest("x", "A", project_id="p").guest("y", "B", project_id="p")
    return Bench(cloud.guest("z", "C", project_id="q").guest("w", "D", project_id="p"))


def statuses(own, plan, *terms):
    return list(own.apply(plan, settings=Settings(terms=terms)).values())


def test_a_stored_plan_meets_the_terms_of_the_configuration_and_its_own():
    own, closed = bench(), bank(**OFFICE_HOURS)
    assert statuses(own, PLAN, closed) == ["skipped", "skipped", "done"]
    assert "until Mon 2026-01-05 18:00 CET" in own.outcomes["move-1"].reason
    carrying = replace(PLAN, rules=Rules(terms=(closed,)))
    assert statuses(bench(), carrying) == ["skipped", "skipped", "done"]
    assert statuses(bench(), carrying, bank(max_at_once=2)) == ["done"] * 3
    assert statuses(bench(), replace(PLAN, rules=Rules(ignore_terms=True)), closed) == ["done"] * 3


def test_it_waits_for_hours_that_end_soon_and_starts_nothing_just_before_they_begin():
    own = bench()
    assert statuses(own, PLAN, bank(no_moves=("09:00-10:10",))) == ["done"] * 3
    assert [seconds >= 600 for seconds in own.times("migrate")] == [False, True, True]
    assert statuses(bench(), PLAN, bank(no_moves=("10:10-12:00",)))[:2] == ["skipped"] * 2


def test_a_move_that_is_made_already_is_not_held():
    own = bench()
    own.apply(PLAN)
    assert statuses(own, PLAN, bank(**OFFICE_HOURS)) == ["already"] * 3


def test_anyones_move_counts_at_once():
    own = bench()
    own.fake_cloud.migrate("w", "F", "live")
    own.clock.sleep(2)
    assert statuses(own, PLAN, bank(max_at_once=1)) == ["done"] * 3
    records = sorted((own.fake_cloud.migrations_of(g)[0] for g in "wxy"), key=lambda r: r.id)
    assert all(a.changed_at <= b.created_at for a, b in pairwise(records))


def test_the_day_is_counted_from_novas_history_in_a_run_and_in_a_dry_run():
    own, terms = bench(), bank(max_per_day=3)
    own.apply(plan_of(move("w", "D", "F")))
    own.apply(plan_of(move("w", "F", "D")))
    own.clock.sleep(20 * 3600)
    assert len(own.fake_cloud.snapshot().instances[-1].earlier_moves) == 1
    foreseen = own.job(PLAN, settings=Settings(terms=(terms,))).dry_run()
    assert [each.status for each in foreseen.values()] == ["done", "skipped", "done"]
    assert statuses(own, PLAN, terms) == ["done", "skipped", "done"]
    own.clock.sleep(4 * 3600)
    assert statuses(own, PLAN, terms) == ["already", "done", "already"]


def test_a_stop_keeps_to_the_hours():
    plan = plan_of(action("stop", resource_id="x"))
    assert statuses(bench(), plan, bank(**OFFICE_HOURS)) == ["skipped"]


def test_an_evacuation_does_not_wait():
    terms = bank(**OFFICE_HOURS, max_at_once=1, max_per_day=1)
    cloud = Cloud("B", "C").host("A", state="down", forced_down=True)
    for name in "xy":
        cloud.guest(name, "A", project_id="p", volume_backed=True)
    own, plan = Bench(cloud), plan_evacuation(under(cloud, terms), ["A"])
    assert own.succeeds(plan, settings=Settings(terms=(terms,)))
    assert len(own.requests("evacuate")) == 2
