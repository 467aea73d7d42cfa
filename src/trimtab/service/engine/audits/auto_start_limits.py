"""What holds back a plan that would start by itself. An operator's start passes all of these."""

from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace
from sqlalchemy.orm import Session

from trimtab.audit.automation import limiting_parameters
from trimtab.config.engine_settings import AutomationOptions
from trimtab.model.actions import Migrate, Stop
from trimtab.model.plan import Plan
from trimtab.model.scope import Scope
from trimtab.model.snapshot import FAILED_STATUSES, Snapshot, in_utc
from trimtab.planner.tasks import Task
from trimtab.service.engine.context import EngineContext
from trimtab.service.store.changes import automation
from trimtab.service.store.down_hosts import too_many_down
from trimtab.service.store.skips import HEEDED_HOURS, spared_guests, spared_in_plan
from trimtab.service.store.states import AuditType
from trimtab.service.store.tables import Audit
from trimtab.strategies.base import Strategy
from trimtab.strategies.parameters import Parameters
from trimtab.text import counted, listed


def why_automation_is_held(context: EngineContext, session: Session) -> str | None:
    """Why nothing may move by itself now."""
    return why_held(context.settings.automation, session, context.now())


def why_held(options: AutomationOptions, session: Session, now: datetime) -> str | None:
    """Why nothing may move by itself at this time."""
    if (switch := automation(session)).paused:
        return "automation is paused" + (f" ({switch.reason})" if switch.reason else "")
    if outage := too_many_down(session):
        return f"automation has paused itself, since {outage}"
    if not options.is_open(now):
        return f"it is outside the time windows ({listed(options.windows)}, {options.timezone})"
    return None


def auto_trigger_parameters(
    audit: Audit, kind: type[Strategy[Any]], given: Parameters, options: AutomationOptions
) -> dict[str, Any]:
    """Parameters to lay over the audit's, so that the strategy plans what may start."""
    if not audit.auto_trigger:
        return {}
    return limiting_parameters(kind, given, options.max_moves, _cooldown(audit, options))


def cap_warnings(plan: Plan, given: Parameters) -> list[str]:
    """A warning, if the cap that auto-trigger sets may have cut the plan short."""
    cap = plan.parameters.get("max_migrations")
    if cap == given.max_migrations or not (plan.unresolved or len(plan.moves) == cap):
        return []
    return [f"With auto-trigger, [automation] max_moves holds max_migrations to {cap:,}."]


def without_skipped_guests(
    context: EngineContext, audit: Audit, scope: Scope, snapshot: Snapshot
) -> tuple[Scope, list[str]]:
    """The scope without the guests whose moves people have skipped, and a warning of them."""
    if not audit.auto_trigger:
        return scope, []
    with context.store.reading() as session:
        spared = spared_guests(session, context.now())
    if not (guests := [guest for guest in snapshot.instances if guest.id in spared]):
        return scope, []
    excluded = (*scope.exclude_instances, *(guest.id for guest in guests))
    why = _skipped([guest.label for guest in guests])
    warning = f"With auto-trigger, the scope leaves out {counted(len(guests), 'guest')}: {why}."
    return replace(scope, exclude_instances=excluded), [warning]


def why_skips_hold(context: EngineContext, session: Session, plan_uuid: str) -> str | None:
    """Why a plan may not start by itself after all: a skip came while it was made, or since."""
    names = spared_in_plan(session, plan_uuid, context.now())
    return _skipped(names) if names else None


def why_operator_is_needed(
    audit: Audit, tasks: list[Task], snapshot: Snapshot, options: AutomationOptions
) -> str | None:
    """Why these actions need an operator. Half a drain is of little use, so none is cut short."""
    moves = [task.inputs for task in tasks if isinstance(task.inputs, Migrate | Stop)]
    if len(moves) > options.max_moves:
        most = f"[automation] max_moves is {options.max_moves:,}"
        return f"it has {counted(len(moves), 'move')}, and {most}"
    if (seconds := _cooldown(audit, options)) and snapshot.taken_at:
        warm = _moved_since(snapshot, in_utc(snapshot.taken_at) - timedelta(seconds=seconds))
        guests = {m.resource_id: m.resource_name or m.resource_id for m in moves}
        if names := [name for ident, name in guests.items() if ident in warm]:
            return f"{listed(names)} moved or failed to within the cooldown of {seconds:,} seconds"
    return None


def _skipped(names: list[str]) -> str:
    return f"an operator skipped a move of {listed(names)} in the last {HEEDED_HOURS} hours"


def _cooldown(audit: Audit, options: AutomationOptions) -> int:
    """Someone asked for a ONESHOT audit just now, perhaps to drain one host after another."""
    return 0 if audit.audit_type == AuditType.ONESHOT else options.cooldown


def _moved_since(snapshot: Snapshot, since: datetime) -> set[str]:
    times = [(guest.id, guest.last_moved_at) for guest in snapshot.instances]
    times += ((m.instance, m.at) for m in snapshot.migrations if m.status in FAILED_STATUSES)
    return {guest for guest, at in times if at and in_utc(at) > since}
