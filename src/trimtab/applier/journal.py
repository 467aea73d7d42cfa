"""What a run writes down, so that another can finish it. Times are the cloud's, in Unix seconds.

Nova's records do not say which program asked for a migration, so each intent is written before
its request. docs/applying.md describes the entries.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from msgspec import Struct

from trimtab.applier.outcomes import Outcome
from trimtab.model.actions import Evacuate, Migrate
from trimtab.model.snapshot import Instance
from trimtab.planner.tasks import Task

JOURNAL_VERSION = 1


class _Entry(Struct, frozen=True, omit_defaults=True, tag_field="entry", tag=str.lower):
    at: float


class MoveFacts(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The guest, hosts and reason of a move, so that the history needs no plan."""

    instance: str
    instance_name: str | None = None
    project_id: str | None = None
    source: str
    destination: str | None = None
    migration_type: str
    reason: str | None = None


def move_facts(task: Task, guest: Instance | None = None) -> MoveFacts | None:
    """None if the task is not a move."""
    if not isinstance(inputs := task.inputs, Migrate | Evacuate):
        return None
    return MoveFacts(
        instance=inputs.resource_id,
        instance_name=(guest and guest.name) or inputs.resource_name,
        project_id=guest.project_id if guest else None,
        source=inputs.source_node,
        destination=inputs.destination_node,
        migration_type=inputs.migration_type if isinstance(inputs, Migrate) else task.kind,
        reason=task.reason,
    )


class Opened(_Entry, frozen=True):
    """A journal entry that says that a run begins or resumes."""

    version: int
    login: str | None = None  # Who ran the command, as `name@machine`.
    user: str | None = None  # The name of the Keystone user.
    plan: str | None = None  # Its file.
    strategy: str | None = None


class Intent(_Entry, frozen=True):
    """A journal entry that says that an action's request may have been sent."""

    action: str
    destination: str | None = None
    last_record: int = 0  # The id of the guest's newest migration record before the request.
    user_id: str | None = None
    ram_mb: int = 0
    retry_at: float | None = None  # Until then, a refusal may come from a stale scheduler.
    disk_gb: int = 0  # The local disks that the move may copy.
    tenant: str | None = None  # The guest's project, if tenants' terms count its moves.
    move: MoveFacts | None = None


class Note(_Entry, frozen=True):
    """A journal entry for one step of an action.

    After `withdrawn` or `undone`, the action is still to do.
    """

    action: str
    step: str


class Result(_Entry, frozen=True):
    """A journal entry with the outcome of an action."""

    action: str
    outcome: Outcome
    move: MoveFacts | None = None  # Only if the move had no intent.


class Closed(_Entry, frozen=True):
    """A journal entry that says that nothing is left to finish. The next run starts anew."""


Entry = Opened | Intent | Note | Result | Closed
WITHDRAWN = "withdrawn"  # The request had no effect.
UNDONE = "undone"  # The host that the action disabled is being enabled again.


class Deferred(Exception):
    """The error with which a journal that many plans share turns an intent down for now."""


class Journal(Protocol):
    """The durable log of one plan's runs on one cloud."""

    def entries(self) -> Iterable[Entry]: ...

    def append(self, entry: Entry) -> None:
        """Returns once the entry would survive a crash. Raises InputError if it cannot be kept."""


@dataclass
class Unfinished:
    """The progress of a run that was cut short, as its journal shows it."""

    last_active: float
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # In the order that they came.
    intents: dict[str, Intent] = field(default_factory=dict)  # Those with no outcome.
    notes: dict[str, dict[str, float]] = field(default_factory=dict)  # When each step last came.
    undone: set[str] = field(default_factory=set)  # It began to undo these, and may not have.
    # From a run's last step to the start of the next run, since an action was last begun.
    breaks: list[tuple[float, float]] = field(default_factory=list)


def unfinished(journal: Journal) -> Unfinished | None:
    run = None
    for entry in journal.entries():
        if isinstance(entry, Closed):
            run = None
        elif not isinstance(entry, Opened):
            run = run or Unfinished(entry.at)
            _replay(run, entry)
        elif run:
            run.breaks.append((run.last_active, entry.at))
    return run


def _replay(run: Unfinished, entry: Intent | Note | Result) -> None:
    if isinstance(entry, Intent):
        run.intents[entry.action], run.notes[entry.action] = entry, {}
        run.breaks.clear()
    elif isinstance(entry, Result):
        run.intents.pop(entry.action, None)
        run.outcomes[entry.action] = entry.outcome
    elif entry.step == WITHDRAWN:
        run.intents.pop(entry.action, None)
    elif entry.step == UNDONE:
        run.intents.pop(entry.action, None)
        run.outcomes.pop(entry.action, None)
        run.undone.add(entry.action)
    else:
        run.notes.setdefault(entry.action, {})[entry.step] = entry.at
    run.last_active = entry.at
