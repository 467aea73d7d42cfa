"""Long lists, a page at a time."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from flask import request, url_for
from numpy.typing import NDArray
from sqlalchemy import func, select

from trimtab.errors import InputError
from trimtab.service.api.errors import shown
from trimtab.service.dashboard.page_request import page_request
from trimtab.service.store.database import AnyRow, Condition

PAGE_ROWS = 50
Item = TypeVar("Item")


class Slice(NamedTuple, Generic[Item]):
    """One page of a list, with links to the pages beside it."""

    rows: list[Item]
    skipped: int  # Rows before these.
    total: int
    previous: str | None  # Addresses.
    next: str | None


def slice_of(
    table: type[AnyRow], *conditions: Condition, order: Sequence[Any] = ()
) -> Slice[AnyRow]:
    """The page that the request asks for, or else the last. By default the newest row is first."""
    query = select(table).where(*conditions).order_by(*order or [table.id.desc()])
    with page_request.store.reading() as session:
        total = session.scalar(select(func.count(table.id)).where(*conditions)) or 0
        return _slice(
            total, PAGE_ROWS, lambda at: session.scalars(query.offset(at).limit(PAGE_ROWS))
        )


def slice_from(items: Sequence[Item] | NDArray[Any], size: int = PAGE_ROWS) -> Slice[Item]:
    """The same, of a list that is not in the database."""
    return _slice(len(items), size, lambda at: items[at : at + size])


def _slice(total: int, size: int, rows_from: Callable[[int], Iterable[Item]]) -> Slice[Item]:
    if not re.fullmatch(r"[1-9][0-9]{0,8}", asked := request.args.get("page", "1")):
        raise InputError(f"page must be a whole number above 0, not {shown(asked)}.")
    last = max(1, -(-total // size))
    number = min(int(asked), last)
    skipped = (number - 1) * size
    previous = _address(number - 1) if number > 1 else None
    following = _address(number + 1) if number < last else None
    return Slice(list(rows_from(skipped)), skipped, total, previous, following)


def filters(*names: str) -> dict[str, Any]:
    """Those that the request has, to carry over into a link."""
    return {name: request.args[name] for name in names if request.args.get(name)}


def _address(number: int) -> str:
    values = filters("q", "state", "by", "guest", "host") | (request.view_args or {})
    return url_for(request.endpoint or "", page=number, **values)
