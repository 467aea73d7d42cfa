"""Start or cancel a plan, and skip or restore its actions. What is weighty is asked about first."""

from collections.abc import Callable
from typing import Any

from flask import Blueprint, Response, request, url_for

from trimtab.model.plan import Move, Plan
from trimtab.planner.effects import net_moves
from trimtab.report.html.about import scope_text
from trimtab.report.html.guests import unresolved_table
from trimtab.report.html.moves import moves_table
from trimtab.report.plan import repeated_moves
from trimtab.service.api.actions import skip_action
from trimtab.service.api.errors import ApiError
from trimtab.service.api.listing import stored
from trimtab.service.api.plans import UNSTARTED, start_plan, update_plan
from trimtab.service.dashboard.links import root
from trimtab.service.dashboard.page_request import becoming, go_to, page, page_request
from trimtab.service.dashboard.paging import filters
from trimtab.service.dashboard.plans.kept_cloud import KeptPlan, plan_named
from trimtab.service.dashboard.plans.review import action_counts
from trimtab.service.dashboard.plans.wording import action_name
from trimtab.service.engine.plans.db_journal import IDLE_KINDS
from trimtab.service.engine.plans.shortfall import lost_actions, restate_shortfall
from trimtab.service.store.history import record_event
from trimtab.service.store.states import State
from trimtab.service.store.tables import Action, ActionPlan

pages = Blueprint("deciding", __name__)
_TOO_LATE = (400, 409)  # The API's statuses for a change that the state no longer allows.


@pages.get("/plans/<identity>/start")
def confirmation(identity: str) -> Response:
    page_request.require("action_plan:start")
    row, kept = plan_named(identity)
    if row.state != State.RECOMMENDED:
        return _back(row.uuid, late="start")
    with page_request.store.reading() as session:
        counts, changed_at = action_counts(session, row)
    key = "question", root(), changed_at, *counts.items()
    values = kept.once(key, lambda: _question(row, kept))
    return page("start.html", row=row, plan=kept.plan, **values)


@pages.post("/plans/<identity>/start")
def start(identity: str) -> Response:
    is_done = _in_time(lambda: page_request.perform(start_plan, identity=identity))
    return _back(identity, late=None if is_done else "start")


@pages.post("/plans/<identity>/cancel")
def cancel(identity: str) -> Response:
    def becomes(state: State) -> bool:
        return _in_time(
            lambda: page_request.perform(update_plan, becoming(state), identity=identity)
        )

    is_done = becomes(State.CANCELLED) or becomes(State.CANCELLING)  # It may have just started.
    return _back(identity, late=None if is_done else "cancel")


@pages.get("/actions/<identity>/skip")
def skip_question(identity: str) -> Response:
    action = _action(identity)
    row, _ = plan_named(action.plan_uuid)
    if row.state not in UNSTARTED or action.state != State.PENDING:
        return _back_to(action, late="skip")
    dropped = _dropped_with(action)
    return page(
        "skip.html",
        row=row,
        action=action,
        name=action_name(action),
        dropped=[action_name(each) for each in dropped],
        filters=filters("q", "page"),
    )


@pages.post("/actions/<identity>/skip")
def skip(identity: str) -> Response:
    action = _action(identity)
    if not request.form.get("confirmed") and _dropped_with(action):
        return go_to(url_for(".skip_question", identity=action.uuid, **filters("q", "page")))
    patch = becoming(State.SKIPPED)
    is_done = _in_time(lambda: page_request.perform(skip_action, patch, identity=identity))
    return _back_to(action, late=None if is_done else "skip")


