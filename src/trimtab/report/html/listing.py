"""A table that can be searched. The rows that it does not show travel compressed."""

import base64
import re
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple
from urllib.parse import quote

import msgspec
from markupsafe import Markup

from trimtab.report.html.environment import render
from trimtab.report.page import printable

SHOWN = 1000  # Rows that are there without the script.
_AT_A_GLANCE = 12  # Rows.
# Its first 48 bits tell a guest from the others, so a search for the whole id still finds it.
_UUID = re.compile(r"([0-9a-f]{8}-[0-9a-f]{4})-[0-9a-f-]{22}")
_NO_ROOM = "See the JSON file."

Row = Sequence[str]  # For each column its text, and after it its note if it has one.


class Column(NamedTuple):
    """The title and style of a column of a table."""

    title: str
    css_class: str = ""  # Classes: "name", "figure", "time", "state", "prose".
    has_note: bool = False  # A second line in small print.
    # With a server: the pages that its cells link to. A guest's id is its note, if it has one.
    pages: Literal["", "hosts", "guests", "groups"] = ""


class Extra(NamedTuple):
    """A last column of markup, for the rows that are shown. `cell` is given the row's position."""

    title: str
    cell: Callable[[int], Markup | str]


class _Packed(NamedTuple):
    data: str = ""
    rows: int = 0
    is_shortened: bool = False


def listing(
    noun: str,
    columns: Sequence[Column],
    rows: Sequence[Row],
    *,
    extra: Extra | None = None,
    shown: int = SHOWN,
    packed_bytes: int = 400_000,
    always_search: bool = True,
    root: str = "",
) -> Markup:
    """`noun` is a plural. If the rows are cut to fit in `packed_bytes`, the table says so.

    `root` is the dashboard's address, below which hosts and guests have pages.
    """
    packed = _packed(columns, rows[shown:], packed_bytes)
    return render(
        "listing.html",
        noun=noun,
        columns=columns,
        rows=rows[:shown],
        total=len(rows),
        extra=extra,
        has_search=always_search or len(rows) > _AT_A_GLANCE,
        packed=packed,
        root=root,
        quote=partial(quote, safe=""),
        left_out=len(rows[shown:]) - packed.rows,
    )


def _packed(columns: Sequence[Column], rows: Sequence[Row], most_bytes: int) -> _Packed:
    """Field by field, since like texts compress better side by side.

    To fit, it gives up the ends of ids, then the reasons, and only then whole rows.
    """
    if not rows:
        return _Packed()
    fields = [list(map(printable, field)) for field in zip(*rows, strict=True)]
    parts = list(map(_compressed, fields))
    css_classes = [column.css_class for column in columns for _ in range(1 + column.has_note)]
    is_shortened = False
    for css_class, shorten in (("name", _short_id), ("prose", lambda text: text and _NO_ROOM)):
        for at, field in enumerate(fields):
            if css_classes[at] == css_class and _size(parts) > most_bytes:
                fields[at] = list(map(shorten, field))
                if fields[at] != field:
                    parts[at], is_shortened = _compressed(fields[at]), True
    count = len(rows)
    while count and _size(parts) > most_bytes:
        count = int(0.97 * count * most_bytes / _size(parts))
        parts = [_compressed(field[:count]) for field in fields]
    return _Packed(" ".join(parts), count, is_shortened) if count else _Packed()


def _short_id(text: str) -> str:
    found = _UUID.fullmatch(text)
    return f"{found[1]}…" if found else text


def _compressed(texts: list[str]) -> str:
    return base64.b64encode(zlib.compress(msgspec.json.encode(texts))).decode()


def _size(parts: list[str]) -> int:
    return sum(len(part) + 1 for part in parts)
