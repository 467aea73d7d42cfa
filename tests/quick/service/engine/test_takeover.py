"""Engines that die, freeze, stop, or lose their database."""

from collections import Counter
from datetime import timedelta
from unittest.mock import Mock

import pytest
from sqlalchemy import event
from sqlalchemy.exc import OperationalError

from tests.support.applying import Crash
from tests.support.lab import wait_for
from trimtab.config.settings import Settings
from trimtab.service.engine.membership.group import Group
from trimtab.service.engine.plans.plan_run import PlanRun

MOVES = [("a1", "a", "b"), ("a2", "a", "b")]
REQUESTS = [("a1", "b", "live"), ("a2", "b", "live")]
DONE = ("SUCCEEDED", ["SUCCEEDED"] * 2)


@pytest.mark.parametrize("seconds", [1, 15])
def test_another_engine_finishes_the_plan_of_a_dead_one(service, seconds):
    service.start(plan := service.moving(*MOVES))
    service.crash_after(seconds)
    service.engine = service.new_engine("two")
    service.tick()
    assert (service.fresh(plan).state, service.fresh(plan).hostname) == ("ONGOING", "one")
    service.tick(31)
    assert (service.states(plan), service.fresh(plan).hostname) == (DONE, "two")
    assert service.requests() == REQUESTS


@pytest.mark.parametrize("was_sent", [False, True])
def test_a_death_around_the_request_gives_one_migration(service, was_sent):
    service.start(plan := service.moving(*MOVES))
    service.fail("migrate", Crash(), effect=was_sent)
    with pytest.raises(Crash):
        service.tick()
    service.engine = service.new_engine("two")
    service.tick(31)
    assert service.states(plan) == DONE
    assert service.statuses("a1") == service.statuses("a2") == ["completed"]


def test_an_engine_that_came_too_late_and_died_does_not_renew_the_plan(service):
    service.start(plan := service.moving(*MOVES))
    service.crash_after(5)
    service.engine = service.new_engine("two")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Crash):
        patch.setattr(PlanRun, "_finish", Mock(side_effect=Crash))
        service.tick(3 * 86400)
    service.engine = service.new_engine("three")
    service.tick(31)
    assert service.states(plan) == ("FAILED", ["SUCCEEDED", "CANCELLED"])
    assert "broken off 3 days ago" in service.fresh(plan).status_message
    assert service.requests() == REQUESTS[:1]


@pytest.mark.parametrize("frozen", ["before its claim", "after its claim"])
def test_an_engine_that_thaws_sends_nothing(service, caplog, frozen):
    caplog.set_level("INFO")
    service.start(plan := service.moving(*MOVES))
    freezes = [lambda: (service.clock.sleep(31), service.new_engine("two").tick())]
    if frozen == "before its claim":
        read = service.fake_cloud.migrations_of
        service.fake_cloud.migrations_of = lambda guest: (read(guest), freezes and freezes.pop()())[
            0
        ]
    else:  # It logs that the action has started, and then sends the request.
        caplog.handler.addFilter(
            lambda line: not (" started " in line.getMessage() and freezes and freezes.pop()())
        )
    try:
        service.tick()
    finally:
        caplog.handler.filters.clear()
    assert not freezes and "another instance has taken it over" in caplog.text
    assert (service.states(plan), sorted(service.requests())) == (DONE, REQUESTS)


def test_an_audit_is_run_again_if_its_engine_dies(service):
    audits = service.audit(), service.audit(audit_type="CONTINUOUS", interval="3600")
    service.new_engine("dead", lambda _work: None).tick()
    service.tick()
    assert [len(service.plans(audit)) for audit in audits] == [0, 0]
    service.tick(31)
    assert sum(len(service.plans(audit)) for audit in audits) == 1  # Either may have killed it.
    service.tick()
    assert [len(service.plans(audit)) for audit in audits] == [1, 1]


