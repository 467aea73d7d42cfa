"""The `Cloud` protocol over memory, and what other people can do to that cloud."""

from collections.abc import Collection
from datetime import UTC, datetime

from msgspec.structs import replace

from trimtab.cloud.fake.clock import EventQueue
from trimtab.cloud.fake.copying import GAP, Script, by_memory, copy_stats
from trimtab.cloud.fake.evacuations import FakeEvacuations
from trimtab.cloud.fake.migrations import FakeMigration, FakeMigrations
from trimtab.cloud.fake.power import FakePower
from trimtab.cloud.fake.scheduler import FakeScheduler
from trimtab.cloud.fake.state import FakeState
from trimtab.cloud.protocol import Clock, CopyStats, MigrationRecord, PowerState, Refused, bare_host
from trimtab.cloud.reading.relations import current_migrations, recent_moves, with_moves
from trimtab.filters.placement import DISABLED_TRAIT
from trimtab.model.snapshot import (
    CloudIdentity,
    Host,
    Instance,
    Migration,
    MigrationType,
    Snapshot,
    in_utc,
)

MOVABLE_STATES = {"live": ("active", "paused"), "cold": ("active", "stopped")}


class FakeCloud:
    """A cloud in memory that is built from a snapshot and answers as Nova does.

    It is for one thread at a time. Its time starts when the snapshot was taken.
    """

    user_id = "trimtab"
    migrations_type = FakeMigrations

    def __init__(
        self,
        snapshot: Snapshot,
        clock: Clock,
        script: Script = by_memory,
        scheduler_lag: float = 120.0,
    ) -> None:
        self.identity = snapshot.cloud or CloudIdentity("fake", "fake")
        self.events = EventQueue(clock, in_utc(snapshot.taken_at or datetime.now(UTC)))
        self.state = FakeState(snapshot)
        self.scheduler = FakeScheduler(self.state, self.events, scheduler_lag)
        self.migrations = self.migrations_type(self.state, self.events, self.scheduler, script)
        self.evacuations = FakeEvacuations(self.state, self.events, self.scheduler, self.migrations)
        self.heard_until: dict[str, datetime] = {}  # Any other host that is down died long ago.
        self.bmcs = FakePower(self.state, self.events, self.set_up)
        for migration in sorted(snapshot.migrations, key=lambda each: each.in_flight):
            self._take_over(migration)

    # Reads

    def now(self) -> datetime:
        self.events.catch_up()
        return self.events.now()

    def snapshot(self) -> Snapshot:
        now, whole = self.now(), self.state.whole()
        history = [each.record.as_migration() for each in self.migrations.listed.values()]
        moved_at = recent_moves(history, now)
        return replace(
            whole,
            taken_at=now,
            cloud=self.identity,
            migrations=current_migrations(history, self.state.guests, now),
            instances=[
                with_moves(each, moved_at[each.id]) if each.id in moved_at else each
                for each in whole.instances
            ],
        )

    def outline(self) -> Snapshot:
        empty = self.part((), ())
        return replace(empty, hosts=[_bare(host) for host in self.state.hosts.values()])

    def part(self, guests: Collection[str], hosts: Collection[str]) -> Snapshot:
        self.events.catch_up()
        return self.state.part(guests, hosts)

    def guest(self, guest_id: str) -> Instance | None:
        self.events.catch_up()
        return self.state.guests.get(guest_id)

    def service(self, host: str) -> Host | None:
        self.events.catch_up()
        return _bare(self.state.hosts[host]) if host in self.state.hosts else None

    def service_changed_at(self, host: str) -> datetime | None:
        now, record = self.now(), self.service(host)
        if record and record.state == "up":
            return now
        return min(now, self.heard_until[host]) if host in self.heard_until else None

    def heartbeat(self, host: str) -> datetime | None:
        service = self.service(host)
        return self.now() if service and service.state == "up" else None

    def migrations_in_flight(self) -> list[MigrationRecord]:
        self.events.catch_up()
        return [each.record for each in self.migrations.listed.values() if each.record.in_flight]

    def migrations_changed(self, since: datetime) -> list[MigrationRecord]:
        self.events.catch_up()
        records = (each.record for each in self.migrations.listed.values())
        return [each for each in records if each.updated_at and each.updated_at >= since]

    def migrations_of(self, guest_id: str) -> list[MigrationRecord]:
        self.events.catch_up()
        return [each.record for each in self.migrations.of_guest.get(guest_id, ())]

    def allocation_hosts(self, consumers: Collection[str]) -> dict[str, list[str]]:
        self.events.catch_up()
        found: dict[str, list[str]] = {consumer: [] for consumer in consumers}
        for host, held in sorted(self.state.allocations.items()):
            for consumer in held.keys() & found.keys():
                found[consumer].append(host)
        return found

    def failure_reason(self, record: MigrationRecord) -> str | None:
        self.events.catch_up()
        migration = self.migrations.listed.get(record.uuid)
        return migration.reason.strip() if migration and migration.reason else None

    def copy_stats(self, record: MigrationRecord) -> CopyStats | None:
        now, migration = self.now(), self.migrations.listed.get(record.uuid)
        if not migration or not migration.running_since or migration.record.status != "running":
            return None
        guest, outcome = migration.guest, migration.outcome
        if not outcome.has_counts or self.state.hosts[guest.host].state != "up":
            return None
        ram_mb = self.state.flavors[guest.flavor].ram_mb
        return copy_stats(outcome, ram_mb, migration.running_since, now)

    def is_running(self, guest_id: str) -> bool:
        """A guest that a migration has put in ERROR is as it was before, unless it was lost."""
        guest = self._existing(guest_id)
        if guest.state == "error" and (moves := self.migrations.of_guest.get(guest_id)):
            is_whole = moves[-1].record.kind == "live" and not moves[-1].has_lost_guest
            guest = moves[-1].guest if is_whole else guest
        return guest.state == "active" and self.state.hosts[guest.host].state == "up"

    # Requests

    def migrate(
        self, guest_id: str, host: str, migration_type: MigrationType, user_id: str | None = None
    ) -> None:
        guest = self._idle(guest_id, "migrate", MOVABLE_STATES[migration_type])
        if host not in self.state.hosts:
            raise Refused(f"Compute host {host} could not be found.", 400)
        if migration_type == "cold" and host == guest.host:
            raise Refused("The guest is on that host already.", 400)
        if migration_type == "cold" and self.state.hosts[guest.host].state != "up":
            raise Refused(f"The compute service of {guest.host} is unavailable.", 409)
        self.migrations.begin(guest, host, migration_type, user_id or self.user_id)

    def evacuate(self, guest_id: str, host: str) -> None:
        self.evacuations.begin(self._existing(guest_id), host, self.user_id)

    def confirm(self, guest_id: str) -> None:
        self.migrations.confirm(self._awaiting_confirmation(guest_id))

    def abort(self, record: MigrationRecord) -> None:
        self.migrations.abort(self._under_way(record, ("queued", "preparing", "running")))

    def force_complete(self, record: MigrationRecord) -> None:
        self.migrations.force_complete(self._under_way(record, ("running",)))

    def reset_state(self, guest_id: str, state: str = "active") -> None:
        self.state.edit(self._existing(guest_id).id, state=state, task_state=None)

    def stop(self, guest_id: str) -> None:
        self._idle(guest_id, "stop", ("active", "error"))
        self._switch(guest_id, "powering-off", "stopped")

    def start(self, guest_id: str) -> None:
        self._idle(guest_id, "start", ("stopped",))
        self._switch(guest_id, "powering-on", "active")

    def set_locked(self, guest_id: str, locked: bool) -> None:
        self.state.edit(self._existing(guest_id).id, locked=locked)

    def keep_in_place(self, guest_id: str, is_kept: bool) -> None:
        metadata = {k: v for k, v in self._existing(guest_id).metadata.items() if k != "optimize"}
        self.state.edit(guest_id, metadata=metadata | ({"optimize": "false"} if is_kept else {}))

    def set_service(self, host: str, enabled: bool, reason: str | None = None) -> None:
        if not self.service(host):
            raise Refused(f"Compute host {host} could not be found.", 404)
        self.state.edit_host(
            host,
            status="enabled" if enabled else "disabled",
            disabled_reason=None if enabled else reason,
            traits=tuple(each for each in self.state.hosts[host].traits if each != DISABLED_TRAIT),
        )

    def power(self, host: str) -> PowerState:
        return self.bmcs.read(host)

    def set_power(self, host: str, on: bool) -> None:
        self.bmcs.switch(host, on)

    # What trimtab never asks for

    def revert(self, guest_id: str) -> None:
        self.migrations.revert(self._awaiting_confirmation(guest_id))

    def delete(self, guest_id: str) -> None:
        self._existing(guest_id)
        self.migrations.forget(guest_id)
        self.state.remove(guest_id)

    def set_up(self, host: str, up: bool) -> None:
        """Kill or restart the host's nova-compute."""
        self.events.catch_up()
        if up and self.state.hosts[host].state == "down":
            self.migrations.source_restarted(host)
            self.evacuations.source_restarted(host)
        self.state.edit_host(host, state="up" if up else "down", forced_down=False)

    def force_down(self, host: str) -> None:
        self.events.catch_up()
        self.state.edit_host(host, state="down", forced_down=True)

    def _existing(self, guest_id: str) -> Instance:
        if guest := self.guest(guest_id):
            return guest
        raise Refused(f"Instance {guest_id} could not be found.", 404)

    def _idle(self, guest_id: str, verb: str, states: tuple[str, ...]) -> Instance:
        guest = self._existing(guest_id)
        if guest.task_state or guest.state not in states:
            state = f"task_state {guest.task_state}" if guest.task_state else guest.state
            raise Refused(f"Cannot '{verb}' instance {guest_id} while it is in {state}", 409)
        return guest

    def _switch(self, guest_id: str, task: str, state: str) -> None:
        def done() -> None:
            if guest_id in self.state.guests:
                self.state.edit(guest_id, task_state=None, state=state)

        self.state.edit(guest_id, task_state=task)
        self.events.after(4 * GAP, done)

    def _awaiting_confirmation(self, guest_id: str) -> FakeMigration:
        self._idle(guest_id, "confirmResize", ("resized",))
        migration = self.migrations.open.get(guest_id)
        if not migration or migration.record.status != "finished":
            raise Refused("The guest has no migration to confirm.", 409)
        return migration

    def _under_way(self, record: MigrationRecord, statuses: tuple[str, ...]) -> FakeMigration:
        if self._existing(record.instance).task_state != "migrating":
            raise Refused(f"Instance {record.instance} is not migrating.", 409)
        migration = self.migrations.listed[record.uuid]
        if migration.record.status not in statuses:
            raise Refused(f"Migration {record.id} is {migration.record.status}.", 400)
        return migration

    def _take_over(self, migration: Migration) -> None:
        if not (guest := self.state.guests.get(migration.instance)):
            return
        if not migration.in_flight:
            at = in_utc(migration.at or self.events.now())
            record = MigrationRecord(
                id=0,
                uuid="",
                instance=guest.id,
                kind=migration.migration_type,
                status=migration.status,
                source=migration.source,
                destination=migration.destination,
                created_at=at,
                updated_at=at,
            )
            self.migrations.remember(record, guest)
        elif (host := migration.destination or "") in self.state.hosts and host != guest.host:
            self.migrations.adopt(guest, host, migration.migration_type)


def _bare(host: Host) -> Host:
    return bare_host(host.name, host.status == "enabled", host.state == "up", host.disabled_reason)
