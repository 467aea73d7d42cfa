"""Changes that both the API and the engine make."""

from collections.abc import Collection

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from trimtab.service.store.database import Condition, swap
from trimtab.service.store.states import ACTIVE, State
from trimtab.service.store.tables import Action, ActionPlan, DocumentPart, Switch

AUTOMATION = "automation"


def automation(session: Session) -> Switch:
    return session.scalars(select(Switch).where(Switch.name == AUTOMATION)).one()


def end_unstarted_plan(
    session: Session, uuid: str, was: Collection[str], state: State, message: str
) -> bool:
    """If the plan is in a state of `was`, end it and cancel its waiting actions."""
    chosen = ActionPlan.uuid == uuid, ActionPlan.state.in_(was)
    if not swap(session, ActionPlan, *chosen, state=state, status_message=message):
        return False
    # Through the index on `state`, MariaDB would lock other plans' actions, and deadlock.
    waiting = Action.plan_uuid == uuid, Action.state.concat("") == State.PENDING
    swap(session, Action, *waiting, state=State.CANCELLED)
    return True


def delete_plan(session: Session, uuid: str, *conditions: Condition) -> bool:
    """With its actions, journal and documents, unless it is running or about to."""
    chosen = ActionPlan.uuid == uuid, ActionPlan.state.not_in(ACTIVE), *conditions
    if not session.connection().execute(delete(ActionPlan).where(*chosen)).rowcount:
        return False
    session.execute(delete(DocumentPart).where(DocumentPart.subject == uuid))
    return True
