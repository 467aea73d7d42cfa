"""The objects that all parts of a run share."""

from datetime import UTC, datetime
from typing import Literal

from trimtab.applier.journal import Entry, Journal
from trimtab.applier.outcomes import CopyProgress, Event, Listener, Status
from trimtab.applier.running.migration_tracker import MigrationTracker
from trimtab.cloud.protocol import Clock, Cloud
from trimtab.config.power_settings import PowerOptions
from trimtab.config.settings import ApplierOptions
from trimtab.errors import InputError
from trimtab.model.plan import Limits

SYNC_INTERVAL = 130.0  # Nova's default `scheduler_instance_sync_interval`, and a margin.


class Context:
    """The cloud, clock, journal, options and event listener of one run."""

    def __init__(
        self,
        cloud: Cloud,
        clock: Clock,
        journal: Journal,
        options: ApplierOptions,
        limits: Limits,
        listener: Listener,
        power: PowerOptions,
    ) -> None:
        self.cloud, self.clock, self.journal = cloud, clock, journal
        self.options, self.limits, self._listener = options, limits, listener
        self.power = power
        self._offset = cloud.now().timestamp() - clock.seconds()
        self.tracker = MigrationTracker(cloud, self.now, options.scheduler_lag + SYNC_INTERVAL)
        self.journal_fault: str | None = None

    def now(self) -> float:
        """The cloud's time, so that this machine's need not be right."""
        return self.clock.seconds() + self._offset

    def write(self, entry: Entry) -> bool:
        """Append to the journal, and say whether that worked.

        It does not raise: a full disk must not leave a guest waiting for its confirmation.
        """
        try:
            self.journal.append(entry)
        except InputError as error:
            self.journal_fault = str(error)
            return False
        return True

    def tell(
        self,
        event: Literal["started", "progress", "waiting", "result", "stopping"],
        action: str | None,
        message: str | None,
        status: Status | None = None,
        progress: CopyProgress | None = None,
    ) -> None:
        at = datetime.fromtimestamp(int(self.now()), UTC)
        self._listener(Event(event, at, action, status, message, progress))
