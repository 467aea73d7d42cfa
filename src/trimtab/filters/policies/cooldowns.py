"""Leave alone what moved or failed a short while ago."""

from collections.abc import Hashable
from datetime import UTC, datetime

from trimtab.filters.base import Filter, Refusal
from trimtab.filters.request_keys import SOURCE, decided_by
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.model.snapshot import FAILED_STATUSES, Instance, in_utc


class Cooldowns(Filter):
    """Keeps a guest in place after a move or a failure, and avoids the hosts of a failed move.

    Ages count from when the snapshot was taken, so a snapshot always gives the same plan.
    """

    code = "failed_recently"
    monotone = True
    moves_only = True

    def __init__(self, cluster: Cluster, cooldown: int, failure_cooldown: int) -> None:
        super().__init__(cluster)
        self._cooldown = cooldown
        self._now = in_utc(cluster.snapshot.taken_at or datetime.now(UTC))
        failures = [
            each
            for each in cluster.snapshot.migrations
            if each.status in FAILED_STATUSES
            and self._is_within(each.at or self._now, failure_cooldown)
        ]
        self._failed_guests = {each.instance for each in failures}
        self._failed_pairs = {(each.source, each.destination) for each in failures}
        self._failed_sources = {each.source for each in failures if each.destination}

    def holds_back(self, guest: Instance) -> list[Refusal]:
        if guest.id in self._failed_guests:
            return [Refusal("failure_cooldown", "its last migration failed a short while ago")]
        if guest.last_moved_at and self._is_within(guest.last_moved_at, self._cooldown):
            return [Refusal("cooldown", "it moved a short while ago")]
        return []

    @decided_by(SOURCE)
    def request_key(self, request: Request) -> Hashable | None:
        return request.source.name if request.source.name in self._failed_sources else None

    def refuses(self, request: Request, host: HostState) -> str | None:
        if (request.source.name, host.name) in self._failed_pairs:
            return f"a migration from {request.source.name} to it failed a short while ago"
        return None

    def _is_within(self, moment: datetime, seconds: int) -> bool:
        return seconds > 0 and (self._now - in_utc(moment)).total_seconds() < seconds
