"""How long the cloud's past live migrations took."""

from collections.abc import Iterable
from datetime import datetime

from trimtab.cloud.acting.records import record_from
from trimtab.cloud.client.api import Api
from trimtab.cloud.client.page_size import PageSize
from trimtab.cloud.protocol import MigrationRecord

_NEWEST = 200  # Records. Nova lists the newest first.


def read_durations(compute: Api) -> dict[str, float]:
    """As `durations`, for the newest migrations, however old they are."""
    path, query = "/os-migrations", {"status": "completed", "limit": _NEWEST}
    replies = compute.page(path, "migrations", query, PageSize(query))["migrations"]
    with compute.expecting(path):
        return durations(map(record_from, replies))


def durations(records: Iterable[MigrationRecord]) -> dict[str, float]:
    """By guest, the seconds that its last live migration took, without its time in the queue.

    A cold migration's record is no use: it ends when someone confirms it.
    """
    found: dict[str, float] = {}
    free_at: dict[str | None, datetime] = {}  # When each source ended the migration before.
    completed = (each for each in records if (each.kind, each.status) == ("live", "completed"))
    for record in sorted(completed, key=lambda each: (each.changed_at, each.id)):
        began = max(record.created_at, free_at.get(record.source, record.created_at))
        free_at[record.source] = record.changed_at
        if (seconds := (record.changed_at - began).total_seconds()) > 0:
            found[record.instance] = seconds
    return found
