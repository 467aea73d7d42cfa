"""Relieve hot hosts where the cool ones are full in another resource, such as allocated RAM.

A hot host may receive no guest until it is cleared. So hosts are cleared one at a time, and each
then takes the idle guests that must make room for the busy guests of the next.
"""

from itertools import islice

import numpy as np

from trimtab.search.context import Search
from trimtab.search.goals.overload import Overload
from trimtab.search.moves.placement import STEP_LIMIT
from trimtab.search.moves.pruning import prune

_BUSIEST = 3  # Of each hot host: the guests that stand for those that must leave.
_FAILURES_FOR_A_SIZE = 2  # After these, only smaller guests are tried.
_FEW_MOVES = 300
_MANY_HOSTS = 100  # With fewer hot ones, a first plan of single moves takes little time.
_IDLE_SHARE = 0.02  # Of the guests.
_SHARE_OF_THE_TIME = 0.7


def full_column(goal: Overload) -> int | None:
    """A Placement class that most hosts lack, of those that could take a hot host's load."""
    state, hot = goal.state, filter(goal.excess, goal.hot_at_first)
    sample = islice(hot, _MANY_HOSTS)
    rows = [row for host in sample for _, row in goal.worst_threshold(host).ranked(host)[:_BUSIEST]]
    if not rows:
        return None
    columns = range(len(state.dimensions.names))
    usual = [np.median(state.dimensions.amounts(column)[rows]) for column in columns]
    fits = state.free[state.open] >= usual
    cool = fits[fits[:, goal.scarce_columns()].all(axis=1)]
    counts = cool[:, : len(state.dimensions.classes)].sum(axis=0)
    return int(counts.argmin()) if 2 * counts.min() < len(cool) else None


def needs_exchange(goal: Overload) -> int | None:
    """The `full_column`, if its gaps cannot hold the guests that must leave the hot hosts."""
    state = goal.state
    if len(goal.hot_at_first) < _MANY_HOSTS or (column := full_column(goal)) is None:
        return None
    amounts, wanted = state.dimensions.amounts(column), 0.0
    for host in goal.hot_at_first:
        threshold = goal.worst_threshold(host)
        least = min((amounts.item(row) / load for load, row in threshold.ranked(host)), default=0)
        wanted += least * threshold.over[host]
    return column if wanted > np.maximum(state.free[state.open, column], 0).sum() else None


class Exchange:
    """Clears hosts by ejection chains that pass the room in one full class from host to host."""

    def __init__(self, search: Search, goal: Overload, column: int) -> None:
        self._search, self._state, self._goal = search, search.state, goal
        self._room = search.state.free[:, column]
        self._amounts = amounts = search.state.dimensions.amounts(column)
        users = np.flatnonzero(amounts > 0)
        self._usual = float(np.median(amounts[users])) if len(users) else np.inf
        self._idle_loads = {  # For each unit of the class.
            each: float(np.quantile(each.load.high[users] / amounts[users], _IDLE_SHARE))
            for each in (goal.thresholds if len(users) else ())
        }
        self._wasted = 0

    def run(self) -> bool:
        """Starts from no moves, so that no gap is spent on a host that stays hot.

        Returns False if the time ran out.
        """
        state, goal, cleared = self._state, self._goal, list[int]()
        state.restore({})
        in_time = True
        for host in sorted(goal.hot_at_first, key=goal.excess):
            in_time = not self._search.budget.expired(_SHARE_OF_THE_TIME)
            if self._wasted > STEP_LIMIT or not in_time:
                break
            mark, began = state.mark(), state.work
            self._shed(host)
            if goal.excess(host):  # The room that it has gained is of no use to the others.
                state.undo(mark)
                self._wasted += state.work - began
            else:
                cleared.append(host)
            cleared = [h for h in cleared if self._room[h] >= self._usual and self._shed(h)]
        self._prune()
        return in_time

    def _prune(self) -> None:
        """In a long plan only each host's last departures return, so that the order stays legal."""
        state = self._state
        if len(state.moved) <= _FEW_MOVES:
            prune(state, self._search.objective)
            return
        chosen = list(state.moved)
        for guest in reversed(chosen):
            source, mark = guest.source, state.mark()
            is_last = guest is state.departures[source][-1] or not state.arrivals[source]
            if is_last and self._goal.is_needless(guest):
                state.assign(guest, source)
                if not state.is_feasible(source):
                    state.undo(mark)
        state.reorder([guest for guest in chosen if guest.moved])

    def _shed(self, host: int) -> bool:
        """Move its busiest guests until it could fill its room with idle ones. Says if it can."""
        state, search, failures, too_large = self._state, self._search, 0, np.inf
        for _, row in self._goal.worst_threshold(host).ranked(host):
            if self._is_ready(host):
                break
            if self._amounts[row] >= too_large or not (guest := state.movable(row)) or guest.moved:
                continue
            began = state.work
            if not (
                search.single.send_tightly(guest)
                or search.chain.first_found(guest, redirects=False)
            ):
                self._wasted += state.work - began
                failures += 1
                if failures % _FAILURES_FOR_A_SIZE == 0:
                    too_large = self._amounts[row]
        return self._is_ready(host)

    def _is_ready(self, host: int) -> bool:
        room = max(self._room.item(host), 0)
        return all(each.over[host] + load * room <= 0 for each, load in self._idle_loads.items())
