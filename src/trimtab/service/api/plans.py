"""Action plans."""

from typing import Any

from trimtab.errors import InputError
from trimtab.service.api.bodies import Body, Patch, patched
from trimtab.service.api.efficacy import efficacy_fields
from trimtab.service.api.errors import refused_transition, undeletable
from trimtab.service.api.listing import lists, stored, stored_page
from trimtab.service.api.names import name_of, reference, sort_keys_of
from trimtab.service.api.routes import Call, Fields, Routes, times
from trimtab.service.store import changes
from trimtab.service.store.history import record_event, record_start
from trimtab.service.store.outbox import announce
from trimtab.service.store.states import State
from trimtab.service.store.tables import Action, ActionPlan

routes = Routes()
UNSTARTED = (State.RECOMMENDED, State.PENDING)
_ONE = "/v1/action_plans/{identity}"
_PLAIN = ("uuid", "state", "audit_uuid", "hostname", "status_message")
_BRIEF = (*_PLAIN[:3], *reference("strategy", None), *efficacy_fields({}), "updated_at")


class _Patchable(Body):
    state: str


@lists(routes, "action_plans", "action_plan", _BRIEF, "audit_uuid", "strategy")
def _plans(call: Call) -> list[Fields]:
    conditions = []
    if "audit_uuid" in call.query:
        conditions.append(ActionPlan.audit_uuid == call.query["audit_uuid"].lower())
    if "strategy" in call.query:
        conditions.append(ActionPlan.strategy == name_of("strategy", call.query["strategy"]))
    keys = {name: getattr(ActionPlan, name) for name in _PLAIN}
    keys |= sort_keys_of("strategy", ActionPlan.strategy)
    return [_fields(call, plan) for plan in stored_page(call, ActionPlan, keys, conditions)]


@routes("GET", _ONE, "action_plan:get")
def show_plan(call: Call, identity: str) -> Fields:
    """Show an action plan."""
    with call.store.reading() as session:
        return _fields(call, stored(session, ActionPlan, identity))


@routes("POST", f"{_ONE}/start", "action_plan:start", body=Any)
def start_plan(call: Call, identity: str) -> Fields:
    """Start a recommended plan."""
    return _set_state(call, identity, State.PENDING)


@routes("PATCH", _ONE, "action_plan:update", body=Patch)
def update_plan(call: Call, identity: str) -> Fields:
    """Start a plan (PENDING), or cancel it (CANCELLED; once it runs, CANCELLING)."""
    state = patched(call.body, _Patchable, required=("state",)).get("state")
    if state is None:
        raise InputError("The patch must replace /state.")
    return _set_state(call, identity, state)


@routes("DELETE", _ONE, "action_plan:delete", status=204)
def delete_plan(call: Call, identity: str) -> None:
    """Delete a plan that is not running, with its actions."""
    with call.store.writing() as session:
        plan = stored(session, ActionPlan, identity, lock=True)
        announce(session, Action, "delete", Action.plan_uuid == plan.uuid)
        announce(session, ActionPlan, "delete", ActionPlan.uuid == plan.uuid)
        if not changes.delete_plan(session, plan.uuid):
            raise undeletable(plan.state)
        record_event(session, call.actor, "deleted", plan)


def _set_state(call: Call, identity: str, state: str) -> Fields:
    with call.store.writing() as session:
        plan = stored(session, ActionPlan, identity, lock=True)
        if state == State.PENDING and plan.state in UNSTARTED:
            if plan.state != state or plan.automatic:  # Or someone else has started it already.
                record_start(session, call.actor, plan)
            plan.state, plan.automatic = state, False
        elif state == State.CANCELLED and plan.state in UNSTARTED:
            message = "Cancelled by a user before it started."
            changes.end_unstarted_plan(session, plan.uuid, UNSTARTED, State.CANCELLED, message)
            session.refresh(plan)
            record_event(session, call.actor, "cancelled", plan, "before it started")
        elif state == State.CANCELLING and plan.state == State.ONGOING:
            plan.state = state
            record_event(session, call.actor, "cancelled", plan, "while it ran")
        elif state != plan.state:
            raise refused_transition(plan.state, state)
    return _fields(call, plan)


def _fields(call: Call, plan: ActionPlan) -> Fields:
    fields = {name: getattr(plan, name) for name in _PLAIN}
    fields |= reference("strategy", plan.strategy) | efficacy_fields(plan.efficacy) | times(plan)
    return call.in_version(fields | {"links": call.links(f"action_plans/{plan.uuid}")})
