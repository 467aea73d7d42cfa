"""The series about the cloud's hosts and guests, from the engine's last sample."""

from collections.abc import Collection, Iterator
from datetime import timedelta

from prometheus_client.core import Metric

from trimtab.config.settings import Settings
from trimtab.load.host_loads import Reading
from trimtab.load.measures import CPU
from trimtab.model.power import FREED, SWITCHED_OFF
from trimtab.service.engine.data_model.load_sample import LoadSample, last_load_sample
from trimtab.service.engine.hot import hot_thresholds
from trimtab.service.engine.queries import last_condition
from trimtab.service.exporter.families import gauge, gauges
from trimtab.service.exporter.service import active_engines
from trimtab.service.store.columns import now
from trimtab.service.store.database import Store
from trimtab.service.store.documents import CLOUD, document_time

_SLOW_SAMPLE = 300  # Seconds that one may take on a large cloud.


def cloud_series(store: Store, settings: Settings) -> Iterator[Metric]:
    """A figure that may be out of date is left out."""
    with store.reading() as session:
        if not (active_engines(session) and document_time(session, CLOUD, "condition")):
            return
        sampled_at = document_time(session, CLOUD, "survey")
    condition = last_condition(store)
    yield gauge("cloud_up", "1 if the cloud answered when last read.", not condition.cloud_fault)
    lasts = timedelta(seconds=2 * settings.engine.poll_interval + _SLOW_SAMPLE)
    is_current = sampled_at and now() - sampled_at < lasts and not condition.cloud_fault
    if not (is_current and (sample := last_load_sample(store))):
        return
    yield from _state_series(sample, settings.api.metrics_with_names)
    if condition.source or sample.fault:
        yield gauge("metrics_source_up", "1 if it answered when last read.", not sample.fault)
    if not sample.fault:
        thresholds = hot_thresholds(store, settings).percents
        yield from _load_series(sample, thresholds, settings.api.metrics_with_names)


def _state_series(sample: LoadSample, with_names: bool) -> Iterator[Metric]:
    hosts = {host.name: host.before for host in sample.loads[CPU]}
    down = [name for name, host in hosts.items() if host.state == "down"]
    freed = [name for name, reason in sample.disabled.items() if reason in (FREED, SWITCHED_OFF)]
    yield gauge("hosts", "Compute hosts.", len(hosts))
    yield gauge("guests", "Guests.", sum(host.guests or 0 for host in hosts.values()))
    lost = sum(hosts[name].guests or 0 for name in down)
    yield gauge("guests_on_down_hosts", "Guests whose host is down.", lost)
    yield gauge("hosts_freed", "Disabled hosts that trimtab emptied or switched off.", len(freed))
    yield from _hosts_that("down", "down, unless trimtab switched it off", down, with_names)
    yield from _hosts_that("disabled", "disabled", sample.disabled, with_names)
    if sample.exposed is not None:
        meaning = "exposed: its guests could not all restart elsewhere"
        yield from _hosts_that("exposed", meaning, sample.exposed, with_names)


def _load_series(
    sample: LoadSample, thresholds: dict[str, float], with_names: bool
) -> Iterator[Metric]:
    readings = {
        metric: {host.name: host.before for host in sample.loads.get(metric, ())}
        for metric in {CPU, *thresholds}
    }
    # A guest on a dead host has no samples, and is counted as being on a dead host.
    unmeasured = max(
        sum(host.unmeasured for host in hosts.values() if host.state != "down")
        for hosts in readings.values()
    )
    yield gauge("guests_unmeasured", "Guests whose load is unknown.", unmeasured)
    rows = (([metric], percent) for metric, percent in thresholds.items())
    yield gauges("hot_threshold_percent", "A host over this load is hot.", ["metric"], rows)
    hot = {
        name
        for metric, percent in thresholds.items()
        for name, host in readings[metric].items()
        if host.is_over(percent)
    }
    if hot or not any(_has_unknown_host(readings[metric].values()) for metric in thresholds):
        yield from _hosts_that("hot", "in service and over a threshold", hot, with_names)
    if with_names:
        loads = (
            ([name, metric], host.percent)
            for metric, hosts in readings.items()
            for name, host in hosts.items()
            if host.state != "down"
        )
        meaning = "A host's load. With an unmeasured guest, it is at least this."
        yield gauges("host_load_percent", meaning, ["host", "metric"], loads)


def _has_unknown_host(hosts: Collection[Reading]) -> bool:
    """Whether a host in service has guests, and no figure at all."""
    return any(h.percent is None and h.guests and h.state == "in service" for h in hosts)


def _hosts_that(
    word: str, meaning: str, names: Collection[str], with_names: bool
) -> Iterator[Metric]:
    yield gauge(f"hosts_{word}", f"Counts each host that is {meaning}.", len(names))
    if with_names:
        rows = (([name], 1) for name in sorted(names))
        yield gauges(f"host_{word}", f"1 for each host that is {meaning}.", ["host"], rows)
