"""The course of the twin's migrations, with the gaps between Nova's steps."""

import uuid
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from trimtab.cloud.fake.clock import Agenda
from trimtab.cloud.fake.scheduler import NO_VALID_HOST, Scheduler
from trimtab.cloud.fake.state import FakeState
from trimtab.cloud.protocol import MigrationRecord
from trimtab.model.snapshot import Flavor, Instance, MigrationType

GAP = 0.5  # Seconds between two of Nova's steps.


class ScriptedOutcome(NamedTuple):
    """What the hypervisors will make of a migration."""

    seconds: float  # Of copying. Infinite for one that never converges.
    failure: Literal["precheck", "rollback", "error"] | None = None


Script = Callable[[Instance, Flavor], ScriptedOutcome]


def by_memory(_guest: Instance, flavor: Flavor) -> ScriptedOutcome:
    return ScriptedOutcome(5 + 2 * flavor.ram_mb / 1024)


@dataclass(eq=False)
class FakeMigration:
    """One migration, from the request to its last effect."""

    guest: Instance  # As it was when asked for.
    destination: str
    fate: ScriptedOutcome
    record: MigrationRecord
    reason: str | None = None
    turn: int = 0  # Raised to call off whatever was due next.
    is_ending: bool = False


class Migrations:
    """The caller has made the API's checks."""

    def __init__(
        self, fake_state: FakeState, agenda: Agenda, scheduler: Scheduler, script: Script
    ) -> None:
        self._fake_state, self._agenda, self._scheduler = fake_state, agenda, scheduler
        self.script = script
        self.listed: dict[str, FakeMigration] = {}  # By uuid.
        self.of_guest: defaultdict[str, list[FakeMigration]] = defaultdict(list)
        self.open: dict[str, FakeMigration] = {}  # By guest, until its record ends.
        self._queues: defaultdict[str, list[FakeMigration]] = defaultdict(
            list
        )  # The first is sent.
        self._count = 0

    def begin(self, guest: Instance, host: str, kind: MigrationType, user: str | None) -> None:
        passage = self._new(guest, host, kind, user)
        self._fake_state.edit(guest.id, task_state="migrating" if kind == "live" else "resize_prep")
        self._next(passage, self._accept)

    def adopt(self, guest: Instance, host: str, kind: MigrationType) -> None:
        """One that was in flight when the snapshot was taken, and so is past the scheduler."""
        self._fake_state.edit(guest.id, task_state="migrating" if kind == "live" else "resize_prep")
        passage = self._new(replace(guest, task_state=None), host, kind, None)
        self._list(passage)
        self._claim(passage)

    def remember(self, record: MigrationRecord, guest: Instance) -> None:
        """One that ended before the twin began."""
        record = replace(record, **self._new_ids())
        self._list(FakeMigration(guest, record.destination or "", ScriptedOutcome(0), record))

    def confirm(self, passage: FakeMigration) -> None:
        self._save(passage, "confirming")
        self._next(passage, self._confirmed)

    def revert(self, passage: FakeMigration) -> None:
        self._save(passage, "reverting")
        self._next(passage, lambda _: self._undo(passage, "reverted"))

    def abort(self, passage: FakeMigration) -> None:
        if not passage.is_ending and not self._is_cut_off(passage):
            passage.is_ending = True
            self._next(passage, lambda _: self._undo(passage, "cancelled"))

    def force_complete(self, passage: FakeMigration) -> None:
        if not passage.is_ending and not self._is_cut_off(passage):
            self._next(passage, self._copied)

    def forget(self, guest_id: str) -> None:
        """A deleted guest's records vanish."""
        if passage := self.open.pop(guest_id, None):
            passage.turn += 1
            self._leave_queue(passage)
        for each in self.of_guest.pop(guest_id, ()):
            del self.listed[each.record.uuid]

    def source_restarted(self, host: str) -> None:
        """What it was sending ends in error, and leaks what it held."""
        for passage in self._queues.pop(host, ()):
            if not passage.is_ending:
                passage.turn += 1
                self._fake_state.edit(passage.guest.id, task_state=None)
                self._save(passage, "error")

    def _new_ids(self) -> dict[str, Any]:
        self._count += 1
        return {"id": self._count, "uuid": str(uuid.UUID(int=self._count, version=4))}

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
            created_at=self._agenda.now(),
        )
        fate = self.script(guest, self._fake_state.flavors[guest.flavor])
        self.open[guest.id] = passage = FakeMigration(guest, host, fate, record)
        return passage

    def _list(self, passage: FakeMigration) -> None:
        self.listed[passage.record.uuid] = passage
        self.of_guest[passage.guest.id].append(passage)

    def _next(
        self, passage: FakeMigration, step: Callable[[FakeMigration], None], wait: float = GAP
    ) -> None:
        passage.turn += 1
        turn = passage.turn
        self._agenda.after(wait, lambda: step(passage) if passage.turn == turn else None)

    def _save(self, passage: FakeMigration, status: str) -> None:
        passage.record = replace(passage.record, status=status, updated_at=self._agenda.now())
        if not passage.record.in_flight and self.open.get(passage.guest.id) is passage:
            del self.open[passage.guest.id]

    def _accept(self, passage: FakeMigration) -> None:
        self._list(passage)
        self._next(passage, self._schedule)

    def _schedule(self, passage: FakeMigration) -> None:
        guest, host, is_live = passage.guest, passage.destination, passage.record.kind == "live"
        if self._is_cut_off(passage):
            passage.reason = f"Compute service of {guest.host} is unavailable at this time."
        else:
            passage.reason = self._scheduler.refusal(guest, host, "live" if is_live else "cold")
        if not passage.reason and passage.fate.failure == "precheck":
            passage.reason = f"Migration pre-check error: the hypervisor refuses. {NO_VALID_HOST}"
        if passage.reason:
            self._fake_state.edit(guest.id, task_state=None)
            self._next(passage, lambda _: self._save(passage, "error"))
        elif self._breaks_group(passage):
            passage.reason = "Anti-affinity instance group policy was violated"
            self._break(passage)
        else:
            self._claim(passage)

    def _breaks_group(self, passage: FakeMigration) -> bool:
        """The destination's own late check, which sees what the scheduler did not."""
        group, host = self._fake_state.group_of(passage.guest.id), passage.destination
        if not group or group.policy != "anti-affinity":
            return False
        coming = {ident for ident, each in self.open.items() if each.record.destination == host}
        there = (coming | self._fake_state.ids_on[host]).intersection(group.members)
        return len(there - {passage.guest.id}) >= group.rules.max_server_per_host

    def _claim(self, passage: FakeMigration) -> None:
        guest = passage.guest
        self._fake_state.hand_over(guest.host, guest.id, passage.record.uuid)
        self._fake_state.claim(guest, passage.destination)
        passage.record = replace(passage.record, destination=passage.destination)
        if passage.record.kind == "cold":
            self._fake_state.edit(guest.id, task_state="resize_migrating")
            self._save(passage, "migrating")
            self._next(passage, self._copied, passage.fate.seconds)
            return
        self._save(passage, "queued")
        self._queues[guest.host].append(passage)
        if len(self._queues[guest.host]) == 1:
            self._next(passage, self._prepare, 0)

    def _prepare(self, passage: FakeMigration) -> None:
        if not self._is_cut_off(passage):
            self._save(passage, "preparing")
            self._next(passage, self._run)

    def _run(self, passage: FakeMigration) -> None:
        self._save(passage, "running")
        self._next(passage, self._copied, passage.fate.seconds)

    def _copied(self, passage: FakeMigration) -> None:
        guest, is_live = passage.guest, passage.record.kind == "live"
        if is_live and self._is_cut_off(passage):
            return
        passage.is_ending = True
        is_lost = (
            self._is_cut_off(passage) or self._fake_state.hosts[passage.destination].state != "up"
        )
        if passage.fate.failure == "error":
            self._break(passage)
        elif passage.fate.failure or is_lost:
            self._undo(passage, "failed" if is_live else "error")
        elif is_live:
            self._fake_state.edit(guest.id, host=passage.destination, task_state=None)
            self._scheduler.overlook_move(guest.id, guest.host)
            self._next(passage, self._completed)
        else:
            self._fake_state.edit(
                guest.id, host=passage.destination, task_state=None, state="resized"
            )
            self._save(passage, "finished")

    def _completed(self, passage: FakeMigration) -> None:
        self._save(passage, "completed")
        self._leave_queue(passage)
        self._next(passage, self._release)

    def _confirmed(self, passage: FakeMigration) -> None:
        self._save(passage, "confirmed")
        self._fake_state.edit(passage.guest.id, state=passage.guest.state)
        self._release(passage)

    def _release(self, passage: FakeMigration) -> None:
        self._fake_state.allocations[passage.guest.host].pop(passage.record.uuid, None)

    def _undo(self, passage: FakeMigration, status: str) -> None:
        guest = passage.guest
        self._fake_state.allocations[passage.destination].pop(guest.id, None)
        self._fake_state.hand_over(guest.host, passage.record.uuid, guest.id)
        self._fake_state.edit(guest.id, host=guest.host, state=guest.state, task_state=None)
        self._leave_queue(passage)
        self._next(passage, lambda _: self._save(passage, status))

    def _break(self, passage: FakeMigration) -> None:
        """Nothing is given back, and the record ends before the guest shows it."""
        self._save(passage, "error")
        self._leave_queue(passage)
        guest_id = passage.guest.id

        def show(_: FakeMigration) -> None:
            if guest_id in self._fake_state.guests:
                self._fake_state.edit(guest_id, state="error", task_state=None)

        self._next(passage, show)

    def _leave_queue(self, passage: FakeMigration) -> None:
        queue = self._queues[passage.guest.host]
        was_first = queue[:1] == [passage]
        if passage in queue:
            queue.remove(passage)
        if was_first and queue and not queue[0].is_ending:
            self._next(queue[0], self._prepare, 0)

    def _is_cut_off(self, passage: FakeMigration) -> bool:
        return self._fake_state.hosts[passage.guest.host].state != "up"
