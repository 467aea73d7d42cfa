"""Queue a notification in the transaction that changes an audit, a plan or an action.

So a change that is rolled back tells nobody, and no change waits for a receiver.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, event, insert, inspect, select
from sqlalchemy.orm import Session

from trimtab.service.store.columns import now
from trimtab.service.store.tables import Action, ActionPlan, Audit, OutboxMessage, Row, new_uuid

Record = dict[str, Any]
_COMMON = ("uuid", "state", "status_message", "created_at", "updated_at")
_DEFINITION = ("name", "goal", "strategy", "parameters", "scope")
_COLUMNS: dict[type[Row], tuple[str, ...]] = {
    Audit: (*_COMMON, *_DEFINITION, "audit_type", "interval", "auto_trigger", "next_run_time"),
    ActionPlan: (*_COMMON, "audit_uuid", "strategy", "efficacy"),
    Action: (*_COMMON, "plan_uuid", "action_type", "input_parameters", "parents"),
}
_PARENTS: dict[type[Row], tuple[type[Audit | ActionPlan], str]] = {
    ActionPlan: (Audit, "audit_uuid"),
    Action: (ActionPlan, "plan_uuid"),
}
_KEY = "outbox"  # In a session's `info`.


class Outbox(NamedTuple):
    """The receivers of notifications, and the name of the instance that they come from."""

    receivers: tuple[str, ...]
    host: str

    def watch(self, session: Session) -> None:
        """Have the session queue a notification for each change."""
        session.info[_KEY] = self
        event.listen(session, "before_flush", _before_flush)
        event.listen(session, "after_flush", _after_flush)


def announce(
    session: Session, table: type[Row], change: str, *where: ColumnElement[bool], **more: Any
) -> None:
    """Queue a change, such as `create`, of the records that match. `more` goes into its message."""
    if _KEY in session.info:
        _queue(session, table, change, [(r, more) for r in _records(session, table, where)])


def announce_swap(
    session: Session,
    table: type[Row],
    where: Iterable[ColumnElement[bool]],
    values: Mapping[str, Any],
) -> None:
    """Before an UPDATE, queue the changes of state that it will make. It locks those rows."""
    if _KEY in session.info and table in _COLUMNS and "state" in values:
        new = {"updated_at": now()} | {k: v for k, v in values.items() if k in _COLUMNS[table]}
        changes = [
            (old | new, {"old_state": old["state"]})
            for old in _records(session, table, where, lock=True)
            if old["state"] != new["state"]
        ]
        _queue(session, table, "update", changes)


def _before_flush(session: Session, *_: Any) -> None:
    for row in session.deleted:
        if type(row) in _COLUMNS:
            announce(session, type(row), "delete", type(row).id == row.id)


def _after_flush(session: Session, *_: Any) -> None:
    for row in session.new:
        if type(row) in _COLUMNS:
            announce(session, type(row), "create", type(row).id == row.id)
    for row in session.dirty:
        attributes = inspect(row).attrs
        if any(attributes[name].history.has_changes() for name in _COLUMNS.get(type(row), ())):
            (old,) = attributes.state.history.deleted or [row.state]
            announce(session, type(row), "update", type(row).id == row.id, old_state=old)


def _records(
    session: Session, table: type[Row], where: Iterable[ColumnElement[bool]], lock: bool = False
) -> list[Record]:
    query = select(*(getattr(table, name) for name in _COLUMNS[table])).where(*where)
    query = (query.with_for_update() if lock else query).order_by(table.id)
    return [dict(row) for row in session.connection().execute(query).mappings()]


def _queue(
    session: Session, table: type[Row], change: str, changes: list[tuple[Record, Record]]
) -> None:
    outbox: Outbox = session.info[_KEY]
    parent_table, key = _PARENTS.get(table, (None, "uuid"))
    parents: dict[str, Record | None] = {}
    rows = []
    for record, more in changes:
        if parent_table and record[key] not in parents:
            found = _records(session, parent_table, [parent_table.uuid == record[key]])
            parents[record[key]] = found[0] if found else None
        message = {
            "id": new_uuid(),
            "host": outbox.host,
            "kind": table.__tablename__.removesuffix("s"),
            "change": change,
            "record": record,
            "parent": parents.get(record[key]),
            **more,
        }
        rows += [{"receiver": each, "message": message} for each in outbox.receivers]
    if rows:
        session.connection().execute(insert(OutboxMessage), rows)
