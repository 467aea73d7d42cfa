"""Ceilometer's meters, from Gnocchi."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw, Struct

from trimtab.cloud.client.sender import one_line
from trimtab.cloud.client.workers import Workers
from trimtab.errors import MetricsError
from trimtab.load.measures import BY_READING
from trimtab.metrics.counters import Counts, core_percents
from trimtab.metrics.readings import (
    GranularityError,
    Metric,
    Readings,
    Request,
    Samples,
    own_view_warning,
)
from trimtab.metrics.store import MetricsStore, MetricsStoreError
from trimtab.model.snapshot import in_utc
from trimtab.text import listed

MOST_GUESTS = 500  # In one request.
POINTS_PER_REPLY = 150_000  # For each meter. Gnocchi has no limit, and builds a reply in memory.

# The first that a guest has counts. Ceilometer polls only memory.usage by default.
_METERS: dict[Metric, tuple[str, ...]] = {
    "cpu": ("cpu",),
    "ram": ("memory.resident", "memory.usage"),
}

# Each has the interval's start, its length, and the value.
_MEASURES = msgspec.json.Decoder(list[tuple[str, float, float]], strict=False)
_Found = dict[str, dict[str, dict[str, Raw]]]  # By guest, meter and method.


class _Aggregates(Struct):
    measures: _Found


class _Policy(Struct):
    name: str
    aggregation_methods: list[str]
    definition: list[dict[str, Any]]


class _Meter(Struct):
    archive_policy: _Policy


@dataclass(frozen=True)
class Gnocchi:
    """A source of metrics that queries Gnocchi."""

    store: MetricsStore
    parallel_requests: int
    name: str = "Gnocchi"

    def read(self, request: Request) -> Readings:
        own_view: set[int] = set()  # The guests that have only their own view of their RAM.
        samples = {each: Samples.joined(self._batches(request, each, own_view)) for each in _METERS}
        hints = {
            metric: f"Check that Ceilometer polls {' or '.join(meters)}, that gnocchi-metricd "
            "runs, and that the credentials may read every project."
            for metric, meters in _METERS.items()
        }
        warnings = own_view_warning(len(own_view), *_METERS["ram"])
        return Readings(samples, request.now, request.store_lag, warnings, hints, hosts={})

    def _batches(self, request: Request, metric: Metric, own_view: set[int]) -> Iterator[Samples]:
        """The longer the span, the fewer guests are asked for at once."""
        if not request.stamps:
            return
        ids = list(request.positions)
        size = min(MOST_GUESTS, max(1, POINTS_PER_REPLY // len(request.stamps)))
        parts = Workers(self.parallel_requests, request.progress).each(
            lambda start: self._batch(request, metric, ids[start : start + size], own_view),
            range(0, len(ids), size),
            f"requests for {BY_READING[metric].label} samples",
        )
        for start in list(parts):
            yield parts.pop(start)

    def _batch(
        self, request: Request, metric: Metric, ids: list[str], own_view: set[int]
    ) -> Samples:
        found = self._measures(request, metric, ids)
        with self.store.decoding():
            samples = Samples.joined(_means(request, metric, found, own_view))
        # The interval under way holds only some of its readings.
        samples = samples.where(samples.time <= request.now)
        if metric != "cpu":  # Only that is a counter.
            return samples
        # Not `rate:mean`: it is the growth for each poll, and polls have no known spacing.
        counts = Counts(samples.guest, samples.time, samples.time, samples.value / 1e9)
        loads = core_percents(counts, request.granularity)
        return loads._replace(value=loads.value / request.vcpus[loads.guest])

    def _measures(self, request: Request, metric: Metric, ids: list[str]) -> _Found:
        stamps = request.stamps
        query = {
            "start": datetime.fromtimestamp(stamps[0] - stamps.step, UTC).isoformat(),
            "stop": datetime.fromtimestamp(stamps[-1], UTC).isoformat(),
            "granularity": stamps.step,
        }
        body = {
            "resource_type": "generic",
            "search": {"in": {"id": ids}},
            "operations": ["metric", *([meter, "mean"] for meter in _METERS[metric])],
        }
        try:
            return self.store.ask("/v1/aggregates", query, _Aggregates, body).measures
        except MetricsStoreError as error:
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
                where = f"Gnocchi keeps {meter} under the archive policy {one_line(policy.name)!r}"
                kept = sorted(_seconds(part["granularity"]) for part in policy.definition)
                if granularity not in kept:
                    return GranularityError(
                        f"{where}, which has no granularity of {granularity} seconds. "
                        f"It has {listed((f'{each:.10g}' for each in kept), 10)}",
                        kept,
                    )
                if "mean" not in policy.aggregation_methods:
                    return MetricsError(f"{where}, which lacks the aggregation method 'mean'.")
        return None


def _means(
    request: Request, metric: Metric, found: _Found, own_view: set[int]
) -> Iterator[Samples]:
    """Gnocchi stamps an interval by its start. Stamped by its end, it holds only the past."""
    for guest_id, meters in found.items():
        if (position := request.positions.get(guest_id)) is None:
            continue
        means = (meters.get(meter, {}).get("mean", b"[]") for meter in _METERS[metric])
        ranked = enumerate(map(_MEASURES.decode, means))
        rank, measures = next((pair for pair in ranked if pair[1]), (0, []))
        if rank:
            own_view.add(position)
        if measures:
            starts, _, values = zip(*measures, strict=True)
            ends = np.fromiter(map(_unix_time, starts), float) + request.granularity
            own = Samples(np.full(len(ends), position), ends, np.array(values))
            yield own.where(np.argsort(ends))


@lru_cache(maxsize=2**14)  # Every guest has the same times.
def _unix_time(text: str) -> float:
    return in_utc(datetime.fromisoformat(text)).timestamp()


def _seconds(span: str) -> float:
    """Gnocchi writes `0:05:00`, or `1 day, 0:00:00`."""
    days, _, clock = span.rpartition(", ")
    hours, minutes, seconds = map(float, clock.split(":"))
    return ((int(days.split()[0] if days else 0) * 24 + hours) * 60 + minutes) * 60 + seconds
