"""Bring the spread of the hosts' CPU and RAM load under thresholds, with few moves."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from trimtab.errors import InputError
from trimtab.model.plan import HostLoad
from trimtab.planner.schedule import Relocation
from trimtab.search import loads
from trimtab.search.board import Board, Ceiling
from trimtab.search.loads import Load
from trimtab.search.spread import Aim, Spread
from trimtab.strategies.base import MetricsWanted, Proposal, Strategy
from trimtab.strategies.load_warnings import load_warnings, require_samples
from trimtab.strategies.parameters import (
    AtLeastOne,
    Parameters,
    Seconds,
    about,
    without_effect,
)
from trimtab.strategies.spread_reasons import reason_to_move, summary, why_uneven
from trimtab.strategies.watcher_parameters import Aggregation, Section

Metric = Literal["instance_cpu_usage", "instance_ram_usage"]
_Deviation = Annotated[float, Meta(ge=0, le=1)]
_Weight = Annotated[float, Meta(ge=0, le=10**6)]
_PERIOD, _GRANULARITY = 720, 300
_IGNORED = ("host_choice", "retry_count", "instance_metrics", "aggregation_method")


class Thresholds(Section, frozen=True):
    instance_cpu_usage: _Deviation = 0.1
    instance_ram_usage: _Deviation = 0.1


class Weights(Section, frozen=True):
    instance_cpu_usage_weight: _Weight = 1.0
    instance_ram_usage_weight: _Weight = 1.0


class HostMetrics(Section, frozen=True, forbid_unknown_fields=False):
    """Watcher takes any keys here."""

    instance_cpu_usage: str = "host_cpu_usage"
    instance_ram_usage: str = "host_ram_usage"


class Periods(Section, frozen=True):
    instance: Seconds = _PERIOD
    compute_node: Seconds = 600
    node: Seconds = 0


class StabilizationParameters(Parameters, frozen=True, kw_only=True):
    metrics: Annotated[
        tuple[Metric, ...] | Metric,
        about("instance_cpu_usage, instance_ram_usage, or a list of both."),
    ] = ("instance_cpu_usage",)
    thresholds: Annotated[
        Thresholds, about("The standard deviation of host load to get under; 0.1 is 10 points.")
    ] = Thresholds()
    weights: Annotated[Weights, about("How much each metric counts in choosing a move.")] = (
        Weights()
    )
    ceiling: Annotated[
        Annotated[float, Meta(ge=1, le=100)] | None,
        about("Percent of CPU and of RAM that a destination may reach; null for no limit."),
    ] = 90.0
    periods: Annotated[
        Periods, about("`instance` is the seconds of samples to average. The rest has no effect.")
    ] = Periods()
    granularity: Annotated[Seconds, about("Seconds between two samples.")] = _GRANULARITY
    host_choice: Annotated[
        Literal["retry", "cycle", "fullsearch"] | str, about("No effect: every host is weighed.")
    ] = "retry"
    retry_count: Annotated[AtLeastOne, about("No effect.")] = 1
    instance_metrics: Annotated[
        HostMetrics, about("No effect: a host's load is the sum of its guests'.")
    ] = HostMetrics()
    aggregation_method: Annotated[Aggregation, about("No effect: the mean counts.")] = Aggregation()

    @property
    def chosen(self) -> list[str]:
        return [self.metrics] if isinstance(self.metrics, str) else [*dict.fromkeys(self.metrics)]

    def weight_of(self, metric: str) -> float:
        return float(getattr(self.weights, f"{metric}_weight"))


class WorkloadStabilization(Strategy[StabilizationParameters]):
    """Bring the standard deviation of the hosts' CPU and RAM load under thresholds."""

    name = "workload_stabilization"
    goal = "workload_balancing"
    parameters_type = StabilizationParameters

    @classmethod
    def metrics_wanted(cls, parameters: StabilizationParameters) -> MetricsWanted:
        needs: list[Literal["cpu", "ram"]]
        needs = ["cpu" if "cpu" in metric else "ram" for metric in parameters.chosen]
        # Watcher allows 0 for both, which can only stand for the default.
        period, granularity = parameters.periods.instance, parameters.granularity
        return MetricsWanted(tuple(needs), period or _PERIOD, granularity or _GRANULARITY)

    def propose(self) -> Proposal:
        given, census = self.parameters, self.census
        if not any(map(given.weight_of, given.chosen)):  # Watcher stores such an audit too.
            raise InputError("parameter weights: at least one of `metrics` needs a weight above 0")
        measured = {
            "instance_cpu_usage": loads.measured_cpu(census),
            "instance_ram_usage": loads.measured_ram(census),
        }
        aims = [
            Aim(measured[metric], getattr(given.thresholds, metric), given.weight_of(metric))
            for metric in given.chosen
        ]
        for aim in aims:
            require_samples(census, aim.load, self.in_service)
        ceilings = [self._ceiling(load, metric) for metric, load in measured.items()]
        board = Board(census, self.filter_manager, self.reach_index, self.held_back, ceilings)
        spread = Spread(board, aims, self.in_service, mind_soft_groups=not given.ignore_soft_groups)
        before, levels = spread.deviations, spread.levels[0].copy()
        finished = spread.even_out(self.effort)
        warnings = without_effect(given, *_IGNORED)
        for metric, load in measured.items():
            warnings += load_warnings(census, load, self.in_service, picks=metric in given.chosen)
        if not finished:
            warnings.append("The time limit cut the search short.")
        percents = np.round(100 * np.maximum([levels, spread.levels[0]], 0), 4).T.tolist()
        moves, guests = len(board.moved), int(self.in_service[census.host].sum())
        weights = [aim.weight for aim in aims]
        headline = summary(spread, before)
        if given.thresholds == Thresholds():
            headline += " These are the default thresholds."
        return Proposal(
            headline,
            moves=[
                Relocation(piece.request, board.hosts[piece.at], reason_to_move(spread, piece))
                for piece in board.moved
            ],
            unresolved=why_uneven(spread, self.refusals, finished=finished),
            warnings=warnings,
            metric=given.chosen[0],
            loads=[HostLoad(board.hosts[host].name, *percents[host]) for host in board.touched()],
            efficacy={
                "instance_migrations_count": moves,
                "instances_count": guests,
                "standard_deviation_before_audit": float(before @ weights),
                "standard_deviation_after_audit": float(spread.deviations @ weights),
                "live_migrations_count": 100 * moves / guests if guests else 0.0,
            },
        )

    def _ceiling(self, load: Load, metric: str) -> Ceiling:
        """A metric that is being evened out may always rise to its mean."""
        percent = self.parameters.ceiling or np.inf
        if metric in self.parameters.chosen:
            total = self.census.per_host(load.low)[self.in_service].sum()
            percent = max(percent, total / max(load.size[self.in_service].sum(), 1e-9))
        return Ceiling(load.high, (percent + 1e-9) * np.maximum(load.size, 1e-9))
