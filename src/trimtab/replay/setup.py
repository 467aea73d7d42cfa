"""Which strategy a replay runs, and under which limits."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from trimtab.audit.automation import limiting_parameters
from trimtab.config.engine_settings import AutomationOptions
from trimtab.errors import InputError
from trimtab.load.measures import CPU, MEASURED, metrics_of
from trimtab.load.thresholds import given_thresholds
from trimtab.strategies.base import MetricsWanted, Strategy
from trimtab.strategies.catalogue import strategy_named, strategy_names
from trimtab.strategies.parameters import parse_parameters

BALANCE, STABILIZATION = "workload_balance", "workload_stabilization"
CONSOLIDATING = "server_consolidation"
_GOALS = ("workload_balancing", CONSOLIDATING)


class Setup(NamedTuple):
    """What holds for every run of a replay."""

    strategy: str = BALANCE
    hot: float = 80.0  # Percent. Overload is counted against it, unless the strategy is BALANCE.
    automation: AutomationOptions | None = None  # The service's limits, if they apply.
    timed_moves: bool = False  # Whether a move takes the time that a plan's estimate gives it.

    @property
    def kind(self) -> type[Strategy[Any]]:
        """Raises InputError."""
        if (kind := strategy_named(self.strategy)).goal in _GOALS:
            return kind
        names = (name for name in strategy_names() if strategy_named(name).goal in _GOALS)
        raise InputError(
            f"{self.strategy} cannot be replayed. Replay takes the strategies that balance or "
            f"consolidate: {', '.join(names)}."
        )

    def limited(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """The parameters that the audits run with. Raises InputError."""
        given = parse_parameters(self.kind.parameters_type, parameters, self.strategy)
        if not (options := self.automation):
            return dict(parameters)
        limits = limiting_parameters(self.kind, given, options.max_moves, options.cooldown)
        return {**parameters, **limits}

    def metrics_wanted(self, parameters: Mapping[str, Any]) -> MetricsWanted:
        """It needs at least one metric, which overload is counted in. Raises InputError."""
        given = parse_parameters(self.kind.parameters_type, parameters, self.strategy)
        wanted = self.kind.metrics_wanted(given)
        if wanted and wanted.needs:
            return wanted
        if self.strategy == BALANCE:
            raise InputError(
                "allocation does not change over a history, so there is nothing to replay; "
                f"use metrics={' or '.join(MEASURED)}"
            )
        return (wanted or MetricsWanted(()))._replace(needs=(MEASURED[CPU].reading,))

    def thresholds(self, parameters: Mapping[str, Any]) -> dict[str, float]:
        """By metric, the percentage over which a host counts as overloaded."""
        if self.strategy == BALANCE:
            return given_thresholds(parameters)
        return dict.fromkeys(metrics_of(self.metrics_wanted(parameters).needs), self.hot)
