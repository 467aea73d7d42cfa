"""The tables. A change here needs a revision in `migrations/versions`.

Goals and strategies are code, so records name them. A plan outlives its audit, and an audit its
template, so neither link is a foreign key.
"""

from datetime import date, datetime
from typing import Any, ClassVar
from uuid import uuid4

from sqlalchemy import Double, ForeignKey, Index, MetaData, String, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from trimtab.service.store.columns import (
    TABLE_OPTIONS,
    Bytes,
    Json,
    LongText,
    Serial,
    UtcDateTime,
    now,
)
from trimtab.service.store.states import State


def new_uuid() -> str:
    return str(uuid4())


def name_key(name: str) -> str:
    """Names that differ only in case or in trailing spaces are one name, on every database."""
    return name.casefold().rstrip(" ")


def _key_of_name(context: Any) -> str:
    return name_key(context.get_current_parameters()["name"])


class Row(DeclarativeBase):
    """The base class of all tables."""

    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: String(255),
        datetime: UtcDateTime,
        dict[str, Any]: Json,
        list[Any]: Json,
    }
    __table_args__: Any = TABLE_OPTIONS

    id: Mapped[int] = mapped_column(Serial, primary_key=True, sort_order=-2)


class UuidRow(Row):
    """The base class of the tables whose rows have a uuid."""

    __abstract__ = True

    uuid: Mapped[str] = mapped_column(String(36), unique=True, default=new_uuid, sort_order=-1)
    created_at: Mapped[datetime] = mapped_column(default=now)
    updated_at: Mapped[datetime | None] = mapped_column(onupdate=now)


class AuditDefinition(UuidRow):
    """The columns that templates and audits share."""

    __abstract__ = True

    name: Mapped[str]
    name_key: Mapped[str] = mapped_column(unique=True, default=_key_of_name)
    goal: Mapped[str]
    strategy: Mapped[str | None]  # If none, the goal's usual one runs.
    scope: Mapped[list[Any]] = mapped_column(default=list)  # As Watcher writes it.
    parameters: Mapped[dict[str, Any]] = mapped_column(default=dict)


class AuditTemplate(AuditDefinition):
    """A stored goal, strategy and scope from which audits are made."""

    __tablename__ = "audit_templates"

    description: Mapped[str | None]


class Audit(AuditDefinition):
    """A stored request to run a strategy."""

    __tablename__ = "audits"

    audit_type: Mapped[str] = mapped_column(String(20))
    state: Mapped[str] = mapped_column(String(20), default=State.PENDING, index=True)
    status_message: Mapped[str | None] = mapped_column(LongText)
    interval: Mapped[str | None]  # Seconds, or cron.
    start_time: Mapped[datetime | None]
    end_time: Mapped[datetime | None]
    next_run_time: Mapped[datetime | None]
    auto_trigger: Mapped[bool] = mapped_column(default=False)
    force: Mapped[bool] = mapped_column(default=False)
    triggered_at: Mapped[datetime | None]  # A webhook's wish, until an engine takes it.
    hostname: Mapped[str | None]
    owner: Mapped[str | None] = mapped_column(String(36))  # The uuid of a `Member`.
    crashes: Mapped[int] = mapped_column(default=0, server_default="0")  # Engines lost to this run.
    succeeded_at: Mapped[datetime | None]  # When a run last did.
    failed_runs: Mapped[int] = mapped_column(default=0, server_default="0")  # Since then.


class ActionPlan(UuidRow):
    """A stored plan that an audit made."""

    __tablename__ = "action_plans"

    audit_uuid: Mapped[str] = mapped_column(String(36), index=True)
    strategy: Mapped[str]
    state: Mapped[str] = mapped_column(String(20), default=State.RECOMMENDED, index=True)
    status_message: Mapped[str | None] = mapped_column(LongText)
    efficacy: Mapped[dict[str, Any]] = mapped_column(default=dict)  # `Plan.efficacy`.
    hosts: Mapped[list[Any]] = mapped_column(default=list, deferred=True)  # Those it touches.
    automatic: Mapped[bool] = mapped_column(default=False)  # It started by itself.
    started_by: Mapped[str | None]  # The name of a user, or of the audit.
    started_by_id: Mapped[str | None]
    hostname: Mapped[str | None]
    owner: Mapped[str | None] = mapped_column(String(36))


