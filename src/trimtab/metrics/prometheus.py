"""Series from Prometheus, or from Aetos, which is its API behind Keystone.

Each query is for the whole cloud, and no guest's text is ever put into one.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trimtab.cloud.client.sender import one_line
from trimtab.config.settings import PrometheusOptions
from trimtab.errors import MetricsError
from trimtab.load.measures import BY_READING
from trimtab.metrics.counters import Counts, core_percents
from trimtab.metrics.promql import Chunk, Evaluator, Labels
from trimtab.metrics.readings import Indexes, Metric, Readings, Request, Samples
from trimtab.metrics.store import MetricsStore, MetricsStoreError
from trimtab.text import listed

_NOBODY = -1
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


@dataclass(frozen=True)
class Prometheus:
    """A source of metrics that queries Prometheus or Aetos."""

    store: MetricsStore
    options: PrometheusOptions
    takes_time: bool = True  # Not every Aetos passes on a query's `time`.

    @property
    def name(self) -> str:
        return self.store.name

    def read(self, request: Request) -> Readings:
        return _Reader(self, request).readings()


class _Reader:
    def __init__(self, source: Prometheus, request: Request) -> None:
        options, self._request = source.options, request
        self._evaluator = Evaluator(source.store, source.takes_time)
        self._exporter = _EXPORTERS[options.series]
        # For each metric, the operator's own query, and what reads the exporter's series.
        self._readers: dict[Metric, tuple[str | None, Callable[[], Iterator[Samples]]]] = {
            "cpu": (options.cpu_query, self._cpu),
            "ram": (options.ram_query, self._ram),
        }
        self._labels = (
            (options.instance_label,) if options.instance_label else self._exporter.id_labels
        )
        self._hints: dict[Metric, str] = {}
        self._domains: dict[tuple[str | None, str | None], str | None] = {}

    def readings(self) -> Readings:
        samples = {metric: Samples.joined(self._parts(metric)) for metric in self._readers}
        warnings = list(self._evaluator.warnings)
        return Readings(samples, self._request.now, self._request.store_lag, warnings, self._hints)

    def _parts(self, metric: Metric) -> Iterator[Samples]:
        own, read = self._readers[metric]
        return self._own_query(metric, own) if own else read()

    def _own_query(self, metric: Metric, query: str) -> Iterator[Samples]:
        option = f"[prometheus] {metric}_query"
        try:
            yield from self._gauge(metric, f"{query}\n", option)  # The newline ends any comment.
        except MetricsStoreError as error:
            if error.status in (400, 422):
                raise MetricsError(f"{error}. Check {option}.") from None
            raise

    def _cpu(self) -> Iterator[Samples]:
        """Not `rate`: it needs two scrapes in its range, and extrapolates a repeated reading."""
        exporter, request = self._exporter, self._request
        query = (
            f'{exporter.cpu} or label_replace(timestamp({exporter.cpu}), "{_CLOCK}", "1", "", "")'
        )
        counters, carried = _Counters(), None
        for chunk, owners in self._history("cpu", query, exporter.cpu, series_each=2):
            counts = counters.counts(chunk, exporter.cpu_per_second)
            counts = counts.after(carried) if carried else counts
            counts = counts.without_repeats() if exporter.repeats else counts
            carried = counts.newest()  # An interval spans two chunks.
            loads = _owned(core_percents(counts, request.granularity), owners)
            yield loads._replace(value=loads.value / request.vcpus[loads.guest])

    def _ram(self) -> Iterator[Samples]:
        names, step = self._exporter.ram, self._request.granularity
        query = f" or on({self._labels[0]}) ".join(f"avg_over_time({n}[{step}s])" for n in names)
        for part in self._gauge("ram", query, " or ".join(names)):
            yield part._replace(value=part.value / self._exporter.ram_per_mb)

    def _gauge(self, metric: Metric, query: str, what: str) -> Iterator[Samples]:
        for chunk, owners in self._history(metric, query, what):
            yield _owned(Samples(chunk.series, chunk.time, chunk.value), owners)

    def _history(
        self, metric: Metric, query: str, what: str, series_each: int = 1
    ) -> Iterator[tuple[Chunk, Indexes]]:
        """Each chunk, with the position of the guest that each series so far belongs to."""
        request, stamps = self._request, self._request.stamps
        owners = np.empty(0, np.intp)
        nameless: dict[int, Labels] = {}
        stranger = None
        request.progress(f"{BY_READING[metric].label} samples: 0%")
        for chunk in self._evaluator.chunks(query, stamps, series_each * len(request.guests)):
            nameless |= enumerate(chunk.new_series, len(owners))
            owners = np.append(owners, np.full(len(chunk.new_series), _NOBODY))
            if not all(map(self._id, nameless.values())):
                self._look_up_domains(chunk.stamps)
            for number, labels in list(nameless.items()):
                if guest_id := self._id(labels):
                    owners[number] = request.positions.get(guest_id, _NOBODY)
                    stranger = stranger or guest_id
                    del nameless[number]
            yield chunk, owners
            done = (stamps.index(chunk.stamps[-1]) + 1) / len(stamps)
            request.progress(f"{BY_READING[metric].label} samples: {done:.0%}")
        if (owners != _NOBODY).any():
            hint = (
                f"{what} has too few readings; "
                f"it needs two that differ, {request.granularity:,} seconds apart."
            )
        elif stranger:
            hint = (
                f"{what} names no guest of this cloud, but others such as {one_line(stranger)!r}."
            )
        elif nameless:
            names = next(iter(nameless.values())).keys() - {"__name__", _CLOCK}
            hint = (
                f"{what} has no label {self._labels[0]!r}; set [prometheus] instance_label to "
                f"the one that holds the guest's id. "
                f"It has: {one_line(listed(sorted(names), 12)) or 'none'}."
            )
        else:
            hint = f"It has nothing recent for {what}; check [prometheus] series and the queries."
        self._hints[metric] = hint

    def _look_up_domains(self, stamps: range) -> None:
        if names := self._exporter.directories:
            seconds = len(stamps) * stamps.step + self._request.store_lag
            found = self._evaluator.labels(names, seconds, stamps[-1])
            self._domains |= {_domain(labels): self._stated_id(labels) for labels in found}

    def _id(self, labels: Labels) -> str | None:
        return self._stated_id(labels) or self._domains.get(_domain(labels))

    def _stated_id(self, labels: Labels) -> str | None:
        return next((labels[name].lower() for name in self._labels if name in labels), None)


class _Counters:
    """Pairs each counter with its clock. The two go by the number of whichever came first."""

    def __init__(self) -> None:
        self._firsts: dict[str, int] = {}
        self._pair: list[int] = []
        self._is_clock: list[bool] = []

    def counts(self, chunk: Chunk, per_second: float) -> Counts:
        for labels in chunk.new_series:
            key = repr(sorted(p for p in labels.items() if p[0] not in ("__name__", _CLOCK)))
            self._pair.append(self._firsts.setdefault(key, len(self._pair)))
            self._is_clock.append(_CLOCK in labels)
        pair = np.array(self._pair, np.intp)[chunk.series]
        is_clock = np.array(self._is_clock, bool)[chunk.series]
        order = np.lexsort((is_clock, chunk.time, pair))  # A count, and then its clock.
        pair, is_clock = pair[order], is_clock[order]
        time, value = chunk.time[order], chunk.value[order]
        timed = np.flatnonzero(is_clock[1:] & (np.diff(pair) == 0) & (np.diff(time) == 0))
        read_at = time.copy()
        read_at[timed] = value[timed + 1]
        return Counts(pair, time, read_at, value / per_second).where(~is_clock)


def _owned(by_series: Samples, owners: Indexes) -> Samples:
    guest = owners[by_series.guest]
    return by_series._replace(guest=guest).where(guest != _NOBODY)


def _domain(labels: Labels) -> tuple[str | None, str | None]:
    """A domain's name is unique only within a cell, so the scraped host is part of it."""
    return labels.get("instance"), labels.get("domain")
