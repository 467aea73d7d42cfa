"""Check that Placement holds each moved guest on its own host, and on no other."""

from collections import defaultdict

from trimtab.applier.context import Context
from trimtab.applier.outcomes import Outcome
from trimtab.applier.running.migration_tracker import RELEASE, is_busy
from trimtab.model.actions import Migrate
from trimtab.planner.tasks import Task
from trimtab.text import listed

_REPAIR = "`nova-manage placement audit` and `nova-manage placement heal_allocations` can repair it"


class AllocationCheck:
    """The check for allocations that a run's migrations have leaked.

    During a move, the migration holds the source's share. Nova may fail to give it back.
    """

    def __init__(self, context: Context, tasks: list[Task], outcomes: dict[str, Outcome]) -> None:
        self._context = context
        self._expected: dict[str, str] = {}  # Each guest's host, by its last move.
        self._migrations: defaultdict[str, list[str]] = defaultdict(list)
        self._arrived: set[str] = set()
        for task in tasks:
            move, outcome = task.inputs, outcomes[task.id]
            if not isinstance(move, Migrate):
                continue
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
        give_up_at, found = context.now() + RELEASE, self._wrong(list(self._expected))
        while found.keys() & self._arrived and context.now() < give_up_at:
            context.clock.sleep(context.options.poll_interval)
            found = self._wrong(list(found))
        return list(found.values())

    def _wrong(self, guests: list[str]) -> dict[str, str]:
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
                f"{name} is on {guest.host}, but Placement holds it on {hosts}; {_REPAIR}."
            )
        return found
