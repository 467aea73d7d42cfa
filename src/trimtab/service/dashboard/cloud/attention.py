"""The audits and plans that need an operator, and what is moving now."""

from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import and_, func, or_, select
from sqlalchemy.orm import Session

from trimtab.applier.outcomes import CopyProgress
from trimtab.model.host_state import HostState
from trimtab.service.dashboard.page_request import page_request
from trimtab.service.dashboard.plans.progress import copy_progress
from trimtab.service.engine.hot import REPEATS
from trimtab.service.store.columns import now
from trimtab.service.store.states import ACTIVE, State
from trimtab.service.store.tables import Action, ActionPlan, Audit

NAMED = 5  # Of each kind. A link leads to the others.
_MOVES_SHOWN = 20
_RECENT = timedelta(hours=1)
FAILING = or_(
    and_(REPEATS, Audit.state != State.SUSPENDED, Audit.failed_runs > 0),
    and_(Audit.audit_type == "CONTINUOUS", Audit.state == State.FAILED),
)


class Work(NamedTuple):
    """What the overview says of audits and plans. What the user may not see is empty."""

    failing: list[Audit]
    failed_plan: ActionPlan | None  # The last plan that ran, if it failed.
    to_review: list[ActionPlan]  # The newest.
    to_review_count: int
    under_way: list[ActionPlan]
    moves: list[tuple[Action, CopyProgress | None]]


def work() -> Work:
    may = page_request.may
    with page_request.store.reading() as session:
        failing = _failing(session) if may("audit:get_all") and may("audit:detail") else []
        if not (may("action_plan:get_all") and may("action_plan:detail")):
            return Work(failing, None, [], 0, [], [])
        newest = select(ActionPlan).order_by(ActionPlan.id.desc())
        waiting = ActionPlan.state == State.RECOMMENDED
        under_way = list(session.scalars(newest.where(ActionPlan.state.in_(ACTIVE))))
        sees_moves = under_way and may("action:get_all") and may("action:detail")
        return Work(
            failing,
            _failed_plan(session),
            list(session.scalars(newest.where(waiting).limit(NAMED))),
            session.scalar(select(func.count(ActionPlan.id)).where(waiting)) or 0,
            under_way,
            _moves(session) if sees_moves else [],
        )


def plans_on(host: HostState) -> dict[str, bool]:
    """The uuids of the running plans that involve a host, each with whether it drains the host."""
    if not (page_request.may("action_plan:get_all") and page_request.may("action_plan:detail")):
        return {}
    with page_request.store.reading() as session:
        query = select(ActionPlan.uuid, ActionPlan.hosts).where(ActionPlan.state.in_(ACTIVE))
        running = [uuid for uuid, hosts in session.execute(query) if host.name in hosts]
        return {uuid: _drains(session, uuid, host) for uuid in running}


def _drains(session: Session, plan: str, host: HostState) -> bool:
    """Whether the plan disables the host, or moves guests off a host that is disabled already."""
    query = select(Action.input_parameters).where(Action.plan_uuid == plan)
    actions = session.scalars(query).all()
    if host.record.status == "disabled" and any(a.get("source_node") == host.name for a in actions):
        return True
    disabling = (each for each in actions if each.get("state") == "disabled")
    return host.name in (each.get("resource_name") or each.get("resource_id") for each in disabling)


def _failing(session: Session) -> list[Audit]:
    """Those that repeat and whose last run failed, and any that has failed just now."""
    just_now = and_(Audit.state == State.FAILED, Audit.updated_at > now() - _RECENT)
    query = select(Audit).where(or_(FAILING, just_now))
    return list(session.scalars(query.order_by(Audit.id.desc())))


def _failed_plan(session: Session) -> ActionPlan | None:
    ended = ActionPlan.state.in_([State.SUCCEEDED, State.FAILED])
    query = select(ActionPlan).where(ActionPlan.hostname.is_not(None), ended)
    last = session.scalar(
        query.order_by(ActionPlan.updated_at.desc(), ActionPlan.id.desc()).limit(1)
    )
    return last if last and last.state == State.FAILED else None


def _moves(session: Session) -> list[tuple[Action, CopyProgress | None]]:
    query = select(Action).where(Action.state == State.ONGOING, Action.action_type == "migrate")
    running = session.scalars(query.order_by(Action.id).limit(_MOVES_SHOWN)).all()
    copies = {plan: copy_progress(session, plan) for plan in {each.plan_uuid for each in running}}
    return [(each, copies[each.plan_uuid].get(each.uuid)) for each in running]
