"""The cloud as the pages read it. Each edition is decoded and indexed once in a process."""

import threading
from collections.abc import Callable
from datetime import datetime
from functools import cached_property, lru_cache
from typing import cast

import numpy as np
from flask import g
from sqlalchemy import select

from trimtab.audit.warnings import snapshot_warnings
from trimtab.filters.feasible_hosts import FeasibilityIndex, Indexes
from trimtab.filters.manager import FilterManager
from trimtab.load.cloud_load import cloud_load
from trimtab.load.guest_table import GuestTable
from trimtab.load.host_loads import CloudLoad, Reading, combined
from trimtab.load.measures import ALLOCATED_RAM, CPU, METRICS
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Rules
from trimtab.model.snapshot import Snapshot
from trimtab.service.api.errors import ApiError
from trimtab.service.dashboard.cloud.names import NameIndex
from trimtab.service.dashboard.memo import Memo
from trimtab.service.dashboard.page_request import page_request
from trimtab.service.engine.data_model.load_sample import LoadSample, last_load_sample, last_usage
from trimtab.service.engine.queries import data_model
from trimtab.service.store.database import Store
from trimtab.service.store.documents import CLOUD
from trimtab.service.store.tables import DocumentPart
from trimtab.strategies.evacuate.relocating import UrgentParameters

NOT_READ = "The cloud has not been read yet. If this lasts, the service's log says why."
_decoding = threading.Lock()


class CloudView(Memo):
    """One snapshot, with the indexes that pages need. Each is built when it is first used."""

    def __init__(
        self,
        snapshot: Snapshot,
        rules: Rules,
        measured: Callable[[Snapshot], Snapshot] = lambda s: s,
    ) -> None:
        """`measured` adds the load to a snapshot that lacks it."""
        super().__init__()
        self.snapshot, self._rules, self._measured = snapshot, rules, measured

    @cached_property
    def names(self) -> NameIndex:
        return NameIndex(self.snapshot)

    @cached_property
    def cluster(self) -> Cluster:
        return Cluster(self._measured(self.snapshot))

    @cached_property
    def table(self) -> GuestTable:
        return GuestTable(self.cluster)

    @cached_property
    def manager(self) -> FilterManager:
        return FilterManager(self.cluster, self._rules)

    @cached_property
    def feasibility(self) -> FeasibilityIndex:
        return FeasibilityIndex(self.manager, np.ones(len(self.cluster.hosts), bool))

    @cached_property
    def least_busy_first(self) -> Indexes:
        """The hosts' indexes, by CPU. Those of unknown load come last, by allocated RAM."""

        def rank(at: int) -> tuple[bool, float]:
            cpu, ram = (self.reading(self.cluster.hosts[at].name, m) for m in (CPU, ALLOCATED_RAM))
            return cpu.is_doubtful, (ram if cpu.is_doubtful else cpu).percent or 0

        return np.array(sorted(range(len(self.cluster.hosts)), key=rank), np.intp)

    @cached_property
    def groups(self) -> dict[str, dict[str, list[str]]]:
        """For `aggregates` and `zones`, the hosts of each."""
        zones: dict[str, list[str]] = {}
        for host in self.cluster.hosts:
            zones.setdefault(host.zone, []).append(host.name)
        known = self.cluster.host_named
        aggregates = {a.name: [h for h in a.hosts if h in known] for a in self.snapshot.aggregates}
        return {
            "aggregates": dict(sorted(aggregates.items())),
            "zones": dict(sorted(zones.items())),
        }

    @cached_property
    def warnings(self) -> list[str]:
        """What could make a verdict wrong, such as filters that were only assumed."""
        return snapshot_warnings(self.snapshot)

    def reading(self, host: str, metric: str) -> Reading:
        return self._loads[metric].named[host].before

    @cached_property
    def _loads(self) -> dict[str, CloudLoad]:
        load = cloud_load(self.cluster.snapshot, thresholds=dict.fromkeys(METRICS))
        return dict(zip(METRICS, load.by_metric, strict=True))


class SampleView(Memo):
    """The engine's last sample of every host's load."""

    def __init__(self, sample: LoadSample) -> None:
        super().__init__()
        self.sample = sample

    def load(self, thresholds: dict[str, float | None]) -> CloudLoad:
        """In these metrics."""

        def in_metric(name: str, threshold: float | None) -> CloudLoad:
            hosts = self.sample.loads.get(name, [])
            return CloudLoad(hosts, METRICS[name].label, threshold, metric=name)

        pairs = tuple(thresholds.items())
        return self.once(pairs, lambda: combined([in_metric(*pair) for pair in pairs]))


def current_cloud() -> CloudView | None:
    """None until the cloud has been read."""
    added = page_request.settings.filters_for("actuator")  # That strategy plans a chosen move.
    editions = _edition("snapshot"), _edition("usage")
    with _decoding:
        return _cloud(page_request.store, added, editions)


def required_cloud() -> CloudView:
    """For a page that shows the cloud. Raises ApiError."""
    page_request.require("data_model:get_all")
    if not (cloud := current_cloud()):
        raise ApiError(503, NOT_READ)
    return cloud


def current_sample() -> SampleView | None:
    edition = _edition("survey")
    with _decoding:
        return _sample(page_request.store, edition)


@lru_cache(1)
def _cloud(store: Store, added_filters: tuple[str, ...], _editions: object) -> CloudView | None:
    if not (model := data_model(store)):
        return None
    rules = UrgentParameters().rules(model.scheduler, added_filters)
    return CloudView(model, rules, lambda snapshot: last_usage(store).laid_over(snapshot))


@lru_cache(1)
def _sample(store: Store, _edition: object) -> SampleView | None:
    sample = last_load_sample(store)
    return SampleView(sample) if sample else None


def _edition(kind: str) -> datetime | None:
    """When the cloud's document of this kind was written. One query serves the whole request."""
    if "editions" not in g:
        part = DocumentPart
        query = select(part.kind, part.created_at).where(part.subject == CLOUD, part.position == 0)
        with page_request.store.reading() as session:
            g.editions = {row.kind: row.created_at for row in session.execute(query)}
    return cast(datetime | None, g.editions.get(kind))
