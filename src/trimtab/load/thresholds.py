"""The metrics and thresholds that a stored plan or audit goes by."""

from collections.abc import Iterable, Mapping
from typing import Any

from trimtab.load.measures import METRICS
from trimtab.model.plan import HostLoad, Plan


def thresholds_of(plan: Plan) -> dict[str, float | None]:
    """Each metric that the plan goes by, with its threshold if it has one. `metric` is first."""
    if not plan.metric or plan.metric not in METRICS:
        return {}
    shown = dict.fromkeys(name for name in (plan.metric, *plan.other_loads) if name in METRICS)
    given = {"metrics": plan.metric, "threshold": plan.parameters.get("threshold")}
    if plan.strategy == "workload_balance":  # Another's `thresholds` are not percentages.
        given["thresholds"] = plan.parameters.get("thresholds")
    return shown | given_thresholds(given)


def given_thresholds(parameters: Mapping[str, Any]) -> dict[str, float]:
    """From the parameters of `workload_balance`. What is no percentage of a metric is left out."""
    several = parameters.get("thresholds")
    pairs = [(parameters.get("metrics"), parameters.get("threshold"))]
    pairs += several.items() if isinstance(several, dict) else ()
    return {
        str(metric): float(value)
        for metric, value in pairs
        if metric in METRICS and type(value) in (int, float) and value and 1 <= value <= 100
    }


def stated_loads(plan: Plan, metric: str | None) -> list[HostLoad]:
    """The plan's own figures in this metric."""
    return plan.loads if metric == plan.metric else plan.other_loads.get(metric or "", [])


def other_metrics(chosen: Iterable[str | None]) -> list[str]:
    """The metrics that `other_threshold` limits while these are balanced."""
    known = [name for name in chosen if name and name in METRICS]
    others = dict.fromkeys(other for name in known for other in METRICS[name].others)
    return [name for name in others if name not in known]


def metric_label(metric: str | None) -> str | None:
    return METRICS[metric].label if metric and metric in METRICS else None


def thresholds_text(thresholds: Iterable[tuple[str, float]]) -> str:
    """From labels and percentages: `60% CPU or 85% RAM`."""
    return " or ".join(f"{percent:g}% {label}" for label, percent in thresholds)