def _of_a_plan() -> Mapped[str]:
    return mapped_column(String(36), ForeignKey("action_plans.uuid", ondelete="CASCADE"))


class Action(UuidRow):
    """A stored action of a plan."""

    __tablename__ = "actions"
    __table_args__ = (
        UniqueConstraint("plan_uuid", "key"),
        Index(None, "plan_uuid", "id"),
        TABLE_OPTIONS,
    )

    plan_uuid: Mapped[str] = _of_a_plan()
    key: Mapped[str]  # Its id in the plan's document and journal.
    action_type: Mapped[str]
    input_parameters: Mapped[dict[str, Any]] = mapped_column(default=dict)
    parents: Mapped[list[Any]] = mapped_column(default=list)  # Uuids.
    description: Mapped[str] = mapped_column(LongText, default="")
    state: Mapped[str] = mapped_column(String(20), default=State.PENDING, index=True)
    status_message: Mapped[str | None] = mapped_column(LongText)
    owner: Mapped[str | None] = mapped_column(String(36))  # Who claimed it.
    # For the history of a move:
    instance_name: Mapped[str | None]
    project_id: Mapped[str | None]
    reason: Mapped[str | None] = mapped_column(LongText)


class JournalEntry(Row):
    """A stored entry of a plan's journal. Two writers cannot both take a position."""

    __tablename__ = "journal_entries"
    __table_args__ = (UniqueConstraint("plan_uuid", "position"), TABLE_OPTIONS)

    plan_uuid: Mapped[str] = _of_a_plan()
    position: Mapped[int]
    entry: Mapped[dict[str, Any]]


class Measurement(Row):
    """The load of a plan's hosts after it ran."""

    __tablename__ = "measurements"
    __table_args__ = (UniqueConstraint("plan_uuid"), TABLE_OPTIONS)

    plan_uuid: Mapped[str] = _of_a_plan()
    due_at: Mapped[datetime]
    next_try_at: Mapped[datetime | None] = mapped_column(index=True)  # None if done or given up.
    measured_at: Mapped[datetime | None]
    hosts: Mapped[list[Any]] = mapped_column(default=list)
    fault: Mapped[str | None] = mapped_column(LongText)  # Why the last try failed.


class MoveRecord(Row):
    """One move of a guest that a plan made or tried. It stays when the plan is purged."""

    __tablename__ = "moves"

    uuid: Mapped[str] = mapped_column(String(36), unique=True)  # Its action's.
    instance: Mapped[str] = mapped_column(index=True)
    instance_name: Mapped[str | None] = mapped_column(index=True)
    project_id: Mapped[str | None] = mapped_column(index=True)
    source: Mapped[str] = mapped_column(index=True)
    destination: Mapped[str | None] = mapped_column(index=True)
    migration_type: Mapped[str] = mapped_column(String(20))  # live, cold or evacuate.
    started_at: Mapped[datetime] = mapped_column(index=True)
    ended_at: Mapped[datetime | None]
    # running, done, already, skipped, failed or unknown.
    result: Mapped[str] = mapped_column(String(20))
    reason: Mapped[str | None] = mapped_column(LongText)  # Why it was planned.
    message: Mapped[str | None] = mapped_column(LongText)  # Why it ended as it did.
    migration_uuid: Mapped[str | None]  # Of Nova's record.
    plan_uuid: Mapped[str] = mapped_column(String(36), index=True)
    audit_uuid: Mapped[str] = mapped_column(String(36))
    strategy: Mapped[str]
    requested_by: Mapped[str | None]  # Unknown for a user of a release that kept no history.
    requested_by_id: Mapped[str | None]
    requested_by_type: Mapped[str] = mapped_column(String(20))  # user or audit.


