"""Break ties: choose each move's guest and destination again by the objective's preferences."""

import math

import numpy as np

from trimtab.search.context import Search
from trimtab.search.objective import ROUNDING
from trimtab.search.sequencing import find_order
from trimtab.search.state import Movable

_SUBSTITUTES_TRIED = 4  # For each move.
_FEW_MOVES = 64  # In a longer plan, only the moves that a term doubts are looked at.
_SHARE_OF_THE_TIME = 0.95


def polish(search: Search, packed: set[Movable]) -> None:
    """`packed` are the guests that were placed with no regard to preferences.

    The plan's score does not get worse.
    """
    state, changed = search.state, False
    selecting = [t for tier in search.objective.preferences for t in tier if t.selects_guests]
    is_short = len(state.moved) <= _FEW_MOVES
    doubts_all = is_short and not search.goal.weighs_ram
    ram = state.dimensions.column["MEMORY_MB"]
    for guest in sorted(state.moved, key=lambda guest: -guest.demand[ram]):
        if search.budget.expired(_SHARE_OF_THE_TIME):
            break
        is_doubted = guest in packed or any(term.applies_to(guest) for term in selecting)
        if is_short and not (is_doubted or doubts_all):  # A term may prefer one of its neighbours.
            rows = search.goal.substitutes(guest)
            is_doubted = any(
                (term.least_deltas(guest.source, rows) < 0).any() for term in selecting
            )
        if (is_doubted or doubts_all) and not _is_delicate(search, guest):
            changed |= _choose_again(search, guest, is_packed=guest in packed)
    if changed:
        if (order := find_order(state)).stuck:
            state.restore(search.layout)
        else:
            search.offer(order.steps)


def _is_delicate(search: Search, guest: Movable) -> bool:
    """Whether another move may rely on where this guest goes."""
    minds_order = search.state.constraints.manager.minds_order
    return guest.order_sensitive and any(
        other.order_sensitive and minds_order(other.request)
        for other in search.state.arrivals[guest.host]
    )


def _choose_again(search: Search, guest: Movable, *, is_packed: bool) -> bool:
    state, objective, was_on = search.state, search.objective, guest.host
    rows = search.goal.substitutes(guest)
    rows = rows[rows != guest.row]
    if not is_packed and (not len(rows) or state.arrivals[guest.source]):
        return False
    state.assign(guest, guest.source)
    best, best_host = guest, _destination(search, guest, guest, was_on) if is_packed else None
    best_host = was_on if best_host is None else best_host
    if len(rows) and not state.arrivals[guest.source]:
        deltas, tried = objective.deltas(guest, best_host), 0
        for hope, row in sorted(zip(objective.least_deltas(guest.source, rows), rows, strict=True)):
            if tried == _SUBSTITUTES_TRIED or not _is_less(hope, deltas):
                break
            if (other := state.movable(int(row))) is None or other.moved:
                continue
            tried += 1
            host = _destination(search, other, guest, was_on)
            if host is not None and _is_less(found := objective.deltas(other, host), deltas):
                best, best_host, deltas = other, host, found
    state.assign(best, best_host)
    return (best, best_host) != (guest, was_on)


def _destination(search: Search, guest: Movable, replaced: Movable, was_on: int) -> int | None:
    """Its best destination, if that serves the goal as well as the move that it would replace."""
    goal = search.goal
    if not goal.ranks_destinations:
        return next(search.single.destinations(guest), None)
    if (host := next(search.single.destinations(guest, goal), None)) is None:
        return None
    wanted = goal.delta(replaced, np.array([was_on])).item()
    return host if goal.delta(guest, np.array([host])).item() <= wanted + ROUNDING else None


def _is_less(first: list[float], second: list[float]) -> bool:
    """In the first tier in which they differ by more than rounding."""
    for one, other in zip(first, second, strict=True):
        if not math.isclose(one, other, rel_tol=1e-9, abs_tol=ROUNDING):
            return one < other
    return False
