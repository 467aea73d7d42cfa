"""The cheapest set of guests whose loads add up to a need: a minimum knapsack problem."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

_MOST_STATES = 400


class Cover(NamedTuple):
    """A set of items, by their positions in order."""

    items: tuple[int, ...]
    cost: float
    is_cheapest: bool  # False if there were too many sets to be sure.


def cheapest_cover(loads: Sequence[float], costs: Sequence[float], need: float) -> Cover | None:
    """None if all the loads together are too little. They must be positive and sorted, largest
    first.

    This is dynamic programming over the sets that no other beats in both cost and load.
    """
    sums = list(accumulate(loads))
    if not sums or sums[-1] < need:
        return None
    count = next(number for number, total in enumerate(sums, 1) if total >= need)
    best, best_cost = tuple(range(count)), math.fsum(costs[:count])
    least_cost, is_cheapest = min(costs), True
    states: list[tuple[float, float, tuple[int, ...]]] = [(0.0, need, ())]  # Cost, need, items.
    for item, (load, cost) in enumerate(zip(loads, costs, strict=True)):
        rest, merged = sums[-1] - sums[item] + load, []
        for spent, left, items in states:
            if (
                left > rest + 1e-9
                or spent + math.ceil(left / load - 1e-9) * least_cost >= best_cost
            ):
                continue
            merged.append((spent, left, items))
            if left > load:
                merged.append((spent + cost, left - load, (*items, item)))
            elif spent + cost < best_cost:
                best, best_cost = (*items, item), spent + cost
        states = []
        for state in sorted(merged):
            if not states or state[1] < states[-1][1]:
                states.append(state)
        if not states:
            break
        if len(states) > _MOST_STATES:
            states, is_cheapest = states[::2], False
    return Cover(best, best_cost, is_cheapest)
