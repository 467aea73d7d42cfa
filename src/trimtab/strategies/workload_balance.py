"""Bring every host under a threshold of CPU or RAM, with as few moves as can be found."""

import math
from collections.abc import Container, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from trimtab.errors import MetricsError
from trimtab.filters.reach import Mask
from trimtab.model.plan import HostLoad, Unresolved
from trimtab.planner.schedule import Relocation
from trimtab.search import loads
from trimtab.search.balance import balance
from trimtab.search.board import Piece
from trimtab.search.bound import Bound
from trimtab.search.greedy import Greedy
from trimtab.search.heat import NOISE, Goal, Heat
from trimtab.search.outlook import Outlook, Precaution, past_of
from trimtab.strategies.base import LoadLimit, MetricsWanted, Proposal, Strategy
from trimtab.strategies.heat_reasons import HotReasons, reason_for_precaution, reason_to_move
from trimtab.strategies.heat_summary import summary_of, waiting, why_no_move
from trimtab.strategies.load_warnings import load_warnings, require_samples
from trimtab.strategies.parameters import AtLeastOne, Parameters, Window, about
from trimtab.text import counted

# The load to balance, and the other resource.
_LOADS = {
    "instance_cpu_usage": (loads.measured_cpu, loads.measured_ram),
    "instance_ram_usage": (loads.measured_ram, loads.measured_cpu),
    "allocated_vcpus": (loads.allocated_vcpus, loads.allocated_ram),
    "allocated_ram": (loads.allocated_ram, loads.allocated_vcpus),
}
_DEFAULT_THRESHOLD = 25.0
_HOSTS_REPLANNED = 10_000  # In all, while looking for a threshold that would help.
_NO_HISTORY = "anticipate has nothing to go by: no guest has a history in which its load changed."


class BalanceParameters(Parameters, frozen=True, kw_only=True):
    metrics: Annotated[
        Literal["instance_cpu_usage", "instance_ram_usage", "allocated_vcpus", "allocated_ram"],
        about("instance_cpu_usage, instance_ram_usage, allocated_vcpus or allocated_ram."),
    ] = "instance_cpu_usage"
    threshold: Annotated[float, about("A host above this percentage is hot.")] = _DEFAULT_THRESHOLD
    period: Annotated[Window, about("Seconds of samples to average.")] = 300
    granularity: Annotated[Window, about("Seconds between two samples.")] = 300
    other_threshold: Annotated[
        Annotated[float, Meta(ge=1, le=10_000)] | None,
        about("Percent of the other resource that a destination may reach; null for no limit."),
    ] = 90.0
    min_gain: Annotated[
        float,
        Meta(ge=0, le=100),
        about("Points that a move must take off a host that cannot be cleared."),
    ] = 1.0
    max_migrations: Annotated[
        AtLeastOne | None, about("Keep only this many moves, the most useful ones.")
    ] = None
    sustained: Annotated[
        int,
        Meta(ge=0, le=86_400),
        about("Seconds for which a host must have been hot before it is relieved."),
    ] = 0
    anticipate: Annotated[
        bool, about("Also relieve hosts that swings like the last hour's would make hot.")
    ] = False

    def __post_init__(self) -> None:
        if self.sustained and self.anticipate:
            raise ValueError("sustained waits for overload and anticipate does not; give only one")
        if (self.sustained or self.anticipate) and self.metrics.startswith("allocated"):
            name = "sustained" if self.sustained else "anticipate"
            raise ValueError(f"{name} goes by measured load, and metrics={self.metrics} has none")
        if not 1 <= self.threshold <= 100:
            meant = f" Did you mean {100 * self.threshold:g}?" * (0.01 <= self.threshold < 1)
            raise ValueError(
                f"threshold={self.threshold:g}: expected a percentage from 1 to 100.{meant}"
            )


