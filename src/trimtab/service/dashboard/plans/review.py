"""Plans: review, start, skip, cancel and watch."""

from collections import Counter

from flask import Blueprint, Response, request, url_for
from sqlalchemy import case, func, select

from trimtab.model.plan import Move, Plan
from trimtab.planner.effects import net_moves
from trimtab.report.html.about import scope_text
from trimtab.report.html.faults import alert_faults, with_faults
from trimtab.report.html.guests import unresolved_table
from trimtab.report.html.load_tables import freed_note, freed_table
from trimtab.report.html.moves import moves_note, moves_table
from trimtab.report.html.report import report_page
from trimtab.report.html.verdict import first_sentence
from trimtab.report.plan import RAM_COPIED, repeated_moves
from trimtab.service.api.actions import skip_action
from trimtab.service.api.errors import ApiError
from trimtab.service.api.listing import stored
from trimtab.service.api.plans import UNSTARTED, start_plan, update_plan
from trimtab.service.dashboard.page_request import go_to, page, page_request
from trimtab.service.dashboard.paging import PAGE_ROWS, filters, slice_of
from trimtab.service.dashboard.plans.comparison import comparison
from trimtab.service.dashboard.plans.kept_cloud import kept_facts, kept_matches
from trimtab.service.dashboard.search import action_search, plan_search, query
from trimtab.service.engine.audits.plan_records import undone
from trimtab.service.engine.plans.shortfall import (
    MISSED,
    lost_actions,
    shortfall,
    without_shortfall,
)
from trimtab.service.engine.queries import kept_plan, kept_snapshot
from trimtab.service.store.states import State
from trimtab.service.store.tables import Action, ActionPlan, Audit
from trimtab.text import counted

pages = Blueprint("plans", __name__)
_READ_ACTIONS = ("action:get_all", "action:detail")


@pages.get("/plans")
def plan_list() -> Response:
    page_request.require("action_plan:get_all", "action_plan:detail")
    state = request.args.get("state", "")
    found = plan_search(in_actions=all(map(page_request.may, _READ_ACTIONS)))
    conditions = [*found.conditions, ActionPlan.state == state] if state else found.conditions
    plans = slice_of(ActionPlan, *conditions, order=[*found.order, ActionPlan.id.desc()])
    states = [each for each in State if each not in (State.SUSPENDED, State.SKIPPED)]
    return page("plans.html", plans=plans, state=state, states=states, query=query())


@pages.get("/plans/<identity>")
def plan_page(identity: str) -> Response:
    row, plan = plan_named(identity)
    own = Action.plan_uuid == row.uuid
    with page_request.store.reading() as session:
        by_state = select(Action.state, func.count()).where(own).group_by(Action.state)
        counts = Counter({each[0]: each[1] for each in session.execute(by_state)})
        caveat = shortfall(session, row) if any(counts[state] for state in MISSED) else ""
    # What runs or has failed must not be on some later page.
    urgency = case({State.ONGOING: 0, State.FAILED: 1}, value=Action.state, else_=2)
    order = [urgency, Action.id] if counts.total() > PAGE_ROWS else [Action.id]
    found, sees_cloud = action_search(), page_request.may("data_model:get_all")
    kept = kept_facts(page_request.store, row.uuid) if sees_cloud else None
    faults, compared = kept.faults if kept else alert_faults(plan.alerts), comparison(row, plan)
    sentence, detail = first_sentence(plan.summary or counted(counts.total(), "action"))
    freed = compared.load.freed or frozenset()
    serving = int(plan.efficacy.get("compute_nodes_count", 0))
    return page(
        "plan.html",
        row=row,
        plan=plan,
        audit=page_request.store.get(Audit, row.audit_uuid)
        if page_request.may("audit:get")
        else None,
        counts=counts,
        moves_note=moves_note(plan),
        ram_mb=plan.efficacy.get(RAM_COPIED) if plan.moves else None,
        shortfall=caveat,
        remark=_remark(row, plan),
        headline=with_faults(sentence, faults),
        detail=detail,
        scope=scope_text(plan.scope),
        faults=faults,
        # With no snapshot, a warning may be all that tells of a fault.
        is_clean=not (faults or caveat or plan.unresolved or (plan.warnings and not kept)),
        unresolved=unresolved_table(plan.unresolved, kept.guest_names if kept else {}),
        freed=freed_table(plan, freed),
        freed_note=freed_note(plan, freed, serving),
        actions=slice_of(Action, own, *found.conditions, order=[*found.order, *order]),
        query=query(),
        matches=kept_matches(page_request.store, row.uuid, query())
        if sees_cloud and query()
        else None,
        reasons={move.id: move.reason for move in plan.moves},
        is_unstarted=row.state in UNSTARTED,
        comparison=compared,
        filters=filters("q", "page"),
    )


