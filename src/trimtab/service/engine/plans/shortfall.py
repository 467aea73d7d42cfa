"""How much of a plan is not carried out, which its summary and its prediction do not know."""

import re

from sqlalchemy import select
from sqlalchemy.orm import Session

from trimtab.service.engine.plans.db_journal import IDLE_KINDS
from trimtab.service.store.states import ACTIVE, State
from trimtab.service.store.tables import Action, ActionPlan
from trimtab.text import counted

MISSED = (State.SKIPPED, State.FAILED, State.CANCELLED)
_OPENING = "The prediction is for the whole plan, but "
_SENTENCE = re.compile(rf"{_OPENING}[^.]*\. ?")


def lost_actions(session: Session, plan_uuid: str) -> dict[str, bool]:
    """For each action's uuid: whether it was missed, or waits for one that was."""
    columns = select(Action.uuid, Action.action_type, Action.state, Action.parents)
    query = columns.where(Action.plan_uuid == plan_uuid).order_by(Action.id)  # Parents first.
    lost: dict[str, bool] = {}
    for uuid, kind, state, parents in session.execute(query):
        is_passed = state == State.SKIPPED and kind in IDLE_KINDS  # It holds nothing up.
        is_waiting = is_passed or state == State.PENDING
        lost[uuid] = any(map(lost.get, parents)) if is_waiting else state in MISSED
    return lost


def shortfall(session: Session, plan: ActionPlan) -> str:
    """A sentence to put beside the prediction, or nothing if no action is lost."""
    lost = lost_actions(session, plan.uuid)
    kinds = select(Action.uuid, Action.action_type).where(Action.plan_uuid == plan.uuid)
    moves: list[bool] = []
    others = 0
    for uuid, kind in session.execute(kinds):
        if kind == "migrate":
            moves.append(lost[uuid])
        elif kind not in IDLE_KINDS:
            others += lost[uuid]
    is_ahead, clauses = plan.state in (State.RECOMMENDED, *ACTIVE), []
    if count := sum(moves):
        verb = "will not be" if is_ahead else "was not" if count == 1 else "were not"
        clauses.append(f"{count:,} of its {counted(len(moves), 'move')} {verb} made")
    if others:
        noun = "other action" if count else "action"
        clauses.append(f"{counted(others, noun)} {'will' if is_ahead else 'did'} not succeed")
    return f"{_OPENING}{' and '.join(clauses)}." if clauses else ""


def restate_shortfall(session: Session, plan: ActionPlan) -> None:
    """After a skip has changed. Until a plan starts, its status has its summary."""
    session.flush()
    text = f"{shortfall(session, plan)} {without_shortfall(plan.status_message)}"
    plan.status_message = text.strip() or None


def without_shortfall(message: str | None) -> str:
    return _SENTENCE.sub("", message or "", count=1)
