"""The history of moves, who did what, totals for /metrics, and notifications to send.

The moves of the plans that are still kept are copied into the history.
"""

import zlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from alembic import op
from sqlalchemy import Column, Integer, String, Table, UniqueConstraint, text

from trimtab.service.store.columns import TABLE_OPTIONS, Json, LongText, Serial, UtcDateTime

revision = "0003"
down_revision = "0002"

_NAME = String(255)
_UUID = String(36)
_WORD = String(20)


def upgrade() -> None:
    op.add_column("audits", Column("succeeded_at", UtcDateTime))
    op.add_column("audits", Column("failed_runs", Integer, nullable=False, server_default="0"))
    op.add_column("action_plans", Column("started_by", _NAME))
    op.add_column("action_plans", Column("started_by_id", _NAME))
    op.add_column("actions", Column("instance_name", _NAME))
    op.add_column("actions", Column("project_id", _NAME))
    op.add_column("actions", Column("reason", LongText))
    moves = _create_moves()
    _create_events()
    totals = op.create_table(
        "totals",
        Column("id", Serial, primary_key=True),
        Column("name", _WORD, nullable=False),
        Column("counts", Json, nullable=False),
        UniqueConstraint("name", name="uq_totals_name"),
        **TABLE_OPTIONS,
    )
    op.bulk_insert(totals, [{"name": name, "counts": {}} for name in ("moves", "audit_runs")])
    op.create_table(
        "outbox",
        Column("id", Serial, primary_key=True),
        Column("receiver", _WORD, nullable=False),
        Column("created_at", UtcDateTime, nullable=False),
        Column("message", Json, nullable=False),
        **TABLE_OPTIONS,
    )
    op.create_index("ix_outbox_receiver", "outbox", ["receiver"])
    _copy_moves(moves)


def _create_moves() -> Table:
    table = op.create_table(
        "moves",
        Column("id", Serial, primary_key=True),
        Column("uuid", _UUID, nullable=False),
        Column("instance", _NAME, nullable=False),
        Column("instance_name", _NAME),
        Column("project_id", _NAME),
        Column("source", _NAME, nullable=False),
        Column("destination", _NAME),
        Column("migration_type", _WORD, nullable=False),
        Column("started_at", UtcDateTime, nullable=False),
        Column("ended_at", UtcDateTime),
        Column("result", _WORD, nullable=False),
        Column("reason", LongText),
        Column("message", LongText),
        Column("migration_uuid", _NAME),
        Column("plan_uuid", _UUID, nullable=False),
        Column("audit_uuid", _UUID, nullable=False),
        Column("strategy", _NAME, nullable=False),
        Column("requested_by", _NAME),
        Column("requested_by_id", _NAME),
        Column("requested_by_type", _WORD, nullable=False),
        UniqueConstraint("uuid", name="uq_moves_uuid"),
        **TABLE_OPTIONS,
    )
    guest = ("instance", "instance_name", "project_id")
    for name in (*guest, "source", "destination", "started_at", "plan_uuid"):
        op.create_index(f"ix_moves_{name}", "moves", [name])
    return table


def _create_events() -> None:
    op.create_table(
        "events",
        Column("id", Serial, primary_key=True),
        Column("uuid", _UUID, nullable=False),
        Column("created_at", UtcDateTime, nullable=False),
        Column("requested_by", _NAME, nullable=False),
        Column("requested_by_id", _NAME),
        Column("requested_by_type", _WORD, nullable=False),
        Column("verb", _WORD, nullable=False),
        Column("subject_type", _WORD, nullable=False),
        Column("subject_uuid", _UUID),
        Column("subject_name", _NAME),
        Column("audit_uuid", _UUID),
        Column("plan_uuid", _UUID),
        Column("detail", LongText),
        UniqueConstraint("uuid", name="uq_events_uuid"),
        **TABLE_OPTIONS,
    )
    for name in ("created_at", "audit_uuid", "plan_uuid"):
        op.create_index(f"ix_events_{name}", "events", [name])


