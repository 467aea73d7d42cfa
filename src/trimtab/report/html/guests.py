"""The tables of what a plan leaves unresolved, and of the guests that do not move."""

from collections.abc import Container, Iterable, Mapping, Sequence

from markupsafe import Markup

from trimtab.model.plan import Plan, Unresolved
from trimtab.model.snapshot import Instance, Snapshot
from trimtab.report.html.listing import Column, Row, listing
from trimtab.report.plan import NO_NEXT_STEP, next_step_text

_UNRESOLVED_SHOWN, _GUESTS_SHOWN = 200, 20
_UNRESOLVED_BYTES = 1_000_000
_UNRESOLVED = (
    Column("Guest or host", "name", has_note=True, pages="guests"),
    Column("On host", "name", pages="hosts"),
    Column("Why, and what to do next", "prose advice", has_note=True),
)
_GUESTS = (Column("Guest", "name", has_note=True), Column("Host", "name"), Column("State"))


def unresolved_table(
    entries: Sequence[Unresolved], names: Mapping[str, str], root: str = ""
) -> Markup:
    """`names` has the names of guests, by id. A guest that it lacks goes by its id."""
    rows = [_unresolved_row(entry, names) for entry in entries]
    columns: Sequence[Column] = _UNRESOLVED
    if not any(entry.instance for entry in entries):
        columns = (Column("Host", "name", pages="hosts"), _UNRESOLVED[-1])
        rows = [(row[0], *row[3:]) for row in rows]
    return listing(
        "unresolved entries",
        columns,
        rows,
        shown=_UNRESOLVED_SHOWN,
        packed_bytes=_UNRESOLVED_BYTES,
        always_search=False,
        root=root,
    )


def guest_names(snapshot: Snapshot, plan: Plan) -> dict[str, str]:
    """Of the guests that the plan leaves unresolved, by id."""
    wanted = {entry.instance for entry in plan.unresolved}
    return {guest.id: guest.label for guest in snapshot.instances if guest.id in wanted}


def _next_step(entry: Unresolved) -> str:
    lines = [
        f"{'Or' if number else 'What would unblock it'}: {suggestion.text}"
        for number, suggestion in enumerate(entry.suggestions)
    ]
    if step := entry.next_step:
        lines.append(next_step_text(step))
    return " ".join(lines) or f"{NO_NEXT_STEP}."


def guests_table(
    noun: str, guests: Iterable[Instance], unresolved: Container[str | None], packed_bytes: int
) -> Markup:
    """Host by host. `unresolved` has the ids of the guests that a plan fails to move."""
    rows = [
        (
            *name_and_id(guest.name, guest.id),
            guest.host,
            guest_state(guest) + (", left unresolved" if guest.id in unresolved else ""),
        )
        for guest in sorted(guests, key=lambda guest: (guest.host, guest.label))
    ]
    return listing(
        noun, _GUESTS, rows, shown=_GUESTS_SHOWN, packed_bytes=packed_bytes, always_search=False
    )


def name_and_id(name: str | None, ident: str) -> tuple[str, str]:
    """A cell's text and its note. The id stands once."""
    return (name, ident) if name and name != ident else (ident, "")


def guest_state(guest: Instance) -> str:
    return f"{guest.state}, locked" if guest.locked else guest.state


def _unresolved_row(entry: Unresolved, names: Mapping[str, str]) -> Row:
    if entry.instance:
        subject = *name_and_id(names.get(entry.instance), entry.instance), entry.host or ""
    else:
        subject = entry.host or "", "", ""
    return *subject, entry.reason, _next_step(entry)
