"""The parameters of `workload_stabilization`."""

from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, defstruct

from trimtab.load.measures import MEASURED, METRICS, MetricName
from trimtab.strategies.parameters import AtLeastOne, Parameters, Seconds, about
from trimtab.strategies.watcher_parameters import Aggregation, Section

PERIOD, GRANULARITY = 720, 300
_THRESHOLD = 0.1
_Deviation = Annotated[float, Meta(ge=0, le=1)]
_Weight = Annotated[float, Meta(ge=0, le=10**6)]

if TYPE_CHECKING:
    Thresholds = Section
    Weights = Section
else:  # They have a field for each metric.
    Thresholds = defstruct(
        "Thresholds", [(name, _Deviation, _THRESHOLD) for name in METRICS], bases=(Section,)
    )
    Weights = defstruct(
        "Weights", [(f"{name}_weight", _Weight, 1.0) for name in METRICS], bases=(Section,)
    )


class HostMetrics(Section, frozen=True, forbid_unknown_fields=False):
    """Watcher's names for the metrics of hosts. It takes any keys here."""

    instance_cpu_usage: str = "host_cpu_usage"
    instance_ram_usage: str = "host_ram_usage"


class Periods(Section, frozen=True):
    """Watcher's seconds of samples for each kind of resource."""

    instance: Seconds = PERIOD
    compute_node: Seconds = 600
    node: Seconds = 0


class StabilizationParameters(Parameters, frozen=True, kw_only=True):
    """The parameters of `workload_stabilization`."""

    metrics: Annotated[
        tuple[MetricName, ...] | MetricName,
        about(f"{', '.join(METRICS)}, or a list of them."),
    ] = ("instance_cpu_usage",)
    thresholds: Annotated[
        Thresholds,
        about(
            "For each metric, the goal for the standard deviation of the hosts' load. 0.1 means "
            "10 percentage points."
        ),
    ] = Thresholds()
    weights: Annotated[Weights, about("How much each metric counts in choosing a move.")] = (
        Weights()
    )
    ceiling: Annotated[
        Annotated[float, Meta(ge=1, le=100)] | None,
        about(
            "A move must not take its destination's CPU or RAM use over this percentage. Give "
            "null for no limit."
        ),
    ] = 90.0
    periods: Annotated[
        Periods,
        about(
            "A guest's load is its average over `instance` seconds. The other keys have no effect."
        ),
    ] = Periods()
    granularity: Annotated[Seconds, about("Seconds between two samples of a guest's load.")] = (
        GRANULARITY
    )
    host_choice: Annotated[
        Literal["retry", "cycle", "fullsearch"] | str,
        about("No effect: trimtab considers every host."),
    ] = "retry"
    retry_count: Annotated[AtLeastOne, about("No effect.")] = 1
    instance_metrics: Annotated[
        HostMetrics, about("No effect: a host's load is the sum of its guests'.")
    ] = HostMetrics()
    aggregation_method: Annotated[
        Aggregation, about("No effect: trimtab always uses the mean load.")
    ] = Aggregation()

    def __post_init__(self) -> None:
        # Watcher stores a threshold for both of its metrics, whichever of them is used.
        if unused := [metric for metric in self.unused_thresholds if metric not in MEASURED]:
            raise ValueError(f"thresholds.{unused[0]} has no effect; add -p metrics={unused[0]}")

    @property
    def unused_thresholds(self) -> list[str]:
        """The metrics that are given a threshold, but are not among `metrics`."""
        given = (metric for metric in METRICS if self.threshold_of(metric) != _THRESHOLD)
        return [metric for metric in given if metric not in self.chosen]

    @property
    def chosen(self) -> list[str]:
        return [self.metrics] if isinstance(self.metrics, str) else [*dict.fromkeys(self.metrics)]

    def weight_of(self, metric: str) -> float:
        return float(getattr(self.weights, f"{metric}_weight"))

    def threshold_of(self, metric: str) -> float:
        return float(getattr(self.thresholds, metric))
