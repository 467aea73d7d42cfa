"""When an audit runs next, and what holds it or its plans back."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select

from trimtab.errors import InputError
from trimtab.report.html.environment import moment
from trimtab.service.dashboard.cloud.freshness import is_engine_silent
from trimtab.service.dashboard.page_request import page_request
from trimtab.service.engine.audits.auto_start_limits import why_held
from trimtab.service.engine.audits.schedule import first_run, run_after
from trimtab.service.engine.context import sentence
from trimtab.service.store.columns import now
from trimtab.service.store.states import ACTIVE, AuditType, State
from trimtab.service.store.tables import ActionPlan, Audit


class Outlook(NamedTuple):
    """What an audit will do next."""

    next_run: str  # A time or a few words. Empty if it will never run again.
    holds: list[str]  # Sentences.


def outlooks(audits: Sequence[Audit]) -> dict[str, Outlook]:
    """By uuid."""
    active = select(ActionPlan.audit_uuid, ActionPlan.uuid).where(ActionPlan.state.in_(ACTIVE))
    with page_request.store.reading() as session:
        busy = {row.audit_uuid: row.uuid for row in session.execute(active)}
    held, is_silent = automation_hold(), is_engine_silent()

    def holds(audit: Audit) -> Iterator[str]:
        if audit.state == State.SUSPENDED:
            yield "It is paused, and does not run until someone resumes it."
            return
        if is_silent:
            yield "No engine is running."
        if audit.uuid in busy and not audit.force and audit.audit_type != AuditType.ONESHOT:
            yield f"It does not run while its plan {busy[audit.uuid]} is under way."
        if audit.auto_trigger and held:
            yield held

    found = ((audit, _next_run(audit)) for audit in audits)
    return {a.uuid: Outlook(when, list(holds(a)) if when else []) for a, when in found}


def automation_hold() -> str | None:
    """A sentence on why no plan may start by itself now."""
    if not page_request.may("automation:get"):
        return None
    with page_request.store.reading() as session:
        why = why_held(page_request.settings.automation, session, now())
    return sentence(f"its plans do not start by themselves now: {why}") if why else None


def coming_runs(interval: str, start: datetime | None, end: datetime | None) -> Iterator[datetime]:
    """Of a continuous audit that starts now, if no run is late. Raises InputError."""
    due = first_run(interval, max(now(), start or now()))
    while not end or due < end:
        yield due
        due = run_after(interval, due)


def _next_run(audit: Audit) -> str:
    is_event = audit.audit_type == AuditType.EVENT
    if audit.state == State.SUSPENDED:
        return "When it is resumed"
    if audit.state == State.CANCELLED or not (is_event or audit.state in ACTIVE):
        return ""
    if audit.owner:
        return "Running now"
    if audit.audit_type != AuditType.CONTINUOUS:
        is_due = not is_event or audit.triggered_at or audit.state == State.ONGOING
        return "As soon as an engine is free" if is_due else "When its webhook is called"
    try:
        first = next(coming_runs(audit.interval or "", audit.start_time, None))
    except InputError:  # The engine fails such an audit, and says why.
        return ""
    due = audit.next_run_time or first
    if audit.end_time and due >= audit.end_time:
        return f"Never: it ends at {moment(audit.end_time)}"
    return moment(due)
