"""Follow one migration. Only Nova's record and the guest's host say how it ended."""

import math

from msgspec.structs import replace

from trimtab.applier.context import Context
from trimtab.applier.journal import Intent
from trimtab.applier.outcomes import Outcome, Wait
from trimtab.applier.running import migration_words as words
from trimtab.applier.running.actions import (
    ACCEPTED,
    DELETED,
    LONGEST_REQUEST,
    LOST_AFTER,
    PAUSE,
    RunningAction,
)
from trimtab.applier.running.live_copy import LATE, STALLED, LiveCopy
from trimtab.applier.running.migration_tracker import is_busy, newer
from trimtab.cloud.protocol import MigrationRecord
from trimtab.errors import CloudError
from trimtab.model.actions import Migrate
from trimtab.model.snapshot import FAILED_STATUSES, POST_COPY, Instance, Migration
from trimtab.planner.tasks import Task

SETTLING = 30.0  # Seconds for which a guest may disagree with a record that has ended.
REASON_LAG = 5.0  # Nova writes why a migration failed just after it ends the record.
ERROR_LAG = 10.0  # Nova 34.0.0 puts a guest in ERROR just after its rollback has ended the record.
QUIET_RECORD = 30.0  # Seconds without a change, after which the source's service is looked up.
RUNNING = "running"
_ARRIVED = ("completed", "confirmed")
_OUR_ABORTS = {
    STALLED: "The guest wrote to its memory faster than it was copied",
    LATE: "It had passed its deadline, and the copy was making no progress",
}
_NOT_STARTED = "It had not started by its deadline"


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
        self._down_since: float | None = None
        self._copy = LiveCopy(context, intent)
        self._must_read = self.is_resumed  # The shared listing has only recent records.
        self._next_try["records"] = self.began_at + PAUSE / 2

    def as_migration(self) -> Migration:
        ends, kind = (self.move.source_node, self.destination), self.move.migration_type
        return Migration(self.guest_id, *ends, migration_type=kind)

    @property
    def may_have_failed(self) -> bool:
        records = (*self._records.values(), *self.context.tracker.of(self.guest_id))
        failed = (record for record in records if record.status in FAILED_STATUSES)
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
        if RUNNING not in self.notes and (record.status in (RUNNING, POST_COPY) or not is_live):
            self._note(RUNNING)
        if record.status == POST_COPY and POST_COPY not in self.notes:
            self._note(POST_COPY)
        gib = self.intent.ram_mb / 1024 + self.intent.disk_gb
        allowed = options.deadline + options.deadline_per_gib * gib
        if RUNNING in self.notes:
            due = self.notes[RUNNING] + allowed
        else:  # Nova queues it behind our other moves from that host.
            due = self.intent.at + options.max_wait + allowed * (self.context.limits.leaving - 1)
        if is_live and (down_since := self._source_down_since(record)):
            self._report(f"{record.status}, but its source {self.move.source_node} is down")
            return self._overdue(min(due, down_since), "Nova cannot end it without its source")
        self._report(record.status)
        if record.status == "finished":
            self._ask("confirm", lambda: self._confirm(record))
        elif POST_COPY in self.notes:  # Each host has part of the guest, so an abort would lose it.
            due = max(due, self.notes[POST_COPY] + allowed)
        elif is_live and record.status == RUNNING:
            self._copy.follow(record, self.notes[RUNNING])
            if reason := self._copy.reason_to_cut_short(self.notes[RUNNING], due):
                self._cut_short(record, reason)
            due = max(due, self._copy.gains_until)
        elif is_live and RUNNING not in self.notes and self.context.now() > due:
            self._ask("abort", lambda: self.cloud.abort(record))
        return self._overdue(due)

    def _source_down_since(self, record: MigrationRecord) -> float | None:
        """A live source saves the record every few seconds, so only a quiet one is looked up."""
        now = self.context.now()
        if now - record.changed_at.timestamp() < QUIET_RECORD:
            self._down_since = None
        elif self._is_due("source", 15 * self.context.options.poll_interval):
            source = self.cloud.service(self.move.source_node)
            is_down = source is not None and source.state == "down"
            self._down_since = (self._down_since or now) if is_down else None
        return self._down_since

    def _cut_short(self, record: MigrationRecord, reason: str) -> None:
        if not self.notes.keys() & _OUR_ABORTS.keys():
            self._note(reason)
        if self.context.options.on_deadline == "force_complete":
            saying = f"it is {reason}, so asking Nova to force-complete it. {words.FORCING}"
            self._ask("force_complete", lambda: self.cloud.force_complete(record), saying)
        else:
            saying = f"it is {reason}, so asking Nova to abort it"
            self._ask("abort", lambda: self.cloud.abort(record), saying)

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
            return self._arrived(record)
        said = self._novas_reason(record)
        if waited < self._lag(record, said) and guest.state != "error":
            return None
        if record.status == "error" and waited < REASON_LAG and not said:
            return None
        retry_in = (self.intent.retry_at or 0) - self.intent.at
        if retry_in > 0 and guest.state != "error" and (said or "").startswith("No valid host"):
            return Wait(f"Nova's scheduler may be stale: {said}", retry_in)
        return self._failed(record, guest, said)

    def _lag(self, record: MigrationRecord, said: str | None) -> float:
        """For how many seconds after a failed record its guest may still go to ERROR."""
        if record.destination and record.status in FAILED_STATUSES:
            return ERROR_LAG if record.kind == "live" else REASON_LAG
        return REASON_LAG if record.status == "error" and not said else 0.0

    def _arrived(self, record: MigrationRecord) -> Outcome:
        done = Outcome("done", None, self.destination, record.uuid)
        if POST_COPY in self.notes:
            return replace(done, reason=words.forced_text(None))
        if not self._was_sent("force_complete"):
            return done
        # Both clocks count whole seconds.
        paused = max(math.ceil(record.changed_at.timestamp() - self.notes["force_complete"]), 0) + 1
        return replace(done, reason=words.forced_text(paused), paused_seconds=paused)

    def _failed(self, record: MigrationRecord, guest: Instance, said: str | None) -> Outcome | None:
        in_error, where, command = guest.state == "error", f"The guest is on {guest.host}", None
        if in_error:
            runs = self._runs(guest)
            if runs and self._is_resetting(record, guest):
                return None
            hosts = (self.move.source_node, self.destination)
            where = words.in_error_text(guest, runs, record.kind == "live", hosts)
            command = words.reset_command(guest) if runs else None
        elif self._was_sent("reset_state"):
            where += ". trimtab cleared the ERROR that the abort left"
        cause, possible = self._cause(record, said)
        phase = "The migration was in post-copy" if POST_COPY in self.notes else None
        reason = words.failure_text(record.status, phase, cause, where, possible)
        return Outcome("failed", reason, self.destination, record.uuid, in_error, command)

    def _runs(self, guest: Instance) -> bool:
        """Whether the guest is known to run, whole, on the host that Nova has recorded."""
        if POST_COPY in self.notes and guest.host != self.destination:
            return False
        try:
            host = self.cloud.service(guest.host)
            return bool(host and host.state == "up") and self.cloud.is_running(guest.id)
        except CloudError:
            return False

    def _is_resetting(self, record: MigrationRecord, guest: Instance) -> bool:
        """Clear the ERROR that our own abort has just left, if the operator wants that."""
        options, now, source = self.context.options, self.context.now(), self.move.source_node
        if not options.reset_state_after_abort or f"abort {ACCEPTED}" not in self.notes:
            return False
        if "reset_state" in self.notes:  # Once only: a second ERROR would have another cause.
            return self._was_sent("reset_state") and now < self.notes["reset_state"] + SETTLING
        self._read_records()
        is_ours = now < record.changed_at.timestamp() + options.max_wait
        if not is_ours or self._is_superseded(record) or guest.host != source or guest.task_state:
            return False
        if self.cloud.allocation_hosts([guest.id])[guest.id] != [source]:
            return False  # The rollback did not end.
        saying = f"the guest still runs on {source}, so asking Nova to clear its ERROR"
        self._ask("reset_state", lambda: self.cloud.reset_state(guest.id), saying)
        return True

    def _was_sent(self, step: str) -> bool:
        """Whether a further request was made, and not refused."""
        refused = self.notes.get(f"{step} refused", -math.inf)
        return f"{step} {ACCEPTED}" in self.notes or self.notes.get(step, -math.inf) > refused

    def _novas_reason(self, record: MigrationRecord) -> str | None:
        try:
            return self.cloud.failure_reason(record)
        except CloudError as error:
            if self.intent.retry_at:  # Then the outcome depends on it.
                raise
            return words.unreadable(error)

    def _cause(self, record: MigrationRecord, said: str | None) -> tuple[str, str | None]:
        if self._was_sent("abort") and record.status in ("cancelled", "error"):
            reasons = (text for step, text in _OUR_ABORTS.items() if step in self.notes)
            return f"trimtab aborted the migration. {next(reasons, _NOT_STARTED)}", None
        was_copying = record.kind == "live" and bool(record.destination)
        return words.novas_cause(record.status, said, was_copying)
