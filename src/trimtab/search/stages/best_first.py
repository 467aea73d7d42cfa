"""Always take about the move that gains most for its cost: a lazy greedy search."""

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.guest_table import Floats
from trimtab.search.context import Search

_GOOD_ENOUGH = 0.9  # Of what the next guest in line might gain.
_HOSTS_FOR_EACH_GUEST_WEIGHED = 25  # Before the guests are ranked again.
_CANNOT_MOVE = -1.0


def best_first(search: Search) -> None:
    """A guest is ranked by an estimate of its gain, until it has looked for a destination."""
    state, goal = search.state, search.goal
    if (rows := goal.useful_rows()) is None:
        return
    costs = search.objective.cost.tie_broken[rows]
    found = np.full(len(rows), np.inf)  # What each guest gained when it last looked.
    moves_when_stalled = 0
    while goal.value() and state.may_add_move() and not search.out_of_time():
        moves_left = state.constraints.max_moves - len(state.moved)
        batch = 1 + int(min(len(state.hosts) / _HOSTS_FOR_EACH_GUEST_WEIGHED, moves_left / 8))
        promise, pursued = np.minimum(goal.best_gains(rows), found) / costs, goal.pursued()
        if not len(line := _largest(promise, batch + 1)):
            if moves_when_stalled == len(state.moved):
                return
            moves_when_stalled, found[found >= 0] = len(state.moved), np.inf
            continue
        bar = _GOOD_ENOUGH * promise[line[batch]] if len(line) > batch else 0.0
        for at in line[:batch].tolist():
            found[at] = _try(search, rows.item(at), bar * costs.item(at))
            if goal.pursued() != pursued or not state.may_add_move():
                found[found >= 0] = np.inf
                break


def _try(search: Search, row: int, least_gain: float) -> float:
    """Move the guest if it gains enough. Otherwise returns what it would gain."""
    goal = search.goal
    if (guest := search.state.movable(row)) is None or guest.moved:
        return _CANNOT_MOVE
    if (host := next(search.single.destinations(guest, goal), None)) is None:
        return 0.0
    gains = goal.gains(guest, np.array([host]))
    gain = (goal.best_gains(np.array([row])) if gains is None else gains).item()
    if gain < least_gain or not gain:
        return float(gain)
    search.state.assign(guest, host)
    return _CANNOT_MOVE


def _largest(values: Floats, count: int) -> Indexes:
    """The positions of the largest positive values, the largest first."""
    found = np.flatnonzero(values > 0)
    if len(found) > count:
        found = np.sort(found[np.argpartition(-values[found], count)[:count]])
    return found[np.argsort(-values[found], kind="stable")]
