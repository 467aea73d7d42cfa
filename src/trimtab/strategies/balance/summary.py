"""What a balancing plan achieves, in a sentence or two."""

from collections import defaultdict

import numpy as np

from trimtab.search.constraints import NOISE
from trimtab.search.goals.overload import Overload
from trimtab.search.sequencing import Step
from trimtab.search.state import Movable
from trimtab.strategies.balance.parameters import DEFAULT_THRESHOLD, BalanceParameters
from trimtab.text import counted, listed


def why_no_move(*, proved: bool, ran_out: bool, by_forecast: bool) -> str:
    if proved:
        return "no move helps"
    if ran_out:
        return "the time limit ended the search before it found a move"
    if by_forecast:
        return "no move was found that would save more than move_cost"
    return "the search found no move that helps"


def memory_quality(least_mb: float, leaves_hot: bool, unit: str) -> str:
    what = "RAM" if unit == "ram" else unit
    if leaves_hot or not least_mb:
        return f"The plan is not proved to copy the least {what} possible."
    return f"No plan can copy less than {least_mb / 1024:,.1f} GiB of {what}."


def swap_warnings(goal: Overload, steps: list[Step]) -> list[str]:
    """Names the hosts that take a guest while they are still too busy for it."""
    state, crowded = goal.state, dict[int, None]()
    for each in goal.thresholds:
        added: defaultdict[int, float] = defaultdict(float)
        for step in steps:
            load, host = each.load.low.item(step.guest.row), step.destination
            added[step.request.source.index] -= load
            added[host] += load
            if (
                not step.parks
                and each.before[host] + added[host] / each.size[host] > each.percent + 1e-6
            ):
                crowded[host] = None
    if not crowded:
        return []
    names = listed(state.hosts[host].name for host in crowded)
    return [f"The plan swaps guests. Until a later move, that takes {names} over the threshold."]


def summary_of(
    goal: Overload,
    given: BalanceParameters,
    moves: int,
    precautions: list[Movable],
    waiting: list[int],
    no_move: str,
) -> str:
    """`waiting` are the hosts that are over a threshold, but have not been for long enough."""
    thresholds, hot = goal.thresholds, goal.hot_at_first
    limits = [each.label for each in thresholds]
    means = " and ".join(f"{each.mean:.1f}%" for each in thresholds)
    mean = f"the mean is {means}" if len(thresholds) == 1 else f"the means are {means}"
    note = ""
    if not given.thresholds and given.threshold == DEFAULT_THRESHOLD:
        note = f" (the default threshold; {mean})"
    elif hot and not moves:
        note = f" ({mean})"
    over, under = " or ".join(limits) + note, " and ".join(limits) + note
    sentences = []
    if moves:
        sentences.append(_relief(goal, under, moves))
    elif hot:
        verb = "is" if len(hot) == 1 else "are"
        sentences.append(f"{counted(len(hot), 'host')} {verb} over {over}, and {no_move}.")
    elif not waiting:
        sentences.append(_all_clear(goal, over))
    if waiting:
        names = listed((goal.state.hosts[host].name for host in waiting), 3)
        verb, has = ("is", "has") if len(waiting) == 1 else ("are", "have")
        sentences.append(
            f"{counted(len(waiting), 'host')} ({names}) {verb} over {over}, but {has} "
            f"not been seen so for {given.sustained:,} s yet."
        )
    if precautions:
        hosts = counted(len({guest.source for guest in precautions}), "host")
        count = counted(len(precautions), "more move" if moves else "move")
        verb = "relieves" if len(precautions) == 1 else "relieve"
        sentences.append(f"{count} {verb} {hosts} that may soon be hot.")
    return " ".join(sentences)


def _all_clear(goal: Overload, limit: str) -> str:
    unknown = np.logical_or.reduce([each.load.unknown for each in goal.thresholds])
    if count := int((unknown & goal.counted[goal.state.table.host]).sum()):
        return f"No host is known to be over {limit}, with {counted(count, 'guest')} unmeasured."
    others_over = any((each.before > each.percent + NOISE).any() for each in goal.thresholds)
    among = " in service and in the scope" if others_over else ""
    return f"No host{among} is over {limit}."


def _relief(goal: Overload, limit: str, count: int) -> str:
    hot = len(goal.hot_at_first)
    opening = f"{counted(count, 'move')} {'brings' if count == 1 else 'bring'}"
    if not (still_hot := sum(bool(goal.excess(host)) for host in goal.hot_at_first)):
        return f"{opening} {'all ' if hot > 1 else ''}{counted(hot, 'hot host')} under {limit}."
    return (
        f"{opening} {hot - still_hot:,} of {counted(hot, 'hot host')} under {limit}; "
        f"{still_hot:,} {'stays' if still_hot == 1 else 'stay'} hot."
    )
