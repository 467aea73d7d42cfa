"""Ceilometer's meters, from Gnocchi."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from trimtab.errors import MetricsError
from trimtab.metrics.counters import Count, cpu_percents
from trimtab.metrics.readings import METRICS, Metric, Readings, Request, Samples
from trimtab.metrics.store import Store, StoreError, plain
from trimtab.model.snapshot import in_utc
from trimtab.text import listed

BATCH = 500

# The first that a guest has counts. Ceilometer polls only memory.usage by default.
_METERS: dict[Metric, tuple[str, ...]] = {
    "cpu": ("cpu",),
    "ram": ("memory.resident", "memory.usage"),
}

_Measure = tuple[datetime, float, float]  # The interval's start, its length, and the value.


class _Aggregates(Struct):
    measures: dict[str, dict[str, dict[str, list[_Measure]]]]  # By guest, meter and method.


class _Policy(Struct):
    name: str
    aggregation_methods: list[str]
    definition: list[dict[str, Any]]


class _Meter(Struct):
    archive_policy: _Policy


@dataclass(frozen=True)
class Gnocchi:
    store: Store
    parallel_requests: int
    name: str = "Gnocchi"

    def read(self, request: Request) -> Readings:
        ids, samples = list(request.positions), {}
        batches = [ids[start : start + BATCH] for start in range(0, len(ids), BATCH)]
        with ThreadPoolExecutor(self.parallel_requests) as pool:
            for metric in METRICS:
                parts = []
                count = len(batches)
                for part in pool.map(self._batch, [request] * count, [metric] * count, batches):
                    parts.append(part)
                    done = min(len(parts) * BATCH, len(ids))
                    request.progress(f"{metric.upper()} samples: {done:,} of {len(ids):,} guests")
                samples[metric] = Samples.joined(parts)
        hints = {
            metric: f"Check that Ceilometer polls {' or '.join(meters)}, that gnocchi-metricd "
            "runs, and that the credentials may read every project."
            for metric, meters in _METERS.items()
        }
        return Readings(samples, request.now, request.store_lag, hints=hints)

    def _batch(self, request: Request, metric: Metric, ids: list[str]) -> Samples:
        rows: list[tuple[int, float, float]] = []
        step = request.granularity
        for guest_id, meters in self._measures(request, metric, ids).items():
            if (position := request.positions.get(guest_id)) is None:
                continue
            found = (meters.get(meter, {}).get("mean") for meter in _METERS[metric])
            ended = sorted(
                (in_utc(start).timestamp() + step, value)
                for start, _, value in next(filter(None, found), [])
            )
            # The interval under way holds only some of its readings.
            points = [(end, value) for end, value in ended if end <= request.now]
            if metric == "cpu":
                # Not `rate:mean`: it is the growth for each poll, and polls have no known spacing.
                counts = [Count(end, end, nanoseconds / 1e9) for end, nanoseconds in points]
                points = list(cpu_percents(counts, request.guests[position].vcpus, step))
            rows += ((position, end, value) for end, value in points)
        return Samples.of(rows)

    def _measures(
        self, request: Request, metric: Metric, ids: list[str]
    ) -> dict[str, dict[str, dict[str, list[_Measure]]]]:
        start = request.now - request.span - request.store_lag - 2 * request.granularity
        query = {
            "start": datetime.fromtimestamp(max(start, 0), UTC).isoformat(timespec="seconds"),
            "granularity": request.granularity,
        }
        body = {
            "resource_type": "generic",
            "search": {"in": {"id": ids}},
            "operations": ["metric", *([meter, "mean"] for meter in _METERS[metric])],
        }
        try:
            return self.store.ask("/v1/aggregates", query, _Aggregates, body).measures
        except StoreError as error:
            if error.status not in (400, 404):
                raise
            if "Granularities are missing" in str(error) or "unknown aggregation" in str(error):
                raise self._unfit_policy(metric, request.granularity) or error from None
            if "Metrics not found" in str(error) or "does not exist" in str(error):
                return {}  # None of these guests has the meter.
            raise

    def _unfit_policy(self, metric: Metric, granularity: int) -> MetricsError | None:
        for meter in _METERS[metric]:
            for found in self.store.ask("/v1/metric", {"name": meter}, list[_Meter]):
                policy = found.archive_policy
                where = f"Gnocchi keeps {meter} under the archive policy {plain(policy.name)!r}"
                kept = sorted(_seconds(part["granularity"]) for part in policy.definition)
                if granularity not in kept:
                    return MetricsError(
                        f"{where}, which has no granularity of {granularity} seconds. "
                        f"It has {listed((f'{each:.10g}' for each in kept), 10)}; "
                        "set granularity to one of those."
                    )
                if "mean" not in policy.aggregation_methods:
                    return MetricsError(f"{where}, which lacks the aggregation method 'mean'.")
        return None


def _seconds(span: str) -> float:
    """Gnocchi writes `0:05:00`, or `1 day, 0:00:00`."""
    days, _, clock = span.rpartition(", ")
    hours, minutes, seconds = map(float, clock.split(":"))
    return ((int(days.split()[0] if days else 0) * 24 + hours) * 60 + minutes) * 60 + seconds
