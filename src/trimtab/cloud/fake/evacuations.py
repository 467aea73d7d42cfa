"""Step the fake cloud's evacuations through Nova's statuses."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from trimtab.cloud.fake.clock import EventQueue
from trimtab.cloud.fake.copying import GAP
from trimtab.cloud.fake.migrations import FakeMigration, FakeMigrations
from trimtab.cloud.fake.scheduler import NO_VALID_HOST, FakeScheduler
from trimtab.cloud.fake.state import FakeState
from trimtab.cloud.protocol import MigrationRecord, Refused
from trimtab.model.demand import demand_of
from trimtab.model.snapshot import Instance

Step = Callable[[FakeMigration], None]


class FakeEvacuations:
    """The evacuations of a fake cloud. Their records are listed with those of its migrations."""

    def __init__(
        self,
        state: FakeState,
        events: EventQueue,
        scheduler: FakeScheduler,
        migrations: FakeMigrations,
    ) -> None:
        self._state, self._events = state, events
        self._scheduler, self._migrations = scheduler, migrations

    def begin(self, guest: Instance, host: str | None, user: str, *, stop: bool = False) -> None:
        """With no host, the scheduler has found none. `stop` is what microversion 2.95 does.

        As in Nova, a task in progress is no obstacle, not even another evacuation.
        """
        self._admit(guest, host)
        record = MigrationRecord(
            id=0,
            uuid="",
            instance=guest.id,
            kind="evacuation",
            status="accepted",
            source=guest.host,
            destination=host,
            user_id=user,
            created_at=self._events.now(),
        )
        self._migrations.remember(record, guest)
        evacuation = self._migrations.open[guest.id] = self._migrations.of_guest[guest.id][-1]
        evacuation.outcome = self._migrations.script(guest, self._state.flavors[guest.flavor])
        self._state.edit(guest.id, task_state="rebuilding")
        ends_stopped = guest.state == "stopped" or (stop and guest.state == "active")
        self._next(evacuation, partial(self._schedule, ends_stopped))

    def source_restarted(self, host: str) -> None:
        """Only now does Nova release what the evacuated guests held on the host."""
        for each in self._migrations.listed.values():
            record = each.record
            if (record.kind, record.status, record.source) == ("evacuation", "done", host):
                if record.instance not in self._state.ids_on[host]:
                    self._state.allocations[host].pop(record.instance, None)
                self._save(each, "completed")

    def _admit(self, guest: Instance, host: str | None) -> None:
        state = self._state
        if host and host not in state.hosts:
            raise Refused(f"Compute host {host} not found.", 404)
        if host == guest.host:
            raise Refused("The target host can't be the same one.", 400)
        image = state.images.get(guest.image or "")
        if demand_of(state.flavors[guest.flavor], image, False).setting("tpm_version"):
            raise Refused("Operation 'evacuate' not supported for a vTPM-enabled instance.", 409)
        if guest.state not in ("active", "stopped", "error"):
            raise Refused(
                f"Cannot 'evacuate' instance {guest.id} while it is in vm_state {guest.state}", 409
            )
        if state.hosts[guest.host].state == "up":
            raise Refused(f"Compute service of {guest.host} is still in use.", 400)

    def _schedule(self, ends_stopped: bool, evacuation: FakeMigration) -> None:
        guest, host = replace(evacuation.guest, state="active"), evacuation.destination
        evacuation.reason = self._scheduler.refusal(guest, host, "cold") if host else NO_VALID_HOST
        if evacuation.outcome.failure == "precheck":
            evacuation.reason = NO_VALID_HOST
        if evacuation.reason:
            self._fail(evacuation, "error")
            return
        self._state.claim(guest, host)
        self._save(evacuation, "pre-migrating")
        self._state.edit(guest.id, task_state="rebuild_spawning")
        self._next(evacuation, partial(self._spawned, ends_stopped), evacuation.outcome.seconds)

    def _spawned(self, ends_stopped: bool, evacuation: FakeMigration) -> None:
        """The guest shows its new state first, then its new host, and the record ends last."""
        ident, host = evacuation.guest.id, evacuation.destination
        if self._state.hosts[host].state != "up":
            return
        if evacuation.outcome.failure:
            evacuation.reason = "The hypervisor could not start the guest"
            self._state.allocations[host].pop(ident, None)
            self._fail(evacuation, "failed")
            return
        self._state.edit(ident, state="stopped" if ends_stopped else "active", task_state=None)
        self._next(evacuation, self._arrive)

    def _arrive(self, evacuation: FakeMigration) -> None:
        self._state.edit(evacuation.guest.id, host=evacuation.destination)
        self._next(evacuation, lambda _: self._save(evacuation, "done"))

    def _fail(self, evacuation: FakeMigration, status: str) -> None:
        ident = evacuation.guest.id
        self._save(evacuation, status)
        self._next(evacuation, lambda _: self._state.edit(ident, state="error", task_state=None))

    def _next(self, evacuation: FakeMigration, step: Step, wait: float = GAP) -> None:
        ident, guests = evacuation.guest.id, self._state.guests
        self._events.after(wait, lambda: step(evacuation) if ident in guests else None)

    def _save(self, evacuation: FakeMigration, status: str) -> None:
        evacuation.record = replace(evacuation.record, status=status, updated_at=self._events.now())
        in_flight = self._migrations.open
        if not evacuation.record.in_flight and in_flight.get(evacuation.guest.id) is evacuation:
            del in_flight[evacuation.guest.id]
