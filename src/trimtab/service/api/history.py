"""The audit trail: the moves of guests, and who did what."""

from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from trimtab.errors import InputError
from trimtab.formats.times import time_range
from trimtab.model.past_move import PastMove
from trimtab.service.api.errors import not_found
from trimtab.service.api.listing import envelope, page_size
from trimtab.service.api.routes import Call, Fields, Routes, timestamp
from trimtab.service.store import history
from trimtab.service.store.columns import now
from trimtab.service.store.tables import Event, MoveRecord

routes = Routes()
_RULE = "history:get_all"
_PAGING = ("since", "until", "limit", "marker")
_OF_MOVES = ("instance", "host", "project", "plan")
_OF_EVENTS = ("user", "audit", "plan")
_EVENT_FIELDS = tuple(column.name for column in Event.__table__.columns if column.name != "id")


@routes("GET", "/v1/history", _RULE, query=(*_OF_MOVES, *_PAGING))
def list_moves(call: Call) -> Fields:
    """List the moves of guests, newest first."""
    with call.store.reading() as session:
        found = history.moves(session, **_filters(call, session, MoveRecord, _OF_MOVES))
    return envelope(call, "history", [_move_fields(move) for move in found])


@routes("GET", "/v1/history/events", _RULE, query=(*_OF_EVENTS, *_PAGING))
def list_events(call: Call) -> Fields:
    """List who created, changed, started, skipped, cancelled or paused what, newest first."""
    with call.store.reading() as session:
        found = history.events(session, **_filters(call, session, Event, _OF_EVENTS))
    return envelope(call, "events", [_event_fields(event) for event in found])


def _filters(
    call: Call, session: Session, table: type[MoveRecord | Event], names: tuple[str, ...]
) -> dict[str, Any]:
    filters: dict[str, Any] = {name: call.query[name] for name in names if name in call.query}
    for name, value in filters.items():
        if not value:
            raise InputError(f"{name} is empty. Give it a value, or leave it out.")
    since, until = time_range(call.query.get("since"), call.query.get("until"), now())
    if (marker := call.query.get("marker")) is not None:
        filters["before"] = session.scalar(select(table.id).where(table.uuid == marker.lower()))
        if filters["before"] is None:
            raise not_found("The marker", marker)
    return filters | {"since": since, "until": until, "limit": page_size(call)}


def _move_fields(move: MoveRecord) -> Fields:
    same = {name: getattr(move, name) for name in PastMove.__struct_fields__ if name != "plan"}
    return PastMove(plan=move.plan_uuid, **same).as_json()


def _event_fields(event: Event) -> Fields:
    fields = {name: getattr(event, name) for name in _EVENT_FIELDS}
    return fields | {"created_at": timestamp(event.created_at)}
