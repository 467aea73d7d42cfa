"""What holds back a plan that would start by itself. An operator's start passes all of these."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy.orm import Session

from trimtab.applier.tasks import Task
from trimtab.config.engine_settings import AutomationOptions
from trimtab.model.actions import Migrate, Stop
from trimtab.model.snapshot import FAILED_STATUSES, Snapshot, in_utc
from trimtab.service.engine.workplace import Workplace
from trimtab.service.store.changes import automation
from trimtab.service.store.states import AuditType
from trimtab.service.store.tables import Audit
from trimtab.strategies.parameters import Parameters
from trimtab.text import counted, listed


def standstill(place: Workplace, session: Session) -> str | None:
    """Why nothing may move by itself now."""
    if (switch := automation(session)).paused:
        return "automation is paused" + (f" ({switch.reason})" if switch.reason else "")
    if not (options := place.settings.automation).is_open(place.now()):
        return f"it is outside the time windows ({listed(options.windows)}, {options.timezone})"
    return None


def restrained(audit: Audit, given: Parameters, options: AutomationOptions) -> dict[str, Any]:
    """Parameters to lay over the audit's, so that the strategy plans what may start."""
    if not audit.auto_trigger:
        return {}
    found: dict[str, Any] = {}
    if hasattr(given, "max_migrations"):
        found["max_migrations"] = min(given.max_migrations or options.max_moves, options.max_moves)
    for name in ("cooldown", "failure_cooldown"):
        found[name] = max(getattr(given, name), _cooldown(audit, options))
    return found


def objection(
    audit: Audit, tasks: list[Task], snapshot: Snapshot, options: AutomationOptions
) -> str | None:
    """Why these actions need an operator. Half a drain is of little use, so none is cut short."""
    moves = [task.inputs for task in tasks if isinstance(task.inputs, Migrate | Stop)]
    if len(moves) > options.max_moves:
        most = f"[automation] max_moves is {options.max_moves:,}"
        return f"it has {counted(len(moves), 'move')}, and {most}"
    if (seconds := _cooldown(audit, options)) and snapshot.taken_at:
        warm = _moved_since(snapshot, in_utc(snapshot.taken_at) - timedelta(seconds=seconds))
        if names := [m.resource_name or m.resource_id for m in moves if m.resource_id in warm]:
            return f"{listed(names)} moved or failed to within the cooldown of {seconds:,} seconds"
    return None


def _cooldown(audit: Audit, options: AutomationOptions) -> int:
    """Someone asked for a ONESHOT audit just now, perhaps to drain one host after another."""
    return 0 if audit.audit_type == AuditType.ONESHOT else options.cooldown


def _moved_since(snapshot: Snapshot, since: datetime) -> set[str]:
    times = [(guest.id, guest.last_moved_at) for guest in snapshot.instances]
    times += ((m.instance, m.at) for m in snapshot.migrations if m.status in FAILED_STATUSES)
    return {guest for guest, at in times if at and in_utc(at) > since}
