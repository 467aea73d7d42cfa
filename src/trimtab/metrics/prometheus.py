"""Series from Prometheus, or from Aetos, which is its API behind Keystone.

Aetos passes on only instant queries, with no `time`, so history is asked for as a subquery.
Each metric takes one query for the whole cloud, and no guest's text is ever put into one.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from msgspec import Struct

from trimtab.config.settings import PrometheusOptions
from trimtab.errors import MetricsError
from trimtab.metrics.counters import Count, cpu_percents
from trimtab.metrics.readings import METRICS, Metric, Readings, Request, Samples
from trimtab.metrics.store import Store, StoreError, plain
from trimtab.text import listed

_Rows = Iterator[tuple[int, float, float]]
_CLOCK = "trimtab_clock"  # The label of a series that holds the times of another's readings.


class _Exporter(NamedTuple):
    id_labels: tuple[str, ...]
    cpu: str
    cpu_per_second: float
    ram: tuple[str, ...]  # The first that a guest has counts.
    ram_per_mb: float
    repeats: bool = False  # It shows its last reading at every scrape, until it has a new one.
    directories: tuple[str, ...] = ()  # Series that give the id of each libvirt domain.


_EXPORTERS = {
    "ceilometer": _Exporter(
        id_labels=("resource",),
        cpu="ceilometer_cpu",
        cpu_per_second=1e9,
        ram=("ceilometer_memory_resident", "ceilometer_memory_usage"),
        ram_per_mb=1,
        repeats=True,
    ),
    "libvirt": _Exporter(
        id_labels=("instance_id", "uuid"),
        cpu="libvirt_domain_info_cpu_time_seconds_total",
        cpu_per_second=1,
        ram=("libvirt_domain_memory_stats_rss_bytes",),
        ram_per_mb=2**20,
        directories=("libvirt_domain_openstack_info", "libvirt_domain_info_meta"),
    ),
}


class _Series(Struct, gc=False):
    metric: dict[str, str]
    values: list[tuple[float, float]] = []


class _Data(Struct):
    result: list[_Series]


class _Reply(Struct):
    status: Literal["success"]
    data: _Data
    warnings: list[str] = []


@dataclass(frozen=True)
class Prometheus:
    store: Store
    options: PrometheusOptions

    @property
    def name(self) -> str:
        return self.store.name

    def read(self, request: Request) -> Readings:
        return _Reader(self.store, self.options, request).readings()


class _Reader:
    def __init__(self, store: Store, options: PrometheusOptions, request: Request) -> None:
        self._store, self._request = store, request
        self._exporter = _EXPORTERS[options.series]
        self._own = {"cpu": options.cpu_query, "ram": options.ram_query}
        self._labels = (
            (options.instance_label,) if options.instance_label else self._exporter.id_labels
        )
        self._reach = math.ceil(request.span + request.store_lag + request.granularity)
        self._warnings: list[str] = []
        self._hints: dict[Metric, str] = {}
        self._domains: dict[tuple[str | None, str | None], str | None] = {}

    def readings(self) -> Readings:
        if names := self._exporter.directories:
            query = " or ".join(f"last_over_time({name}[{self._reach}s])" for name in names)
            self._domains = {_domain(each): self._stated_id(each) for each in self._ask(query)}
        samples = {}
        for metric in METRICS:
            self._request.progress(f"{metric.upper()} samples: asking {self._store.name}")
            if own := self._own[metric]:
                samples[metric] = Samples.of(self._own_rows(metric, own))
            else:
                samples[metric] = Samples.of(self._cpu() if metric == "cpu" else self._ram())
        warnings = list(dict.fromkeys(self._warnings))
        return Readings(samples, self._request.now, self._request.store_lag, warnings, self._hints)

    def _own_rows(self, metric: Metric, query: str) -> _Rows:
        option = f"[prometheus] {metric}_query"
        try:
            found = self._history(metric, f"{query}\n", option)  # The newline ends any comment.
        except StoreError as error:
            if error.status in (400, 422):
                raise MetricsError(f"{error}. Check {option}.") from None
            raise
        return ((at, stamp, value) for at, series in found for stamp, value in series.values)

    def _cpu(self) -> _Rows:
        """Not `rate`: it needs two scrapes in its range, and extrapolates a repeated reading."""
        exporter, request = self._exporter, self._request
        query = (
            f'{exporter.cpu} or label_replace(timestamp({exporter.cpu}), "{_CLOCK}", "1", "", "")'
        )
        found = self._history("cpu", query, exporter.cpu)
        clocks = {_key(series): series.values for _, series in found if _CLOCK in series.metric}
        for position, series in found:
            if _CLOCK in series.metric:
                continue
            read_at = dict(clocks.get(_key(series), ()))
            counts = [
                Count(stamp, read_at.get(stamp, stamp), value / exporter.cpu_per_second)
                for stamp, value in series.values
            ]
            counts = _without_repeats(counts) if exporter.repeats else counts
            vcpus = request.guests[position].vcpus
            for stamp, percent in cpu_percents(counts, vcpus, request.granularity):
                yield position, stamp, percent

    def _ram(self) -> _Rows:
        names, step = self._exporter.ram, self._request.granularity
        query = f" or on({self._labels[0]}) ".join(f"avg_over_time({n}[{step}s])" for n in names)
        for position, series in self._history("ram", query, " or ".join(names)):
            for stamp, value in series.values:
                yield position, stamp, value / self._exporter.ram_per_mb

    def _history(self, metric: Metric, query: str, what: str) -> list[tuple[int, _Series]]:
        """The series that belong to guests, each with its guest's position."""
        found = self._ask(f"({query})[{self._reach}s:{self._request.granularity}s]")
        ids = [self._stated_id(each) or self._domains.get(_domain(each)) for each in found]
        positions = self._request.positions
        matched = [
            (positions[guest], series)
            for guest, series in zip(ids, found, strict=True)
            if guest in positions
        ]
        if matched:
            hint = f"{what} has too few readings; it needs two that differ, a granularity apart."
        elif not found:
            hint = f"It has nothing recent for {what}; check [prometheus] series and the queries."
        elif any(ids):
            example = plain(next(filter(None, ids)))
            hint = f"{what} names no guest of this cloud, but others such as {example!r}."
        else:
            labels = plain(listed(sorted(found[0].metric.keys() - {"__name__", _CLOCK}), 12))
            hint = (
                f"{what} has no label {self._labels[0]!r}; set [prometheus] instance_label to "
                f"the one that holds the guest's id. It has: {labels or 'none'}."
            )
        self._hints[metric] = hint
        return matched

    def _ask(self, query: str) -> list[_Series]:
        reply = self._store.ask("/api/v1/query", {"query": query}, _Reply)
        self._warnings += (f"{self._store.name} warns: {plain(text)}" for text in reply.warnings)
        return reply.data.result

    def _stated_id(self, series: _Series) -> str | None:
        return next((series.metric[n].lower() for n in self._labels if n in series.metric), None)


def _domain(series: _Series) -> tuple[str | None, str | None]:
    """A domain's name is unique only within a cell, so the scraped host is part of it."""
    return series.metric.get("instance"), series.metric.get("domain")


def _key(series: _Series) -> frozenset[tuple[str, str]]:
    return frozenset(pair for pair in series.metric.items() if pair[0] not in ("__name__", _CLOCK))


def _without_repeats(counts: list[Count]) -> list[Count]:
    """Even an idle guest uses some nanoseconds, so a count that stands still is an old reading."""
    return [next(same) for _, same in groupby(counts, lambda count: count.cpu_seconds)]
