"""Plans: review, start, skip, cancel and watch."""

from collections import Counter

from flask import Blueprint, Response, request, url_for
from sqlalchemy import case, func, or_, select

from trimtab.model.plan import Plan
from trimtab.report.html.moves import moves_table
from trimtab.report.html.report import report_page
from trimtab.service.api.actions import skip_action
from trimtab.service.api.errors import ApiError
from trimtab.service.api.listing import stored
from trimtab.service.api.plans import UNSTARTED, start_plan, update_plan
from trimtab.service.dashboard.comparison import comparison
from trimtab.service.dashboard.paging import PAGE_ROWS, filters, slice_of
from trimtab.service.dashboard.visit import go_to, page, visit
from trimtab.service.engine.answers import kept_plan, kept_snapshot
from trimtab.service.engine.filing import undone
from trimtab.service.engine.shortfall import MISSED, lost_actions, shortfall, without_shortfall
from trimtab.service.store.database import Condition
from trimtab.service.store.states import State
from trimtab.service.store.tables import Action, ActionPlan, Audit

pages = Blueprint("plans", __name__)
_READ_ACTIONS = ("action:get_all", "action:detail")


@pages.get("/plans")
def plan_list() -> Response:
    visit.require("action_plan:get_all", "action_plan:detail")
    state = request.args.get("state", "")
    plans = slice_of(ActionPlan, *[ActionPlan.state == state] * bool(state))
    states = [each for each in State if each not in (State.SUSPENDED, State.SKIPPED)]
    return page("plans.html", plans=plans, state=state, states=states)


@pages.get("/plans/<identity>")
def plan_page(identity: str) -> Response:
    row, plan = plan_named(identity)
    own = Action.plan_uuid == row.uuid
    with visit.store.reading() as session:
        query = select(Action.state, func.count()).where(own).group_by(Action.state)
        counts = Counter({each[0]: each[1] for each in session.execute(query)})
        caveat = shortfall(session, row) if any(counts[state] for state in MISSED) else ""
    # What runs or has failed must not be on some later page.
    urgency = case({State.ONGOING: 0, State.FAILED: 1}, value=Action.state, else_=2)
    order = [urgency, Action.id] if counts.total() > PAGE_ROWS else [Action.id]
    return page(
        "plan.html",
        row=row,
        plan=plan,
        audit=visit.store.get(Audit, row.audit_uuid) if visit.may("audit:get") else None,
        counts=counts,
        shortfall=caveat,
        remark=_remark(row, plan),
        actions=slice_of(Action, own, *_searched(), order=order),
        reasons={move.id: move.reason for move in plan.moves},
        is_unstarted=row.state in UNSTARTED,
        comparison=comparison(row, plan),
        filters=filters("q", "page"),
    )


@pages.get("/plans/<identity>/report")
def report(identity: str) -> Response:
    """To save, not to show: it carries its own script."""
    visit.require("data_model:get_all")
    row, plan = plan_named(identity)
    with visit.store.reading() as session:
        caveat = shortfall(session, row)
    snapshot = kept_snapshot(visit.store, row.uuid)
    html = report_page(snapshot, plan, is_new=True, shortfall=caveat).html
    saved = {"Content-Disposition": f'attachment; filename="plan-{row.uuid}.html"'}
    return Response(html, headers=saved, content_type="text/html; charset=utf-8")


@pages.get("/plans/<identity>/start")
def confirmation(identity: str) -> Response:
    visit.require("action_plan:start")
    row, plan = plan_named(identity)
    if row.state != State.RECOMMENDED:
        return go_to(url_for("plans.plan_page", identity=row.uuid))
    actions = visit.store.find(Action, Action.plan_uuid == row.uuid)
    with visit.store.reading() as session:
        lost = lost_actions(session, row.uuid)
    running = {a.key: a for a in actions if a.state == State.PENDING and not lost.get(a.uuid)}
    moves = [move for move in plan.moves if move.id in running]
    planned = {move.id for move in moves}
    skipped = sum(action.state == State.SKIPPED for action in actions)
    return page(
        "start.html",
        row=row,
        plan=plan,
        moves=moves,
        table=moves_table(moves),
        others=[action.description for key, action in running.items() if key not in planned],
        interrupted=sum(_interrupts(action) for action in running.values())
        - sum(move.migration_type == "cold" and move.instance_state == "stopped" for move in moves),
        skipped=skipped,
        stranded=len(actions) - skipped - len(running),
    )


@pages.post("/plans/<identity>/start")
def start(identity: str) -> Response:
    started = visit.perform(start_plan, identity=identity)
    return go_to(url_for("plans.plan_page", identity=started["uuid"]))


@pages.post("/plans/<identity>/cancel")
def cancel(identity: str) -> Response:
    try:
        plan = visit.perform(update_plan, _becoming(State.CANCELLED), identity=identity)
    except ApiError as error:
        if error.status != 400:
            raise
        # It has started, perhaps just now.
        plan = visit.perform(update_plan, _becoming(State.CANCELLING), identity=identity)
    return go_to(url_for("plans.plan_page", identity=plan["uuid"]))


@pages.post("/actions/<identity>/skip")
def skip(identity: str) -> Response:
    action = visit.perform(skip_action, _becoming(State.SKIPPED), identity=identity)
    place = {"identity": action["action_plan_uuid"], **filters("q", "page")}
    return go_to(url_for("plans.plan_page", _anchor=f"action-{action['uuid']}", **place))


def plan_named(identity: str) -> tuple[ActionPlan, Plan]:
    """Its document shows its actions, so their rules count too."""
    visit.require("action_plan:get", *_READ_ACTIONS)
    with visit.store.reading() as session:
        row = stored(session, ActionPlan, identity)
    return row, kept_plan(visit.store, row.uuid)


def _remark(row: ActionPlan, plan: Plan) -> str:
    """What its status says beyond its document, which the page shows in full."""
    text = without_shortfall(row.status_message)
    for known in ("\n".join(undone(plan)), plan.summary or ""):
        text = text.removesuffix(known).rstrip()
    return " ".join(text.splitlines())


def _becoming(state: State) -> list[dict[str, str]]:
    return [{"op": "replace", "path": "/state", "value": state.value}]


def _searched() -> list[Condition]:
    columns = (Action.description, Action.state, Action.status_message)
    return [
        or_(*(column.icontains(word, autoescape=True) for column in columns))
        for word in request.args.get("q", "")[:200].split()[:10]
    ]


def _interrupts(action: Action) -> bool:
    return action.action_type == "stop" or action.input_parameters.get("migration_type") == "cold"