class WorkloadBalance(Strategy[BalanceParameters]):
    """Bring every host under a threshold of CPU or RAM, with the fewest moves."""

    name = "workload_balance"
    goal = "workload_balancing"
    parameters_type = BalanceParameters
    _threshold_advice = ""

    @classmethod
    def metrics_wanted(cls, parameters: BalanceParameters) -> MetricsWanted | None:
        if parameters.metrics.startswith("allocated"):
            return None
        need: Literal["cpu", "ram"] = "cpu" if "cpu" in parameters.metrics else "ram"
        window = parameters.period, parameters.granularity
        return MetricsWanted((need,), *window, sustained=parameters.sustained)

    @classmethod
    def for_part(cls, given: Mapping[str, Any], hosts: Container[str]) -> dict[str, Any] | None:
        return None if given["max_migrations"] else dict(given)

    def propose(self) -> Proposal:
        given = self.parameters
        heat = self._heat(self._goal())
        found = balance(heat, self.effort, given.seed, self.progress)
        sequence, precautions, warnings = self._by_history(heat, found.sequence)
        still_hot = sorted(filter(heat.is_hot, heat.hot), key=heat.excess, reverse=True)
        reasons = HotReasons(heat, self.refusals)
        unresolved = [
            Unresolved(host=heat.hosts[host].name, reason=reasons.why_hot(host))
            for host in still_hot
        ]
        ran_out = found.cut_short or self.effort.expired()
        no_move = why_no_move(proved=found.is_optimal, ran_out=ran_out)
        summary = summary_of(
            heat,
            len(sequence),
            len(still_hot),
            precautions,
            given.sustained,
            no_move,
            is_default=given.threshold == _DEFAULT_THRESHOLD,
        )
        if still_hot and not heat.moved and not ran_out and self.effort.advises:
            self._threshold_advice = self._advice(heat)
        if found.cut_short:
            warnings.append("The time limit cut the search short, before every host had its turn.")
        moves = [(piece, reason_to_move(heat, piece)) for piece in sequence]
        moves += [(each.piece, reason_for_precaution(heat, each)) for each in precautions]
        touched = {*heat.hot, *waiting(heat), *(at for p in heat.moved for at in (p.home, p.at))}
        return Proposal(
            summary,
            moves=[Relocation(piece.request, heat.hosts[piece.at], why) for piece, why in moves],
            unresolved=unresolved,
            warnings=self._load_warnings(heat) + warnings,
            metric=given.metrics,
            loads=[_host_load(heat, host) for host in sorted(touched)],
            # The bound knows nothing of precautions.
            lower_bound=None if precautions else found.lower_bound,
            optimal=None if precautions else found.is_optimal,
            efficacy=_efficacy(len(moves), int(self.in_service[self.census.host].sum())),
        )

    def load_limits(self) -> list[LoadLimit]:
        given, (load, other) = self.parameters, self._loads
        limits = [LoadLimit(load, given.threshold, "threshold", only_disabled=True)]
        if given.other_threshold:
            limits.append(LoadLimit(other, given.other_threshold, "other_threshold"))
        return limits

    def last_resort(self) -> str:
        return self._threshold_advice

    @cached_property
    def _loads(self) -> list[loads.Load]:
        return [measure(self.census) for measure in _LOADS[self.parameters.metrics]]

    def _goal(self) -> Goal:
        given, (load, other) = self.parameters, self._loads
        require_samples(self.census, load, self.in_service)
        closed = self._briefly_hot(load) if given.sustained else None
        return Goal(
            load,
            given.threshold,
            other,
            given.other_threshold or math.inf,
            self.in_service if closed is None else self.in_service & ~closed,
            given.min_gain,
            given.max_migrations or math.inf,
            mind_soft_groups=not given.ignore_soft_groups,
            closed=closed,
        )

    def _briefly_hot(self, load: loads.Load) -> Mask:
        seconds, limit = self.parameters.sustained, self.parameters.threshold + NOISE
        lowest = self.census.lowest_load(f"{load.label.lower()}_percent", seconds)
        if np.isnan(lowest[self.in_service]).any():
            raise MetricsError(
                f"sustained={seconds} needs the load of the last {seconds:,} s, which a snapshot "
                "does not hold. Give --metrics FILE.csv, or plan from the cloud."
            )
        is_over = self.census.per_host_once_landed(load.low) > limit * load.size
        return self.in_service & is_over & (lowest <= limit)

    def _by_history(
        self, heat: Heat, sequence: list[Piece]
    ) -> tuple[list[Piece], list[Precaution], list[str]]:
        """The same number of moves, chosen by peaks; any precautions; and warnings."""
        anticipate = self.parameters.anticipate
        if not (sequence or anticipate):
            return sequence, [], []
        if (past := past_of(self.census, heat.goal.load)) is None:
            return sequence, [], [_NO_HISTORY] * anticipate
        outlook = Outlook(heat, past)
        sequence = outlook.steady(sequence)
        return sequence, outlook.anticipate() if anticipate else [], []

    def _load_warnings(self, heat: Heat) -> list[str]:
        census, goal = self.census, heat.goal
        warnings = load_warnings(census, goal.load, self.in_service, picks=True)
        if (heat.hot or heat.moved) and self.parameters.other_threshold:
            warnings += load_warnings(census, goal.other, self.in_service, picks=False)
        return warnings

    def _heat(self, goal: Goal) -> Heat:
        return Heat(self.census, self.filter_manager, self.reach_index, self.held_back, goal)

    def _advice(self, heat: Heat) -> str:
        """A threshold at which planning again does find moves."""
        hottest = math.ceil(max(map(heat.percent, heat.hot)))
        lowest = math.floor(max(heat.mean, heat.goal.threshold)) + 1
        tries = min(100, max(3, _HOSTS_REPLANNED // len(heat.hosts)))
        # Closer together near the mean, where the useful ones are.
        steps = np.linspace(0, 1, tries + 1)[1:] ** 2
        thresholds = lowest + np.floor(steps * (min(hottest, 101) - 1 - lowest))
        best: tuple[int, float, int] | None = None
        for threshold in np.unique(thresholds).tolist() if lowest < min(hottest, 101) else ():
            if self.effort.expired() or (best and not best[0]):
                break
            trial = self._heat(heat.goal._replace(threshold=threshold))
            Greedy(trial, Bound(trial)).relieve_all(self.effort)
            left = sum(map(trial.is_hot, trial.hot))
            if trial.moved and (best is None or not left):
                best = left, threshold, len(trial.moved)
            trial.restore({})
        if best is None:
            return f"No threshold was found that gives a move; at threshold={hottest} none is hot."
        left, threshold, moves = best
        result = f"leave {counted(left, 'host')} hot" if left else "clear every host"
        return f"With threshold={threshold:g}, {counted(moves, 'move')} would {result}."


def _host_load(heat: Heat, host: int) -> HostLoad:
    after = max(0.0, heat.percent(host))
    return HostLoad(heat.hosts[host].name, round(heat.before.item(host), 4), round(after, 4))


def _efficacy(moves: int, guests: int) -> dict[str, float]:
    return {
        "instance_migrations_count": moves,
        "instances_count": guests,
        "live_migrations_count": 100 * moves / guests if guests else 0.0,  # Watcher's, in percent.
    }
