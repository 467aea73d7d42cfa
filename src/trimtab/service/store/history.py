"""The audit trail: each move of a guest, and who did what. Both outlive their plans."""

from datetime import datetime
from typing import Literal, NamedTuple

from sqlalchemy import or_, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from trimtab.service.store.database import Condition
from trimtab.service.store.tables import (
    Action,
    ActionPlan,
    Audit,
    AuditDefinition,
    Event,
    MoveRecord,
    UuidRow,
)

Verb = Literal[
    "created",
    "changed",
    "deleted",
    "triggered",
    "started",
    "skipped",
    "restored",
    "cancelled",
    "paused",
    "resumed",
]
_LONGEST = 255  # Characters in a column of names.


class Actor(NamedTuple):
    """The user, or the audit, that asks for something."""

    name: str
    id: str | None = None  # Keystone's id of a user, or an audit's uuid.
    kind: Literal["user", "audit"] = "user"


LOCAL_USER = Actor("a local user")  # With `noauth`.
ANONYMOUS = Actor("an anonymous caller")  # Of a webhook that needs no token.


def audit_actor(uuid: str, name: str | None) -> Actor:
    return Actor(f"audit {name or uuid}"[:_LONGEST], uuid, "audit")


def record_event(
    session: Session, actor: Actor, verb: Verb, subject: UuidRow | None, detail: str | None = None
) -> None:
    """Record that someone did something to a record or, with no subject, to automation.

    Call it in the transaction that makes the change.
    """
    event = Event(
        requested_by=actor.name[:_LONGEST],
        requested_by_id=actor.id,
        requested_by_type=actor.kind,
        verb=verb,
        subject_type=subject.__tablename__.removesuffix("s") if subject else "automation",
        subject_uuid=subject.uuid if subject else None,
        detail=detail,
    )
    if isinstance(subject, AuditDefinition):
        event.subject_name = subject.name
        event.audit_uuid = subject.uuid if isinstance(subject, Audit) else None
    elif isinstance(subject, ActionPlan):
        event.subject_name = subject.strategy
        event.plan_uuid, event.audit_uuid = subject.uuid, subject.audit_uuid
    elif isinstance(subject, Action):
        event.subject_name, event.plan_uuid = subject.description[:_LONGEST], subject.plan_uuid
        audit = select(ActionPlan.audit_uuid).where(ActionPlan.uuid == subject.plan_uuid)
        event.audit_uuid = session.scalar(audit)
    session.add(event)


def record_start(session: Session, actor: Actor, plan: ActionPlan) -> None:
    """Record who starts a plan. Its moves will name the same requester."""
    plan.started_by, plan.started_by_id = actor.name[:_LONGEST], actor.id
    record_event(session, actor, "started", plan)


def moves(
    session: Session,
    *,
    instance: str | None = None,
    host: str | None = None,
    project: str | None = None,
    plan: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    before: int | None = None,
    limit: int = 50,
) -> list[MoveRecord]:
    """The moves that match, newest first.

    `instance` is an id or a name, and `host` is either end of a move. `since` and `until` bound
    the start. For the next page, give the `id` of the last record as `before`.
    """
    row = MoveRecord
    conditions = _bounds(row, row.started_at, since, until, before)
    if instance is not None:
        ids = {instance, instance.lower()}
        conditions.append(or_(row.instance.in_(ids), row.instance_name == instance))
    if host is not None:
        conditions.append(or_(row.source == host, row.destination == host))
    if project is not None:
        conditions.append(row.project_id == project)
    if plan is not None:
        conditions.append(row.plan_uuid == plan.lower())
    return list(
        session.scalars(select(row).where(*conditions).order_by(row.id.desc()).limit(limit))
    )


def events(
    session: Session,
    *,
    audit: str | None = None,
    plan: str | None = None,
    user: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    before: int | None = None,
    limit: int = 50,
) -> list[Event]:
    """Who did what, newest first.

    An audit's events include those of its plans, and a plan's include those of its actions.
    `user` is an id or a name.
    """
    row = Event
    conditions = _bounds(row, row.created_at, since, until, before)
    if audit is not None:
        conditions.append(row.audit_uuid == audit.lower())
    if plan is not None:
        conditions.append(row.plan_uuid == plan.lower())
    if user is not None:
        conditions.append(or_(row.requested_by == user, row.requested_by_id == user))
    return list(
        session.scalars(select(row).where(*conditions).order_by(row.id.desc()).limit(limit))
    )


def _bounds(
    table: type[MoveRecord | Event],
    time: InstrumentedAttribute[datetime],
    since: datetime | None,
    until: datetime | None,
    before: int | None,
) -> list[Condition]:
    conditions: list[Condition] = [time >= since] if since else []
    if until:
        conditions.append(time < until)
    if before is not None:
        conditions.append(table.id < before)
    return conditions
