"""What to do to a cloud, and why. docs/formats.md describes the file."""

from datetime import datetime
from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

from trimtab.model.record import Count, Positive
from trimtab.model.scheduler_settings import SchedulerSettings
from trimtab.model.scope import Scope
from trimtab.model.snapshot import CloudIdentity, MigrationType, PagePool
from trimtab.model.tenants import Spread, TenantTerms

PLAN_VERSION = 1

Outcome = Literal["nothing_to_do", "solved", "partial", "blocked"]
Veto = Literal["locked", "optimize"]  # The ways in which an owner keeps a guest in place.


class Move(Struct, frozen=True):
    """One planned migration of a guest."""

    instance: str
    source: str
    destination: str
    migration_type: MigrationType = "live"
    step: int | None = None  # Its position in the list, if absent.
    id: str | None = None
    parents: tuple[str, ...] | None = None  # Absent from a whole plan: the step before.
    instance_name: str | None = None
    instance_state: str | None = None  # When it was planned.
    reason: str | None = None


class Action(Struct, frozen=True):
    """Anything but a move with a known destination, under Watcher's names."""

    action_type: str
    input_parameters: dict[str, Any] = {}
    id: str | None = None
    parents: tuple[str, ...] = ()


class Change(Struct, frozen=True, omit_defaults=True):
    """Something that an operator could do to the cloud, or to the audit."""

    kind: Literal["enable_host", "add_to_aggregate", "unlock", "allow_optimize", "set_parameter"]
    host: str | None = None
    aggregate: str | None = None
    instance: str | None = None
    parameter: str | None = None
    value: bool | int | UnsetType | None = UNSET  # Null is a value, so it is written.


class Suggestion(Struct, frozen=True):
    """Changes with which planning again resolved an entry."""

    text: str
    changes: tuple[Change, ...] = ()


class Unresolved(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A problem that a plan leaves, with the reason and what might help."""

    host: str | None = None
    instance: str | None = None
    reason: str
    suggestions: tuple[Suggestion, ...] = ()
    next_step: str | None = None  # If there is no suggestion. No new plan has proved it.
    not_before: datetime | None = None  # When tenants' terms next let the guest move.


class Alert(Struct, frozen=True):
    """A host that needs attention after the plan, whatever the plan was for."""

    host: str
    kind: Literal["down", "overloaded"]


class Limits(Struct, frozen=True):
    """How many moves may run at once: on one host, and in all."""

    leaving: Positive = 1
    arriving: Positive = 2
    total: Positive | None = None


class Rules(Struct, frozen=True):
    """What a plan was checked under, so that the applier checks the same."""

    scheduler: SchedulerSettings | None = None
    added_filters: tuple[str, ...] = ()
    allow_unverified: bool = False
    manners: tuple[str, ...] = ()  # Names from `trimtab.filters.policies.defaults`.
    limits: Limits = Limits()
    overrides: tuple[Veto, ...] = ()  # Guests move in spite of these.
    page_pools: dict[str, tuple[PagePool, ...]] = {}  # Of the hosts that the moves touch.
    allow_sriov_ports: bool = False
    allow_encrypted_volumes: bool = False
    spread: Spread | None = None
    terms: tuple[TenantTerms, ...] = ()
    ignore_terms: bool = False  # Those of the applier's own configuration too.


class HostLoad(Struct, frozen=True):
    """A host's load in percent, of the plan's `metric`."""

    host: str
    before: float
    after: float


class Estimate(Struct, frozen=True):
    """The most that a plan's moves copy, by their flavors, and about how long they take."""

    ram_mb: Count
    disk_gb: Count  # Local disks.
    seconds: Count
    learned_from: Count = 0  # Past migrations. With none, the time is a guess.


class Plan(Struct, frozen=True, kw_only=True):
    """The moves and actions that a strategy proposes, with the rules that they were checked by."""

    version: int = PLAN_VERSION
    strategy: str | None = None
    outcome: Outcome | None = None
    summary: str | None = None
    quality: str | None = None  # How close to the best possible it is, as a sentence.
    lower_bound: int | None = None  # The best possible plan has at least this many moves.
    optimal: bool | None = None
    cloud: CloudIdentity | None = None
    created_at: datetime | None = None
    snapshot_taken_at: datetime | None = None
    parameters: dict[str, Any] = {}
    scope: Scope | None = None
    rules: Rules = Rules()
    moves: list[Move]
    actions: list[Action] = []
    unresolved: list[Unresolved] = []
    alerts: list[Alert] = []
    warnings: list[str] = []
    unverified: list[str] = []  # The ids of guests whose needs no API can confirm.
    efficacy: dict[str, float] = {}  # Watcher's indicators, by name.
    metric: str | None = None
    loads: list[HostLoad] = []  # Of each host that the plan touches or leaves wrong.
    other_loads: dict[str, list[HostLoad]] = {}  # The same hosts, in each further metric.
    estimate: Estimate | None = None  # Absent if it has no move.
    counts_overhead: bool = False  # Its percentages hold the hosts' own use, not only the guests'.

    def steps(self) -> list[list[int]]:
        """The positions of the moves, step by step."""
        by_step: dict[int, list[int]] = {}
        for position, move in enumerate(self.moves):
            by_step.setdefault(position if move.step is None else move.step, []).append(position)
        return [by_step[step] for step in sorted(by_step)]
