"""The series about audits: how their runs end, and what they leave unresolved."""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache

import msgspec
from prometheus_client.core import Metric
from sqlalchemy import select

from trimtab.config.settings import Settings
from trimtab.service.exporter.families import by_result, gauge, gauges
from trimtab.service.store.database import Store
from trimtab.service.store.documents import get_document
from trimtab.service.store.states import AuditType, State
from trimtab.service.store.tables import ActionPlan, Audit
from trimtab.service.store.totals import totals

_WATCHED = (State.PENDING, State.ONGOING, State.FAILED)


class _Subject(msgspec.Struct, frozen=True):
    host: str | None = None
    instance: str | None = None


class _Leftovers(msgspec.Struct):
    unresolved: frozenset[_Subject] = frozenset()


def audit_series(store: Store, settings: Settings) -> Iterator[Metric]:
    with store.reading() as session:
        counts = totals(session, "audit_runs")
    yield by_result("audit_runs", "Runs of audits that ended.", ("succeeded", "failed"), counts)
    audits = store.find(Audit, Audit.audit_type == AuditType.CONTINUOUS, Audit.state.in_(_WATCHED))
    yield gauge("audits_failing", "Continuous audits that fail.", sum(map(_fails, audits)))
    # An audit's name often holds that of a host or a project.
    labels = ["audit", "name"] if settings.api.metrics_with_names else ["audit"]
    named = [([audit.uuid, audit.name][: len(labels)], audit) for audit in audits]
    yield gauges(
        "audit_last_success_timestamp_seconds",
        "When a continuous audit last succeeded.",
        labels,
        ((values, _stamp(audit.succeeded_at)) for values, audit in named),
    )
    yield gauges(
        "audit_next_run_timestamp_seconds",
        "When a continuous audit is due, or when the run under way was.",
        labels,
        ((values, _stamp(audit.next_run_time)) for values, audit in named),
    )
    yield from _unresolved_series(store, audits)


def _fails(audit: Audit) -> bool:
    return audit.failed_runs > 0 or audit.state == State.FAILED


def _stamp(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None


def _unresolved_series(store: Store, audits: list[Audit]) -> Iterator[Metric]:
    """By the newest plan of each audit. With none unresolved, every audit must say so."""
    found = [
        None if _fails(audit) else _newest_leftovers(store, audit)
        for audit in audits
        if audit.succeeded_at or _fails(audit)  # Or it has yet to run.
    ]
    subjects = {subject for leftovers in found for subject in leftovers or ()}
    is_whole = bool(found) and None not in found
    guests = {each.instance for each in subjects if each.instance}
    hosts = {each.host for each in subjects if each.host}
    for noun, names in (("guests", guests), ("hosts", hosts)):
        meaning = f"The {noun} that the continuous audits' newest plans leave unresolved."
        yield gauge(f"{noun}_unresolved", meaning, len(names) if names or is_whole else None)


def _newest_leftovers(store: Store, audit: Audit) -> frozenset[_Subject] | None:
    own = select(ActionPlan.uuid).where(ActionPlan.audit_uuid == audit.uuid)
    with store.reading() as session:
        uuid = session.scalar(own.order_by(ActionPlan.id.desc()).limit(1))
    return _leftovers(store, uuid) if uuid else None


@lru_cache(maxsize=256)  # A plan's document never changes.
def _leftovers(store: Store, plan_uuid: str) -> frozenset[_Subject] | None:
    with store.reading() as session:
        document = get_document(session, plan_uuid, "plan")
    return msgspec.json.decode(document, type=_Leftovers).unresolved if document else None
