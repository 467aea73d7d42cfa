"""Short ways to make a gauge or a counter."""

from collections.abc import Iterable, Mapping, Sequence

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric


def gauge(name: str, meaning: str, value: float | None) -> Metric:
    """None gives no series."""
    return GaugeMetricFamily(f"trimtab_{name}", meaning, value)


def gauges(
    name: str,
    meaning: str,
    labels: Sequence[str],
    rows: Iterable[tuple[Sequence[str], float | None]],
) -> Metric:
    """Each row has the labels' values and a figure. None gives no series."""
    family = GaugeMetricFamily(f"trimtab_{name}", meaning, labels=labels)
    for values, figure in rows:
        if figure is not None:
            family.add_metric(values, figure)
    return family


def by_result(
    name: str, meaning: str, results: Iterable[str], counts: Mapping[str, float]
) -> Metric:
    """Each result is there from the start, so that Prometheus sees its first increase."""
    family = CounterMetricFamily(f"trimtab_{name}", meaning, labels=["result"])
    for result in results:
        family.add_metric([result], counts.get(result, 0))
    return family
