"""Hold each move to tenants' terms, by the cloud's clock and Nova's own history of migrations.

That history is the one record that all runs share, so nothing here must survive a crash.
"""

from collections.abc import Iterable
from datetime import UTC, datetime

from trimtab.applier.context import Context
from trimtab.applier.outcomes import Outcome, Wait
from trimtab.applier.running.migration_tracker import OVERLAP, is_busy, newer
from trimtab.cloud.protocol import MigrationRecord
from trimtab.cloud.reading.relations import ARRIVED_STATUSES
from trimtab.model.actions import Migrate
from trimtab.model.snapshot import Instance
from trimtab.tenants.hours import DAY
from trimtab.tenants.ledger import Ledger, TermsIndex
from trimtab.text import counted

_HISTORY_LASTS = 60.0  # Seconds. The tracker has every record that has changed since.


class TermsCheck:
    """The verdict of tenants' terms on an action whose turn has come. It may raise CloudError."""

    def __init__(self, context: Context, index: TermsIndex) -> None:
        self._context, self._index = context, index
        self._history: dict[str, MigrationRecord] = {}  # By uuid.
        self._read_at = float("-inf")
        self._guests: dict[str, Instance | None] = {}  # Those that move or have moved.
        self._done: dict[str, tuple[str, float]] = {}  # This run's moves, which a listing may lack.

    def note_end(self, move: Migrate, outcome: Outcome) -> None:
        if outcome.status == "done" and outcome.migration:
            self._done[outcome.migration] = move.resource_id, self._context.now()

    def before(self, move: Migrate) -> Outcome | Wait | None:
        """A first look. It does the slow reading, so that the hosts are read after it."""
        guest = self._context.cloud.guest(move.resource_id) if self._index.terms else None
        if guest and guest.host == move.source_node and not is_busy(guest):
            return self.judge(guest, 0)
        return None

    def judge(self, guest: Instance, seconds: float) -> Outcome | Wait | None:
        """None if a move that lasts so long may start now."""
        if not self._index.of(guest):
            return None
        self._guests[guest.id] = guest
        ledger, tracker = self._ledger_for(guest), self._context.tracker
        if verdict := self._verdict(ledger, guest, seconds):
            return verdict
        for quota, most in self._index.at_once(guest).items():
            others = (self._guest(each.instance) for each in tracker.copying())
            if (count := sum(quota in self._index.at_once(g) for g in others if g)) >= most:
                moving = f"{counted(count, 'guest')} of its project"
                return Wait(f"the terms {quota.terms.name} allow no more than {moving} to move")
        if self._index.daily(guest):
            moving_ids = (
                i for i, m in tracker.moving().items() if m.status not in ARRIVED_STATUSES
            )
            for other in filter(None, map(self._guest, moving_ids)):
                ledger.record(other, ledger.now)
            if ledger.overdrawn([guest]):  # One of those moves may still fail.
                return Wait("the moves in flight would use up its project's moves for the day")
        return None

    def foresee(
        self, guest: Instance, seconds: float, moved: Iterable[Instance]
    ) -> Outcome | Wait | None:
        """For a dry run, in which these guests have moved just now."""
        ledger = self._ledger_for(guest)
        for other in moved if self._index.daily(guest) else ():
            ledger.record(other, ledger.now)
        return self._verdict(ledger, guest, seconds)

    def judge_stop(self, guest: Instance | None) -> Outcome | Wait | None:
        """Only the hours hold for a stop."""
        return self._verdict(Ledger(self._index, self._context.now()), guest, 0) if guest else None

    def tenant_of(self, guest: Instance) -> str | None:
        """Its project, if the terms count that project's moves."""
        is_counted = self._index.at_once(guest) or self._index.daily(guest)
        return guest.project_id if is_counted else None

    def _ledger_for(self, guest: Instance) -> Ledger:
        """With the last day's moves, if the guest has a daily limit."""
        ends = self._ends() if self._index.daily(guest) else []
        guests = [(self._guest(ident), at) for ident, at in ends]
        ledger = Ledger(self._index, self._context.now())
        for other, at in guests:
            if other:
                ledger.record(other, at)
        return ledger

    def _verdict(self, ledger: Ledger, guest: Instance, seconds: float) -> Outcome | Wait | None:
        """A run waits for terms no longer than for a busy cloud."""
        if not (hold := ledger.hold(guest, seconds)):
            return None
        if (left := hold.until - ledger.now) <= self._context.options.max_wait:
            return Wait(str(hold.refusal), left)
        return Outcome("skipped", str(hold.refusal))

    def _ends(self) -> list[tuple[str, float]]:
        """The guest and the end of each move of the last day, whoever asked for it."""
        context, now, history = self._context, self._context.now(), self._history
        found = list(context.tracker.records.values())
        if now - self._read_at > _HISTORY_LASTS:
            since = datetime.fromtimestamp(max(self._read_at - OVERLAP, now - DAY), UTC)
            found += context.cloud.migrations_changed(since)
            self._read_at = now
        for record in found:
            history[record.uuid] = newer(history.get(record.uuid), record)
        ends = self._done | {
            uuid: (each.instance, each.changed_at.timestamp())
            for uuid, each in history.items()
            if each.status in ARRIVED_STATUSES and each.source != each.destination
        }
        return list(ends.values())

    def _guest(self, ident: str) -> Instance | None:
        if ident not in self._guests:
            self._guests[ident] = self._context.cloud.guest(ident)
        return self._guests[ident]
