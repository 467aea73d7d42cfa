"""Long lists, a page at a time."""

import re
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple

from flask import request, url_for
from sqlalchemy import func, select

from trimtab.errors import InputError
from trimtab.service.api.errors import shown
from trimtab.service.dashboard.page_request import page_request
from trimtab.service.store.database import AnyRow, Condition

PAGE_ROWS = 50


class Slice(NamedTuple, Generic[AnyRow]):
    """One page of a list, with links to the pages beside it."""

    rows: list[AnyRow]
    skipped: int  # Rows before these.
    total: int
    previous: str | None  # Addresses.
    next: str | None


def slice_of(
    table: type[AnyRow], *conditions: Condition, order: Sequence[Any] = ()
) -> Slice[AnyRow]:
    """The page that the request asks for, or else the last. By default the newest row is first."""
    if not re.fullmatch(r"[1-9][0-9]{0,8}", asked := request.args.get("page", "1")):
        raise InputError(f"page must be a whole number above 0, not {shown(asked)}.")
    query = select(table).where(*conditions).order_by(*order or [table.id.desc()])
    with page_request.store.reading() as session:
        total = session.scalar(select(func.count(table.id)).where(*conditions)) or 0
        last = max(1, -(-total // PAGE_ROWS))
        number = min(int(asked), last)
        skipped = (number - 1) * PAGE_ROWS
        rows = list(session.scalars(query.offset(skipped).limit(PAGE_ROWS)))
    previous = _address(number - 1) if number > 1 else None
    return Slice(rows, skipped, total, previous, _address(number + 1) if number < last else None)


def filters(*names: str) -> dict[str, Any]:
    """Those that the request has, to carry over into a link."""
    return {name: request.args[name] for name in names if request.args.get(name)}


def _address(number: int) -> str:
    values = filters("q", "state") | (request.view_args or {})
    return url_for(request.endpoint or "", page=number, **values)
