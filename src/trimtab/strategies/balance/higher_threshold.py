"""For a balancing plan with no move, find higher thresholds at which there would be moves."""

import json
import math
from collections.abc import Callable

import numpy as np

from trimtab.filters.feasible_hosts import Mask
from trimtab.search.budget import Budget
from trimtab.search.constraints import Limit
from trimtab.search.goals.overload import Overload
from trimtab.search.goals.threshold import Threshold
from trimtab.search.objective import Objective
from trimtab.search.solver import solve
from trimtab.strategies.balance.parameters import BalanceParameters
from trimtab.text import counted

_HOSTS_REPLANNED = 10_000  # In all.


def higher_threshold_advice(
    goal: Overload,
    given: BalanceParameters,
    goal_for: Callable[[list[Limit], Mask], Overload],
    budget: Budget,
) -> str:
    """A sentence. Each threshold that it names was tried by planning again."""
    tries = min(100, max(3, _HOSTS_REPLANNED // len(goal.state.hosts)))
    # Closer together near the mean, where the useful ones are.
    shares = (np.linspace(0, 1, tries + 1)[1:] ** 2).tolist()
    candidates = [tuple(_raised(each, share) for each in goal.thresholds) for share in shares]
    present = tuple(each.percent for each in goal.thresholds)
    best: tuple[int, tuple[float, ...], int] | None = None
    for percents in dict.fromkeys(percents for percents in candidates if percents != present):
        if budget.expired() or (best and not best[0]):
            break
        limits = [
            Limit(t.load, percent) for t, percent in zip(goal.thresholds, percents, strict=True)
        ]
        trial = goal_for(limits, goal.counted)
        objective = Objective(trial, trial.cost, [])
        moves = len(solve(trial.state, objective, budget.for_first_solution()).steps)
        left = sum(bool(trial.excess(host)) for host in trial.hot_at_first)
        if moves and (best is None or not left):
            best = left, percents, moves
        trial.state.restore({})
    if best is None:
        top = _setting(given, tuple(max(_hottest(t), t.percent) for t in goal.thresholds))
        return f"No move was found with a higher threshold either. With {top}, no host is hot."
    left, percents, moves = best
    result = f"leave {counted(left, 'host')} hot" if left else "clear every host"
    return f"With {_setting(given, percents)}, {counted(moves, 'move')} would {result}."


def _hottest(threshold: Threshold) -> int:
    return math.ceil(float(threshold.before.max(where=threshold.counted, initial=0)))


def _raised(threshold: Threshold, share: float) -> float:
    """This share of the way from just over the mean to just under the hottest host."""
    lowest = math.floor(max(threshold.mean, threshold.percent)) + 1
    highest = min(_hottest(threshold) - 1, 100)
    if lowest > highest:
        return threshold.percent
    return lowest + math.floor(share * (highest - lowest))


def _setting(given: BalanceParameters, percents: tuple[float, ...]) -> str:
    if not given.thresholds:
        return f"threshold={percents[0]:g}"
    return f"thresholds='{json.dumps(dict(zip(given.chosen, percents, strict=True)))}'"
