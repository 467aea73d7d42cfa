"""The order in which the improving stages run for the `Overload` goal.

Each runs only while the bound is not met.
"""

import math

import numpy as np

from trimtab.search.budget import Budget
from trimtab.search.context import SHARE_FOR_SEARCH, Search
from trimtab.search.exact.column_generation import ColumnGeneration
from trimtab.search.exact.integer_model import choices_among, solve_exactly
from trimtab.search.exact.pricing import MOVES_FOR_A_POINT, PricingProblem
from trimtab.search.goals.overload import Overload
from trimtab.search.moves.pruning import prune
from trimtab.search.stages.exchange import full_column
from trimtab.search.stages.lns import RuinAndRecreate
from trimtab.search.state import Movable

_CHOICES_SOLVED_EXACTLY = 600  # Pairs of a guest and a destination.
_CHOICES_GIVEN_TIME = 12_000
_MANY_HOSTS, _WIDESPREAD = 12, 0.07  # Room is short widely if so many, or this share, fall short.
_MOST_HOSTS_WITHOUT_ROOM = 300
_WORTH_GAINING = 0.02  # Of the excess.
_NEIGHBOURS = 5
_ANNEALING_STEPS_FOR_A_HOST, _MOST_ANNEALING_STEPS = 150_000, 20_000_000
_SECONDS_FOR_ANNEALING = 5.0  # Its first use must compile, which a shorter limit has no time for.
_LNS_STEPS_BESIDE_ANNEALING = 8_000


def improve_overload(search: Search, goal: Overload, lns: RuinAndRecreate) -> None:
    budget, hosts = search.budget, np.flatnonzero(goal.counted).tolist()
    choices, improvable = choices_among(search.state, hosts), len(goal.improvable_hosts())
    is_large = choices > _CHOICES_SOLVED_EXACTLY and not goal.bounds.is_capped
    is_widespread = improvable >= min(_MANY_HOSTS, len(hosts) * _WIDESPREAD)
    # These stages look at every host, so for one full corner they cost much and gain little.
    is_tight = 5 * improvable > len(goal.hot_at_first) and (is_widespread or budget.timed)
    has_other_room = _has_other_room(goal)
    if not budget.timed and improvable > _MOST_HOSTS_WITHOUT_ROOM and not has_other_room:
        return  # These stages would take many times as long as the first plan, and gain little.
    if not budget.timed and goal.room_left() < _WORTH_GAINING * goal.value():
        is_tight = False  # The cloud is hot nearly everywhere, so no plan can do much better.
    counts_moves = len(goal.thresholds) == 1 and goal.cost.counts_moves
    is_priced = is_large and is_tight and counts_moves and has_other_room
    if is_priced:
        _plan_by_prices(search, goal, lns, budget.part(0.7, SHARE_FOR_SEARCH))
    anneals = budget.limit >= _SECONDS_FOR_ANNEALING if budget.timed else is_tight
    annealer = None
    if anneals and is_large and not search.is_over:
        from trimtab.search.annealing.annealer import Annealer

        search.progress("annealing")
        annealer = Annealer(search, goal)
        steps = min(_ANNEALING_STEPS_FOR_A_HOST * improvable, _MOST_ANNEALING_STEPS)
        annealer.run(budget.part(0.4, SHARE_FOR_SEARCH), steps, warm=is_priced)
        # Ejection chains move the large guests that annealing finds no room for.
        if not budget.timed and lns.run(_LNS_STEPS_BESIDE_ANNEALING) and not search.is_over:
            annealer.run(budget, steps, warm=True)
    else:
        lns.run()
    most = _CHOICES_GIVEN_TIME if budget.timed else _CHOICES_SOLVED_EXACTLY
    if not search.is_over and choices <= most:
        search.is_proved = solve_exactly(search, goal, hosts, budget.part(0.6, SHARE_FOR_SEARCH))
    warm = not is_priced
    while budget.timed and not search.is_over and goal.improvable_hosts():
        if not lns.run(_LNS_STEPS_BESIDE_ANNEALING if annealer else math.inf):
            _solve_a_hard_part(search, goal)
        if annealer and not search.is_over:
            seconds = min(0.15 * budget.limit, 0.9 * budget.seconds_left(SHARE_FOR_SEARCH))
            annealer.run(Budget(max(seconds, 0)), 0, warm=warm)
            warm = not warm


def _has_other_room(goal: Overload) -> bool:
    """Whether enough hosts are far from every limit but the thresholds. Pricing knows no other."""
    state = goal.state
    if not state.moved:
        return full_column(goal) is None
    usual = np.mean([guest.demand for guest in state.moved], axis=0)
    usual[goal.scarce_columns()] = 0
    has_room = (state.free[state.open] >= 2 * usual)[:, usual > 0].all(axis=1)
    return bool(3 * has_room.sum() > len(has_room))


def _plan_by_prices(search: Search, goal: Overload, lns: RuinAndRecreate, budget: Budget) -> None:
    """Start again, since spreading guests over cool hosts has left no large gap anywhere."""
    state = search.state
    state.restore({})
    search.progress("pricing the room that is left")
    if (pricing := PricingProblem(goal, round_up=True)).is_workable:
        chosen = ColumnGeneration(pricing, budget).run()
        if not budget.expired() and (pricing := PricingProblem(goal, round_up=False)).is_workable:
            prices = ColumnGeneration(pricing, budget).prices()
            goal.bounds.tighten(pricing.least_cost(prices), MOVES_FOR_A_POINT)
        _adopt(search, chosen)
    for host in sorted(goal.hot_at_first, key=goal.urgency, reverse=True):
        if not search.is_over:
            lns.recreate(host, boldness=1.0)
    search.offer()


def _adopt(search: Search, chosen: dict[Movable, int | None]) -> None:
    """Make these moves, which know only of load, and mend whatever else they break."""
    state = search.state
    for guest, host in chosen.items():
        state.assign(guest, guest.source if host is None else host)
    for guest, host in chosen.items():
        if host is not None and state.is_feasible(host):
            continue
        if not search.single.send_tightly(guest, avoid=[guest.host]):
            mark = state.mark()
            state.assign(guest, guest.source)
            if not search.chain.sampled(guest):
                state.undo(mark)
    for host in [*state.arrivals]:
        while not state.is_feasible(host):
            state.revert(state.arrivals[host][-1])
    prune(state, search.objective)


def _solve_a_hard_part(search: Search, goal: Overload) -> None:
    """A host that is hotter than it need be, with some that have most room for its guests."""
    state, rng = search.state, search.rng
    if not (hard := [host for host in goal.improvable_hosts() if goal.excess(host)]):
        return
    host = rng.choice(hard)
    threshold = goal.worst_threshold(host)
    guests = [guest for _, row in threshold.ranked(host) if (guest := state.movable(row))]
    others = rng.choice(guests[:3]).feasible.hosts.indexes
    roomy = others[np.argsort(-threshold.free[others])[: 3 * _NEIGHBOURS]].tolist()
    hosts = sorted({host, *rng.sample(roomy, min(_NEIGHBOURS, len(roomy)))})
    seconds = min(1.0, search.budget.seconds_left(SHARE_FOR_SEARCH))
    solve_exactly(search, goal, hosts, Budget(seconds))