@pages.post("/actions/<identity>/restore")
def restore(identity: str) -> Response:
    """Take a skip back. Watcher's API has no such change, so it is made here."""
    plan_uuid = _action(identity).plan_uuid
    with page_request.store.writing() as session:
        plan = stored(session, ActionPlan, plan_uuid, lock=True)  # So it cannot start meanwhile.
        action = stored(session, Action, identity, lock=True)
        if plan.state in UNSTARTED and action.state == State.SKIPPED:
            action.state, action.status_message = State.PENDING, None
            record_event(session, page_request.actor, "restored", action)
            restate_shortfall(session, plan)
    return _back_to(action, late=None if plan.state in UNSTARTED else "skip")


def _in_time(change: Callable[[], object]) -> bool:
    try:
        change()
    except ApiError as error:
        if error.status not in _TOO_LATE:
            raise
        return False
    return True


def _back(plan_uuid: str, **values: Any) -> Response:
    return go_to(url_for("plans.plan_page", identity=plan_uuid, **values))


def _back_to(action: Action, late: str | None) -> Response:
    anchor = None if late else f"action-{action.uuid}"
    return _back(action.plan_uuid, late=late, _anchor=anchor, **filters("q", "page"))


def _action(identity: str) -> Action:
    page_request.require("action:update")
    with page_request.store.reading() as session:
        return stored(session, Action, identity)


def _dropped_with(action: Action) -> list[Action]:
    """The actions that would run as things stand, and would not if this one were skipped."""
    if action.action_type in IDLE_KINDS or action.state != State.PENDING:
        return []
    with page_request.store.reading() as session:
        lost = lost_actions(session, action.plan_uuid)
    needing, dropped = {action.uuid}, []
    for each in page_request.store.find(Action, Action.plan_uuid == action.plan_uuid):
        if not lost[each.uuid] and needing.intersection(each.parents):  # Parents come first.
            needing.add(each.uuid)
            dropped += [each] * (each.state == State.PENDING)
    return dropped


def _question(row: ActionPlan, kept: KeptPlan) -> dict[str, Any]:
    plan, actions = kept.plan, page_request.store.find(Action, Action.plan_uuid == row.uuid)
    with page_request.store.reading() as session:
        lost = lost_actions(session, row.uuid)
    running = {a.key: a for a in actions if a.state == State.PENDING and not lost.get(a.uuid)}
    moves = [move for move in plan.moves if move.id in running]
    planned, moving = {move.id for move in moves}, {move.instance for move in moves}
    interrupted = {a.input_parameters["resource_id"] for a in running.values() if _interrupts(a)}
    stopped = {move.instance for move in moves if move.instance_state == "stopped"}
    skipped, trips = sum(action.state == State.SKIPPED for action in actions), net_moves(moves)
    return {
        "moves": len(moves),
        "guests": len(trips),
        "sources": len({trip.source for trip in trips}),
        "destinations": len({trip.destination for trip in trips}),
        "repeated": repeated_moves(moves),
        "left_parked": _left_parked(plan, moves),
        "scope": scope_text(plan.scope),
        "faults": kept.facts.faults,
        "table": moves_table(moves, root=root()),
        "others": [action.description for key, action in running.items() if key not in planned],
        "interrupted": len(interrupted - stopped),
        "skipped": skipped,
        "stranded": len(actions) - skipped - len(running),
        "unmoved": [move for move in net_moves(plan.moves) if move.instance not in moving],
        "blocked": len({entry.instance for entry in plan.unresolved if entry.instance}),
        "unresolved": unresolved_table(plan.unresolved, kept.facts.guest_names, root()),
    }


def _left_parked(plan: Plan, running: list[Move]) -> list[str]:
    """A sentence for each guest whose first move will run, and whose last will not."""
    ends = {move.instance: move.destination for move in plan.moves}
    return [
        f"{move.instance_name or move.instance} stays on {move.destination}, where it was only to "
        "wait. The load there may stay over the plan's limits."
        for move in net_moves(running)
        if move.destination != ends[move.instance]
    ]


def _interrupts(action: Action) -> bool:
    return action.action_type == "stop" or action.input_parameters.get("migration_type") == "cold"