@pytest.mark.parametrize("kind", ["ONESHOT", "CONTINUOUS"])
def test_an_audit_that_keeps_killing_engines_fails_and_takes_no_other_with_it(service, kind):
    killer = service.audit(audit_type=kind, interval="3600")
    service.new_engine("first", lambda _work: None).tick()
    bystander = service.audit()
    service.set(bystander, state="ONGOING", owner=service.fresh(killer).owner)
    service.set(bystander, updated_at=service.now() + timedelta(seconds=1))
    for host in ("second", "third"):
        service.set(killer, updated_at=service.began)
        service.clock.sleep(31)
        (engine := service.new_engine(host, lambda _work: None)).tick()
        engine.tick()
        assert service.fresh(killer).hostname == host != service.fresh(bystander).hostname
    service.tick(31)
    service.tick()
    failed = service.fresh(killer)
    assert (failed.state, service.plans(killer)) == ("FAILED", [])
    assert "3 times in a row while it ran this audit, last on third" in failed.status_message
    assert (service.fresh(bystander).state, service.fresh(bystander).crashes) == ("SUCCEEDED", 0)


def test_an_audit_that_was_taken_over_gives_one_plan(service):
    audit = service.audit()
    service.after(0, lambda: (service.clock.sleep(31), service.new_engine("two").tick()))
    service.tick()
    assert (len(service.plans(audit)), service.fresh(audit).hostname) == (1, "two")


def test_an_engine_that_tooz_still_hears_is_given_longer(service):
    audit, slow = service.audit("dummy"), service.new_engine("slow", lambda _work: None)
    slow.tick()
    service.group = {slow.place.me, service.engine.place.me}
    service.tick(100)
    assert not service.plans(audit)
    service.tick(21)
    assert service.plans(audit)


def test_a_stopping_engine_hands_its_plan_over_at_once(service):
    service.start(plan := service.moving(*MOVES))
    service.after(3, service.engine.place.stopping.set)
    service.tick()
    assert service.states(plan) == ("ONGOING", ["ONGOING", "PENDING"])
    service.new_engine("two").tick()
    assert (service.states(plan), service.requests()) == (DONE, REQUESTS)


@pytest.mark.parametrize("writes", [1, 2, 3, 4, 9])  # Each kind of entry, and the plan's end.
def test_the_database_may_fail_at_any_write(service, writes):
    service.start(plan := service.moving(*MOVES))
    failed, commits = [], []

    @event.listens_for(service.store.engine, "before_cursor_execute")
    def fail(_connection, _cursor, statement, *_):
        commits.extend([statement] * statement.startswith("INSERT INTO journal"))
        is_last = statement.startswith("UPDATE action_plans") and len(commits) == writes - 1 == 8
        if (len(commits) == writes or is_last) and not failed:
            failed.append(statement)
            raise OperationalError(statement, None, OSError("the server has gone away"))

    service.tick()
    assert failed and service.fresh(plan).state == "ONGOING"
    service.tick()
    assert (service.states(plan), service.requests()) == (DONE, REQUESTS)


def test_audits_spread_over_the_group(service):
    engines = [service.new_engine(host) for host in ("left", "right", "outside")]
    for number, engine in enumerate(engines):
        object.__setattr__(engine.place, "me", f"engine-{number}")
        engine.tick()
    service.group = {"engine-0", "engine-1"}
    audits = [service.audit("dummy", uuid=f"audit-{number}") for number in range(8)]
    for engine in [engines[2]] * 4 + [engines[0]] * 4 + [engines[1]] * 4:
        engine.tick()
    assert Counter(service.fresh(audit).hostname for audit in audits).keys() == {"left", "right"}


def test_engines_meet_through_the_file_lock(service):
    first = Group(Settings(), service.store, "first")
    wait_for(first.members, "the first to join")
    second = Group(Settings(), service.store, "second")
    assert wait_for(second.members, "the second to join") == {"first", "second"}
    first.leave()
    second.leave()
