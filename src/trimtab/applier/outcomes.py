"""What the applier decides about an action, and what it tells its caller."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal, NamedTuple

from msgspec import Struct

Status = Literal["done", "already", "skipped", "failed", "not_started", "in_flight"]
SUCCESSES = ("done", "already")


class Outcome(Struct, frozen=True, omit_defaults=True):
    """How an action ended. `in_flight` says that the run ended without knowing."""

    status: Status
    reason: str | None = None
    destination: str | None = None
    migration: str | None = None  # The uuid of Nova's record.
    guest_in_error: bool = False
    recovery_command: str | None = None  # Only if the guest is known to need no more than that.
    paused_seconds: int | None = None  # At most, after a force-complete.


class Wait(NamedTuple):
    """The verdict that an action cannot start yet, with the reason."""

    reason: str
    seconds: float | None = None  # At least this long, if that is known.
    behind: frozenset[str] = frozenset()  # Not while one of these guests is moving.


class CopyProgress(Struct, frozen=True):
    """How far a live migration's copy is."""

    percent: int  # It falls when the guest has written to memory that was copied.
    bytes_copied: int
    bytes_left: int
    seconds_left: int | None  # Unknown at first, and while the copy does not gain.


class Event(Struct, frozen=True, omit_defaults=True):
    """One report of a run's progress, for the terminal or the service."""

    event: Literal["started", "progress", "waiting", "result", "stopping"]
    at: datetime
    action: str | None = None
    status: Status | None = None
    message: str | None = None
    progress: CopyProgress | None = None


Listener = Callable[[Event], None]


def succeeded(outcomes: dict[str, Outcome]) -> bool:
    return all(outcome.status in SUCCESSES for outcome in outcomes.values())
