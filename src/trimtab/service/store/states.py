"""The states of audits, plans and actions, under Watcher's names."""

from enum import StrEnum


class State(StrEnum):
    """The state of an audit, a plan or an action."""

    RECOMMENDED = "RECOMMENDED"
    PENDING = "PENDING"
    ONGOING = "ONGOING"
    SUSPENDED = "SUSPENDED"
    CANCELLING = "CANCELLING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"
    SUPERSEDED = "SUPERSEDED"
    SKIPPED = "SKIPPED"


class AuditType(StrEnum):
    """Whether an audit runs once, repeatedly, or on an event."""

    ONESHOT = "ONESHOT"
    CONTINUOUS = "CONTINUOUS"
    EVENT = "EVENT"


ACTIVE = (State.PENDING, State.ONGOING, State.CANCELLING)
"""An engine has work to do on a record in one of these."""
