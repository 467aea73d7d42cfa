"""Say why each move is made, and why each host that stays hot does."""

from collections.abc import Callable

import numpy as np

from trimtab.filters.base import Refusal
from trimtab.filters.feasible_hosts import Indexes
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.search.budget import Budget
from trimtab.search.goals.overload import Overload
from trimtab.search.goals.threshold import Threshold
from trimtab.search.state import Movable
from trimtab.strategies.balance.parameters import BalanceParameters
from trimtab.strategies.wording.causes import cannot_move
from trimtab.strategies.wording.refusals import identified, worded
from trimtab.text import counted, listed

_GUESTS_EXPLAINED = 3
_NEAR_MISSES_WEIGHED = 3
_HOSTS_EXPLAINED_PAST_THE_TIME = 100


def reason_to_move(goal: Overload, guest: Movable) -> str:
    state, source = goal.state, guest.source
    name = state.hosts[source].name
    ending = f"leaves {state.hosts[guest.host].name} at {_levels(goal, guest.host)}"
    relieved = [
        t for t in goal.thresholds if t.hot_at_first[source] and t.points(guest.row, source)
    ]
    if not relieved:
        awaited = listed(other.request.instance.label for other in state.arrivals[source])
        return f"Makes room on {name} for {awaited or 'a later move'}. The whole plan {ending}."
    each = max(relieved, key=lambda threshold: threshold.points(guest.row, source))
    return (
        f"Takes {each.points(guest.row, source):.1f} points off {name}. "
        f"The whole plan takes {name} {load_change(goal, each, source)}, and {ending}."
    )


def load_change(goal: Overload, threshold: Threshold, host: int) -> str:
    """Such as `from 90.0% to 75.0%`, with the metric's name if there are several."""
    return f"from {threshold.before[host]:.1f}% to {_levels(goal, host, [threshold])}"


def _unit(goal: Overload, threshold: Threshold) -> str:
    return f" {threshold.load.label}" if len(goal.thresholds) > 1 else ""


def _levels(goal: Overload, host: int, thresholds: list[Threshold] | None = None) -> str:
    shown = thresholds or goal.thresholds
    return " and ".join(f"{max(t.percent_of(host), 0):.1f}%{_unit(goal, t)}" for t in shown)


class HotReasons:
    """Explains the hosts that stay hot, by what holds their busiest guests."""

    def __init__(
        self,
        goal: Overload,
        given: BalanceParameters,
        refusals: Callable[[Request, HostState], list[Refusal]],
        budget: Budget,
        *,
        by_forecast: bool = False,
    ) -> None:
        self._by_forecast = by_forecast
        self._goal, self._state, self._given = goal, goal.state, given
        self._refusals, self._budget, self._explained = refusals, budget, 0
        usable = np.flatnonzero(goal.counted)
        self._roomiest = {
            t: usable[np.argsort(-t.free[usable], kind="stable")] for t in goal.thresholds
        }
        self._lack = {each: -each.free[hosts] for each, hosts in self._roomiest.items()}

    def why_hot(self, host: int) -> str:
        goal, state, threshold = self._goal, self._state, self._goal.worst_threshold(host)
        over = [each for each in goal.thresholds if each.excess(host)]
        opening = f"{state.hosts[host].name} stays at {_levels(goal, host, over)}"
        self._explained += 1
        if self._explained > _HOSTS_EXPLAINED_PAST_THE_TIME and self._budget.expired():
            return f"{opening}. The time limit was reached before the cause was found."
        gone = {guest.row for guest in state.departures[host]}
        left = [(load, row) for load, row in threshold.ranked(host) if row not in gone]
        useful = [
            row
            for load, row in left
            if self._by_forecast or goal.is_worthwhile(row, host) or load >= threshold.over[host]
        ]
        by_cause: dict[str, list[str]] = {}
        for row in useful[:_GUESTS_EXPLAINED]:
            share = f"{threshold.points(row, host):.1f}% of the host's {threshold.load.label}"
            guest = f"{identified(state.table.guests[row])} ({share})"
            by_cause.setdefault(self._why_it_stays(row, threshold), []).append(guest)
        causes = cannot_move(by_cause)
        if len(useful) > _GUESTS_EXPLAINED:
            rest = counted(len(useful) - _GUESTS_EXPLAINED, "smaller guest")
            causes.append(f"Cannot move {rest} either.")
        elif len(left) > len(useful):
            small = counted(len(left) - len(useful), "small guest")
            gain = f"each move would lower the load by less than min_gain={goal.min_gain:g}"
            causes += cannot_move({gain: [small]})
        return f"{opening}. {' '.join(causes) or 'Cannot move a guest that is arriving.'}"

    def _why_it_stays(self, row: int, threshold: Threshold) -> str:
        state = self._state
        if (guest := state.movable(row)) is None:
            if refusals := state.why_fixed(row):
                return worded(refusals[0])
            unknown = (each.load.label for each in self._goal.thresholds if each.load.unknown[row])
            return f"its {' and '.join(unknown)} load is unknown"
        load, feasible = guest.demand[threshold.column], guest.feasible.hosts
        allowed = len(feasible.indexes) - int(feasible.mask[guest.source])
        count = np.searchsorted(self._lack[threshold], -load, side="right")
        roomy = self._roomiest[threshold][:count]
        if len(inside := roomy[feasible.mask[roomy]]):
            return self._why_not_any(guest, inside)
        crowded = (
            f"the rules allow {counted(allowed, 'other host')}, and the move would put "
            f"{'each of them' if allowed > 1 else 'that host'} over the"
            f"{_unit(self._goal, threshold)} threshold"
        )
        if not len(roomy):
            return crowded if allowed else "no other host is in service with room for it"
        opening = crowded if allowed else "the rules allow no other host"
        return f"{opening}. {self._why_not_any(guest, roomy)}"

    def _why_not_any(self, guest: Movable, roomy: Indexes) -> str:
        """By the host that comes closest to taking it."""
        state, found = self._state, []
        for host in roomy[:_NEAR_MISSES_WEIGHED].tolist():
            found.append((self._faults(guest, host), host))
            if not found[-1][0]:
                break
        faults, host = min(found, key=lambda entry: len(entry[0]))
        if not faults and not state.may_add_move():
            return f"max_migrations={self._given.max_migrations} is reached"
        if not faults and self._by_forecast:
            faults = [
                "by the forecast the move saves less than it costs "
                f"(move_cost={self._given.move_cost:g})"
            ]
        fault = faults[0] if faults else "the search stopped before trying it"
        return f"{state.hosts[host].name} would stay under the threshold, but {fault}"

    def _faults(self, guest: Movable, host: int) -> list[str]:
        state = self._state
        faults = [worded(each) for each in self._refusals(guest.request, state.hosts[host])]
        for limit in state.constraints.limits:
            column, load = state.dimensions.column[limit.dimension], limit.load
            if state.free[host, column] < guest.required[column]:
                is_unsure = load.unknown[guest.row] or load.unknown[state.table.rows_on(host)].any()
                unknown = " if unmeasured guests are fully busy" if is_unsure else ""
                parameter = self._given.name_of(limit.dimension)
                faults.append(
                    f"its {load.label} would pass {limit.percent:g}%{unknown} ({parameter})"
                )
        return faults