@pages.get("/plans/<identity>/report")
def report(identity: str) -> Response:
    """To save, not to show: it carries its own script."""
    page_request.require("data_model:get_all")
    row, plan = plan_named(identity)
    with page_request.store.reading() as session:
        caveat = shortfall(session, row)
    snapshot = kept_snapshot(page_request.store, row.uuid)
    failure = ""
    if row.state == State.FAILED:
        failure = " ".join(_remark(row, plan)) or "No cause was recorded."
    html = report_page(snapshot, plan, is_new=True, shortfall=caveat, failure=failure).html
    saved = {"Content-Disposition": f'attachment; filename="plan-{row.uuid}.html"'}
    return Response(html, headers=saved, content_type="text/html; charset=utf-8")


@pages.get("/plans/<identity>/start")
def confirmation(identity: str) -> Response:
    page_request.require("action_plan:start")
    row, plan = plan_named(identity)
    if row.state != State.RECOMMENDED:
        return go_to(url_for("plans.plan_page", identity=row.uuid))
    actions = page_request.store.find(Action, Action.plan_uuid == row.uuid)
    with page_request.store.reading() as session:
        lost = lost_actions(session, row.uuid)
    running = {a.key: a for a in actions if a.state == State.PENDING and not lost.get(a.uuid)}
    moves = [move for move in plan.moves if move.id in running]
    planned = {move.id for move in moves}
    interrupted = {a.input_parameters["resource_id"] for a in running.values() if _interrupts(a)}
    stopped = {move.instance for move in moves if move.instance_state == "stopped"}
    skipped = sum(action.state == State.SKIPPED for action in actions)
    kept = (
        kept_facts(page_request.store, row.uuid) if page_request.may("data_model:get_all") else None
    )
    return page(
        "start.html",
        row=row,
        plan=plan,
        moves=moves,
        trips=net_moves(moves),
        repeated=repeated_moves(moves),
        left_parked=_left_parked(plan, moves),
        scope=scope_text(plan.scope),
        faults=kept.faults if kept else alert_faults(plan.alerts),
        table=moves_table(moves),
        others=[action.description for key, action in running.items() if key not in planned],
        interrupted=len(interrupted - stopped),
        skipped=skipped,
        stranded=len(actions) - skipped - len(running),
    )


@pages.post("/plans/<identity>/start")
def start(identity: str) -> Response:
    started = page_request.perform(start_plan, identity=identity)
    return go_to(url_for("plans.plan_page", identity=started["uuid"]))


@pages.post("/plans/<identity>/cancel")
def cancel(identity: str) -> Response:
    try:
        plan = page_request.perform(update_plan, _becoming(State.CANCELLED), identity=identity)
    except ApiError as error:
        if error.status != 400:
            raise
        # It has started, perhaps just now.
        plan = page_request.perform(update_plan, _becoming(State.CANCELLING), identity=identity)
    return go_to(url_for("plans.plan_page", identity=plan["uuid"]))


@pages.post("/actions/<identity>/skip")
def skip(identity: str) -> Response:
    action = page_request.perform(skip_action, _becoming(State.SKIPPED), identity=identity)
    values = {"identity": action["action_plan_uuid"], **filters("q", "page")}
    return go_to(url_for("plans.plan_page", _anchor=f"action-{action['uuid']}", **values))


def plan_named(identity: str) -> tuple[ActionPlan, Plan]:
    """Its document shows its actions, so their rules count too."""
    page_request.require("action_plan:get", *_READ_ACTIONS)
    with page_request.store.reading() as session:
        row = stored(session, ActionPlan, identity)
    return row, kept_plan(page_request.store, row.uuid)


def _remark(row: ActionPlan, plan: Plan) -> list[str]:
    """The lines of what its status says beyond its document, which the page shows in full."""
    text = without_shortfall(row.status_message)
    for known in ("\n".join(undone(plan)), plan.summary or ""):
        text = text.removesuffix(known).rstrip()
    return text.splitlines()


def _left_parked(plan: Plan, running: list[Move]) -> list[str]:
    """A sentence for each guest whose first move will run, and whose last will not."""
    ends = {move.instance: move.destination for move in plan.moves}
    return [
        f"{move.instance_name or move.instance} stays on {move.destination}, where it was only to "
        "wait. The load there may stay over the plan's limits."
        for move in net_moves(running)
        if move.destination != ends[move.instance]
    ]


def _becoming(state: State) -> list[dict[str, str]]:
    return [{"op": "replace", "path": "/state", "value": state.value}]


def _interrupts(action: Action) -> bool:
    return action.action_type == "stop" or action.input_parameters.get("migration_type") == "cold"
