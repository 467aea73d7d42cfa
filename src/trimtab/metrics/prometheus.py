"""Series from Prometheus, or from Aetos, which is its API behind Keystone.

A query is for the whole cloud, or for a few guests by their UUIDs. No other text of a guest is ever
put into one.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from trimtab.cloud.client.sender import one_line
from trimtab.config.settings import PrometheusOptions
from trimtab.errors import MetricsError
from trimtab.load.measures import BY_READING
from trimtab.metrics.counters import Counts, longest_gap
from trimtab.metrics.exporters import EXPORTERS
from trimtab.metrics.guest_ids import GuestIds
from trimtab.metrics.handover import guest_loads, split_at_restarts
from trimtab.metrics.node_exporter import read_hosts
from trimtab.metrics.polls import dated
from trimtab.metrics.promql import Chunk, Evaluator, Labels
from trimtab.metrics.readings import Indexes, Metric, Readings, Request, Samples, own_view_warning
from trimtab.metrics.store import MetricsStore, MetricsStoreError
from trimtab.text import listed

_NOBODY = -1
_CLOCK = "trimtab_clock"  # The label of a series that holds the times of another's readings.
_OWN_VIEW = "trimtab_own_view"  # The label of RAM as the guest itself reports it.
_MOST_IDS = 150  # In one query, whose address must stay under 8 kB.
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MOST_STEAL = 105  # Percent. A vCPU cannot wait for longer than all the time.
_CONTEXT = 3600  # Seconds of earlier counts that dating a poll and following a move may need.


@dataclass(frozen=True)
class Prometheus:
    """A source of metrics that queries Prometheus or Aetos."""

    store: MetricsStore
    options: PrometheusOptions
    takes_time: bool = True  # Not every Aetos passes on a query's `time`.
    queries: Mapping[str, str] = field(default_factory=dict)  # By custom metric.

    @property
    def name(self) -> str:
        return self.store.name

    def read(self, request: Request) -> Readings:
        return _Reader(self, request).readings()


class _Reader:
    def __init__(self, source: Prometheus, request: Request) -> None:
        options = self._options = source.options
        self._request, self._queries = request, source.queries
        self._evaluator = Evaluator(source.store, source.takes_time)
        self._exporter = EXPORTERS[options.series]
        # For each metric, the operator's own query, and what reads the exporter's series.
        self._readers: dict[Metric, tuple[str | None, Callable[[], Iterator[Samples]]]] = {
            "cpu": (options.cpu_query, self._cpu),
            "ram": (options.ram_query, self._ram),
        }
        self._ids = GuestIds(
            (options.instance_label,) if options.instance_label else self._exporter.id_labels
        )
        self._hints: dict[Metric, str] = {}
        self._warnings: list[str] = []

    def readings(self) -> Readings:
        request, options = self._request, self._options
        samples = {metric: Samples.joined(self._parts(metric)) for metric in self._readers}
        for name in (name for name in self._queries if name in request.needs or not request.needs):
            samples[name] = self._custom(name)
        steal = None
        if self._exporter.steal and not options.cpu_query and len(samples["cpu"].guest):
            steal = Samples.joined(self._steal(self._series(self._exporter.steal)))
            samples["cpu"], steal = _with_steal(samples["cpu"], steal)
        wanted = options.node_exporter and request.hosts and request.stamps
        hosts, notes = (
            read_hosts(self._evaluator, request, options.matchers) if wanted else ({}, [])
        )
        warnings = [*self._evaluator.warnings, *self._warnings, *notes]
        return Readings(
            samples, request.now, request.store_lag, warnings, self._hints, steal, hosts
        )

    def _series(self, name: str) -> str:
        return f"{name}{{{self._options.matchers}}}" if self._options.matchers else name

    def _few(self, name: str) -> str | None:
        """A selector of just the guests asked for, as the applier asks before each move."""
        ids = self._request.positions
        if len(ids) > _MOST_IDS or not all(map(_UUID.fullmatch, ids)):
            return None
        return f'{name}{{{self._ids.id_labels[0]}=~"(?i){"|".join(ids)}",{self._options.matchers}}}'

    def _parts(self, metric: Metric) -> Iterator[Samples]:
        own, read = self._readers[metric]
        return self._own_query(metric, own, f"[prometheus] {metric}_query") if own else read()

    def _custom(self, name: Metric) -> Samples:
        """A query that fails stops only the plans that go by it."""
        option = f"[metric_queries] {name}"
        try:
            return Samples.joined(self._own_query(name, self._queries[name], option))
        except MetricsError as error:
            if name in self._request.needs:
                raise
            self._hints[name] = str(error)
            return Samples.of(())

    def _own_query(self, metric: Metric, query: str, option: str) -> Iterator[Samples]:
        try:
            yield from self._gauge(metric, f"{query}\n", option)  # The newline ends any comment.
        except MetricsStoreError as error:
            if error.status in (400, 422):
                raise MetricsError(f"{error}. Check {option}.") from None
            raise

    def _cpu(self) -> Iterator[Samples]:
        """Not `rate`: it needs two scrapes in its range, and extrapolates a repeated reading."""
        name, per_second = self._exporter.cpu, self._exporter.cpu_per_second
        series = self._series(name)
        if not self._exporter.repeats:
            query = f"{series} or {_marked(f'timestamp({series})', _CLOCK)}"
            yield from self._loads(self._history("cpu", query, name, series_each=2), per_second)
            return
        # Only the scrapes show when a reading was new. If the few have none, the rest say why.
        for query in filter(None, (self._few(name), series)):
            is_found = False
            for part in self._loads(self._history("cpu", query, name, scrapes=True), per_second):
                is_found = is_found or len(part.guest) > 0
                yield part
            if is_found:
                return

    def _steal(self, series: str) -> Iterator[Samples]:
        clock = _marked(f"max without(vcpu) (timestamp({series}))", _CLOCK)
        query = f"sum without(vcpu) ({series}) or {clock}"
        return self._loads(self._history("cpu", query, None, series_each=2), 1)

    def _loads(
        self, history: Iterator[tuple[Chunk, Indexes]], per_second: float
    ) -> Iterator[Samples]:
        """A few hours at a time, so that the scrapes of a long history are never all held."""
        request, counters, step = self._request, _Counters(), self._request.granularity
        parts, done = [], request.stamps.start - step
        for chunk, owners in history:
            parts.append(counters.counts(chunk, per_second))
            if chunk.stamps[-1] - done < 3 * _CONTEXT and chunk.stamps[-1] != request.stamps[-1]:
                continue
            held = Counts.joined(parts)
            counts, guests = split_at_restarts(held, owners, step)
            if self._exporter.repeats:
                counts, doubt = dated(counts, step)
            else:  # A series can end unseen at any time up to the next step.
                doubt = counts.stamp - counts.read_at
            loads = guest_loads(counts, guests, doubt, step)
            loads, done = loads.where(loads.time > done), chunk.stamps[-1]
            parts = [held.where(held.stamp >= done - max(_CONTEXT, longest_gap(step)))]
            yield loads._replace(value=loads.value / request.vcpus[loads.guest])

    def _ram(self) -> Iterator[Samples]:
        exporter, step = self._exporter, self._request.granularity

        def mean(name: str) -> str:
            return f"avg_over_time({self._series(name)}[{step}s])"

        names, query = list(exporter.ram), " or ".join(map(mean, exporter.ram))
        if fallback := exporter.ram_seen_by_guest:
            names.append(fallback)
            query += f" or on({self._ids.id_labels[0]}) {_marked(mean(fallback), _OWN_VIEW)}"
        is_own_view: list[bool] = []
        resident, found = np.zeros((2, len(self._request.guests)), bool)
        for chunk, owners in self._history("ram", query, " or ".join(names)):
            is_own_view += (_OWN_VIEW in labels for labels in chunk.new_series)
            found[owners[owners != _NOBODY]] = True
            resident[owners[(owners != _NOBODY) & ~np.array(is_own_view, bool)]] = True
            values = chunk.value / exporter.ram_per_mb
            yield _owned(Samples(chunk.series, chunk.time, values), owners)
        self._warnings += own_view_warning(int((found & ~resident).sum()), names[0], names[-1])

    def _gauge(self, metric: Metric, query: str, what: str) -> Iterator[Samples]:
        for chunk, owners in self._history(metric, query, what):
            yield _owned(Samples(chunk.series, chunk.time, chunk.value), owners)

    def _history(
        self,
        metric: Metric,
        query: str,
        what: str | None,
        series_each: int = 1,
        *,
        scrapes: bool = False,
    ) -> Iterator[tuple[Chunk, Indexes]]:
        """Each chunk, with the position of the guest that each series so far belongs to.

        `what` names the series in the hint for a metric with no sample.
        """
        request, stamps = self._request, self._request.stamps
        owners = np.empty(0, np.intp)
        nameless: dict[int, Labels] = {}
        stranger = None
        request.progress(f"{BY_READING[metric].label} samples: 0%")
        expected = series_each * len(request.guests)
        for chunk in self._evaluator.chunks(query, stamps, expected, scrapes=scrapes):
            nameless |= enumerate(chunk.new_series, len(owners))
            owners = np.append(owners, np.full(len(chunk.new_series), _NOBODY))
            if not all(map(self._ids.of, nameless.values())):
                self._look_up_domains(chunk.stamps)
            for number, labels in list(nameless.items()):
                if guest_id := self._ids.of(labels):
                    owners[number] = request.positions.get(guest_id, _NOBODY)
                    stranger = stranger or guest_id
                    del nameless[number]
            yield chunk, owners
            done = (stamps.index(chunk.stamps[-1]) + 1) / len(stamps)
            request.progress(f"{BY_READING[metric].label} samples: {done:.0%}")
        if not what:
            return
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
            names = next(iter(nameless.values())).keys() - {"__name__", _CLOCK, _OWN_VIEW}
            hint = (
                f"{what} has no label {self._ids.id_labels[0]!r}; set [prometheus] instance_label "
                f"to the one that holds the guest's id. "
                f"It has: {one_line(listed(sorted(names), 12)) or 'none'}."
            )
        else:
            hint = f"It has nothing recent for {what}; check [prometheus] series and the queries."
        self._hints[metric] = hint

    def _look_up_domains(self, stamps: range) -> None:
        if names := [self._series(name) for name in self._exporter.directories]:
            seconds = len(stamps) * stamps.step + self._request.store_lag
            self._ids.add_domains(self._evaluator.labels(names, seconds, stamps[-1]))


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
        stamp = np.ceil(time / chunk.stamps.step) * chunk.stamps.step
        return Counts(pair, stamp, read_at, value / per_second).where(~is_clock)


def _owned(by_series: Samples, owners: Indexes) -> Samples:
    guest = owners[by_series.guest]
    return by_series._replace(guest=guest).where(guest != _NOBODY)


def _marked(query: str, label: str) -> str:
    return f'label_replace({query}, "{label}", "1", "", "")'


def _with_steal(used: Samples, steal: Samples) -> tuple[Samples, Samples]:
    """What each guest wanted, and the steal that is part of it."""
    if not len(steal.guest):
        return used, steal
    steal = steal.where(np.lexsort((steal.value, steal.keys())))
    keys = used.keys()
    beside = steal.where(np.searchsorted(steal.keys(), keys, side="right") - 1)
    known = (beside.keys() == keys) & (beside.value <= _MOST_STEAL)
    return used._replace(value=used.value + np.where(known, beside.value, 0)), beside.where(known)
