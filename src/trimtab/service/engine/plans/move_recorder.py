"""Keep the history's record of each move while a plan runs."""

from datetime import datetime

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from trimtab.applier.outcomes import Outcome
from trimtab.service.engine.context import EngineContext
from trimtab.service.store.history import audit_actor
from trimtab.service.store.tables import Action, ActionPlan, Audit, MoveRecord
from trimtab.service.store.totals import count_move

_MOVES = ("migrate", "evacuate")
_LONGEST = 255  # Characters in a column of names.


class MoveRecorder:
    """Writes the move records of one run, each in the transaction that changes its action."""

    def __init__(self, context: EngineContext) -> None:
        self._context = context
        self._begun_here: set[str] = set()  # Another engine's move may have ended long ago.

    def begin(self, session: Session, action: Action, destination: str | None) -> None:
        if action.action_type in _MOVES:
            record = _new_record(session, action, self._context.now())
            record.destination = destination or record.destination
            self._begun_here.add(action.uuid)

    def withdraw(self, session: Session, action: Action) -> None:
        """The request had no effect, and the move is still to do."""
        session.execute(delete(MoveRecord).where(MoveRecord.uuid == action.uuid))
        self._begun_here.discard(action.uuid)

    def end(self, session: Session, action: Action, outcome: Outcome) -> None:
        if action.action_type not in _MOVES:
            return
        record = session.scalar(select(MoveRecord).where(MoveRecord.uuid == action.uuid))
        if record is None and outcome.status == "not_started":
            return
        now = self._context.now()
        record = record or _new_record(session, action, now)
        is_known = outcome.status not in ("in_flight", "not_started")
        record.result = outcome.status if is_known else "unknown"
        record.ended_at = now if is_known else None
        record.message, record.migration_uuid = outcome.reason, outcome.migration
        record.destination = outcome.destination or record.destination
        is_timed = outcome.status == "done" and action.uuid in self._begun_here
        seconds = max((now - record.started_at).total_seconds(), 0) if is_timed else None
        count_move(session, record.migration_type, record.result, seconds)


def _new_record(session: Session, action: Action, now: datetime) -> MoveRecord:
    plan = session.scalars(select(ActionPlan).where(ActionPlan.uuid == action.plan_uuid)).one()
    requester = plan.started_by
    if plan.automatic and not requester:  # An earlier release started it.
        name = session.scalar(select(Audit.name).where(Audit.uuid == plan.audit_uuid))
        requester = audit_actor(plan.audit_uuid, name).name
    inputs = action.input_parameters
    name = action.instance_name or inputs.get("resource_name")
    destination = inputs.get("destination_node")
    record = MoveRecord(
        uuid=action.uuid,
        instance=inputs["resource_id"][:_LONGEST],
        instance_name=name and name[:_LONGEST],
        project_id=action.project_id,
        source=inputs["source_node"][:_LONGEST],
        destination=destination and destination[:_LONGEST],
        migration_type=inputs.get("migration_type", action.action_type),
        started_at=now,
        result="running",
        reason=action.reason,
        plan_uuid=plan.uuid,
        audit_uuid=plan.audit_uuid,
        strategy=plan.strategy,
        requested_by=requester,
        requested_by_id=plan.audit_uuid if plan.automatic else plan.started_by_id,
        requested_by_type="audit" if plan.automatic else "user",
    )
    session.add(record)
    return record