class Event(Row):
    """One thing that a user or an audit did. It stays when its subject is purged."""

    __tablename__ = "events"

    uuid: Mapped[str] = mapped_column(String(36), unique=True, default=new_uuid)
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)
    requested_by: Mapped[str]
    requested_by_id: Mapped[str | None]
    requested_by_type: Mapped[str] = mapped_column(String(20))
    verb: Mapped[str] = mapped_column(String(20))
    # audit_template, audit, action_plan, action or automation.
    subject_type: Mapped[str] = mapped_column(String(20))
    subject_uuid: Mapped[str | None] = mapped_column(String(36))
    subject_name: Mapped[str | None]
    audit_uuid: Mapped[str | None] = mapped_column(String(36), index=True)
    plan_uuid: Mapped[str | None] = mapped_column(String(36), index=True)
    detail: Mapped[str | None] = mapped_column(LongText)


class Total(Row):
    """A family of counts that only grow."""

    __tablename__ = "totals"

    name: Mapped[str] = mapped_column(String(20), unique=True)
    counts: Mapped[dict[str, Any]]


class OutboxMessage(Row):
    """A notification that waits to be sent to one receiver."""

    __tablename__ = "outbox"

    receiver: Mapped[str] = mapped_column(String(20), index=True)  # bus or webhook.
    created_at: Mapped[datetime] = mapped_column(default=now)
    message: Mapped[dict[str, Any]]


class HostLoadRecord(Row):
    """One host's measured load at one moment."""

    __tablename__ = "host_loads"

    host: Mapped[str] = mapped_column(index=True)
    taken_at: Mapped[datetime] = mapped_column(index=True)
    cpu_percent: Mapped[float | None] = mapped_column(Double)  # None is unknown.
    ram_percent: Mapped[float | None] = mapped_column(Double)
    unmeasured: Mapped[int]  # Guests. With any, the true load may be higher.


class DocumentPart(Row):
    """A piece of a compressed document, small enough for any `max_allowed_packet`."""

    __tablename__ = "document_parts"
    __table_args__ = (UniqueConstraint("subject", "kind", "position"), TABLE_OPTIONS)

    subject: Mapped[str] = mapped_column(String(36))  # A plan's uuid, or `CLOUD`.
    kind: Mapped[str] = mapped_column(String(20))
    position: Mapped[int]
    created_at: Mapped[datetime] = mapped_column(default=now)
    data: Mapped[bytes] = mapped_column(Bytes)


class CapacityDay(Row):
    """What the cloud, its zones and its pools had allocated and free on one day, in UTC."""

    __tablename__ = "capacity_days"

    day: Mapped[date] = mapped_column(unique=True)
    taken_at: Mapped[datetime]
    allocations: Mapped[list[Any]]


class Member(UuidRow):
    """An engine process, with the time when it was last seen."""

    __tablename__ = "members"

    host: Mapped[str]
    last_seen_up: Mapped[datetime] = mapped_column(default=now)


class Login(Row):
    """A session of the dashboard. Without the browser's cookie, nothing here opens it."""

    __tablename__ = "logins"

    digest: Mapped[str] = mapped_column(String(64), unique=True)
    sealed_token: Mapped[bytes] = mapped_column(Bytes)
    expires_at: Mapped[datetime]


class Switch(Row):
    """The one row that says whether automation is paused."""

    __tablename__ = "switches"

    name: Mapped[str] = mapped_column(unique=True)
    paused: Mapped[bool] = mapped_column(default=False)
    reason: Mapped[str | None]
    updated_at: Mapped[datetime | None] = mapped_column(onupdate=now)
