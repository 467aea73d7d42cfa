"""What the applier needs of a cloud and of a clock. `acting/` and `fake/` provide it."""

import hashlib
import time
from collections.abc import Collection
from datetime import datetime
from typing import Literal, Protocol

from trimtab.errors import CloudError
from trimtab.model.record import Record
from trimtab.model.snapshot import (
    ENDED_STATUSES,
    CloudIdentity,
    Host,
    Instance,
    Migration,
    MigrationType,
    Snapshot,
)

PowerState = Literal["on", "off", "changing"]


class Clock(Protocol):
    """A source of time that a test can replace."""

    def seconds(self) -> float:
        """Since any fixed moment. It never goes back."""

    def sleep(self, seconds: float) -> None: ...


class SystemClock:
    """The machine's monotonic clock."""

    def seconds(self) -> float:
        """Counts the time for which a laptop was shut, where the system can."""
        return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class Refused(CloudError):
    """The cloud said no to a request, which therefore had no effect."""

    def __init__(
        self,
        message: str,
        status: int,
        retry_after: float = 0.0,
        *,
        by_gateway: bool = False,
        is_lasting: bool = False,
    ) -> None:
        super().__init__(message)
        self.status, self.retry_after, self._by_gateway = status, retry_after, by_gateway
        self._is_lasting = is_lasting

    @property
    def may_pass(self) -> bool:
        """Whether the same request may succeed later.

        An expired token, a busy guest, a rate limit, or a gateway that has lost Nova.
        """
        return not self._is_lasting and (self._by_gateway or self.status in (401, 408, 409, 429))


class MigrationRecord(Record, frozen=True, kw_only=True):
    """An entry of Nova's `os-migrations`."""

    id: int  # Rises with each of a guest's migrations. Only `uuid` is unique across cells.
    uuid: str
    instance: str
    kind: Literal["live", "cold", "resize", "evacuation"]
    status: str
    source: str | None
    destination: str | None = None  # Unknown until Nova's scheduler has chosen.
    user_id: str | None = None  # Who asked, from microversion 2.80.
    created_at: datetime
    updated_at: datetime | None = None

    @property
    def in_flight(self) -> bool:
        return self.status not in ENDED_STATUSES

    @property
    def changed_at(self) -> datetime:
        return self.updated_at or self.created_at

    def as_migration(self) -> Migration:
        kind: MigrationType = "live" if self.kind == "live" else "cold"
        ends = (self.source, self.destination)
        return Migration(self.instance, *ends, self.status, self.changed_at, kind)


class CopyStats(Record, frozen=True):
    """A live migration's byte counts, as its source last saved them."""

    at: datetime
    memory_total: int
    memory_processed: int  # Sent, with what was sent again.
    memory_remaining: int  # Of the present pass.
    disk_total: int = 0
    disk_processed: int = 0
    disk_remaining: int = 0

    @property
    def sent(self) -> int:
        return self.memory_processed + self.disk_processed

    @property
    def counts(self) -> tuple[int, ...]:
        return self.sent, self.memory_remaining, self.disk_remaining


class Cloud(Protocol):
    """The reads and requests that the applier makes of a cloud. Any may raise CloudError.

    Reads are safe to repeat. A request is sent once, and returns when the cloud has accepted it,
    which says nothing about how it will end. If it raises `Refused`, it had no effect. After any
    other CloudError, its effect is unknown.
    """

    @property
    def identity(self) -> CloudIdentity: ...

    @property
    def user_id(self) -> str | None:
        """The caller, as migration records name it."""

    def now(self) -> datetime:
        """The cloud's time, which its records go by."""

    def snapshot(self) -> Snapshot:
        """Everything that the APIs show. This is the one read that grows with the cloud."""

    def outline(self) -> Snapshot:
        """The aggregates, and each host as `service` gives it."""

    def part(self, guests: Collection[str], hosts: Collection[str]) -> Snapshot:
        """Enough to judge moves of these guests between these hosts, but for migrations.

        It has the hosts with all their guests, the guests with their groups, fellow members and
        the guests in their hints, and every aggregate. What does not exist is left out. Any other
        host that one of the guests is on has only its name, and no room.
        """

    def guest(self, guest_id: str) -> Instance | None:
        """None if it is gone or on no host."""

    def service(self, host: str) -> Host | None:
        """Only the name, the status and the state. None if there is no such host."""

    def service_changed_at(self, host: str) -> datetime | None:
        """The last heartbeat of the host's compute service, or the last edit of its record."""

    def heartbeat(self, host: str) -> datetime | None:
        """When the host's service last reported, or was last changed. None unless it is up."""

    def migrations_in_flight(self) -> list[MigrationRecord]:
        """Anyone's, however old."""

    def migrations_changed(self, since: datetime) -> list[MigrationRecord]:
        """Leaves out a record that was never updated, and those of deleted guests."""

    def migrations_of(self, guest_id: str) -> list[MigrationRecord]: ...

    def allocation_hosts(self, consumers: Collection[str]) -> dict[str, list[str]]:
        """For each guest's id or migration's uuid, the hosts on which Placement holds its RAM."""

    def failure_reason(self, record: MigrationRecord) -> str | None:
        """Nova's own words. It has none for a rollback."""

    def copy_stats(self, record: MigrationRecord) -> CopyStats | None:
        """None unless it is running before any post-copy, on a hypervisor that counts bytes."""

    def is_running(self, guest_id: str) -> bool:
        """Whether the guest's host says so now, whatever state Nova has recorded."""

    def migrate(self, guest_id: str, host: str, migration_type: MigrationType) -> None:
        """Through the scheduler, never forced. The record appears a moment later."""

    def evacuate(self, guest_id: str, host: str) -> None:
        """Through the scheduler, never forced. A stopped guest stays so, and any other runs."""

    def confirm(self, guest_id: str) -> None:
        """The guest's cold migration, whoever asked for it."""

    def abort(self, record: MigrationRecord) -> None: ...

    def force_complete(self, record: MigrationRecord) -> None: ...

    def reset_state(self, guest_id: str) -> None:
        """Record the guest as active. Nothing is done to it."""

    def stop(self, guest_id: str) -> None: ...

    def start(self, guest_id: str) -> None: ...

    def set_locked(self, guest_id: str, locked: bool) -> None:
        """An administrator's lock, which the guest's owner cannot lift."""

    def keep_in_place(self, guest_id: str, is_kept: bool) -> None:
        """Set the guest's metadata `optimize=false`, or remove that key. Other keys stay."""

    def set_service(self, host: str, enabled: bool, reason: str | None = None) -> None: ...

    def power(self, host: str) -> PowerState:
        """What the host's BMC says. Raises `Refused` if it has none, or if that is another's."""

    def set_power(self, host: str, on: bool) -> None:
        """It does not look at what runs on the host."""


def cloud_id(mark: str, region: str | None) -> str:
    """A stable id for one region of a cloud.

    `mark` is Keystone's id for the compute service, or else Nova's address.
    """
    return hashlib.sha256(f"{mark} {region or ''}".encode()).hexdigest()[:32]


def bare_host(name: str, enabled: bool = True, up: bool = True, reason: str | None = None) -> Host:
    """A host of which no size is known."""
    status: Literal["enabled", "disabled"] = "enabled" if enabled else "disabled"
    return Host(name, 0, 0, 0, status=status, state="up" if up else "down", disabled_reason=reason)


def named_in_hints(guest: Instance) -> set[str]:
    return {*guest.hint("different_host"), *guest.hint("same_host")} - {guest.id, ""}
