"""Say what a stabilization achieves, why each move is made, and why the load stays uneven."""

from collections.abc import Callable

import numpy as np

from trimtab.filters.base import Refusal
from trimtab.filters.manners import soft_group_harm
from trimtab.model.host_state import HostState
from trimtab.model.plan import Unresolved
from trimtab.model.request import Request
from trimtab.search.board import Piece
from trimtab.search.census import Floats
from trimtab.search.spread import Spread
from trimtab.strategies.wording import identified, worded
from trimtab.text import counted

Refusals = Callable[[Request, HostState], list[Refusal]]

_HOSTS_EXPLAINED = 5
_GUESTS_EXPLAINED = 3


def summary(spread: Spread, before: Floats) -> str:
    moves, parts = len(spread.board.moved), []
    for number, aim in enumerate(spread.aims):
        start = f"from {before[number]:.3f} to " if moves else "is "
        side = "over" if spread.is_over(number) else "within"
        figure = f"{start}{spread.deviations[number]:.3f} ({side} {aim.threshold:g})"
        parts.append(f"of {aim.load.label} load {figure}")
    if not moves:
        return f"The standard deviation {', and '.join(parts)}."
    verb = "takes" if moves == 1 else "take"
    return f"{counted(moves, 'move')} {verb} the standard deviation {', and '.join(parts)}."


def reason_to_move(spread: Spread, piece: Piece) -> str:
    def ending(host: int) -> str:
        levels = zip(spread.aims, np.maximum(spread.levels[:, host], 0), strict=True)
        return " and ".join(f"{100 * level:.1f}% {aim.load.label}" for aim, level in levels)

    source, destination = piece.request.source.name, spread.board.hosts[piece.at].name
    return (
        f"Evens out {source}, which ends at {ending(piece.home)}, "
        f"and {destination}, which ends at {ending(piece.at)}."
    )


def why_uneven(spread: Spread, refusals: Refusals, *, finished: bool) -> list[Unresolved]:
    """For each metric that stays over its threshold, the hosts furthest above the mean."""
    found, hosts = [], np.flatnonzero(spread.counted)
    for number in filter(spread.is_over, range(len(spread.aims))):
        levels, label = spread.levels[number], spread.aims[number].load.label
        mean = levels[hosts].mean()
        warm = hosts[levels[hosts] >= min(mean + spread.deviations[number], levels[hosts].max())]
        for host in warm[np.argsort(-levels[warm], kind="stable")][:_HOSTS_EXPLAINED].tolist():
            name = spread.board.hosts[host].name
            cause = _causes(spread, number, host, refusals) if finished else "Time ran out"
            figures = f"{100 * levels[host]:.1f}% {label}, and the mean is {100 * mean:.1f}%"
            found.append(Unresolved(host=name, reason=f"{name} stays at {figures}. {cause}."))
    return found


def _causes(spread: Spread, aim: int, host: int, refusals: Refusals) -> str:
    board = spread.board
    gone = {piece.row for piece in board.departures[host]}
    rows = [row for row in board.census.rows_on(host).tolist() if row not in gone]
    rows.sort(key=lambda row: -spread.amounts[aim, row])
    by_cause: dict[str, list[str]] = {}
    for row in rows[:_GUESTS_EXPLAINED]:
        cause = _why_it_stays(spread, row, refusals)
        by_cause.setdefault(cause, []).append(identified(board.census.guests[row]))
    clauses = [f"{' or '.join(labels)}: {cause}" for cause, labels in by_cause.items()]
    return f"Cannot move {'; '.join(clauses) or 'a guest that is arriving'}"


def _why_it_stays(spread: Spread, row: int, refusals: Refusals) -> str:
    """By the host on which it would do most good."""
    board, hosts = spread.board, np.flatnonzero(spread.counted)
    if not spread.measured[row]:
        return "its load is unknown"
    if (piece := board.piece(row)) is None:
        return worded(board.why_fixed(row)[0])
    gains = spread.gains(row, hosts)
    if gains.max() <= spread.least_gain:
        return "no move of it would even out the load by much"
    best = board.hosts[hosts[gains.argmax()]]
    if refused := refusals(piece.request, best):
        fault = worded(refused[0])
    elif (board.room[best.index] < piece.needs).any():
        fault = "its CPU or RAM use would pass the ceiling"
    elif soft_group_harm(piece.request, best) > 0:
        fault = "that harms the guest's soft group (ignore_soft_groups=true would allow it)"
    else:
        fault = "the search stopped before trying it"
    return f"{best.name} would suit, but {fault}"
