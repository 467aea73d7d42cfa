"""The order in which the improving stages run for the `Overload` goal.

Each runs only while the bound is not met.
"""

import numpy as np

from trimtab.search.budget import Budget
from trimtab.search.context import SHARE_FOR_SEARCH, Search
from trimtab.search.exact.column_generation import ColumnGeneration
from trimtab.search.exact.integer_model import choices_among, solve_exactly
from trimtab.search.exact.pricing import MOVES_FOR_A_POINT, PricingProblem
from trimtab.search.goals.overload import Overload
from trimtab.search.moves.pruning import prune
from trimtab.search.stages.lns import RuinAndRecreate
from trimtab.search.state import Movable

_CHOICES_SOLVED_EXACTLY = 600  # Pairs of a guest and a destination.
_CHOICES_GIVEN_TIME = 12_000
_MANY_HOSTS, _WIDESPREAD = 12, 0.07  # Room is short widely if so many, or this share, fall short.
_NEIGHBOURS = 5
_ANNEALING_STEPS_FOR_A_HOST, _MOST_ANNEALING_STEPS = 100_000, 20_000_000
_LNS_STEPS_AFTER_ANNEALING = 5_000


def improve_overload(search: Search, goal: Overload, lns: RuinAndRecreate) -> None:
    budget, hosts = search.budget, np.flatnonzero(goal.counted).tolist()
    choices, improvable = choices_among(search.state, hosts), len(goal.improvable_hosts())
    is_large = choices > _CHOICES_SOLVED_EXACTLY and not goal.bounds.is_capped
    is_widespread = improvable >= min(_MANY_HOSTS, len(hosts) * _WIDESPREAD)
    # Pricing looks at every host, so for one full corner it costs much and gains little.
    is_tight = 5 * improvable > len(goal.hot_at_first) and (is_widespread or budget.timed)
    if is_large and is_tight and len(goal.thresholds) == 1 and goal.cost.unit == "moves":
        _plan_by_prices(search, goal, lns, budget.part(0.3, SHARE_FOR_SEARCH))
    if is_large and (is_tight or budget.timed) and not search.is_over:
        from trimtab.search.annealing.annealer import Annealer

        steps = min(_ANNEALING_STEPS_FOR_A_HOST * improvable, _MOST_ANNEALING_STEPS)
        Annealer(search, goal).run(budget.part(0.9, SHARE_FOR_SEARCH), steps)
        lns.run(_LNS_STEPS_AFTER_ANNEALING)
    else:
        lns.run()
    most = _CHOICES_GIVEN_TIME if budget.timed else _CHOICES_SOLVED_EXACTLY
    if not search.is_over and choices <= most:
        search.is_proved = solve_exactly(search, goal, hosts, budget.part(0.6, SHARE_FOR_SEARCH))
    while budget.timed and not search.is_over and goal.improvable_hosts():
        if not lns.run():
            _solve_a_hard_part(search, goal)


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
