"""No plan that starts by itself moves a guest whose move a person has just skipped."""

import pytest
from sqlalchemy import select

from tests.support.stored_records import Api, replacing
from trimtab.config.engine_settings import EngineOptions
from trimtab.service.store.skips import heeded_skips
from trimtab.service.store.tables import Action

HOUR = 3600


def skip(service, action, **fields):
    Api(service.store)("PATCH", f"/v1/actions/{action.uuid}", replacing(state="SKIPPED", **fields))
    assert service.fresh(action).updated_at
    service.set(action, updated_at=service.now())  # The API goes by the real clock.
    return action.input_parameters["resource_id"]


def guests_of(service, plan):
    return {action.input_parameters["resource_id"] for action in service.actions(plan)}


@pytest.mark.parametrize("fields", [{}, {"status_message": "busy"}])
def test_the_audits_next_plan_moves_another_guest_and_says_why(service, fields):
    service.pause()
    audit = service.audit(audit_type="CONTINUOUS", interval="300", auto_trigger=True)
    service.tick()
    guest = skip(service, service.actions(service.plans(audit)[0])[0], **fields)
    home = service.host_of(guest)
    service.pause(False)
    service.tick(300)
    service.tick()
    newer = service.plans(audit)[1]
    assert (service.states(newer), service.host_of(guest)) == (
        ("SUCCEEDED", ["SUCCEEDED"] * 4),
        home,
    )
    assert f"an operator skipped a move of {guest} in the last 24 hours" in newer.status_message


@pytest.mark.parametrize(
    ("hours", "auto_trigger", "is_spared"),
    [(23.9, True, True), (24.1, True, False), (0, False, False)],
)
def test_it_holds_for_a_day_and_for_automatic_plans_even_if_records_are_kept_less(
    serve, hours, auto_trigger, is_spared
):
    service = serve(engine=EngineOptions(keep_records=HOUR))
    guest = skip(service, service.actions(first := service.planned())[0])
    service.set(first, state="CANCELLED", updated_at=service.now())
    service.tick(hours * HOUR)
    assert (
        guest not in guests_of(service, service.planned(auto_trigger=auto_trigger))
    ) == is_spared


def test_a_skip_by_the_applier_does_not_count(service):
    action = service.actions(service.planned())[0]
    service.set(action, state="SKIPPED", status_message="it is locked", updated_at=service.now())
    plan = service.planned(auto_trigger=True)
    assert action.input_parameters["resource_id"] in guests_of(service, plan)
    assert "skipped" not in plan.status_message


def test_a_plan_made_just_before_the_skip_waits_for_an_operator(service):
    reviewed, automatic = service.planned(), service.planned(auto_trigger=True)
    guest = skip(service, service.actions(reviewed)[0])
    service.tick()
    held = service.fresh(automatic)
    assert (held.state, service.requests()) == ("RECOMMENDED", [])
    assert f"by itself: an operator skipped a move of {guest}" in held.status_message
    service.start(held)
    service.tick()
    assert service.states(held) == ("SUCCEEDED", ["SUCCEEDED"] * 4)


def test_a_skip_in_an_automatic_plan_does_not_hold_back_the_rest_of_it(service):
    skip(service, service.actions(plan := service.planned(auto_trigger=True))[-1])
    service.tick()
    assert service.states(plan) == ("SUCCEEDED", ["SUCCEEDED"] * 3 + ["SKIPPED"])


def test_skips_are_found_without_reading_every_action(service):
    query = select(Action.id).where(*heeded_skips(service.now()))
    with service.store.reading() as session:
        text = query.compile(session.get_bind(), compile_kwargs={"literal_binds": True})
        (step,) = session.connection().exec_driver_sql(f"EXPLAIN QUERY PLAN {text}")
    assert "USING INDEX ix_actions_state" in step.detail
