"""The first tables."""

from typing import Any

from alembic import op
from sqlalchemy import Boolean, Column, ForeignKey, Integer, String, UniqueConstraint

from trimtab.service.store.columns import TABLE_OPTIONS, Bytes, Json, LongText, Serial, UtcDateTime

revision = "0001"
down_revision = None

_UUID, _WORD, _LINE = String(36), String(20), String(255)


def upgrade() -> None:
    _table(
        "audit_templates", *_recipe(), *_optional(description=_LINE), unique=("uuid", "name_key")
    )
    _table(
        "audits",
        *_recipe(),
        *_required(audit_type=_WORD, state=_WORD, auto_trigger=Boolean, force=Boolean),
        *_optional(status_message=LongText, interval=_LINE, hostname=_LINE, owner=_UUID),
        *_optional(
            start_time=UtcDateTime,
            end_time=UtcDateTime,
            next_run_time=UtcDateTime,
            triggered_at=UtcDateTime,
        ),
        unique=("uuid", "name_key"),
        indexed=("state",),
    )
    _table(
        "action_plans",
        *_record(),
        *_required(audit_uuid=_UUID, strategy=_LINE, state=_WORD),
        *_required(efficacy=Json, hosts=Json, automatic=Boolean),
        *_optional(status_message=LongText, hostname=_LINE, owner=_UUID),
        unique=("uuid",),
        indexed=("audit_uuid", "state"),
    )
    _table(
        "actions",
        *_record(),
        _of_a_plan("actions"),
        *_required(key=_LINE, action_type=_LINE, input_parameters=Json, parents=Json),
        *_required(description=LongText, state=_WORD),
        *_optional(status_message=LongText, owner=_UUID),
        unique=("uuid", "plan_uuid key"),
        indexed=("plan_uuid id", "state"),
    )
    _table(
        "journal_entries",
        _of_a_plan("journal_entries"),
        *_required(position=Integer, entry=Json),
        unique=("plan_uuid position",),
    )
    _table(
        "document_parts",
        *_required(subject=_UUID, kind=_WORD, position=Integer, created_at=UtcDateTime, data=Bytes),
        unique=("subject kind position",),
    )
    _table(
        "members", *_record(), *_required(host=_LINE, last_seen_up=UtcDateTime), unique=("uuid",)
    )
    _table(
        "switches",
        *_required(name=_LINE, paused=Boolean),
        *_optional(reason=_LINE, updated_at=UtcDateTime),
        unique=("name",),
    )
    op.execute("INSERT INTO switches (name, paused) VALUES ('automation', 0)")


def _table(
    name: str, *columns: Column[Any], unique: tuple[str, ...], indexed: tuple[str, ...] = ()
) -> None:
    """A key of several columns has spaces between them."""
    keys = (UniqueConstraint(*k.split(), name=f"uq_{name}_{k.replace(' ', '_')}") for k in unique)
    op.create_table(name, Column("id", Serial, primary_key=True), *columns, *keys, **TABLE_OPTIONS)
    for key in indexed:
        op.create_index(f"ix_{name}_{key.replace(' ', '_')}", name, key.split())


def _required(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name, kind in kinds.items()]


def _optional(**kinds: Any) -> list[Column[Any]]:
    return [Column(name, kind) for name, kind in kinds.items()]


def _record() -> list[Column[Any]]:
    return [*_required(uuid=_UUID, created_at=UtcDateTime), *_optional(updated_at=UtcDateTime)]


def _recipe() -> list[Column[Any]]:
    own = _required(name=_LINE, name_key=_LINE, goal=_LINE, scope=Json, parameters=Json)
    return [*_record(), *own, *_optional(strategy=_LINE)]


def _of_a_plan(table: str) -> Column[Any]:
    link = ForeignKey("action_plans.uuid", name=f"fk_{table}_plan_uuid", ondelete="CASCADE")
    return Column("plan_uuid", _UUID, link, nullable=False)
