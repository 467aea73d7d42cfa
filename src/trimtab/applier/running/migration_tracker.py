"""Track everyone's migrations, in flight or just ended, with one request for each poll."""

from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime

from msgspec.structs import replace

from trimtab.cloud.protocol import Cloud, MigrationRecord, named_in_hints
from trimtab.model.snapshot import FAILED_STATUSES, Instance, Migration, Snapshot

OVERLAP = 30.0  # Seconds that each poll repeats, for slow commits and clocks that differ.
RELOAD = 60.0  # Only a full listing shows that a deleted guest's record has gone.
QUIET = 600.0  # Nova leaves some records unfinished for good. After this, the guest is asked.
RELEASE = 30.0  # Placement frees a source shortly after the record has ended.
_UNDONE = FAILED_STATUSES | {"reverted"}
_NOT_COPYING = ("finished", "confirming")


class MigrationTracker:
    """A cache of the cloud's migration records, other people's included."""

    def __init__(self, cloud: Cloud, now: Callable[[], float], memory: float) -> None:
        """Records that have ended are kept for at least `memory` seconds."""
        self._cloud, self._now, self._memory = cloud, now, memory
        self.records: dict[str, MigrationRecord] = {}  # By uuid.
        self.ours: dict[str, Migration] = {}  # By guest, from the intent to the outcome.
        self.refreshed_at = self._reloaded_at = float("-inf")
        self._is_alive: dict[MigrationRecord, tuple[bool, float]] = {}  # And when it was asked.
        self._hints: dict[str, set[str]] = {}  # A guest's hints never change.

    def refresh(self) -> None:
        now = self._now()
        if now - self._reloaded_at < RELOAD:
            self.take(self._cloud.migrations_changed(_moment(self.refreshed_at - OVERLAP)))
        else:
            found = self._cloud.migrations_in_flight()
            # Second, since it has any record that changed during the listing above.
            found += self._cloud.migrations_changed(_moment(now - self._memory - OVERLAP))
            self.take(found)
            self.records = {each.uuid: self.records[each.uuid] for each in found}
            self._check_quiet_records()
            self._reloaded_at = now
        self.refreshed_at = now

    def take(self, records: Iterable[MigrationRecord]) -> None:
        for record in records:
            self.records[record.uuid] = newer(self.records.get(record.uuid), record)

    def of(self, guest_id: str) -> list[MigrationRecord]:
        return [record for record in self.records.values() if record.instance == guest_id]

    def moving(self) -> dict[str, Migration]:
        """The migrations in flight, by guest. A cold move counts until it is confirmed."""
        newest = {each.instance: each for each in sorted(self.records.values(), key=lambda r: r.id)}
        return {
            guest: record.as_migration()
            for guest, record in newest.items()
            if record.in_flight and not self._is_abandoned(record)
        } | self.ours

    def copying(self) -> list[Migration]:
        """The migrations that count against the concurrency limits."""
        return [each for each in self.moving().values() if each.status not in _NOT_COPYING]

    def recent(self, hosts: Collection[str]) -> list[MigrationRecord]:
        """The records to or from these hosts that are so new that effects may still come."""
        since = self._now() - RELEASE
        return [
            record
            for record in self.records.values()
            if (record.source in hosts or record.destination in hosts)
            and record.changed_at.timestamp() >= since
        ]

    def freeing(self) -> set[str | None]:
        """The hosts that a guest has just left, or just failed to reach."""
        since = self._now() - RELEASE
        return {
            record.destination if record.status in _UNDONE else record.source
            for record in self.records.values()
            if record.changed_at.timestamp() >= since
        }

    def learn(self, guest: Instance) -> None:
        self._hints[guest.id] = named_in_hints(guest)

    def named_by(self, guest_id: str) -> set[str]:
        """The guests that this guest's scheduler hints name."""
        if guest_id not in self._hints:
            guest = self._cloud.guest(guest_id)
            self._hints[guest_id] = named_in_hints(guest) if guest else set()
        return self._hints[guest_id]

    def _is_quiet(self, record: MigrationRecord) -> bool:
        return record.in_flight and self._now() - record.changed_at.timestamp() > QUIET

    def _is_abandoned(self, record: MigrationRecord) -> bool:
        verdict = self._is_alive.get(record)
        return verdict is not None and not verdict[0]

    def _check_quiet_records(self) -> None:
        for record in filter(self._is_quiet, self.records.values()):
            known = self._is_alive.get(record)
            if known is None or (known[0] and self._now() - known[1] > QUIET):
                guest = self._cloud.guest(record.instance)
                self._is_alive[record] = (bool(guest and is_busy(guest)), self._now())


def part_with_migrations(cloud: Cloud, guests: Collection[str], hosts: Collection[str]) -> Snapshot:
    """As `Cloud.part`, with the migrations in flight to and from the hosts."""
    # The records first: a guest that lands between the two reads is then seen on its host.
    near = [r for r in cloud.migrations_in_flight() if r.source in hosts or r.destination in hosts]
    part = cloud.part(sorted({*guests, *(record.instance for record in near)}), sorted(hosts))
    busy = {guest.id for guest in part.instances if is_busy(guest)}
    return replace(part, migrations=[each.as_migration() for each in near if each.instance in busy])


def is_busy(guest: Instance) -> bool:
    return bool(guest.task_state) or guest.state == "resized"


def newer(known: MigrationRecord | None, read: MigrationRecord) -> MigrationRecord:
    """The later of two copies of a record. A stale reply must not turn a record back."""
    if known and (known.changed_at, not known.in_flight) > (read.changed_at, not read.in_flight):
        return known
    return read


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
