"""Build a first plan, by taking each move that the goal asks for in turn."""

import math
from itertools import islice

from trimtab.search.context import SHARE_FOR_SEARCH, Search
from trimtab.search.goals.overload import Overload
from trimtab.search.moves.making_room import RoomMaker
from trimtab.search.moves.placement import STEP_LIMIT
from trimtab.search.moves.pruning import prune
from trimtab.search.objective import Goal
from trimtab.search.stages.best_first import best_first
from trimtab.search.stages.clearing import clear_cheapest_first
from trimtab.search.stages.exchange import Exchange, full_column, needs_exchange

_CHAINS_TRIED = 3  # For one host, after which it is left as it is.
_THOROUGH_FAILURES = 20  # After these, a host is emptied only if that is easy.
_FAILURES_IN_A_ROW = 4  # The same, once some host has been emptied: the room is used up.


def construct(search: Search) -> None:
    """Guests that must move go first, since their leaving may mend the rest."""
    state, goal = search.state, search.goal
    may_exchange = state.constraints.max_moves == math.inf and not search.budget.first_solution
    overload = goal if may_exchange and isinstance(goal, Overload) else None
    if overload and (column := needs_exchange(overload)) is not None:
        is_complete = Exchange(search, overload, column).run()
        relieve_hosts(search, goal)
        search.offer()
        search.cut_short |= not is_complete
        return
    _gather(search)
    _place_required(search)
    _empty_hosts(search)
    clear_cheapest_first(search)
    if goal.is_per_host:
        relieve_hosts(search, goal)
    else:
        best_first(search)
    _gather(search)  # The other moves may have made room.
    prune(state, search.objective)
    search.offer()
    is_capped = goal.is_per_host and not state.may_add_move() and not search.is_optimal
    if is_capped and goal.useful_rows() is not None:
        # The order of the hosts has decided what is left undone, so try the best moves instead.
        state.restore({})
        best_first(search)
        relieve_hosts(search, goal)
        prune(state, search.objective)
        search.offer()
    if overload and not search.is_over and (column := full_column(overload)) is not None:
        _exchange(search, overload, column)


def _exchange(search: Search, goal: Overload, column: int) -> None:
    Exchange(search, goal, column).run()
    if not search.budget.expired(SHARE_FOR_SEARCH):
        relieve_hosts(search, goal)
    search.offer()


def relieve_hosts(search: Search, goal: Goal) -> None:
    """Move guests off the goal's worst hosts, until no single move helps."""
    state, maker = search.state, RoomMaker(search.state, search.chain, _step_limit(search))
    while True:
        maker.forget_failures()
        layout = state.layout()
        for host in goal.worst_hosts():
            if search.out_of_time() or not state.may_add_move():
                return
            for guest in goal.departures(host):
                search.single.send(guest, goal)
            while goal.makes_room and _make_room(search, goal, host, maker):
                pass
            if goal is search.goal:
                prune(state, search.objective, [host])
        if state.layout() == layout:
            return


def _make_room(search: Search, goal: Goal, host: int, maker: RoomMaker) -> bool:
    state, moved = search.state, False
    for guest in islice(goal.departures(host), _CHAINS_TRIED):
        mark, before = state.mark(), goal.value()
        if search.single.send(guest, goal) or maker.by_any_chain(guest):
            if goal.value() < before:
                moved = True
            else:
                state.undo(mark)
    return moved


def _gather(search: Search) -> None:
    for gathering in search.goal.gatherings():
        if search.out_of_time():
            return
        search.placement.gather(gathering)


def _place_required(search: Search) -> None:
    state, placement, batches = search.state, search.placement, search.goal.required()
    guests = [guest for batch in batches for guest in batch]
    if guests and state.may_add_move(len(guests)):
        mark = state.mark()
        stuck = placement.place(guests, _step_limit(search))
        if not stuck or state.may_add_move():
            return
        state.undo(mark)
    if state.constraints.max_moves < math.inf:  # Whole batches first, and then what fits.
        for batch in batches:
            if batch and state.may_add_move(len(batch)) and not search.out_of_time():
                placement.place_all(batch)
        for batch in batches:
            if state.may_add_move():
                placement.place([guest for guest in batch if not guest.moved], 0)


def _empty_hosts(search: Search) -> None:
    failures, in_a_row, is_first = 0, 0, True
    for host in search.goal.hosts_to_empty():
        if search.out_of_time():
            return
        is_hopeful = failures < _THOROUGH_FAILURES and (is_first or in_a_row < _FAILURES_IN_A_ROW)
        step_limit = _step_limit(search) // 10 if is_hopeful else 0
        # Alone, a host deserves all that a drain would try.
        if search.placement.empty_host(host, step_limit, thorough=is_first and step_limit > 0):
            in_a_row, is_first = 0, False
        else:
            failures, in_a_row = failures + 1, in_a_row + 1


def _step_limit(search: Search) -> int:
    budget = search.budget
    return STEP_LIMIT // 100 if budget.first_solution or budget.expired() else STEP_LIMIT
