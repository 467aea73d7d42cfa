"""The parts of the history that pages show. Each is None for someone who may not read it."""

from typing import Any

from trimtab.service.dashboard.page_request import page_request
from trimtab.service.store import history
from trimtab.service.store.tables import Event, MoveRecord

_RULE = "history:get_all"
SHOWN = 20


def recent_moves(**filters: Any) -> list[MoveRecord] | None:
    if not page_request.may(_RULE):
        return None
    with page_request.store.reading() as session:
        return history.moves(session, limit=SHOWN, **filters)


def recent_events(**filters: Any) -> list[Event] | None:
    if not page_request.may(_RULE):
        return None
    with page_request.store.reading() as session:
        return history.events(session, limit=SHOWN, **filters)
