"""Bring every host under its thresholds, with as few moves as can be found."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from trimtab.errors import MetricsError
from trimtab.filters.feasible_hosts import Mask
from trimtab.load.forecast import Forecast
from trimtab.load.measures import MEASURED, measure
from trimtab.model.plan import HostLoad, Unresolved
from trimtab.search.constraints import Limit
from trimtab.search.goals.expected_overload import ExpectedOverload, HostForecast
from trimtab.search.goals.overload import Overload
from trimtab.search.objective import Objective
from trimtab.search.solver import Solution
from trimtab.search.state import Movable
from trimtab.search.terms.least_loaded import LeastLoaded
from trimtab.search.terms.soft_groups import SoftGroups
from trimtab.strategies.balance.capacity import capacity_warnings, thrashing_guests
from trimtab.strategies.balance.expectations import history_warnings, reason_by_forecast
from trimtab.strategies.balance.higher_threshold import higher_threshold_advice
from trimtab.strategies.balance.parameters import BalanceParameters
from trimtab.strategies.balance.reasons import HotReasons, reason_to_move
from trimtab.strategies.balance.summary import (
    memory_quality,
    summary_of,
    swap_warnings,
    why_no_move,
)
from trimtab.strategies.base import LoadLimit, MetricsWanted, Proposal
from trimtab.strategies.searching import Searching, host_loads, percents
from trimtab.strategies.wording.load_warnings import load_warnings, require_samples

_COSTS_DOUBLE = (
    "Because the cloud is nearly full, a guest that moved in the last 24 hours costs twice as "
    "much to move again."
)
_NO_HISTORY = "anticipate has nothing to go by: no guest has a history in which its load changed."


class WorkloadBalance(Searching[BalanceParameters]):
    """Bring every host under a threshold of CPU, RAM or both, with the fewest moves."""

    name = "workload_balance"
    goal = "workload_balancing"
    parameters_type = BalanceParameters
    works_in_parts = True
    _threshold_advice = ""

    @classmethod
    def metrics_wanted(cls, parameters: BalanceParameters) -> MetricsWanted | None:
        needs = tuple(MEASURED[each].reading for each in parameters.chosen if each in MEASURED)
        window = parameters.period, parameters.granularity
        if not needs:
            return None
        return MetricsWanted(
            needs, *window, sustained=parameters.sustained, profiles=parameters.anticipate
        )

    @classmethod
    def for_subcluster(
        cls, given: Mapping[str, Any], hosts: Container[str]
    ) -> dict[str, Any] | None:
        return dict(given)

    def propose(self) -> Proposal:
        given, limits = self.parameters, self._limits(self.parameters.chosen)
        for limit in limits:
            require_samples(self.table, limit.load, self.in_service)
        waiting = self._briefly_hot(limits)
        goal = self._overload(limits, self.in_service & ~waiting)
        if forecasts := self._forecasts(goal):
            return self._by_forecast(goal, forecasts)
        state, preferences = goal.state, []
        if goal.hot_at_first:
            least_loaded = [LeastLoaded(state, limit.load, limit.percent) for limit in limits]
            preferences = [*self.preferences(state, limits), least_loaded]
        found = self.solve(Objective(goal, goal.cost, preferences))
        proposal = self._proposal(goal, found, None, np.flatnonzero(waiting).tolist())
        if given.anticipate:
            proposal.warnings.append(_NO_HISTORY)
        ran_out = found.cut_short or self.budget.expired()
        if proposal.unresolved and not state.moved and not ran_out and self.budget.advises:
            self._threshold_advice = higher_threshold_advice(
                goal, given, self._overload, self.budget
            )
        return proposal

    def load_limits(self) -> list[LoadLimit]:
        given = self.parameters
        return [
            LoadLimit(measure(self.table, name), limit, given.name_of(name), name in given.chosen)
            for name, limit in (given.chosen | given.others).items()
        ]

    def last_resort(self) -> str:
        return self._threshold_advice

    def _limits(self, percentages: Mapping[str, float]) -> list[Limit]:
        return [Limit(measure(self.table, name), most) for name, most in percentages.items()]

    def _overload(self, limits: list[Limit], counted: Mask) -> Overload:
        """The goal, in a state of its own."""
        every = self._limits(self.parameters.others) + limits
        state = self.new_state(every, counted, needs_samples=[limit.load for limit in limits])
        return Overload(state, self.cost(state), limits, counted, self.parameters.min_gain)

    def _briefly_hot(self, limits: list[Limit]) -> Mask:
        """The hosts that are hot, but in no metric for as long as `sustained` asks."""
        seconds = self.parameters.sustained
        is_hot, has_been = np.zeros_like(self.in_service), np.zeros_like(self.in_service)
        for limit in limits if seconds else ():
            is_over = self.table.per_host_once_landed(limit.load.low) > limit.per_host
            is_hot |= is_over
            if kind := MEASURED.get(limit.dimension):
                lowest = self.table.lowest_load(f"{kind.reading}_percent", seconds)
                if np.isnan(lowest[self.in_service]).any():
                    raise MetricsError(
                        f"sustained={seconds} needs the load of the last {seconds:,} s, which a "
                        "snapshot does not hold. Give --metrics FILE.csv, or plan from the cloud."
                    )
                is_over &= lowest * limit.load.size > limit.per_host
            has_been |= is_over
        return self.in_service & is_hot & ~has_been

    def _forecasts(self, goal: Overload) -> list[HostForecast]:
        """One for each threshold. Empty without `anticipate`, or with no history to go by."""
        if not self.parameters.anticipate:
            return []
        forecasts = [Forecast(self.table, each.load) for each in goal.thresholds]
        if not any(each.has_history for each in forecasts):
            return []
        pairs = zip(goal.thresholds, forecasts, strict=True)
        return [HostForecast(goal.state, *pair) for pair in pairs]

    def _by_forecast(self, goal: Overload, forecasts: list[HostForecast]) -> Proposal:
        given, cost = self.parameters, goal.cost
        soft_groups = None if given.ignore_soft_groups else SoftGroups(goal.state)
        prices = given.move_cost * cost.amounts / cost.amounts.mean()
        costlier = thrashing_guests(goal, forecasts)
        prices[costlier] *= 2
        expected = ExpectedOverload(goal, forecasts, prices, soft_groups)
        preferences = self.preferences(goal.state) if expected.worst_hosts() else []
        found = self.solve(Objective(expected, cost, preferences))
        proposal = self._proposal(goal, found, expected, [])
        proposal.warnings += history_warnings(expected)
        if not goal.state.may_add_move() and expected.worst_hosts():
            proposal.summary += (
                f" The plan stops at max_migrations={given.max_migrations}, "
                "and more moves may be worth their cost."
            )
        if costlier:
            proposal.warnings.append(_COSTS_DOUBLE)
        return proposal

    def _proposal(
        self, goal: Overload, found: Solution, expected: ExpectedOverload | None, waiting: list[int]
    ) -> Proposal:
        state, given, hot = goal.state, self.parameters, set(goal.hot_at_first)
        early = [guest for guest in state.moved if guest.source not in hot] if expected else []

        def reason(guest: Movable) -> str:
            return reason_by_forecast(expected, guest) if expected else reason_to_move(goal, guest)

        still_hot = sorted(filter(goal.excess, goal.hot_at_first), key=goal.excess, reverse=True)
        reasons = HotReasons(goal, given, self.refusals, self.budget, by_forecast=bool(expected))
        ran_out = found.cut_short or self.budget.expired()
        no_move = why_no_move(
            proved=found.is_optimal and not expected, ran_out=ran_out, by_forecast=bool(expected)
        )
        loads = self._loads(goal, sorted({*goal.hot_at_first, *waiting, *state.touched()}))
        moves = len(found.steps)
        proposal = Proposal(
            summary_of(goal, given, moves - len(early), early, waiting, no_move),
            moves=self.relocations(found.steps, reason),
            unresolved=[
                Unresolved(host=state.hosts[host].name, reason=reasons.why_hot(host))
                for host in still_hot
            ],
            warnings=[
                *capacity_warnings(goal, expected.metrics if expected else ()),
                *self._load_warnings(goal),
                *swap_warnings(goal, found.steps),
                *self.parking_warnings(found.steps),
            ],
            metric=given.metrics,
            loads=loads.pop(given.metrics),
            other_loads=loads,
            efficacy=_efficacy(moves, int(self.in_service[self.table.host].sum())),
        )
        if found.cut_short:
            proposal.warnings.append(
                "The time limit cut the search short, before every host had its turn."
            )
        if not expected:  # The bounds know nothing of forecasts.
            proposal.optimal = found.is_optimal
            fewest = goal.bounds.fewest_moves(found.score.undone)
            proposal.lower_bound = moves if found.is_optimal else min(fewest, moves)
            if given.minimize != "moves" and not found.is_optimal:
                least = goal.bounds.least_cost(found.score.undone)
                proposal.quality = memory_quality(least, bool(still_hot), given.minimize)
        return proposal

    def _loads(self, goal: Overload, hosts: list[int]) -> dict[str, list[HostLoad]]:
        return {
            each.load.metric: host_loads(goal.state, *percents(goal.state, each.load), hosts)
            for each in goal.thresholds
        }

    def _load_warnings(self, goal: Overload) -> list[str]:
        given, warnings = self.parameters, []
        others = given.others if goal.hot_at_first or goal.state.moved else {}
        for metric in (*given.chosen, *others):
            load = measure(self.table, metric)
            warnings += load_warnings(
                self.table, load, self.in_service, picks=metric in given.chosen
            )
        return warnings


def _efficacy(moves: int, guests: int) -> dict[str, float]:
    return {
        "instance_migrations_count": moves,
        "instances_count": guests,
        "live_migrations_count": 100 * moves / guests if guests else 0.0,  # Watcher's, in percent.
    }
