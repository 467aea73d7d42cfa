"""Follow one evacuation. Only Nova's record and the guest say how it ended."""

from trimtab.applier.context import Context
from trimtab.applier.journal import Intent
from trimtab.applier.outcomes import Outcome, Wait
from trimtab.applier.running import migration_words as words
from trimtab.applier.running.actions import ACCEPTED, DELETED, RunningAction
from trimtab.applier.running.migration import REASON_LAG, SETTLING
from trimtab.cloud.protocol import MigrationRecord, Refused
from trimtab.errors import CloudError
from trimtab.model.actions import Evacuate
from trimtab.model.snapshot import FAILED_STATUSES, Instance, Migration
from trimtab.planner.tasks import Task


class RunningEvacuation(RunningAction):
    """A running action that restarts a guest of a dead host on another.

    A guest that ends in ERROR does not stop the run, since the others are down until their turn.
    """

    def __init__(
        self, context: Context, task: Task, intent: Intent, notes: dict[str, float] | None = None
    ) -> None:
        super().__init__(context, task, intent, notes)
        assert isinstance(task.inputs, Evacuate)
        self._evacuation, self.guest_id = task.inputs, task.inputs.resource_id
        self._source, self._destination = task.inputs.source_node, task.inputs.destination_node
        self._ended_at: float | None = None

    def as_migration(self) -> Migration:
        return Migration(self.guest_id, self._source, self._destination, migration_type="cold")

    def _request(self) -> None:
        try:
            self.cloud.evacuate(self.guest_id, self._destination)
        except Refused as refusal:
            if refusal.status == 409:  # Here it means a state or a device, which will not pass.
                raise Refused(str(refusal), 400) from None
            raise

    def _follow(self) -> Outcome | Wait | None:
        if not self._is_due("poll", self.context.options.poll_interval):
            return None
        # The guest first: if it is idle and then has no record, it never had one.
        if not (guest := self.cloud.guest(self.guest_id)):
            return DELETED
        tracker = self.context.tracker
        tracker.take(self.cloud.migrations_of(self.guest_id))
        since = [each for each in tracker.of(self.guest_id) if each.id > self.intent.last_record]
        if record := min(filter(self._fits_request, since), key=lambda r: r.id, default=None):
            if not record.in_flight:
                return self._ended(record, guest, any(each.id > record.id for each in since))
            self._report(record.status)
        elif since and ACCEPTED not in self.notes:
            return Outcome("skipped", "someone else has moved the guest meanwhile")
        elif not _is_rebuilding(guest):
            return self._without_trace()
        return self._overdue(self.intent.at)

    def _fits_request(self, record: MigrationRecord) -> bool:
        users = {record.user_id, self.intent.user_id} - {None}
        asked = ("evacuation", self._source, self._destination)
        return (record.kind, record.source, record.destination) == asked and len(users) <= 1

    def _ended(
        self, record: MigrationRecord, guest: Instance, is_superseded: bool
    ) -> Outcome | None:
        self._ended_at = self._ended_at or self.context.now()
        waited = self.context.now() - self._ended_at
        has_failed, in_error = record.status in FAILED_STATUSES, guest.state == "error"
        has_arrived = guest.host == self._destination and not in_error
        if not has_failed and (has_arrived or is_superseded):
            return Outcome("done", None, self._destination, record.uuid)
        is_settled = has_failed and not _is_rebuilding(guest)
        if waited < (REASON_LAG if is_settled else SETTLING):
            return None
        where = f"The guest is {'in ERROR on' if in_error else 'on'} {guest.host}"
        reason = words.failure_text(record.status, words.quoted(self._novas_reason(record)), where)
        return Outcome("failed", reason, self._destination, record.uuid)

    def _novas_reason(self, record: MigrationRecord) -> str | None:
        try:
            return self.cloud.failure_reason(record)
        except CloudError as error:
            return words.unreadable(error)


def _is_rebuilding(guest: Instance) -> bool:
    return (guest.task_state or "").startswith("rebuild")
