"""Say what a stabilization achieves, why each move is made, and why the load stays uneven."""

from collections.abc import Callable

import numpy as np

from trimtab.filters.base import Refusal
from trimtab.load.guest_table import Floats
from trimtab.model.host_state import HostState
from trimtab.model.plan import Unresolved
from trimtab.model.request import Request
from trimtab.search.goals.imbalance import Imbalance
from trimtab.search.state import Movable
from trimtab.strategies.wording.causes import cannot_move
from trimtab.strategies.wording.refusals import identified, worded
from trimtab.text import counted

Refusals = Callable[[Request, HostState], list[Refusal]]

_HOSTS_EXPLAINED = 5
_GUESTS_EXPLAINED = 3
_OUT_OF_TIME = "The time limit ended the search."


def summary(goal: Imbalance, before: Floats) -> str:
    moves, parts = len(goal.state.moved), []
    for number, target in enumerate(goal.targets):
        start = f"from {before[number]:.3f} to " if moves else "is "
        side = "over" if goal.is_over(number) else "within"
        figure = f"{start}{goal.deviations[number]:.3f} ({side} {target.threshold:g})"
        parts.append(f"of {target.load.label} load {figure}")
    if not moves:
        return f"The standard deviation {', and '.join(parts)}."
    verb = "takes" if moves == 1 else "take"
    return f"{counted(moves, 'move')} {verb} the standard deviation {', and '.join(parts)}."


def reason_to_move(goal: Imbalance, guest: Movable) -> str:
    def ending(host: int) -> str:
        levels = zip(goal.targets, np.maximum(goal.levels[:, host], 0), strict=True)
        return " and ".join(f"{100 * level:.1f}% {target.load.label}" for target, level in levels)

    source, destination = guest.request.source.name, goal.state.hosts[guest.host].name
    return (
        f"Evens out the load. The whole plan leaves {source} at {ending(guest.source)}. "
        f"It leaves {destination} at {ending(guest.host)}."
    )


def why_uneven(goal: Imbalance, refusals: Refusals, *, finished: bool) -> list[Unresolved]:
    """For each metric that stays over its threshold, the hosts furthest above the mean."""
    found, hosts = [], np.flatnonzero(goal.counted)
    for number in filter(goal.is_over, range(len(goal.targets))):
        levels, label = goal.levels[number], goal.targets[number].load.label
        mean = levels[hosts].mean()
        busy = hosts[levels[hosts] >= min(mean + goal.deviations[number], levels[hosts].max())]
        for host in busy[np.argsort(-levels[busy], kind="stable")][:_HOSTS_EXPLAINED].tolist():
            name = goal.state.hosts[host].name
            cause = _causes(goal, number, host, refusals) if finished else _OUT_OF_TIME
            figures = f"{100 * levels[host]:.1f}% {label}, and the mean is {100 * mean:.1f}%"
            found.append(Unresolved(host=name, reason=f"{name} stays at {figures}. {cause}"))
    return found


def _causes(goal: Imbalance, target: int, host: int, refusals: Refusals) -> str:
    state = goal.state
    if not state.may_add_move():
        return f"The plan stops at max_migrations={state.constraints.max_moves}."
    gone = {guest.row for guest in state.departures[host]}
    rows = [row for row in state.table.rows_on(host).tolist() if row not in gone]
    rows.sort(key=lambda row: -goal.amounts[target, row])
    by_cause: dict[str, list[str]] = {}
    for row in rows[:_GUESTS_EXPLAINED]:
        cause = _why_it_stays(goal, row, refusals)
        by_cause.setdefault(cause, []).append(identified(state.table.guests[row]))
    return " ".join(cannot_move(by_cause)) or "Cannot move a guest that is arriving."


def _why_it_stays(goal: Imbalance, row: int, refusals: Refusals) -> str:
    """By the host on which it would do most good."""
    state, hosts = goal.state, np.flatnonzero(goal.counted)
    if (guest := state.movable(row)) is None:
        refused = state.why_fixed(row)
        return worded(refused[0]) if refused else "its load is unknown"
    gains = goal.gains(guest, hosts)
    if gains.max() <= 0:
        return "moving it would hardly even out the load"
    best = state.hosts[hosts[gains.argmax()]]
    if refused := refusals(guest.request, best):
        fault = worded(refused[0])
    elif not state.has_room(guest, best.index):
        fault = "its CPU or RAM use would pass the ceiling"
    else:
        fault = "the search stopped before trying it"
    return f"{best.name} is the best destination, but {fault}"
