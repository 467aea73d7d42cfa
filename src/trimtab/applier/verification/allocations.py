"""Check that Placement holds each moved guest on its own host, and on no other."""

from collections import defaultdict

from trimtab.applier.context import Context
from trimtab.applier.outcomes import Outcome, Wait
from trimtab.applier.running.migration_tracker import RELEASE, is_busy
from trimtab.model.actions import Migrate
from trimtab.planner.tasks import Task
from trimtab.text import listed

_USUAL_RELEASE = 5.0  # Seconds after a move. To ask sooner would often be in vain.
_REPAIR = "`nova-manage placement audit` and `nova-manage placement heal_allocations` can repair it"


class AllocationCheck:
    """The check for allocations that a run's migrations have leaked.

    During a move, the migration holds the source's share. Nova may fail to give it back.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._expected: dict[str, str] = {}  # Each guest's host, by its last move.
        self._migrations: defaultdict[str, list[str]] = defaultdict(list)
        self._arrived: set[str] = set()

    def note_end(self, task: Task, outcome: Outcome) -> None:
        if not isinstance(move := task.inputs, Migrate):
            return
        guest = move.resource_id
        if outcome.status in ("done", "already"):
            self._expected[guest] = outcome.destination or move.source_node
        elif outcome.migration:
            self._expected[guest] = move.source_node
        if outcome.status == "done":
            self._arrived.add(guest)
        if outcome.migration:
            self._migrations[guest].append(outcome.migration)

    def faults(self) -> list[str]:
        """A sentence for each guest that Placement holds on a wrong host. Raises CloudError."""
        context = self._context
        give_up_at, found = context.now() + RELEASE, self.wrong(list(self._expected))
        while found.keys() & self._arrived and context.now() < give_up_at:
            context.clock.sleep(context.options.poll_interval)
            found = self.wrong(list(found))
        return list(found.values())

    def wrong(self, guests: list[str]) -> dict[str, str]:
        """By guest, what is wrong at this moment. Raises CloudError."""
        if not guests:
            return {}
        cloud, found = self._context.cloud, {}
        migrations = [uuid for ident in guests for uuid in self._migrations[ident]]
        held = cloud.allocation_hosts([*guests, *migrations])
        for ident in guests:
            leaked = [host for uuid in self._migrations[ident] for host in held[uuid]]
            if held[ident] == [self._expected[ident]] and not leaked:
                continue
            guest = cloud.guest(ident)
            if not guest or is_busy(guest) or (held[ident] == [guest.host] and not leaked):
                continue  # Someone else has deleted or moved it.
            hosts = listed(sorted([*held[ident], *leaked])) or "no host"
            name = guest.label if guest.label == ident else f"{guest.label} ({ident})"
            found[ident] = (
                f"{name} is on {guest.host}, but Placement holds it on {hosts}. {_REPAIR}."
            )
        return found


class LeakCheck:
    """The same check during a run, so that moves do not go on while Nova leaks allocations."""

    def __init__(self, context: Context) -> None:
        self._context, self._allocations = context, AllocationCheck(context)
        self._unchecked: dict[str, tuple[float, str]] = {}  # By guest: when, and the host freed.
        self._wrong_since: dict[str, float] = {}
        self._asked_at = float("-inf")
        self.found: str | None = None  # Why no further action may start.

    def note_end(self, task: Task, outcome: Outcome) -> None:
        self._allocations.note_end(task, outcome)
        if isinstance(move := task.inputs, Migrate) and outcome.migration:
            freed = move.source_node if outcome.status == "done" else outcome.destination
            self._unchecked[move.resource_id] = self._context.now(), freed or ""

    def before(self, move: Migrate) -> Wait | None:
        """None if Placement has released what earlier moves held. Raises CloudError."""
        now, pause = self._context.now(), self._context.options.poll_interval
        due = [
            guest
            for guest, (ended_at, freed) in self._unchecked.items()
            if now - ended_at >= _USUAL_RELEASE or freed == move.destination_node
        ]
        if due or (self._wrong_since and now - self._asked_at >= pause / 2):
            wrong = self._allocations.wrong(list(dict.fromkeys([*self._wrong_since, *due])))
            self._wrong_since = {guest: self._wrong_since.get(guest, now) for guest in wrong}
            self._asked_at = now
            for guest in due:
                del self._unchecked[guest]
        if not self._wrong_since:
            return None
        guest, since = next(iter(self._wrong_since.items()))
        if self._asked_at - since >= RELEASE:
            self.found = f"Placement has not released what the move of {guest} held"
        return Wait(f"Placement has yet to release what the move of {guest} held", pause)
