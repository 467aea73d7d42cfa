"""Step the fake cloud's migrations through Nova's statuses, with the gaps between them."""

import uuid
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from trimtab.cloud.fake.clock import EventQueue
from trimtab.cloud.fake.copying import GAP, Script, ScriptedOutcome
from trimtab.cloud.fake.scheduler import NO_VALID_HOST, FakeScheduler
from trimtab.cloud.fake.state import FakeState
from trimtab.cloud.protocol import MigrationRecord
from trimtab.model.snapshot import POST_COPY, Instance, MigrationType


@dataclass(eq=False)
class FakeMigration:
    """One migration, from the request to its last effect."""

    guest: Instance  # As it was when asked for.
    destination: str
    outcome: ScriptedOutcome
    record: MigrationRecord
    reason: str | None = None
    generation: int = 0  # Raised to call off whatever was due next.
    is_ending: bool = False
    running_since: datetime | None = None
    has_lost_guest: bool = False  # It failed in post-copy, when each host had part of the guest.


class FakeMigrations:
    """All migrations of a fake cloud. The caller has made the API's checks."""

    def __init__(
        self, state: FakeState, events: EventQueue, scheduler: FakeScheduler, script: Script
    ) -> None:
        self._state, self._events, self._scheduler = state, events, scheduler
        self.script = script
        self.listed: dict[str, FakeMigration] = {}  # By uuid.
        self.of_guest: defaultdict[str, list[FakeMigration]] = defaultdict(list)
        self.open: dict[str, FakeMigration] = {}  # By guest, until its record ends.
        # By source host. Only the first of each queue is being sent.
        self._queues: defaultdict[str, list[FakeMigration]] = defaultdict(list)
        self._count = 0

    def begin(self, guest: Instance, host: str, kind: MigrationType, user: str | None) -> None:
        migration = self._new(guest, host, kind, user)
        self._state.edit(guest.id, task_state="migrating" if kind == "live" else "resize_prep")
        self._next(migration, self._accept)

    def adopt(self, guest: Instance, host: str, kind: MigrationType) -> None:
        """Continue a migration that was in flight in the snapshot, and so is past the scheduler."""
        self._state.edit(guest.id, task_state="migrating" if kind == "live" else "resize_prep")
        migration = self._new(replace(guest, task_state=None), host, kind, None)
        self._list(migration)
        self._claim(migration)

    def remember(self, record: MigrationRecord, guest: Instance) -> None:
        """List a migration that ended before the fake cloud began."""
        record = replace(record, **self._new_ids())
        self._list(FakeMigration(guest, record.destination or "", ScriptedOutcome(0), record))

    def confirm(self, migration: FakeMigration) -> None:
        self._save(migration, "confirming")
        self._next(migration, self._confirmed)

    def revert(self, migration: FakeMigration) -> None:
        self._save(migration, "reverting")
        self._next(migration, lambda _: self._undo(migration, "reverted"))

    def abort(self, migration: FakeMigration) -> None:
        if not migration.is_ending and not self._source_is_down(migration):
            migration.is_ending = True
            self._next(migration, lambda _: self._undo(migration, "cancelled"))

    def force_complete(self, migration: FakeMigration) -> None:
        if not migration.is_ending and not self._source_is_down(migration):
            if migration.outcome.post_copy:
                self._save(migration, POST_COPY)
            self._next(migration, self._copied, migration.outcome.forced_seconds)

    def forget(self, guest_id: str) -> None:
        """Drop a deleted guest's records, as Nova does."""
        if migration := self.open.pop(guest_id, None):
            migration.generation += 1
            self._leave_queue(migration)
        for each in self.of_guest.pop(guest_id, ()):
            del self.listed[each.record.uuid]

    def source_restarted(self, host: str) -> None:
        """End the host's outgoing migrations in error, and leak their allocations."""
        for migration in self._queues.pop(host, ()):
            if not migration.is_ending:
                migration.generation += 1
                self._state.edit(migration.guest.id, task_state=None)
                self._save(migration, "error")

    def _new_ids(self) -> dict[str, Any]:
        self._count += 1
        # Placement knows guests and migrations by uuid alone, and people number their guests.
        hashed = uuid.uuid5(uuid.NAMESPACE_OID, f"migration {self._count}")
        return {"id": self._count, "uuid": str(hashed)}

    def _new(
        self, guest: Instance, host: str, kind: MigrationType, user: str | None
    ) -> FakeMigration:
        record = MigrationRecord(
            **self._new_ids(),
            instance=guest.id,
            kind=kind,
            status="accepted" if kind == "live" else "pre-migrating",
            source=guest.host,
            user_id=user,
            created_at=self._events.now(),
        )
        outcome = self.script(guest, self._state.flavors[guest.flavor])
        self.open[guest.id] = migration = FakeMigration(guest, host, outcome, record)
        return migration

    def _list(self, migration: FakeMigration) -> None:
        self.listed[migration.record.uuid] = migration
        self.of_guest[migration.guest.id].append(migration)

    def _next(
        self, migration: FakeMigration, step: Callable[[FakeMigration], None], wait: float = GAP
    ) -> None:
        migration.generation += 1
        generation = migration.generation
        self._events.after(
            wait, lambda: step(migration) if migration.generation == generation else None
        )

    def _save(self, migration: FakeMigration, status: str) -> None:
        migration.record = replace(migration.record, status=status, updated_at=self._events.now())
        if not migration.record.in_flight and self.open.get(migration.guest.id) is migration:
            del self.open[migration.guest.id]

    def _accept(self, migration: FakeMigration) -> None:
        self._list(migration)
        self._next(migration, self._schedule)

    def _schedule(self, migration: FakeMigration) -> None:
        guest, host, is_live = (
            migration.guest,
            migration.destination,
            migration.record.kind == "live",
        )
        if self._source_is_down(migration):
            migration.reason = f"Compute service of {guest.host} is unavailable at this time."
        else:
            migration.reason = self._scheduler.refusal(guest, host, "live" if is_live else "cold")
        if not migration.reason and migration.outcome.failure == "precheck":
            migration.reason = f"Migration pre-check error: the hypervisor refuses. {NO_VALID_HOST}"
        if migration.reason:
            self._state.edit(guest.id, task_state=None)
            self._next(migration, lambda _: self._save(migration, "error"))
        elif self._breaks_group(migration):
            migration.reason = "Anti-affinity instance group policy was violated"
            self._break(migration)
        else:
            self._claim(migration)

    def _breaks_group(self, migration: FakeMigration) -> bool:
        """The destination's own late check, which sees what the scheduler did not."""
        group, host = self._state.group_of(migration.guest.id), migration.destination
        if not group or group.policy != "anti-affinity":
            return False
        coming = {ident for ident, each in self.open.items() if each.record.destination == host}
        there = (coming | self._state.ids_on[host]).intersection(group.members)
        return len(there - {migration.guest.id}) >= group.rules.max_server_per_host

    def _claim(self, migration: FakeMigration) -> None:
        guest = migration.guest
        self._state.transfer_allocation(guest.host, guest.id, migration.record.uuid)
        self._state.claim(guest, migration.destination)
        migration.record = replace(migration.record, destination=migration.destination)
        if migration.record.kind == "cold":
            self._state.edit(guest.id, task_state="resize_migrating")
            self._save(migration, "migrating")
            self._next(migration, self._copied, migration.outcome.seconds)
            return
        self._save(migration, "queued")
        self._queues[guest.host].append(migration)
        if len(self._queues[guest.host]) == 1:
            self._next(migration, self._prepare, 0)

    def _prepare(self, migration: FakeMigration) -> None:
        if not self._source_is_down(migration):
            self._save(migration, "preparing")
            self._next(migration, self._run)

    def _run(self, migration: FakeMigration) -> None:
        self._save(migration, "running")
        migration.running_since = self._events.now()
        self._next(migration, self._copied, migration.outcome.seconds)

    def _copied(self, migration: FakeMigration) -> None:
        guest, is_live = migration.guest, migration.record.kind == "live"
        if is_live and self._source_is_down(migration):
            return
        migration.is_ending = True
        is_lost = (
            self._source_is_down(migration)
            or self._state.hosts[migration.destination].state != "up"
        )
        if migration.record.status == POST_COPY and (migration.outcome.failure or is_lost):
            migration.has_lost_guest = True
        if migration.outcome.failure == "error" or migration.has_lost_guest:
            self._break(migration)
        elif migration.outcome.failure == "timeout" and is_live:
            self._undo(migration, "cancelled")
        elif migration.outcome.failure or is_lost:
            self._undo(migration, "failed" if is_live else "error")
        elif is_live:
            self._state.edit(guest.id, host=migration.destination, task_state=None)
            self._scheduler.note_move(guest.id, guest.host)
            self._next(migration, self._completed)
        else:
            self._state.edit(guest.id, host=migration.destination, task_state=None, state="resized")
            self._save(migration, "finished")

    def _completed(self, migration: FakeMigration) -> None:
        self._save(migration, "completed")
        self._leave_queue(migration)
        self._next(migration, self._release)

    def _confirmed(self, migration: FakeMigration) -> None:
        self._save(migration, "confirmed")
        self._state.edit(migration.guest.id, state=migration.guest.state)
        self._release(migration)

    def _release(self, migration: FakeMigration) -> None:
        self._state.allocations[migration.guest.host].pop(migration.record.uuid, None)

    def _undo(self, migration: FakeMigration, status: str) -> None:
        guest = migration.guest
        self._state.allocations[migration.destination].pop(guest.id, None)
        self._state.transfer_allocation(guest.host, migration.record.uuid, guest.id)
        self._state.edit(guest.id, host=guest.host, state=guest.state, task_state=None)
        self._leave_queue(migration)

        def end(_: FakeMigration) -> None:
            self._save(migration, status)
            if migration.running_since and migration.outcome.error_after_rollback:
                self._next(migration, self._break)

        self._next(migration, end)

    def _break(self, migration: FakeMigration) -> None:
        """Fail with the guest in ERROR. Allocations stay as they are, and the record ends first."""
        self._save(migration, "error")
        self._leave_queue(migration)
        guest_id = migration.guest.id

        def show(_: FakeMigration) -> None:
            if guest_id in self._state.guests and guest_id not in self.open:
                self._state.edit(guest_id, state="error", task_state=None)

        self._next(migration, show)

    def _leave_queue(self, migration: FakeMigration) -> None:
        queue = self._queues[migration.guest.host]
        was_first = queue[:1] == [migration]
        if migration in queue:
            queue.remove(migration)
        if was_first and queue and not queue[0].is_ending:
            self._next(queue[0], self._prepare, 0)

    def _source_is_down(self, migration: FakeMigration) -> bool:
        return self._state.hosts[migration.guest.host].state != "up"
