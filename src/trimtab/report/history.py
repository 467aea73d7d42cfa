"""The history as text, and as CSV for a spreadsheet."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from trimtab.report.page import Page, printable
from trimtab.text import duration

Record = Mapping[str, Any]
# Some spreadsheets split a line at a semicolon, even inside quotes.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")
_MONTH = "(jan|feb|mar(ch)?|apr(il)?|may|june?|july?|aug|sept?|oct|nov|dec)"
_NUMBER_OR_DATE = re.compile(
    rf"\s*(true|false|[($]?[\d.,]+([-/: ][\d.,]+){{0,2}}(e[+-]?\d+|[%)])?"
    rf"|{_MONTH}[- ]?\d{{1,4}}|\d{{1,2}}[- ]?{_MONTH})\s*",
    re.IGNORECASE,
)


def moves_page(page: Page, moves: Sequence[Record]) -> Page:
    if not moves:
        page.paragraph("No move was found.")
    for move in moves:
        guest = move["instance_name"] or move["instance"] or "an unknown guest"
        trip = f"{move['source'] or 'unknown'} -> {move['destination'] or 'any host'}"
        kind = "" if move["migration_type"] in (None, "live") else f" ({move['migration_type']})"
        page.gap()
        page.paragraph(
            f"{_time(move['started_at'])}  {guest}: {trip}{kind}, {_end(move)}", "", "  "
        )
        details = {
            "Guest": move["instance"] if move["instance_name"] != move["instance"] else None,
            "Requested by": move["requested_by"] or "an unknown user",
            "Reason": move["reason"],
            "Note": move["message"],
            "Plan": move["plan"],
        }
        for label, text in details.items():
            if text:
                page.paragraph(f"{label}: {text}", "  ", "    ")
    return page


def events_page(page: Page, events: Sequence[Record]) -> Page:
    if not events:
        page.paragraph("No event was found.")
    for event in events:
        words = [event["requested_by"], event["verb"], event["subject_type"].replace("_", " ")]
        words += filter(None, [event["subject_uuid"]])
        page.paragraph(f"{_time(event['created_at'])}  {' '.join(words)}", "", "  ")
        if details := [text for text in (event["subject_name"], event["detail"]) if text]:
            page.paragraph(": ".join(details), "  ")
    return page


def as_csv(fields: Sequence[str], records: Sequence[Record]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(fields)
    writer.writerows([_cell(record[name]) for name in fields] for record in records)
    return text.getvalue()


def _cell(value: str | None) -> str:
    """An apostrophe goes before what a spreadsheet would run, or turn into a number or a date."""
    text = _FORMULA.sub(r"\1'", printable(value or ""))
    return f"'{text}" if _NUMBER_OR_DATE.fullmatch(text) else text


def _end(move: Record) -> str:
    if move["result"] != "done":
        return {"already": "was there already", "unknown": "result unknown"}.get(
            move["result"], str(move["result"])
        )
    took = datetime.fromisoformat(move["ended_at"]) - datetime.fromisoformat(move["started_at"])
    return f"done in {duration(took.total_seconds())}"


def _time(text: str) -> str:
    return f"{datetime.fromisoformat(text):%Y-%m-%d %H:%M:%S} UTC"
