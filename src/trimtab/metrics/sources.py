"""Choose the source of metrics. Each is imported only when it is chosen."""

from typing import TYPE_CHECKING

from trimtab.config.paths import Paths, as_paths
from trimtab.config.settings import Settings
from trimtab.errors import InputError, MetricsError, TrimtabError
from trimtab.metrics.readings import Source
from trimtab.text import did_you_mean

if TYPE_CHECKING:
    from trimtab.cloud.connection import Connection

__all__ = ["Source", "open_source"]

PLUGIN_GROUP = "trimtab.metrics"
_SERVICE_TYPES = {"gnocchi": "metric", "aetos": "metric-storage"}  # In order of preference.


def open_source(
    settings: Settings, *, csv: Paths = None, connection: "Connection | None" = None
) -> Source | None:
    """`csv`, or else the configured source, or else one in the cloud's catalogue, or None.

    Nothing is read yet. A configured source that cannot be used is an error, never None.
    """
    name = "csv" if csv else _configured(settings) or _offered(connection)
    if name is None:
        return None
    if name == "csv":
        from trimtab.metrics.csv_file.source import CsvFile

        if not (paths := as_paths(csv or settings.metrics.file)):
            raise InputError("[metrics] source is csv, so set [metrics] file")
        return CsvFile(*paths)
    if name == "prometheus":
        from trimtab.metrics.prometheus import Prometheus
        from trimtab.metrics.store import prometheus_store

        store = prometheus_store(settings.prometheus, settings.metrics.timeout)
        return Prometheus(store, settings.prometheus)
    if name in _SERVICE_TYPES:
        return _service(name, settings, connection)
    return _plugin(name, settings, connection)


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


def _service(name: str, settings: Settings, connection: "Connection | None") -> Source:
    from trimtab.metrics.gnocchi import Gnocchi
    from trimtab.metrics.prometheus import Prometheus
    from trimtab.metrics.store import Store

    if connection is None:
        raise InputError(f"[metrics] source is {name}, which needs a cloud; give --os-cloud")
    if not (adapter := connection.adapter(_SERVICE_TYPES[name])):
        raise MetricsError(
            f"[metrics] source is {name}, but Keystone's catalogue has no "
            f"{_SERVICE_TYPES[name]!r} service for this region and interface"
        )
    url = str(adapter.endpoint_override).removesuffix("/api/v1").removesuffix("/v1")
    store = Store(name.title(), adapter.session, url, settings.metrics.timeout)
    if name == "gnocchi":
        return Gnocchi(store, settings.cloud.parallel_requests)
    return Prometheus(store, settings.prometheus, takes_time=False)


def _plugin(name: str, settings: Settings, connection: "Connection | None") -> Source:
    from importlib.metadata import entry_points

    plugins = entry_points(group=PLUGIN_GROUP)
    if name not in plugins.names:
        known = sorted({"csv", "prometheus", *_SERVICE_TYPES, *plugins.names})
        hint = did_you_mean(name.lower(), known)
        raise InputError(f"[metrics] source: {name!r} is not one of {', '.join(known)}.{hint}")
    try:
        source: Source = plugins[name].load()(settings, connection)
    except TrimtabError:
        raise
    except Exception as error:
        raise MetricsError(f"the metrics plug-in {name!r} cannot start: {error!r}") from error
    return source
