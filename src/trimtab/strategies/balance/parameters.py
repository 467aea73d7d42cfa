"""The parameters of `workload_balance`."""

from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import force_setattr

from trimtab.load.measures import CPU, MEASURED, METRICS, MetricName
from trimtab.load.thresholds import other_metrics
from trimtab.model.custom_metrics import NAME_RULE, PREFIX, is_custom
from trimtab.strategies.parameters import Parameters, Window, about
from trimtab.text import did_you_mean

DEFAULT_THRESHOLD = 25.0


class BalanceParameters(Parameters, frozen=True, kw_only=True):
    """With `thresholds`, `metrics` and `threshold` are set to its first entry."""

    metrics: Annotated[MetricName | str, about(f"{', '.join(METRICS)} or a custom metric.")] = CPU
    threshold: Annotated[
        float,
        about("A host whose load is over this percentage is hot, and guests are moved off it."),
    ] = DEFAULT_THRESHOLD
    thresholds: Annotated[
        dict[MetricName | str, float],
        about("A threshold for each of several metrics, in place of `metrics` and `threshold`."),
    ] = field(default_factory=dict)
    period: Annotated[Window, about("A guest's load is its average over this many seconds.")] = 300
    granularity: Annotated[Window, about("Seconds between two samples of a guest's load.")] = 300
    other_threshold: Annotated[
        Annotated[float, Meta(ge=1, le=10_000)] | None,
        about(
            "A limit in percent for the resource that is not balanced, such as RAM when CPU is "
            "balanced. A move must not take its destination over it. Give null for no limit."
        ),
    ] = 90.0
    min_gain: Annotated[
        float,
        Meta(ge=0, le=100),
        about(
            "If a host cannot be brought under the threshold, each move must still lower its load "
            "by at least this many percentage points."
        ),
    ] = 1.0
    sustained: Annotated[
        int,
        Meta(ge=0, le=86_400),
        about(
            "Move guests off a host only after it has been over the threshold for this many "
            "seconds."
        ),
    ] = 0
    anticipate: Annotated[
        bool, about("Go by a forecast of the coming hours, and not by the present load alone.")
    ] = False
    move_cost: Annotated[
        float,
        Meta(ge=0, le=10**9),
        about("With `anticipate`: the points of excess that a move must be expected to save."),
    ] = 30.0
    wake_hosts: Annotated[
        bool, about("Switch on hosts that trimtab switched off, if the other hosts lack room.")
    ] = True

    def __post_init__(self) -> None:
        _check_metric("metrics", self.metrics)
        _check_percentage("threshold", self.threshold)
        for metric, percent in self.thresholds.items():
            _check_metric("thresholds", metric)
            _check_percentage(f"thresholds.{metric}", percent)
        if self.thresholds and self.thresholds.get(self.metrics) != self.threshold:
            if (self.metrics, self.threshold) != (CPU, DEFAULT_THRESHOLD):
                raise ValueError("thresholds takes the place of metrics and threshold; give one")
            metric, percent = next(iter(self.thresholds.items()))
            force_setattr(self, "metrics", metric)
            force_setattr(self, "threshold", percent)
        if self.sustained and self.anticipate:
            raise ValueError("sustained waits for overload and anticipate does not; give only one")
        if self.sustained and any(map(is_custom, self.chosen)):
            raise ValueError("sustained does not work with a custom metric; give a longer period")
        if (self.sustained or self.anticipate) and not any(m in MEASURED for m in self.chosen):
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
        return dict.fromkeys(other_metrics(self.chosen), self.other_threshold)

    def name_of(self, metric: str) -> str:
        """The parameter that sets the limit of this metric."""
        if metric not in self.chosen:
            return "other_threshold"
        return f"thresholds.{metric}" if self.thresholds else "threshold"


def _check_metric(parameter: str, name: str) -> None:
    if name in METRICS:
        return
    given = f"{parameter}={name[:60]}"
    if name.lower().startswith(PREFIX):
        raise ValueError(f"{given}: {NAME_RULE}")
    hint = did_you_mean(name, METRICS) or f" The name of a custom metric starts with {PREFIX}."
    raise ValueError(f"{given}: expected one of {', '.join(sorted(METRICS))}.{hint}")


def _check_percentage(name: str, percent: float) -> None:
    if not 1 <= percent <= 100:
        meant = f" Did you mean {100 * percent:g}?" if 0.01 <= percent < 1 else ""
        raise ValueError(f"{name}={percent:g}: expected a percentage from 1 to 100.{meant}")
