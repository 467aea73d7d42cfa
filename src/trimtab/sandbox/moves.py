"""Extend the fake cloud's migrations with resizes, forced moves and moves with no destination."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from trimtab.cloud.fake.copying import ScriptedOutcome
from trimtab.cloud.fake.migrations import FakeMigration, FakeMigrations
from trimtab.cloud.fake.scheduler import NO_VALID_HOST
from trimtab.cloud.fake.state import FakeState
from trimtab.cloud.protocol import MigrationRecord
from trimtab.model.cluster import Cluster
from trimtab.model.record import Record
from trimtab.model.snapshot import Flavor, Instance, MigrationType, Snapshot, Usage
from trimtab.scheduler.selection import Scheduler, Shortlist, Target

TieBreak = Callable[[list[str]], str]
"""Chooses among the hosts that the weighers like equally."""


class MoveRequest(NamedTuple):
    """A client's request to migrate or resize a server."""

    kind: MigrationType
    host: str | None = None
    flavor: str | None = None  # The name in `FakeState` for a resize's new flavor.
    forced: bool = False


class EndedMove(Record, frozen=True):
    """A migration that is over, as the state file keeps it."""

    record: MigrationRecord
    reason: str | None = None  # Why it failed.
    flavor: str | None = None  # Only for a resize.


def scheduler_over(state: FakeState, view: Snapshot) -> Scheduler:
    """A scheduler for the view, which also knows the flavors and images that no guest has."""
    flavors, images = list(state.flavors.values()), list(state.images.values())
    return Scheduler(Cluster(replace(view, flavors=flavors, images=images)))


def no_valid_host(shortlist: Shortlist) -> str:
    return NO_VALID_HOST + shortlist.account()


class SandboxMigrations(FakeMigrations):
    """The sandbox's migrations, whose destinations the filters and weighers choose."""

    break_tie: TieBreak
    requests: dict[str, MoveRequest]  # By the record's uuid.

    def set_up(self, break_tie: TieBreak) -> None:
        self.break_tie, self.requests = break_tie, {}

    def submit(self, guest: Instance, move_request: MoveRequest, user: str) -> None:
        self.begin(guest, move_request.host or "", move_request.kind, user)
        self.requests[self.open[guest.id].record.uuid] = move_request

    def new_flavor(self, migration: FakeMigration) -> str | None:
        move_request = self.requests.get(migration.record.uuid)
        return move_request.flavor if move_request else None

    def history(self) -> list[EndedMove]:
        """A move in flight counts as done if its guest has arrived, and is left out if not."""
        ended = []
        for migration in self.listed.values():
            record = migration.record
            if record.in_flight:
                if self._state.guests[record.instance].host != record.destination:
                    continue
                status = {"live": "completed", "evacuation": "done"}.get(record.kind, "confirmed")
                record = replace(record, status=status)
            ended.append(EndedMove(record, migration.reason, self.new_flavor(migration)))
        return ended

    def restore(self, history: list[EndedMove], last_id: int) -> None:
        """Clients remember the ids, so the records keep theirs, and none is used again."""
        self._count = max(self._count, last_id)
        for move in history:
            record = move.record
            if guest := self._state.guests.get(record.instance):
                self._list(
                    FakeMigration(
                        guest, record.destination or "", ScriptedOutcome(0), record, move.reason
                    )
                )
                if move.flavor:
                    self.requests[record.uuid] = MoveRequest("cold", flavor=move.flavor)

    @property
    def last_id(self) -> int:
        return self._count

    def shortlist(self, guest: Instance, move_request: MoveRequest) -> Shortlist:
        state, hosts = self._state, (move_request.host,) if move_request.host else ()
        view = state.part([guest.id], [guest.host, *hosts]) if hosts else state.whole()
        scheduler = scheduler_over(state, view)
        mover = replace(guest, flavor=move_request.flavor or guest.flavor)
        request = scheduler.cluster.request(mover, move_request.kind)
        shortlist = scheduler.shortlist(request, Target(hosts, forced=move_request.forced))
        shortlist.stages[0] = shortlist.stages[0]._replace(left=len(state.hosts))
        return shortlist

    def evacuation_host(self, guest: Instance) -> str | None:
        """The scheduler's choice. It minds neither the guest's state nor that of its host."""
        view = self._state.whole()
        hosts = [replace(h, state="up") if h.name == guest.host else h for h in view.hosts]
        scheduler = scheduler_over(self._state, replace(view, hosts=hosts))
        request = scheduler.cluster.request(replace(guest, state="active"), "cold")
        winners = scheduler.shortlist(request).winners()
        return self.break_tie([host.name for host in winners]) if winners else None

    def await_confirmation(self, guest: Instance, source: str) -> None:
        """For a cold move that had finished when the snapshot was taken."""
        before = replace(guest, host=source, state="active")
        migration = self._new(before, guest.host, "cold", None)
        migration.record = replace(migration.record, destination=guest.host)
        self._list(migration)
        self._state.claim(guest, source)
        self._state.transfer_allocation(source, guest.id, migration.record.uuid)
        self._save(migration, "finished")

    def forget(self, guest_id: str) -> None:
        for migration in self.of_guest.get(guest_id, ()):
            self._release(migration)
        super().forget(guest_id)

    def _schedule(self, migration: FakeMigration) -> None:
        guest, move_request = migration.guest, self.requests[migration.record.uuid]
        shortlist = self.shortlist(guest, move_request)
        if not (winners := shortlist.winners()):
            migration.reason = no_valid_host(shortlist)
            self._state.edit(guest.id, task_state=None)
            self._save(migration, "error")
            return
        migration.destination = self.break_tie([host.name for host in winners])
        if self._breaks_group(migration):
            migration.reason = "Anti-affinity instance group policy was violated"
            self._break(migration)
            return
        self._claim(migration)
        if move_request.flavor:
            self._state.claim(replace(guest, flavor=move_request.flavor), migration.destination)

    def _copied(self, migration: FakeMigration) -> None:
        super()._copied(migration)
        if (flavor := self.new_flavor(migration)) and migration.record.status == "finished":
            guest, flavors = migration.guest, self._state.flavors
            usage = _resized(guest.usage, flavors[guest.flavor], flavors[flavor])
            self._state.edit(guest.id, flavor=flavor, usage=usage)

    def _undo(self, migration: FakeMigration, status: str) -> None:
        super()._undo(migration, status)
        self._state.edit(
            migration.guest.id, flavor=migration.guest.flavor, usage=migration.guest.usage
        )


def _resized(usage: Usage, old: Flavor, new: Flavor) -> Usage:
    """The same work, as far as it fits."""

    def cpu(percent: float | None) -> float | None:
        return None if percent is None else min(100.0, percent * old.vcpus / max(new.vcpus, 1))

    def ram(megabytes: float | None) -> float | None:
        return None if megabytes is None else min(megabytes, float(new.ram_mb))

    peaks = cpu(usage.cpu_percent_peak), ram(usage.ram_mb_peak)
    deviations = cpu(usage.cpu_percent_deviation), ram(usage.ram_mb_deviation)
    return Usage(cpu(usage.cpu_percent), ram(usage.ram_mb), *peaks, *deviations)
