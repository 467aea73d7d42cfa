"""Choose the source of metrics. Each is imported only when it is chosen."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from trimtab.config.paths import Paths, as_paths
from trimtab.config.settings import Settings
from trimtab.errors import InputError, MetricsError, TrimtabError
from trimtab.metrics.readings import Source
from trimtab.plugins import load_entry_point, plugin_names
from trimtab.text import did_you_mean

if TYPE_CHECKING:
    from trimtab.cloud.client.connection import Connection
    from trimtab.metrics.store import MetricsStore

__all__ = ["Source", "open_source"]

Opener = Callable[[Settings, "Connection | None"], Source]
"""What a source registers, whether it is built in or a plug-in."""

PLUGIN_GROUP = "trimtab.metrics"
_SERVICE_TYPES = {"gnocchi": "metric", "aetos": "metric-storage"}  # In order of preference.


def open_source(
    settings: Settings, *, csv: Paths = None, connection: "Connection | None" = None
) -> Source | None:
    """`csv`, or else the configured source, or else one in the cloud's catalogue, or None.

    Nothing is read yet. A configured source that cannot be used is an error, never None.
    """
    if csv:
        return _csv_files(csv)
    name = _configured(settings) or _offered(connection)
    if name is None:
        return None
    opener: Opener | None = BUILT_IN.get(name) or load_entry_point(PLUGIN_GROUP, name)
    if opener is None:
        known = sorted({*BUILT_IN, *plugin_names(PLUGIN_GROUP)})
        hint = did_you_mean(name.lower(), known)
        raise InputError(f"[metrics] source: {name!r} is not one of {', '.join(known)}.{hint}")
    try:
        return opener(settings, connection)
    except TrimtabError:
        raise
    except Exception as error:
        raise MetricsError(f"the metrics source {name!r} cannot start: {error!r}") from error


def _configured(settings: Settings) -> str | None:
    if settings.metrics.source:
        return settings.metrics.source
    if settings.metrics.file and settings.prometheus.url:
        raise InputError("[metrics] file and [prometheus] url are both set; set [metrics] source")
    if settings.metrics.file:
        return "csv"
    return "prometheus" if settings.prometheus.url else None


def _offered(connection: "Connection | None") -> str | None:
    if connection is None:
        return None
    return next((name for name, kind in _SERVICE_TYPES.items() if connection.adapter(kind)), None)


def _csv_files(paths: Paths) -> Source:
    from trimtab.metrics.csv_file.source import CsvFile

    return CsvFile(*as_paths(paths))


def _csv(settings: Settings, _connection: "Connection | None") -> Source:
    if not settings.metrics.file:
        raise InputError("[metrics] source is csv, so set [metrics] file")
    return _csv_files(settings.metrics.file)


def _prometheus(settings: Settings, _connection: "Connection | None") -> Source:
    from trimtab.metrics.prometheus import Prometheus
    from trimtab.metrics.store import prometheus_store

    store = prometheus_store(settings.prometheus, settings.metrics.timeout)
    return Prometheus(store, settings.prometheus, queries=settings.metric_queries)


def _aetos(settings: Settings, connection: "Connection | None") -> Source:
    from trimtab.metrics.prometheus import Prometheus

    store = _store_in_catalogue("aetos", settings, connection)
    return Prometheus(store, settings.prometheus, takes_time=False, queries=settings.metric_queries)


def _gnocchi(settings: Settings, connection: "Connection | None") -> Source:
    from trimtab.metrics.gnocchi import Gnocchi

    store = _store_in_catalogue("gnocchi", settings, connection)
    return Gnocchi(store, settings.cloud.parallel_requests)


BUILT_IN: dict[str, Opener] = {
    "csv": _csv,
    "prometheus": _prometheus,
    "aetos": _aetos,
    "gnocchi": _gnocchi,
}


def _store_in_catalogue(
    name: str, settings: Settings, connection: "Connection | None"
) -> "MetricsStore":
    from trimtab.metrics.store import MetricsStore

    if connection is None:
        raise InputError(f"[metrics] source is {name}, which needs a cloud; give --os-cloud")
    if not (adapter := connection.adapter(_SERVICE_TYPES[name])):
        raise MetricsError(
            f"[metrics] source is {name}, but Keystone's catalogue has no "
            f"{_SERVICE_TYPES[name]!r} service for this region and interface"
        )
    url = str(adapter.endpoint_override).removesuffix("/api/v1").removesuffix("/v1")
    return MetricsStore(name.title(), adapter.session, url, settings.metrics.timeout)
