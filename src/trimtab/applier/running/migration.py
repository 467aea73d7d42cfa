"""Follow one migration. Only Nova's record and the guest's host say how it ended."""

from trimtab.applier.context import Context
from trimtab.applier.journal import Intent
from trimtab.applier.outcomes import Outcome, Wait
from trimtab.applier.running.actions import (
    ACCEPTED,
    DELETED,
    LONGEST_REQUEST,
    LOST_AFTER,
    PAUSE,
    RunningAction,
)
from trimtab.applier.running.migration_tracker import is_busy, newer
from trimtab.cloud.protocol import MigrationRecord
from trimtab.errors import CloudError
from trimtab.model.actions import Migrate
from trimtab.model.snapshot import Instance, Migration
from trimtab.planner.tasks import Task

SETTLING = 30.0  # Seconds for which a guest may disagree with a record that has ended.
REASON_LAG = 5.0  # Nova writes why a migration failed just after it ends the record.
RUNNING = "running"
_ARRIVED = ("completed", "confirmed")
_UNEXPLAINED = {
    "failed": "it was rolled back, and Nova gives no reason; see the source's nova-compute log",
    "cancelled": "someone aborted it",
    "reverted": "someone reverted it",
}


class RunningMigration(RunningAction):
    """A running action that migrates a guest, live or cold."""

    def __init__(
        self, context: Context, task: Task, intent: Intent, notes: dict[str, float] | None = None
    ) -> None:
        super().__init__(context, task, intent, notes)
        assert isinstance(task.inputs, Migrate) and intent.destination
        self.move, self.destination = task.inputs, intent.destination
        self.guest_id = self.move.resource_id
        self._records: dict[str, MigrationRecord] = {}  # The guest's, since the intent.
        self._ended_at: float | None = None
        self._must_read = self.is_resumed  # The shared listing has only recent records.
        self._next_try["records"] = self.began_at + PAUSE / 2

    def as_migration(self) -> Migration:
        ends, kind = (self.move.source_node, self.destination), self.move.migration_type
        return Migration(self.guest_id, *ends, migration_type=kind)

    @property
    def may_have_failed(self) -> bool:
        records = (*self._records.values(), *self.context.tracker.of(self.guest_id))
        failed = (record for record in records if record.status in ("error", "failed"))
        return self._must_read or any(map(self._fits_request, failed))

    def _request(self) -> None:
        self.cloud.migrate(self.guest_id, self.destination, self.move.migration_type)

    def _follow(self) -> Outcome | Wait | None:
        tracker = self.context.tracker
        self._take(tracker.of(self.guest_id))
        record = self._own_record()
        is_unlisted = record is None or (record.in_flight and record.uuid not in tracker.records)
        if self._must_read or (is_unlisted and self._is_due("records")):
            # The guest first: if it is idle and then has no record, it never had one.
            if not (guest := self.cloud.guest(self.guest_id)):
                return DELETED
            self._read_records()
            if not (record := self._own_record()):
                return self._unrecorded(guest)
        if record is None:
            return None
        return self._under_way(record) if record.in_flight else self._ended(record)

    def _read_records(self) -> None:
        self._take(self.cloud.migrations_of(self.guest_id))
        self._must_read = False

    def _take(self, records: list[MigrationRecord]) -> None:
        for record in records:
            if record.id > self.intent.last_record:
                self._records[record.uuid] = newer(self._records.get(record.uuid), record)

    def _own_record(self) -> MigrationRecord | None:
        own = filter(self._fits_request, self._records.values())
        return min(own, key=lambda record: record.id, default=None)

    def _fits_request(self, record: MigrationRecord) -> bool:
        delay = record.created_at.timestamp() - self.intent.at
        users = {record.user_id, self.intent.user_id} - {None}
        return (
            record.id > self.intent.last_record
            and record.kind == self.move.migration_type
            and record.source in (None, self.move.source_node)
            and record.destination in (None, self.destination)
            and len(users) <= 1
            and (ACCEPTED in self.notes or delay <= LONGEST_REQUEST + LOST_AFTER)
        )

    def _unrecorded(self, guest: Instance) -> Outcome | Wait | None:
        if guest.state == "error":
            return Outcome("failed", "the guest is in ERROR", guest_in_error=True)
        if self._records and ACCEPTED not in self.notes:
            return Outcome("skipped", "someone else has migrated the guest meanwhile")
        return self._overdue(self.intent.at) if is_busy(guest) else self._without_trace()

    def _under_way(self, record: MigrationRecord) -> Outcome | None:
        options, is_live = self.context.options, record.kind == "live"
        self._report(record.status)
        if RUNNING not in self.notes and (record.status == RUNNING or not is_live):
            self._note(RUNNING)
        allowed = options.deadline + options.deadline_per_gib * self.intent.ram_mb / 1024
        if RUNNING in self.notes:
            due = self.notes[RUNNING] + allowed
        else:  # Nova queues it behind our other moves from that host.
            due = self.intent.at + options.max_wait + allowed * (self.context.limits.leaving - 1)
        if record.status == "finished":
            self._ask("confirm", lambda: self._confirm(record))
        elif is_live and self.context.now() > due:
            if record.status == RUNNING and options.on_deadline == "force_complete":
                self._ask("force_complete", lambda: self.cloud.force_complete(record))
            else:
                self._ask("abort", lambda: self.cloud.abort(record))
        return self._overdue(due)

    def _confirm(self, record: MigrationRecord) -> None:
        """Nova confirms whichever migration is waiting, so make sure that it is still ours."""
        self._read_records()
        if self._records[record.uuid].status != "finished" or self._is_superseded(record):
            raise CloudError("it no longer waits for confirmation")
        self.cloud.confirm(self.guest_id)

    def _is_superseded(self, record: MigrationRecord) -> bool:
        return any(other.id > record.id for other in self._records.values())

    def _ended(self, record: MigrationRecord) -> Outcome | Wait | None:
        if not self._is_due("guest", self.context.options.poll_interval / 2):
            return None
        if not (guest := self.cloud.guest(self.guest_id)):
            return DELETED
        self._ended_at = self._ended_at or self.context.now()
        waited, has_arrived = self.context.now() - self._ended_at, record.status in _ARRIVED
        is_superseded = self._is_superseded(record)
        agrees = guest.host == (self.destination if has_arrived else self.move.source_node)
        is_settled = (agrees and not is_busy(guest)) or guest.state == "error" or is_superseded
        if not is_settled and waited < SETTLING:
            return None
        if has_arrived and (is_superseded or (agrees and guest.state != "error")):
            return Outcome("done", None, self.destination, record.uuid)
        said = self._novas_reason(record)
        if record.status == "error" and waited < REASON_LAG and (not said or record.destination):
            return None  # ERROR, too, can come after the record.
        retry_in = (self.intent.retry_at or 0) - self.intent.at
        if retry_in > 0 and guest.state != "error" and (said or "").startswith("No valid host"):
            return Wait(f"Nova's scheduler may be stale: {said}", retry_in)
        in_error = guest.state == "error"
        where = f"the guest is {'in ERROR on' if in_error else 'on'} {guest.host}"
        reason = f"Nova's record says {record.status}: {self._cause(record, said)}; {where}"
        return Outcome("failed", reason, self.destination, record.uuid, in_error)

    def _novas_reason(self, record: MigrationRecord) -> str | None:
        try:
            return self.cloud.failure_reason(record)
        except CloudError as error:
            if self.intent.retry_at:  # Then the outcome depends on it.
                raise
            return f"its reason cannot be read ({error})"

    def _cause(self, record: MigrationRecord, said: str | None) -> str:
        if record.status == "cancelled" and "abort" in self.notes:
            return "it was aborted for passing its deadline"
        return (said or _UNEXPLAINED.get(record.status, "Nova gives no reason")).rstrip(".")
