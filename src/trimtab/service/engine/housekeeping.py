"""Retire plans that nobody started, and purge old records."""

import logging
from datetime import timedelta

from sqlalchemy import delete, exists, func, or_, select

from trimtab.service.engine.context import EngineContext
from trimtab.service.store.changes import delete_plan, end_unstarted_plan
from trimtab.service.store.columns import now
from trimtab.service.store.database import Condition
from trimtab.service.store.skips import heeded_skips
from trimtab.service.store.states import ACTIVE, AuditType, State
from trimtab.service.store.tables import (
    Action,
    ActionPlan,
    Audit,
    DocumentPart,
    Event,
    Login,
    Member,
    MoveRecord,
    OutboxMessage,
    Row,
)
from trimtab.text import counted

LOG = logging.getLogger(__name__)
_AT_A_TIME = 200  # Each in a transaction of its own, so that the API never waits long.
_SMALL_AT_A_TIME = 2000
_KEEP_UNSENT = timedelta(days=1)
_ENDED = ActionPlan.state.not_in((*ACTIVE, State.RECOMMENDED))


def keep_house(context: EngineContext) -> None:
    _supersede(context)
    _purge_snapshots(context)
    _purge_records(context)
    _purge_history(context)
    _drop_unsent(context)


def _supersede(context: EngineContext) -> None:
    age = context.settings.applier.max_plan_age
    message = f"Nobody started it within [applier] max_plan_age, {age:,.0f} seconds."
    old = ActionPlan.created_at < context.now() - timedelta(seconds=age)
    for uuid in _plans(context, old, ActionPlan.state == State.RECOMMENDED):
        with context.store.writing() as session:
            end_unstarted_plan(session, uuid, [State.RECOMMENDED], State.SUPERSEDED, message)


def _purge_snapshots(context: EngineContext) -> None:
    limit = context.now() - timedelta(seconds=context.settings.engine.keep_snapshots)
    is_snapshot = DocumentPart.kind == "snapshot"
    has_one = exists().where(DocumentPart.subject == ActionPlan.uuid, is_snapshot)
    for uuid in _plans(context, ActionPlan.created_at < limit, _ENDED, has_one):
        with context.store.writing() as session:
            session.execute(delete(DocumentPart).where(DocumentPart.subject == uuid, is_snapshot))


def _purge_records(context: EngineContext) -> None:
    limit = context.now() - timedelta(seconds=context.settings.engine.keep_records)
    old = func.coalesce(ActionPlan.updated_at, ActionPlan.created_at) < limit
    still_heeded = select(Action.plan_uuid).where(*heeded_skips(context.now()))
    for uuid in _plans(context, old, _ENDED, ActionPlan.uuid.not_in(still_heeded)):
        with context.store.writing() as session:
            delete_plan(session, uuid)
    spent = (
        func.coalesce(Audit.updated_at, Audit.created_at) < limit,
        Audit.state.in_((State.SUCCEEDED, State.FAILED, State.CANCELLED)),
        # Its webhook may be called again, however long it has been quiet.
        or_(Audit.audit_type != AuditType.EVENT, Audit.state == State.CANCELLED),
        ~exists().where(ActionPlan.audit_uuid == Audit.uuid),
    )
    with context.store.writing() as session:
        session.connection().execute(delete(Audit).where(*spent))
        session.connection().execute(delete(Member).where(Member.last_seen_up < limit))
        session.connection().execute(delete(Login).where(Login.expires_at < context.now()))


def _purge_history(context: EngineContext) -> None:
    limit = context.now() - timedelta(seconds=context.settings.engine.keep_history)
    ended = MoveRecord.started_at < limit, MoveRecord.result != "running"
    _delete_some(context, MoveRecord, *ended)
    _delete_some(context, Event, Event.created_at < limit)


def _drop_unsent(context: EngineContext) -> None:
    if count := _delete_some(
        context, OutboxMessage, OutboxMessage.created_at < now() - _KEEP_UNSENT
    ):
        LOG.warning("Dropped %s that could not be sent for a day", counted(count, "notification"))


def _delete_some(context: EngineContext, table: type[Row], *conditions: Condition) -> int:
    with context.store.reading() as session:
        ids = session.scalars(select(table.id).where(*conditions).limit(_SMALL_AT_A_TIME)).all()
    if ids:
        with context.store.writing() as session:
            session.connection().execute(delete(table).where(table.id.in_(ids)))
    return len(ids)


def _plans(context: EngineContext, *conditions: Condition) -> list[str]:
    with context.store.reading() as session:
        return list(session.scalars(select(ActionPlan.uuid).where(*conditions).limit(_AT_A_TIME)))
