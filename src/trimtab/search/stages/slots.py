"""The order in which the improving stages run for the `MissingSlots` goal."""

import numpy as np

from trimtab.search.context import SHARE_FOR_SEARCH, Search
from trimtab.search.exact.integer_model import choices_among, solve_exactly
from trimtab.search.goals.missing_slots import MissingSlots
from trimtab.search.stages.clearing import clear_cheapest_first
from trimtab.search.stages.lns import RuinAndRecreate

_CHOICES_SOLVED_EXACTLY = 600  # Pairs of a guest and a destination.
_CHOICES_GIVEN_TIME = 12_000
_MOST_STEPS = 20_000  # With no time limit.


def improve_slots(search: Search, goal: MissingSlots, lns: RuinAndRecreate) -> None:
    budget, hosts = search.budget, np.flatnonzero(search.state.open).tolist()

    def ruin_and_recreate() -> None:
        lns.run(_MOST_STEPS)
        clear_cheapest_first(search)  # It may have saved moves, which the cap then allows.
        search.offer()

    ruin_and_recreate()
    most = _CHOICES_GIVEN_TIME if budget.timed else _CHOICES_SOLVED_EXACTLY
    if not search.is_over and choices_among(search.state, hosts) <= most:
        search.is_proved = solve_exactly(search, goal, hosts, budget.part(0.8, SHARE_FOR_SEARCH))
    while budget.timed and not search.is_over and goal.improvable_hosts():
        ruin_and_recreate()
