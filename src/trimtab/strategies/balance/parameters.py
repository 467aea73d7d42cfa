"""The parameters of `workload_balance`."""

from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import force_setattr

from trimtab.load.measures import CPU, MEASURED, METRICS, MetricName
from trimtab.strategies.parameters import Parameters, Window, about

DEFAULT_THRESHOLD = 25.0
*_FIRST_METRICS, _LAST_METRIC = METRICS


class BalanceParameters(Parameters, frozen=True, kw_only=True):
    """With `thresholds`, `metrics` and `threshold` are set to its first entry."""

    metrics: Annotated[MetricName, about(f"{', '.join(_FIRST_METRICS)} or {_LAST_METRIC}.")] = CPU
    threshold: Annotated[float, about("A host above this percentage is hot.")] = DEFAULT_THRESHOLD
    thresholds: Annotated[
        dict[MetricName, float],
        about("A threshold for each of several metrics, in place of `metrics` and `threshold`."),
    ] = field(default_factory=dict)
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
    sustained: Annotated[
        int,
        Meta(ge=0, le=86_400),
        about("Seconds for which a host must have been hot before it is relieved."),
    ] = 0
    anticipate: Annotated[
        bool, about("Also relieve hosts that swings like the last hour's would make hot.")
    ] = False
    wake_hosts: Annotated[
        bool, about("Wake hosts that trimtab switched off, if the others lack room.")
    ] = True

    def __post_init__(self) -> None:
        _check_percentage("threshold", self.threshold)
        for metric, percent in self.thresholds.items():
            _check_percentage(f"thresholds.{metric}", percent)
        if self.thresholds and self.thresholds.get(self.metrics) != self.threshold:
            if (self.metrics, self.threshold) != (CPU, DEFAULT_THRESHOLD):
                raise ValueError("thresholds takes the place of metrics and threshold; give one")
            metric, percent = next(iter(self.thresholds.items()))
            force_setattr(self, "metrics", metric)
            force_setattr(self, "threshold", percent)
        if self.sustained and self.anticipate:
            raise ValueError("sustained waits for overload and anticipate does not; give only one")
        if (self.sustained or self.anticipate) and not self.chosen.keys() & MEASURED.keys():
            name = "sustained" if self.sustained else "anticipate"
            raise ValueError(f"{name} goes by measured load, and metrics={self.metrics} has none")

    @property
    def chosen(self) -> dict[str, float]:
        """Each metric to balance, with its threshold. The one in `metrics` is first."""
        return {self.metrics: self.threshold, **self.thresholds}

    @property
    def others(self) -> dict[str, float]:
        """The metrics that `other_threshold` limits, each with that limit."""
        if self.other_threshold is None:
            return {}
        others = (METRICS[metric].other for metric in self.chosen)
        return {metric: self.other_threshold for metric in others if metric not in self.chosen}

    def name_of(self, metric: str) -> str:
        """The parameter that sets the limit of this metric."""
        if metric not in self.chosen:
            return "other_threshold"
        return f"thresholds.{metric}" if self.thresholds else "threshold"


def _check_percentage(name: str, percent: float) -> None:
    if not 1 <= percent <= 100:
        meant = f" Did you mean {100 * percent:g}?" if 0.01 <= percent < 1 else ""
        raise ValueError(f"{name}={percent:g}: expected a percentage from 1 to 100.{meant}")
