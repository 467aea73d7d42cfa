"""What audits over recorded load would have done. docs/formats.md describes the file."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import Raw, Struct

from trimtab.errors import InputError
from trimtab.model import msgspec_errors
from trimtab.model.plan import Alert, Move, Rules
from trimtab.model.snapshot import CloudIdentity

REPLAY_VERSION = 1


class TimedMove(Move, frozen=True, kw_only=True):
    """A move of a replay, with the time at which it was planned."""

    at: datetime  # The newest sample that its audit saw.
    ends_at: datetime | None = None  # If moves take time. Otherwise before the next sample.


class HostHistory(Struct, frozen=True, kw_only=True):
    """The hosts' load over a replay. The lists have an entry for each of `Replay.times`."""

    overload: int  # Pairs of a host and a sample at which the host was over the threshold.
    hot_hosts: list[int]
    hottest: list[float]  # In percent.
    other_hottest: dict[str, list[float]] = {}  # The same, in each further metric.
    # The points over the thresholds, summed over hosts, samples and metrics. Older files lack it.
    excess: float | None = None
    hosts_in_use: list[int] = []  # Those with a guest. Only for a consolidation.
    deviation: list[float] = []  # Of the hosts' load, in points. Only for stabilization.


class Run(Struct, frozen=True, kw_only=True):
    """The whole history at one threshold."""

    threshold: float
    balanced: HostHistory
    untouched: HostHistory  # With no move at all.
    beyond_help: int  # Of the overload that is left: the audit found no move for the host.
    move_count: int
    moves_by_sample: list[int]
    ram_copied_mb: int  # The flavors' RAM, summed over the moves.
    moved_again: int  # Moves within an hour of the guest's last.
    other_thresholds: dict[str, float] = {}  # Of each further metric, with `thresholds`.
    near_capacity: int = 0  # Samples with a hot host, and the hosts' mean near the threshold.


class Trial(Struct, frozen=True):
    """A threshold that was replayed in the search for a recommendation."""

    threshold: float
    moves_a_day: float | None  # Null if the run was stopped because it passed the budget.


class Recommendation(Struct, frozen=True, kw_only=True):
    """The parameters that keep to a budget of moves, and the commands that automate them."""

    summary: str
    moves_a_day: int  # The budget.
    parameters: dict[str, Any] | None = None  # Null if there are none.
    commands: list[str] = []
    trials: list[Trial] = []


class ServiceLimits(Struct, frozen=True):
    """The options of [automation] that a replay kept to."""

    max_moves: int
    cooldown: int
    windows: tuple[str, ...]
    timezone: str


class Replay(Struct, frozen=True, kw_only=True):
    """The result of running audits over recorded load."""

    version: int = REPLAY_VERSION
    strategy: str | None = None
    summary: str | None = None
    cloud: CloudIdentity | None = None
    parameters: dict[str, Any] = {}  # Those of the first run.
    rules: Rules = Rules()
    metric: str | None = None
    hosts: int = 0  # Those that were counted: enabled, up and in the scope.
    interval: float | None = None  # The least seconds between audits. Null: one at every sample.
    automation: ServiceLimits | None = None
    timed_moves: bool = False
    recommendation: Recommendation | None = None
    times: list[datetime] = []
    runs: list[Run] = []
    alerts: list[Alert] = []  # Hosts that are down, or that the first run left overloaded.
    warnings: list[str] = []
    moves: list[TimedMove]  # Those of the first run. Steps count on from audit to audit.


class _Stamp(Struct):
    at: Raw = Raw(b"null")


class _Marks(Struct):
    moves: list[_Stamp]
    runs: Raw = Raw()
    times: Raw = Raw()


def is_replay(data: bytes) -> bool:
    """Of JSON that reads as a plan, as every replay does. One timed move is enough."""
    try:
        marks = msgspec.json.decode(data, type=_Marks)
    except msgspec.DecodeError as error:
        raise InputError(f"not a valid plan: {msgspec_errors.in_record(error, _Marks)}") from None
    return bool(marks.runs and marks.times) or any(bytes(m.at) != b"null" for m in marks.moves)
