"""/healthcheck, /metrics, and each request's id and line in the log."""

import logging
import os
import time
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Response
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from trimtab.service.api.routes import Call, Fields, Routes
from trimtab.service.exporter.collector import StoredSeries
from trimtab.service.logs import begin_request
from trimtab.service.store.changes import automation

LOG = logging.getLogger(__name__)
ROUTE_KEY = "trimtab.route"  # In a request's environment, once a route has matched.
USER_KEY = "trimtab.user"  # There too, for a caller that the dashboard has recognised.
routes = Routes()

_OF_THIS_PROCESS = CollectorRegistry()
_REQUESTS = Counter(
    "trimtab_requests", "Requests answered.", ("route", "status"), registry=_OF_THIS_PROCESS
)
_SECONDS = Histogram("trimtab_request_seconds", "Time to answer.", registry=_OF_THIS_PROCESS)


@routes("GET", "/healthcheck", None)
def check_health(call: Call) -> Fields:
    """200 while this instance can reach the database, or else 503."""
    with call.store.reading() as session:
        automation(session)
    return {"status": "OK"}


@routes("GET", "/metrics", None)
def show_metrics(call: Call) -> Response:
    """Figures for Prometheus. They name no host or project, unless an option says so."""
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_OF_THIS_PROCESS)
    registry.register(StoredSeries(call.store, call.settings))
    return Response(generate_latest(registry), content_type="text/plain; version=0.0.4")


def observed(app: WSGIApplication) -> WSGIApplication:
    """Outermost, so that Keystone's refusals are logged and counted too."""

    def observe(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        began, identity = time.perf_counter(), begin_request()

        def start(status: str, headers: list[tuple[str, str]], *rest: Any) -> Any:
            seconds = time.perf_counter() - began
            _REQUESTS.labels(environ.get(ROUTE_KEY, "other"), status[:3]).inc()
            _SECONDS.observe(seconds)
            target = f"{environ['REQUEST_METHOD']} {environ.get('PATH_INFO', '')}"[:200]
            caller = getattr(environ.get("keystone.token_auth"), "user", None)
            user = caller.user_id if caller else environ.get(USER_KEY, "-")
            LOG.info("%r %s in %.3f s, user %s", target, status[:3], seconds, user)
            return start_response(status, [*headers, ("X-OpenStack-Request-Id", identity)], *rest)

        return app(environ, start)

    return observe
