"""The list of plans, a plan's page and its report."""

from collections import Counter
from datetime import datetime
from typing import Any

from flask import Blueprint, Response, request
from sqlalchemy import case, func, select
from sqlalchemy.orm import Session

from trimtab.errors import InputError
from trimtab.maintenance.undo import disabled_by
from trimtab.model.actions import inputs_of
from trimtab.model.plan import Plan
from trimtab.report.html.about import scope_text
from trimtab.report.html.faults import with_faults
from trimtab.report.html.guests import unresolved_table
from trimtab.report.html.load_tables import freed_note, freed_table
from trimtab.report.html.moves import moves_note
from trimtab.report.html.report import report_page
from trimtab.report.html.verdict import first_sentence
from trimtab.report.plan import RAM_COPIED
from trimtab.service.api.plans import UNSTARTED
from trimtab.service.dashboard.cloud.finding import Matches, cloud_matches
from trimtab.service.dashboard.cloud.freshness import is_engine_silent
from trimtab.service.dashboard.history import recent_events
from trimtab.service.dashboard.links import root
from trimtab.service.dashboard.page_request import page, page_request
from trimtab.service.dashboard.paging import PAGE_ROWS, filters, slice_of
from trimtab.service.dashboard.plans.comparison import comparison
from trimtab.service.dashboard.plans.kept_cloud import READ_ACTIONS, KeptPlan, plan_named
from trimtab.service.dashboard.plans.progress import copy_progress
from trimtab.service.dashboard.plans.wording import with_actions_named
from trimtab.service.dashboard.search import action_search, plan_search, query
from trimtab.service.engine.audits.plan_records import undone
from trimtab.service.engine.context import sentence
from trimtab.service.engine.plans.plan_run import WAITING_FOR_THE_CLOUD
from trimtab.service.engine.plans.shortfall import MISSED, shortfall, without_shortfall
from trimtab.service.engine.queries import kept_snapshot, last_condition
from trimtab.service.store.states import ACTIVE, State
from trimtab.service.store.tables import Action, ActionPlan, Audit
from trimtab.text import counted

pages = Blueprint("plans", __name__)


@pages.get("/plans")
def plan_list() -> Response:
    page_request.require("action_plan:get_all", "action_plan:detail")
    state = request.args.get("state", "")
    found = plan_search(in_actions=all(map(page_request.may, READ_ACTIONS)))
    conditions = [*found.conditions, ActionPlan.state == state] if state else found.conditions
    plans = slice_of(ActionPlan, *conditions, order=[*found.order, ActionPlan.id.desc()])
    states = [each for each in State if each not in (State.SUSPENDED, State.SKIPPED)]
    return page("plans.html", plans=plans, state=state, states=states, query=query())


@pages.get("/plans/<identity>")
def plan_page(identity: str) -> Response:
    row, kept = plan_named(identity)
    plan, facts, is_active = kept.plan, kept.facts, row.state in ACTIVE
    with page_request.store.reading() as session:
        counts, changed_at = action_counts(session, row)
        key = "shortfall", row.state, changed_at, *counts.items()
        is_short = any(counts[state] for state in MISSED)
        caveat = kept.once(key, lambda: shortfall(session, row)) if is_short else ""
        copies = copy_progress(session, row.uuid) if is_active else {}
    # What runs or has failed must not be on some later page.
    urgency = case({State.ONGOING: 0, State.FAILED: 1}, value=Action.state, else_=2)
    is_urgent = counts.total() > PAGE_ROWS and (counts[State.ONGOING] or counts[State.FAILED])
    found = action_search()
    order = [*found.order, *([urgency] if is_urgent else []), Action.id]
    actions = slice_of(Action, Action.plan_uuid == row.uuid, *found.conditions, order=order)
    remark, messages = _remark(row, plan), (each.status_message or "" for each in actions.rows)
    opening, detail = first_sentence(_summary(plan, counts.total()))
    may_see_audit = page_request.may("audit:get")
    return page(
        "plan.html",
        row=row,
        plan=plan,
        audit=page_request.store.get(Audit, row.audit_uuid) if may_see_audit else None,
        counts=counts,
        shortfall=caveat,
        remark=remark,
        reworded=with_actions_named(row.uuid, [*remark, *messages]),
        cloud_fault=_cloud_fault(row) if is_active else None,
        is_engine_silent=is_active and is_engine_silent(),
        headline=with_faults(opening, facts.faults),
        detail=detail,
        faults=facts.faults,
        # With no snapshot, a warning may be all that tells of a fault.
        is_clean=not (
            facts.faults or caveat or plan.unresolved or (plan.warnings and not facts.has_snapshot)
        ),
        actions=actions,
        copies=copies,
        query=query(),
        matches=_matches(kept) if page_request.sees_cloud and query() else None,
        reasons=kept.reasons,
        is_unstarted=row.state in UNSTARTED,
        comparison=(compared := comparison(row, kept)),
        filters=filters("q", "page"),
        late=request.args.get("late"),
        events=recent_events(plan=row.uuid),
        **kept.once(("parts", root()), lambda: _fixed_parts(kept, compared.load.freed)),
    )


