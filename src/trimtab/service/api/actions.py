"""The actions of plans."""

import msgspec
from sqlalchemy import select

from trimtab.errors import InputError
from trimtab.service.api.bodies import Body, Line, Patch, patched
from trimtab.service.api.errors import ApiError, refused_transition
from trimtab.service.api.listing import lists, stored, stored_page
from trimtab.service.api.plans import UNSTARTED
from trimtab.service.api.routes import Call, Fields, Routes, times
from trimtab.service.api.versions import require_version
from trimtab.service.engine.plans.shortfall import restate_shortfall
from trimtab.service.store.database import Condition
from trimtab.service.store.documents import get_document
from trimtab.service.store.history import record_event
from trimtab.service.store.skips import BY_A_PERSON
from trimtab.service.store.states import State
from trimtab.service.store.tables import Action, ActionPlan

routes = Routes()
_ONE = "/v1/actions/{identity}"
_BRIEF = ("uuid", "state", "action_plan_uuid", "action_type", "parents")
_SORTABLE = ("uuid", "state", "action_type", "description", "status_message")


class _Patchable(Body, kw_only=True):
    state: str
    status_message: Line | None = None


@lists(routes, "actions", "action", _BRIEF, "action_plan_uuid", "audit_uuid")
def _actions(call: Call) -> list[Fields]:
    plan, audit = call.query.get("action_plan_uuid"), call.query.get("audit_uuid")
    conditions: list[Condition] = []
    if plan is not None and audit is not None:
        raise InputError("Filter by action_plan_uuid or by audit_uuid, not both.")
    if plan is not None:
        conditions.append(Action.plan_uuid == plan.lower())
    if audit is not None:
        plans = select(ActionPlan.uuid).where(ActionPlan.audit_uuid == audit.lower())
        conditions.append(Action.plan_uuid.in_(plans))
    keys = {name: getattr(Action, name) for name in _SORTABLE}
    keys["action_plan_uuid"] = Action.plan_uuid
    return [_fields(call, action) for action in stored_page(call, Action, keys, conditions)]


@routes("GET", _ONE, "action:get")
def show_action(call: Call, identity: str) -> Fields:
    """Show an action."""
    with call.store.reading() as session:
        action = stored(session, Action, identity)
    return _fields(call, action)


@routes("PATCH", _ONE, "action:update", body=Patch)
def skip_action(call: Call, identity: str) -> Fields:
    """Skip an action of a plan that has not started. From version 1.5."""
    require_version(call.version, 5, "Changing an action", status=400)
    changes = patched(call.body, _Patchable, required=("state",))
    with call.store.reading() as session:
        plan_uuid = stored(session, Action, identity).plan_uuid
    with call.store.writing() as session:
        plan = stored(session, ActionPlan, plan_uuid, lock=True)  # So it cannot start meanwhile.
        action = stored(session, Action, identity, lock=True)
        state = changes.get("state", action.state)
        if state != State.SKIPPED or action.state not in (State.PENDING, State.SKIPPED):
            hint = ". A PENDING action can be SKIPPED, and only that."
            raise refused_transition(action.state, state, 409, hint)
        if plan.state not in UNSTARTED:
            raise ApiError(409, f"The plan is {plan.state}, so its actions cannot be changed.")
        before = action.state, action.status_message
        if reason := changes.get("status_message"):
            action.status_message = f"{BY_A_PERSON} Reason: {reason}"
        elif action.state != state or "status_message" in changes:
            action.status_message = BY_A_PERSON
        action.state = state
        if (action.state, action.status_message) != before:
            record_event(session, call.actor, "skipped", action, reason)
        restate_shortfall(session, plan)
    return _fields(call, action)


def _fields(call: Call, action: Action) -> Fields:
    fields = {name: getattr(action, name) for name in (*_SORTABLE, "parents", "input_parameters")}
    fields |= {"action_plan_uuid": action.plan_uuid, "links": call.links(f"actions/{action.uuid}")}
    return call.in_version(fields | times(action) | _progress(call, action))


def _progress(call: Call, action: Action) -> Fields:
    """Only a migration whose bytes are being counted has this field, which Watcher lacks."""
    if (action.state, action.action_type) != (State.ONGOING, "migrate"):
        return {}
    with call.store.reading() as session:
        copies = msgspec.json.decode(get_document(session, action.plan_uuid, "progress") or b"{}")
    return {"progress": copies[action.uuid]} if action.uuid in copies else {}
