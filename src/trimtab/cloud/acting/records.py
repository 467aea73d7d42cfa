"""Turn Nova's migration records and instance actions into what the applier reads. No calls."""

import re
from datetime import datetime, timedelta
from typing import Literal

from trimtab.cloud.client.api import Json
from trimtab.cloud.protocol import CopyStats, MigrationRecord
from trimtab.model.snapshot import in_utc

_KINDS: dict[str, Literal["live", "cold", "evacuation"]] = {
    "live-migration": "live",
    "migration": "cold",
    "evacuation": "evacuation",
}
_ACTIONS = {"live": "live-migration", "cold": "migrate", "evacuation": "evacuate"}
_CLOCK_DIFFERENCE = timedelta(seconds=1)  # The API stamps the action, the conductor the record.


def record_from(reply: Json) -> MigrationRecord:
    return MigrationRecord(
        id=int(reply["id"]),
        uuid=reply["uuid"],
        instance=reply["instance_uuid"],
        kind=_KINDS.get(reply["migration_type"], "resize"),
        status=reply["status"],
        source=reply["source_compute"],
        destination=reply["dest_compute"],
        user_id=reply.get("user_id"),
        created_at=_moment(reply["created_at"]),
        updated_at=_moment(reply["updated_at"]) if reply["updated_at"] else None,
    )


def stats_from(reply: Json) -> CopyStats | None:
    """None until the hypervisor has saved counts."""
    names = [name for name in CopyStats.__struct_fields__ if name != "at"]
    if reply.get("memory_total_bytes") is None:
        return None
    counts = (int(reply[f"{name}_bytes"] or 0) for name in names)
    return CopyStats(_moment(reply["updated_at"] or reply["created_at"]), *counts)


def aborter_of(record: MigrationRecord, actions: list[Json]) -> str | None:
    """The id of the user who asked to abort a migration, if one did."""
    began, ended = record.created_at.replace(microsecond=0), record.changed_at + _CLOCK_DIFFERENCE
    aborts = (action for action in actions if action["action"] == "live_migration_cancel")
    users = (each["user_id"] for each in aborts if began <= _moment(each["start_time"]) <= ended)
    return next(map(str, users), None)


def action_behind(record: MigrationRecord, actions: list[Json]) -> str | None:
    """The request id of the instance action that caused a migration.

    A record holds no request id, so this is the last such action that began before it.
    """
    began = [
        (_moment(action["start_time"]), action["request_id"])
        for action in actions  # Newest first, which settles a tie.
        if action["action"] == _ACTIONS.get(record.kind)
    ]
    for limit in (record.created_at, record.created_at + _CLOCK_DIFFERENCE):
        if recent := [each for each in began if limit - timedelta(minutes=10) < each[0] <= limit]:
            return str(max(recent, key=lambda each: each[0])[1])
    return None


def failures_in(action: Json) -> str | None:
    """The errors of an action's events. A host's own come first, since they say more."""
    failed = [event for event in action.get("events", ()) if event["result"] == "Error"]
    failed.sort(key=lambda event: not event["event"].startswith("compute_"))
    # Events have details from microversion 2.84.
    causes = (event.get("details") or f"{event['event']} failed" for event in failed)
    return "; ".join(dict.fromkeys(" ".join(cause.split())[:500] for cause in causes)) or None


def with_likely_cause(refusal: str) -> str:
    """Nova looks for a named destination only in the guest's own cell."""
    if not re.search(r"Compute host \S+ could not be found", refusal):
        return refusal
    return f"{refusal} The host may be in another cell than the guest; list the cells in [cells]"


def _moment(text: str) -> datetime:
    return in_utc(datetime.fromisoformat(text))
