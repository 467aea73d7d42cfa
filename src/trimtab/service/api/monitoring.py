"""/healthcheck, /metrics, and each request's id and line in the log."""

import logging
import os
import time
from collections.abc import Iterable, Iterator
from typing import Any
from uuid import uuid4
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Response
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.exc import DBAPIError

from trimtab.service.api.routes import Call, Fields, Routes
from trimtab.service.api.services import SILENT_AFTER
from trimtab.service.logs import request_id
from trimtab.service.store.changes import automation
from trimtab.service.store.columns import now
from trimtab.service.store.database import Store
from trimtab.service.store.documents import CLOUD, document_time
from trimtab.service.store.down_hosts import too_many_down
from trimtab.service.store.states import State
from trimtab.service.store.tables import Action, ActionPlan, Audit, Member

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
    """Counts for Prometheus. They hold no name or id."""
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_OF_THIS_PROCESS)
    registry.register(_Stored(call.store))
    return Response(generate_latest(registry), content_type="text/plain; version=0.0.4")


class _Stored(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            gauges = list(self._gauges())
        except DBAPIError:
            gauges = []
        yield GaugeMetricFamily("trimtab_database_up", "1 if it answers.", bool(gauges))
        yield from gauges

    def _gauges(self) -> Iterator[GaugeMetricFamily]:
        with self._store.reading() as session:
            for table in (Audit, ActionPlan, Action):
                rows = session.execute(select(table.state, func.count()).group_by(table.state))
                counts = {row[0]: row[1] for row in rows}
                name = f"trimtab_{table.__tablename__}"
                gauge = GaugeMetricFamily(name, "Records, by state.", labels=["state"])
                for state in State:
                    gauge.add_metric([state.value], counts.get(state, 0))
                yield gauge
            heard = Member.last_seen_up > now() - SILENT_AFTER
            engines = session.scalar(select(func.count(Member.host.distinct())).where(heard))
            yield GaugeMetricFamily("trimtab_engines", "Hosts with an active engine.", engines)
            paused = automation(session).paused or bool(too_many_down(session))
            yield GaugeMetricFamily("trimtab_automation_paused", "1 while it is paused.", paused)
            if saved := document_time(session, CLOUD, "snapshot"):
                name, age = "trimtab_data_model_age_seconds", (now() - saved).total_seconds()
                yield GaugeMetricFamily(name, "Since the data model was saved.", age)


def observed(app: WSGIApplication) -> WSGIApplication:
    """Outermost, so that Keystone's refusals are logged and counted too."""

    def observe(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        began, identity = time.perf_counter(), f"req-{uuid4()}"
        request_id.set(identity)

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
