"""The one driver: build a plan, improve it while a bound says that may help, and break its ties."""

from typing import NamedTuple

from trimtab.search.budget import Budget
from trimtab.search.context import Search
from trimtab.search.goals.hosts_in_use import HostsInUse
from trimtab.search.goals.missing_slots import MissingSlots
from trimtab.search.goals.overload import Overload
from trimtab.search.objective import Objective, Score
from trimtab.search.sequencing import Step
from trimtab.search.stages.greedy import construct, relieve_hosts
from trimtab.search.stages.polish import polish
from trimtab.search.state import Assignment
from trimtab.text import Progress, no_progress


class Solution(NamedTuple):
    """A plan's migrations, in an order that is legal one after another."""

    steps: list[Step]
    score: Score  # Without the moves for later goals.
    is_optimal: bool
    cut_short: bool  # The time ran out before the first plan was complete.


def solve(
    state: Assignment,
    objective: Objective,
    budget: Budget,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Solution:
    """Leaves the plan's moves in the state."""
    goal = objective.goal
    at_first = objective.without_history() if goal.defers_history else objective
    search = Search(state, at_first, budget, seed, progress)
    if isinstance(goal, HostsInUse):
        from trimtab.search.stages.free_hosts import free_hosts

        free_hosts(search, goal)
    else:
        construct(search)
        packed, first = search.placement.packed, search.layout
        if not (budget.first_solution or search.is_over) and goal.improvable_hosts():
            _improve(search)
            packed |= {guest for guest in state.moved if first.get(guest) != guest.host}
        polish(search, packed)
        if search.layout != first and not search.is_over and goal.improvable_hosts():
            relieve_hosts(search, goal)  # Other destinations may have left room for one more move.
            search.offer()
    if at_first is not objective:
        search.prefer(objective)
        polish(search, set(state.moved))
    if wanted := [guest for guest in goal.wanted_order() if guest.moved]:
        state.reorder(wanted)
        search.offer()
    steps, main_moves = search.steps, len(state.moved)
    state.constraints = state.constraints._replace(
        max_moves=state.constraints.max_moves - sum(step.parks for step in steps)
    )
    for later in objective.later:
        relieve_hosts(search, later)
    steps = steps + [Step(g, g.request, g.host) for g in list(state.moved)[main_moves:]]
    cut_short = search.cut_short or search.placement.cut_short
    return Solution(steps, search.score, search.is_optimal, cut_short)


def _improve(search: Search) -> None:
    # Most plans meet their bound at once, and need not import these.
    from trimtab.search.stages.lns import RuinAndRecreate
    from trimtab.search.stages.overload import improve_overload
    from trimtab.search.stages.slots import improve_slots

    lns = RuinAndRecreate(search)
    if isinstance(search.goal, Overload):
        improve_overload(search, search.goal, lns)
        return
    if isinstance(search.goal, MissingSlots):
        improve_slots(search, search.goal, lns)
        return
    lns.run()
    while search.budget.timed and not search.is_over and search.goal.improvable_hosts():
        lns.run()
