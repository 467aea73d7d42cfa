"""Gather the series of one scrape."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy.exc import DBAPIError, TimeoutError

from trimtab.config.settings import Settings
from trimtab.service.exporter.audits import audit_series
from trimtab.service.exporter.cloud import cloud_series
from trimtab.service.exporter.moves import move_series
from trimtab.service.exporter.service import service_series
from trimtab.service.store.database import Store


class StoredSeries(Collector):
    """The collector of all series that come from the database. What is unknown has no series."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings

    def collect(self) -> Iterator[Metric]:
        parts = (service_series, cloud_series, audit_series, move_series)
        try:
            found = [each for part in parts for each in part(self._store, self._settings)]
        except (DBAPIError, TimeoutError):
            found = []
        yield GaugeMetricFamily("trimtab_database_up", "1 if it answers.", bool(found))
        yield from (family for family in found if family.samples)
