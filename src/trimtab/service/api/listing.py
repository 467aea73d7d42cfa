"""Lists with Watcher's paging, and looking up one record."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

from sqlalchemy import and_, literal, or_, select
from sqlalchemy.orm import Session

from trimtab.errors import InputError
from trimtab.service.api.errors import not_found, shown
from trimtab.service.api.routes import Call, Fields, Routes
from trimtab.service.store.database import AnyRecord, Condition
from trimtab.service.store.tables import AuditDefinition, name_key

LONGEST_PAGE = 1000
PAGING = ("limit", "marker", "sort_key", "sort_dir")

Lister = Callable[[Call], list[Fields]]


def lists(
    routes: Routes, resource: str, rule: str, brief: Collection[str], *filters: str
) -> Callable[[Lister], Lister]:
    """Makes the short and the detailed list out of a function that gives a page in detail."""
    kept = {*brief, "links"}

    def register(page: Lister) -> Lister:
        def short(call: Call) -> Fields:
            items = [{key: item[key] for key in item if key in kept} for item in page(call)]
            return envelope(call, resource, items)

        def detail(call: Call) -> Fields:
            return envelope(call, resource, page(call))

        short.__doc__ = f"List {resource.replace('_', ' ')}."
        detail.__doc__ = f"List {resource.replace('_', ' ')} in detail."
        query = (*filters, *PAGING)
        routes("GET", f"/v1/{resource}", f"{rule}:get_all", query=query)(short)
        routes("GET", f"/v1/{resource}/detail", f"{rule}:detail", query=query)(detail)
        return page

    return register


def stored_page(
    call: Call,
    table: type[AnyRecord],
    sort_keys: Mapping[str, Any],
    conditions: Sequence[Condition],
) -> list[AnyRecord]:
    """A page starts from its marker's place in the order, so its cost does not grow with depth."""
    common = {name: getattr(table, name) for name in ("id", "uuid", "created_at", "updated_at")}
    keys = {**common, "deleted_at": table.id, **sort_keys}
    name, falling = _order(call, keys)
    column = keys[name]
    order = [table.id] if column is table.id else [column, table.id]
    query = select(table).where(*conditions).limit(page_size(call))
    query = query.order_by(*(each.desc() if falling else each for each in order))
    with call.store.reading() as session:
        if (marker := call.query.get("marker")) is not None:
            found = select(column, table.id).where(table.uuid == marker.lower())
            if (place := session.execute(found).first()) is None:
                raise not_found("The marker", marker)
            query = query.where(_after(column, table.id, place[0], place[1], falling))
        return list(session.scalars(query))


def _after(column: Any, serial: Any, value: Any, number: int, falling: bool) -> Condition:
    """Both databases put null before every value."""
    later: Condition = serial < number if falling else serial > number
    if column is serial:
        return later
    if value is None:
        tied = and_(column.is_(None), later)
        return tied if falling else or_(tied, column.is_not(None))
    bound = literal(value, column.type)
    tied = and_(column == bound, later)
    return or_(column < bound, column.is_(None), tied) if falling else or_(column > bound, tied)


def page_of(call: Call, items: list[Fields], sort_keys: Collection[str]) -> list[Fields]:
    """For a list that is not in the database."""
    name, falling = _order(call, {"id", *sort_keys})
    if name != "id":
        items = sorted(items, key=lambda item: str(item.get(name) or ""))
    items = items[::-1] if falling else items
    start = 0
    if (marker := call.query.get("marker")) is not None:
        identities = [_identity(item) for item in items]
        if marker.lower() not in identities:
            raise not_found("The marker", marker)
        start = identities.index(marker.lower()) + 1
    return items[start : start + page_size(call)]


def one_of(items: list[Fields], noun: str, identity: str) -> Fields:
    for item in items:
        if identity.lower() in (_identity(item), item["name"].lower()):
            return item
    raise not_found(noun, identity)


def stored(
    session: Session, table: type[AnyRecord], identity: str, *, lock: bool = False
) -> AnyRecord:
    """By uuid, or by name if it has one. A lock keeps the engine off until the transaction ends."""
    bare = identity.removesuffix("/")  # A last slash may be the name's, or only the URL's.
    ways = [table.uuid == bare.lower()]
    if issubclass(table, AuditDefinition):
        ways += (table.name_key == name_key(name) for name in dict.fromkeys((identity, bare)))
    for way in ways:
        query = select(table).where(way)
        if record := session.scalar(query.with_for_update() if lock else query):
            return record
    raise not_found(table.__tablename__[:-1].replace("_", " ").capitalize(), identity)


def _identity(item: Fields) -> str:
    return str(item.get("uuid") or item["id"])


def page_size(call: Call) -> int:
    text = call.query.get("limit", str(LONGEST_PAGE))
    if not re.fullmatch(r"[0-9]{1,18}", text) or not int(text):
        raise InputError(f"limit must be a whole number above 0, not {shown(text)}.")
    return min(int(text), LONGEST_PAGE)


def _order(call: Call, keys: Collection[str]) -> tuple[str, bool]:
    name, direction = call.query.get("sort_key", "id"), call.query.get("sort_dir", "asc")
    if name not in keys:
        raise InputError(f"sort_key must be one of {', '.join(sorted(keys))}; not {shown(name)}.")
    if direction not in ("asc", "desc"):
        raise InputError(f"sort_dir must be asc or desc, not {shown(direction)}.")
    return name, direction == "desc"


def envelope(call: Call, resource: str, items: list[Fields]) -> Fields:
    reply: Fields = {resource: items}
    if len(items) == page_size(call):
        query = {**call.query, "limit": len(items), "marker": _identity(items[-1])}
        reply["next"] = f"{call.base_url}{call.path}?{urlencode(query)}"
    return reply
