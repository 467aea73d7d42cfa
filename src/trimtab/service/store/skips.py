"""The moves that people have skipped, as against those that the applier did."""

from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from trimtab.service.store.database import Condition
from trimtab.service.store.states import State
from trimtab.service.store.tables import Action

BY_A_PERSON = "Action skipped by user."  # How its `status_message` starts, in every release.
HEEDED_HOURS = 24
_MOVES = Action.action_type.in_(("migrate", "stop"))


def heeded_skips(now: datetime) -> tuple[Condition, ...]:
    """The index on `state` finds them. Only another skip changes a SKIPPED action's time."""
    return (
        Action.state == State.SKIPPED,
        Action.updated_at > now - timedelta(hours=HEEDED_HOURS),
        Action.status_message.startswith(BY_A_PERSON),
        _MOVES,
    )


def spared_guests(session: Session, now: datetime) -> set[str]:
    """The ids of those that no plan may move by itself."""
    query = select(Action.input_parameters).where(*heeded_skips(now))
    return {inputs["resource_id"] for inputs in session.scalars(query)}


def spared_in_plan(session: Session, uuid: str, now: datetime) -> list[str]:
    """The names of those that this plan has yet to move."""
    if not (spared := spared_guests(session, now)):
        return []
    query = select(Action.state, Action.input_parameters).where(Action.plan_uuid == uuid, _MOVES)
    names = {
        inputs["resource_id"]: inputs.get("resource_name") or inputs["resource_id"]
        for state, inputs in session.execute(query.order_by(Action.id))
        if state == State.PENDING and inputs["resource_id"] in spared
    }
    return list(names.values())