@pages.get("/plans/<identity>/report")
def report(identity: str) -> Response:
    """To save, not to show: it carries its own script."""
    page_request.require("data_model:get_all")
    row, kept = plan_named(identity)
    with page_request.store.reading() as session:
        caveat = shortfall(session, row)
    snapshot = kept_snapshot(page_request.store, row.uuid)
    failure = ""
    if row.state == State.FAILED:
        remark = " ".join(_remark(row, kept.plan))
        failure = with_actions_named(row.uuid, [remark])[remark] or "No cause was recorded."
    html = report_page(snapshot, kept.plan, is_new=True, shortfall=caveat, failure=failure).html
    saved = {"Content-Disposition": f'attachment; filename="plan-{row.uuid}.html"'}
    return Response(html, headers=saved, content_type="text/html; charset=utf-8")


def action_counts(session: Session, row: ActionPlan) -> tuple[Counter[str], datetime | None]:
    """How many of a plan's actions are in each state, and when one was last changed."""
    columns = select(Action.state, func.count(), func.max(Action.updated_at))
    found = session.execute(
        columns.where(Action.plan_uuid == row.uuid).group_by(Action.state)
    ).all()
    times = (changed_at for _, _, changed_at in found if changed_at)
    return Counter({state: count for state, count, _ in found}), max(times, default=None)


def _fixed_parts(kept: KeptPlan, freed: frozenset[str] | None) -> dict[str, Any]:
    """What the page shows of the plan's document alone."""
    plan, serving = kept.plan, int(kept.plan.efficacy.get("compute_nodes_count", 0))
    return {
        "moves_note": moves_note(plan),
        "ram_mb": plan.efficacy.get(RAM_COPIED) if plan.moves else None,
        "scope": scope_text(plan.scope),
        "unresolved": unresolved_table(plan.unresolved, kept.facts.guest_names, root()),
        "freed": freed_table(plan, freed or (), root()),
        "freed_note": freed_note(plan, freed or (), serving),
        "can_be_undone": bool(plan.moves or disabled_by(plan)),
    }


def _summary(plan: Plan, actions: int) -> str:
    """Of a single action that an operator asked for, the action says more than its count."""
    if plan.strategy != "actuator" or actions != 1 or plan.unresolved:
        return plan.summary or counted(actions, "action")
    for move in plan.moves:
        guest = move.instance_name or move.instance
        return f"Move {guest} from {move.source} to {move.destination}."
    text = str(inputs_of("the plan", plan.actions[0]))
    return sentence(text)


def _matches(kept: KeptPlan) -> Matches | None:
    try:
        return cloud_matches(kept.cloud(), query(), kept.fate)
    except InputError:  # The snapshot was purged.
        return None


def _cloud_fault(row: ActionPlan) -> str | None:
    if (status := row.status_message or "").startswith(WAITING_FOR_THE_CLOUD):
        return status.removeprefix(WAITING_FOR_THE_CLOUD)
    return last_condition(page_request.store).cloud_fault


def _remark(row: ActionPlan, plan: Plan) -> list[str]:
    """The lines of what its status says beyond its document, which the page shows in full."""
    text = without_shortfall(row.status_message)
    for known in ("\n".join(undone(plan)), plan.summary or ""):
        text = text.removesuffix(known).rstrip()
    return [] if text.startswith(WAITING_FOR_THE_CLOUD) else text.splitlines()
