"""Bring the spread of the hosts' load under thresholds, with few moves."""

import math
from dataclasses import replace

import numpy as np

from trimtab.errors import InputError
from trimtab.load.measures import MEASURED, Load, measure, measured_with
from trimtab.search.constraints import Limit
from trimtab.search.goals.imbalance import BalanceTarget, Imbalance
from trimtab.search.objective import Objective
from trimtab.strategies.base import LoadLimit, MetricsWanted, Proposal
from trimtab.strategies.parameters import without_effect
from trimtab.strategies.searching import Searching, host_loads
from trimtab.strategies.stabilize.parameters import (
    GRANULARITY,
    PERIOD,
    StabilizationParameters,
    Thresholds,
)
from trimtab.strategies.stabilize.reasons import reason_to_move, summary, why_uneven
from trimtab.strategies.wording.load_warnings import load_warnings, require_samples

_IGNORED = ("host_choice", "retry_count", "instance_metrics", "aggregation_method")
_WITHOUT_TELEMETRY = "use -p metrics=allocated_vcpus or -p metrics=allocated_ram."


class WorkloadStabilization(Searching[StabilizationParameters]):
    """Bring the standard deviation of the hosts' measured or allocated load under thresholds."""

    name = "workload_stabilization"
    goal = "workload_balancing"
    parameters_type = StabilizationParameters
    works_in_parts = True

    @classmethod
    def metrics_wanted(cls, parameters: StabilizationParameters) -> MetricsWanted:
        needs = tuple(MEASURED[each].reading for each in parameters.chosen if each in MEASURED)
        # Watcher allows 0 for both, which can only stand for the default.
        window = parameters.periods.instance or PERIOD, parameters.granularity or GRANULARITY
        return MetricsWanted(needs, *window, dispensable=not needs)

    def propose(self) -> Proposal:
        given, table = self.parameters, self.table
        if not any(map(given.weight_of, given.chosen)):  # Watcher stores such an audit too.
            raise InputError("parameter weights: at least one of `metrics` needs a weight above 0")
        targets = [
            BalanceTarget(measure(table, name), given.threshold_of(name), given.weight_of(name))
            for name in given.chosen
        ]
        for target in targets:
            require_samples(table, target.load, self.in_service, otherwise=_WITHOUT_TELEMETRY)
        state = self.new_state(self._ceilings(), needs_samples=[each.load for each in targets])
        goal = Imbalance(state, targets, self.in_service)
        before, levels = goal.deviations, 100 * goal.levels
        found = self.solve(Objective(goal, self.cost(state), self.preferences(state)))
        loads = {
            name: host_loads(state, first, 100 * np.maximum(last, 0), state.touched())
            for name, first, last in zip(given.chosen, levels, goal.levels, strict=True)
        }
        moves, guests = len(found.steps), int(self.in_service[table.host].sum())
        weights = [target.weight for target in targets]
        headline = summary(goal, before)
        if given.thresholds == Thresholds():
            headline += " These are the default thresholds."
        return Proposal(
            headline,
            moves=self.relocations(found.steps, lambda guest: reason_to_move(goal, guest)),
            unresolved=why_uneven(goal, self.refusals, finished=not found.cut_short),
            warnings=self._warnings(cut_short=found.cut_short) + self.parking_warnings(found.steps),
            metric=given.chosen[0],
            loads=loads.pop(given.chosen[0]),
            other_loads=loads,
            efficacy={
                "instance_migrations_count": moves,
                "instances_count": guests,
                "standard_deviation_before_audit": float(before @ weights),
                "standard_deviation_after_audit": float(goal.deviations @ weights),
                "live_migrations_count": 100 * moves / guests if guests else 0.0,
            },
        )

    def load_limits(self) -> list[LoadLimit]:
        """The deviation leaves disabled hosts out, so name any that is that far above the mean."""
        limits = super().load_limits()
        for name in self.parameters.chosen:
            load = measure(self.table, name)
            percent = math.ceil(self._mean(load) + 100 * self.parameters.threshold_of(name))
            limits.append(LoadLimit(load, percent, only_disabled=True))
        return limits

    def _mean(self, load: Load) -> float:
        used = self.table.per_host(load.low) + load.overhead
        return float(used[self.in_service].sum() / max(load.size[self.in_service].sum(), 1e-9))

    @property
    def _is_by_allocation(self) -> bool:
        return MEASURED.keys().isdisjoint(self.parameters.chosen)

    def _ceilings(self) -> list[Limit]:
        """A metric that is being evened out may always rise to its mean."""
        if (ceiling := self.parameters.ceiling) is None:
            return []
        limits = []
        for metric in measured_with(self.parameters.chosen):
            load, mean = measure(self.table, metric), 0.0
            if metric in self.parameters.chosen:
                mean = self._mean(load)
            elif self._is_by_allocation and not load.is_mostly_known:
                load = replace(load, high=load.low)  # A cloud with no telemetry can be evened out.
            limits.append(Limit(load, max(ceiling, mean)))
        return limits

    def _warnings(self, *, cut_short: bool) -> list[str]:
        given, warnings = self.parameters, without_effect(self.parameters, *_IGNORED)
        for metric in measured_with(self.parameters.chosen):
            load = measure(self.table, metric)
            if load.is_mostly_known or not self._is_by_allocation:
                picks = metric in given.chosen
                warnings += load_warnings(self.table, load, self.in_service, picks=picks)
            elif given.ceiling and load.unknown.any():
                warnings.append(
                    f"Most guests have no {load.label} samples, so ceiling counts only the others."
                )
        warnings += [
            f"thresholds.{metric} has no effect, because `metrics` does not name that metric."
            for metric in given.unused_thresholds
        ]
        if cut_short:
            warnings.append("The time limit cut the search short.")
        return warnings
