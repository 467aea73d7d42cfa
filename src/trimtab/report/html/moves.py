"""The table of moves."""

from collections.abc import Sequence

from markupsafe import Markup

from trimtab.model.plan import Move, Plan
from trimtab.model.replay import TimedMove
from trimtab.report.html.environment import moment
from trimtab.report.html.guests import name_and_id
from trimtab.report.html.listing import SHOWN, Column, Extra, Row, listing
from trimtab.report.plan import repeated_moves
from trimtab.text import counted

_COLUMNS = (
    Column("Guest", "name", has_note=True, pages="guests"),
    Column("From", "name", pages="hosts"),
    Column("To", "name", pages="hosts"),
    Column("Type"),
    Column("Why", "prose"),
)


def moves_table(
    moves: Sequence[Move],
    extra: Extra | None = None,
    shown: int = SHOWN,
    packed_bytes: int = 3_000_000,
    root: str = "",
) -> Markup:
    """In the order given. `extra` adds a column, such as each move's progress."""
    timed = bool(moves) and isinstance(moves[0], TimedMove)
    first = Column("When", "time") if timed else Column("Step", "figure")
    rows = [_row(position, move) for position, move in enumerate(moves)]
    return listing(
        "moves",
        (first, *_COLUMNS),
        rows,
        extra=extra,
        shown=shown,
        packed_bytes=packed_bytes,
        root=root,
    )


def moves_note(plan: Plan) -> str:
    """To put under the number of moves."""
    if not plan.moves:
        return ""
    cold = sum(move.migration_type == "cold" for move in plan.moves)
    note = f"in {counted(len(plan.steps()), 'step')}, {f'{cold:,} cold' if cold else 'all live'}"
    return "; ".join(filter(None, (note, repeated_moves(plan.moves))))


def _row(position: int, move: Move) -> Row:
    step = position if move.step is None else move.step
    return (
        moment(move.at).removesuffix(" UTC") if isinstance(move, TimedMove) else str(step),
        *name_and_id(move.instance_name, move.instance),
        move.source,
        move.destination,
        move.migration_type,
        move.reason or "",
    )