def _copy_moves(moves: Table) -> None:
    """Nobody recorded which user started these plans, so that stays unknown."""
    model = msgspec.json.decode(_document("cloud", "snapshot"), type=_Snapshot)
    guests = {guest.id: guest for guest in model.instances}
    plans = _rows(
        "SELECT p.uuid, p.audit_uuid, p.strategy, p.automatic, a.name AS audit_name "
        "FROM action_plans p LEFT JOIN audits a ON a.uuid = p.audit_uuid "
        "WHERE p.uuid IN (SELECT plan_uuid FROM actions WHERE action_type = 'migrate')"
    )
    records = [record for plan in plans for record in _moves_of(plan, guests)]
    records.sort(key=lambda record: record["started_at"])
    for start in range(0, len(records), 500):
        op.bulk_insert(moves, records[start : start + 500])


class _Guest(msgspec.Struct):
    id: str
    name: str | None = None
    project_id: str | None = None


class _Snapshot(msgspec.Struct):
    instances: list[_Guest] = []


def _moves_of(plan: Any, guests: dict[str, _Guest]) -> Iterator[dict[str, Any]]:
    document = msgspec.json.decode(_document(plan.uuid, "plan"))
    reasons = {move.get("id"): move.get("reason") for move in document.get("moves", ())}
    intents, results = _journal(plan.uuid)
    query = "SELECT * FROM actions WHERE plan_uuid = :plan AND action_type = 'migrate' ORDER BY id"
    for action in _rows(query, plan=plan.uuid):
        inputs = msgspec.json.decode(action.input_parameters)
        guest = guests.get(inputs["resource_id"], _Guest(inputs["resource_id"]))
        facts = {
            "instance_name": _cut(inputs.get("resource_name") or guest.name),
            "project_id": _cut(guest.project_id),
            "reason": reasons.get(action.key) or document.get("summary"),
        }
        if action.state in ("PENDING", "ONGOING"):  # Its record may be written later, from these.
            settings = ", ".join(f"{name} = :{name}" for name in facts)
            statement = text(f"UPDATE actions SET {settings} WHERE id = :id")
            op.get_bind().execute(statement, facts | {"id": action.id})
        intent, result = intents.get(action.key, {}), results.get(action.key, {})
        if not (intent or result):
            continue
        outcome = result.get("outcome", {})
        unended = "running" if action.state == "ONGOING" else "unknown"
        hosts = outcome.get("destination"), intent.get("destination")
        audit = _cut(f"audit {plan.audit_name or plan.audit_uuid}")
        yield facts | {
            "uuid": action.uuid,
            "instance": _cut(guest.id),
            "source": _cut(inputs["source_node"]),
            "destination": _cut(next(filter(None, hosts), inputs.get("destination_node"))),
            "migration_type": inputs.get("migration_type", "live"),
            "started_at": datetime.fromtimestamp((intent or result)["at"], UTC),
            "ended_at": datetime.fromtimestamp(result["at"], UTC) if result else None,
            "result": outcome.get("status", unended),
            "message": outcome.get("reason"),
            "migration_uuid": outcome.get("migration"),
            "plan_uuid": plan.uuid,
            "audit_uuid": plan.audit_uuid,
            "strategy": plan.strategy,
            "requested_by": audit if plan.automatic else None,
            "requested_by_id": plan.audit_uuid if plan.automatic else None,
            "requested_by_type": "audit" if plan.automatic else "user",
        }


def _journal(plan: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The intents that were not withdrawn, and the results, by action."""
    found: dict[str, dict[str, Any]] = {"intent": {}, "result": {}}
    query = "SELECT entry FROM journal_entries WHERE plan_uuid = :plan ORDER BY position"
    for row in _rows(query, plan=plan):
        entry = msgspec.json.decode(row.entry)
        if entry["entry"] in found:
            found[entry["entry"]][entry["action"]] = entry
        elif entry.get("step") == "withdrawn":
            found["intent"].pop(entry["action"], None)
    return found["intent"], found["result"]


def _document(subject: str, kind: str) -> bytes:
    query = "SELECT data FROM document_parts WHERE subject = :subject AND kind = :kind"
    parts = _rows(f"{query} ORDER BY position", subject=subject, kind=kind)
    return zlib.decompress(b"".join(part.data for part in parts)) if parts else b"{}"


def _rows(query: str, **values: str) -> Sequence[Any]:
    return op.get_bind().execute(text(query), values).all()


def _cut(name: str | None) -> str | None:
    return name and name[:255]
