"""Find the audits that are due, and claim them."""

import logging
from collections.abc import Collection, Iterator
from datetime import datetime

from sqlalchemy import and_, or_

from trimtab.errors import InputError
from trimtab.service.engine.audits.schedule import first_run, run_after
from trimtab.service.engine.context import EngineContext
from trimtab.service.engine.membership.registry import EngineRegistry
from trimtab.service.store.database import Condition, swap
from trimtab.service.store.states import ACTIVE, AuditType, State
from trimtab.service.store.tables import ActionPlan, Audit
from trimtab.service.store.totals import count_audit_run

LOG = logging.getLogger(__name__)
_MOST_CRASHES = 3
_OPEN = or_(
    Audit.state.in_((State.PENDING, State.ONGOING)),
    and_(Audit.triggered_at.is_not(None), Audit.state.in_((State.SUCCEEDED, State.FAILED))),
)


def claimed_audits(
    context: EngineContext, registry: EngineRegistry, running: Collection[str]
) -> Iterator[str]:
    """Each is claimed only when it is asked for. The longest due comes first.

    One whose engine has died runs alone, so that no other takes the blame if it happens again.
    """
    audits, is_busy = context.store.find(Audit, _OPEN), bool(running)
    if any(each.crashes for each in audits if each.uuid in running):
        return
    idle = (each for each in audits if each.uuid not in running)
    free = [each for each in idle if not registry.is_anothers(each.owner)]
    due = [(at, each) for each in free if (at := _due_since(context, each))]
    for at, audit in sorted(due, key=lambda pair: pair[0]):
        if not registry.falls_to_me(audit.uuid, at):
            continue
        # An engine that stops in good order leaves no owner behind.
        crashes = audit.crashes + (audit.owner not in (None, context.me))
        claim = {"state": State.ONGOING, "owner": context.me, "hostname": context.host}
        if crashes >= _MOST_CRASHES:
            _give_up(context, audit)
        elif crashes and is_busy:
            return
        elif _swap(context, audit, **claim, triggered_at=None, crashes=crashes):
            yield audit.uuid
            if crashes:
                return
            is_busy = True


def _give_up(context: EngineContext, audit: Audit) -> None:
    reason = (
        f"The engine died or froze {_MOST_CRASHES} times in a row while it ran this audit, last on "
        f"{audit.hostname}. It may have lacked memory: see that host's log, or narrow the scope."
    )
    cleared = {"owner": None, "crashes": 0, "next_run_time": None, "triggered_at": None}
    _fail(context, audit, reason, **cleared)


def _fail(context: EngineContext, audit: Audit, reason: str, **values: object) -> None:
    values |= {
        "state": State.FAILED,
        "status_message": reason,
        "failed_runs": audit.failed_runs + 1,
    }
    with context.store.writing() as session:
        if swap(session, Audit, *_unchanged(audit), **values):
            count_audit_run(session, "failed")
            LOG.error("Audit %s failed: %s", audit.uuid, reason)


def _due_since(context: EngineContext, audit: Audit) -> datetime | None:
    if audit.audit_type == AuditType.CONTINUOUS:
        try:
            return _next_turn(context, audit)
        except InputError as error:
            _fail(context, audit, str(error), owner=None)
            return None
    if audit.audit_type == AuditType.ONESHOT or audit.state == State.ONGOING:
        return audit.updated_at or audit.created_at  # If ONGOING, its engine has left it.
    return None if _must_wait(context, audit) else audit.triggered_at


def _next_turn(context: EngineContext, audit: Audit) -> datetime | None:
    now, interval, due = context.now(), audit.interval or "", audit.next_run_time
    if audit.end_time and now >= audit.end_time:
        _swap(context, audit, state=State.SUCCEEDED, next_run_time=None, owner=None)
        return None
    if due is None or (audit.start_time and due < audit.start_time):
        due = first_run(interval, max(now, audit.start_time or now))
        if not _swap(context, audit, next_run_time=due):
            return None
        audit.next_run_time = due
    if due > now:
        return None
    if _must_wait(context, audit):
        message = "The last run was left out, since this audit's plan was still under way."
        _swap(context, audit, next_run_time=run_after(interval, now), status_message=message)
        return None
    return due


def _must_wait(context: EngineContext, audit: Audit) -> bool:
    """While its plan runs, it would only find the same trouble again."""
    if audit.force or (audit.audit_type == AuditType.EVENT and not audit.triggered_at):
        return False
    own = ActionPlan.audit_uuid == audit.uuid, ActionPlan.state.in_(ACTIVE)
    return bool(context.store.find(ActionPlan, *own))


def _swap(context: EngineContext, audit: Audit, **values: object) -> bool:
    return bool(context.store.swap(Audit, *_unchanged(audit), **values))


def _unchanged(audit: Audit) -> list[Condition]:
    """The conditions that nobody has changed what a decision rests on."""
    names = ("uuid", "state", "owner", "interval", "next_run_time", "end_time", "triggered_at")
    return [getattr(Audit, name) == getattr(audit, name) for name in names]
