"""Follow the copy of a live migration, and say when it is to be cut short."""

from trimtab.applier.context import Context
from trimtab.applier.journal import Intent
from trimtab.applier.running.copy_watch import CopyWatch
from trimtab.applier.running.migration_words import progress_text
from trimtab.cloud.protocol import MigrationRecord
from trimtab.errors import CloudError

QUIET = 60.0  # Seconds without a gain after which a copy no longer counts as gaining.
LATE, STALLED = "past its deadline", "not converging"  # Steps of the journal.
_POLLS_FOR_A_READ = 2.5  # Nova saves the counts every five seconds.
_LONGEST_SILENCE = 60.0  # Seconds between two reports of progress.


class LiveCopy:
    """The reader of one live migration's byte counts."""

    def __init__(self, context: Context, intent: Intent) -> None:
        self._context, self._action, self._watch = context, intent.action, CopyWatch(intent.ram_mb)
        self._pause = _POLLS_FOR_A_READ * context.options.poll_interval
        self._read_at: float | None = None
        self._told_at = float("-inf")
        self._is_readable = False

    @property
    def gains_until(self) -> float:
        return self._watch.gained_at + min(QUIET, self._context.options.stall_timeout)

    def follow(self, record: MigrationRecord, running_since: float) -> None:
        """Read the counts if they are due, and report them. A long copy reports less often."""
        context, now = self._context, self._context.now()
        if now < (self._read_at or running_since) + self._pause:
            return
        self._read_at, self._is_readable = now, False
        try:
            stats = context.cloud.copy_stats(record)
        except CloudError:
            return  # The record still says how the migration ends.
        self._is_readable = True
        if not (stats and self._watch.take(stats, now) and (progress := self._watch.progress())):
            return
        if now - self._told_at >= min((now - running_since) / 10, _LONGEST_SILENCE):
            self._told_at, text = now, f"running: {progress_text(progress)}"
            context.tell("progress", self._action, text, progress=progress)

    def reason_to_cut_short(self, running_since: float, deadline: float) -> str | None:
        """LATE, STALLED or None. Only counts that were just read can show that it does not gain."""
        options, now = self._context.options, self._context.now()
        if not self._is_readable or (self._read_at or 0) < now - self._pause:
            return None
        idle_for = (self._read_at or 0) - max(self._watch.gained_at, running_since)
        if idle_for > options.stall_timeout and self._watch.wasted_passes() >= options.stall_passes:
            return STALLED
        return LATE if now > deadline and idle_for > min(QUIET, options.stall_timeout) else None
