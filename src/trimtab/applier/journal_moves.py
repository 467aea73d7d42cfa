"""Read the moves back from a journal, for `trimtab history`."""

from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec.structs import asdict, replace

from trimtab.applier.journal import WITHDRAWN, Entry, Intent, Note, Opened, Result
from trimtab.model.past_move import PastMove

_NO_END = "The journal has no end for it. Its run is under way, or was cut short."


def moves_in(entries: Iterable[Entry], name: str) -> list[PastMove]:
    """Oldest first. `name` stands for the plan if the journal does not name it."""
    moves: list[PastMove | None] = []
    unended: dict[str, int] = {}  # Positions in `moves`, by action.
    run = Opened(0, 0)
    for entry in entries:
        if isinstance(entry, Opened):
            run = entry
        elif isinstance(entry, Intent) and entry.destination:
            unended[entry.action] = len(moves)
            move = _begun(entry, run, name)
            moves.append(
                replace(move, destination=entry.destination, requested_by_id=entry.user_id)
            )
        elif isinstance(entry, Note) and entry.step == WITHDRAWN and entry.action in unended:
            moves[unended.pop(entry.action)] = None
        elif isinstance(entry, Result) and entry.action in unended:
            at = unended.pop(entry.action)
            moves[at] = (begun := moves[at]) and _ended(begun, entry)
        elif isinstance(entry, Result) and entry.move:  # It ended before any request was sent.
            moves.append(_ended(_begun(entry, run, name), entry))
    return [move for move in moves if move]


def _begun(entry: Intent | Result, run: Opened, name: str) -> PastMove:
    return PastMove(
        started_at=datetime.fromtimestamp(entry.at, UTC),
        result="unknown",
        message=_NO_END,
        requested_by=f"{run.user} ({run.login})" if run.user else run.login,
        plan=run.plan or name,
        strategy=run.strategy,
        **(asdict(entry.move) if entry.move else {}),
    )


def _ended(move: PastMove, result: Result) -> PastMove:
    outcome = result.outcome
    return replace(
        move,
        ended_at=datetime.fromtimestamp(result.at, UTC),
        result=outcome.status,
        message=outcome.reason,
        destination=outcome.destination or move.destination,
        migration_uuid=outcome.migration,
    )
