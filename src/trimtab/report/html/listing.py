"""A table that can be searched. Rows beyond the first thousand travel compressed."""

import base64
import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec
from markupsafe import Markup

from trimtab.report.html.environment import render
from trimtab.report.page import printable

SHOWN = 1000  # Rows that are there without the script.
_AT_A_GLANCE = 12  # Rows.

Row = Sequence[str]  # For each column its text, and after it its note if it has one.


class Column(NamedTuple):
    title: str
    look: str = ""  # Classes: "name", "figure", "time", "state", "prose".
    has_note: bool = False  # A second line in small print.


class Extra(NamedTuple):
    """A last column of markup, for the rows that are shown. `cell` is given the row's position."""

    title: str
    cell: Callable[[int], Markup | str]


def listing(
    noun: str,
    columns: Sequence[Column],
    rows: Sequence[Row],
    *,
    extra: Extra | None = None,
    shown: int = SHOWN,
    packed_bytes: int = 200_000,
    always_search: bool = True,
) -> Markup:
    """`noun` is a plural. Rows that do not fit in `packed_bytes` are left out, and it says so."""
    packed, count = _packed(rows[shown:], packed_bytes)
    return render(
        "listing.html",
        noun=noun,
        columns=columns,
        rows=rows[:shown],
        total=len(rows),
        extra=extra,
        has_search=always_search or len(rows) > _AT_A_GLANCE,
        packed=packed,
        left_out=len(rows[shown:]) - count,
    )


def _packed(rows: Sequence[Row], most_bytes: int) -> tuple[str, int]:
    """Column by column, since like texts compress better side by side."""
    columns = [list(map(printable, column)) for column in zip(*rows, strict=True)]
    count = len(rows)
    while count:
        data = base64.b64encode(zlib.compress(msgspec.json.encode([c[:count] for c in columns])))
        if len(data) <= most_bytes:
            return data.decode(), count
        count = int(0.97 * count * most_bytes / len(data))
    return "", 0
