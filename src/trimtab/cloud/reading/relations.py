"""Turn Nova's aggregates, server groups and migrations into records. Makes no call."""

from collections.abc import Container, Iterable, Mapping, Sequence
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from trimtab.cloud.client.api import Json
from trimtab.cloud.reading.guests import as_text
from trimtab.model.snapshot import (
    FAILED_STATUSES,
    Aggregate,
    GroupRules,
    Instance,
    Migration,
    Policy,
    ServerGroup,
    in_utc,
)

HISTORY = timedelta(hours=24)
ARRIVED_STATUSES = frozenset({"completed", "finished", "confirming", "confirmed", "done"})


def aggregate_from(reply: Json) -> Aggregate:
    hosts, metadata = tuple(sorted(reply["hosts"] or ())), as_text(reply["metadata"] or {})
    return Aggregate(reply["name"], hosts, metadata, reply["id"])


def group_from(reply: Json) -> ServerGroup:
    return ServerGroup(
        id=reply["id"],
        policy=msgspec.convert(reply["policy"], Policy),
        name=reply["name"],
        members=tuple(sorted(reply["members"])),
        rules=GroupRules(int((reply["rules"] or {}).get("max_server_per_host", 1))),
    )


def without_dead_group(instance: Instance, group_ids: Container[str]) -> Instance:
    """Nova drops the hint when its group is deleted, and does not count that as a change."""
    if all(group in group_ids for group in instance.hint("group")):
        return instance
    hints = {name: value for name, value in instance.scheduler_hints.items() if name != "group"}
    return replace(instance, scheduler_hints=hints)


def migration_from(reply: Json) -> Migration:
    """Resizes and evacuations count as cold moves."""
    return Migration(
        instance=reply["instance_uuid"],
        source=reply["source_compute"],
        destination=reply["dest_compute"],
        status=reply["status"],
        at=in_utc(datetime.fromisoformat(reply["updated_at"] or reply["created_at"])),
        migration_type="live" if reply["migration_type"] == "live-migration" else "cold",
    )


def current_migrations(
    migrations: Iterable[Migration], instances: Mapping[str, Instance], now: datetime
) -> list[Migration]:
    """Those in flight or recently failed, oldest first.

    Nova leaves some records unfinished for good. An old one counts only if its guest is busy.
    """

    def counts(migration: Migration) -> bool:
        if not (guest := instances.get(migration.instance)):
            return False
        if (migration.at or now) >= now - HISTORY:
            return migration.in_flight or migration.status in FAILED_STATUSES
        return migration.in_flight and bool(guest.task_state or guest.state == "resized")

    return sorted(filter(counts, migrations), key=lambda each: (each.at or now, repr(each)))


def recent_moves(migrations: Iterable[Migration], now: datetime) -> dict[str, list[datetime]]:
    """When each guest that moved recently did so, oldest first."""
    moves = sorted(
        (move.at, move.instance)
        for move in migrations
        if move.at and move.status in ARRIVED_STATUSES and move.source != move.destination
    )
    found: dict[str, list[datetime]] = {}
    for at, instance in moves:
        if at >= now - HISTORY:
            found.setdefault(instance, []).append(at)
    return found


def with_moves(guest: Instance, times: Sequence[datetime]) -> Instance:
    """The guest with these moves as its history."""
    return replace(guest, last_moved_at=times[-1], earlier_moves=tuple(times[:-1]))
