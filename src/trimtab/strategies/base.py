"""What a strategy is. docs/extending.md shows how to write one."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from trimtab.filters.base import Refusal
from trimtab.filters.feasible_hosts import FeasibilityIndex, Mask
from trimtab.filters.manager import FilterManager
from trimtab.filters.policies.cooldowns import Cooldowns
from trimtab.load.guest_table import GuestTable
from trimtab.load.measures import MEASURED, STRAINED, Load, ReadingName, measure
from trimtab.model.host_state import HostState
from trimtab.model.plan import Action, HostLoad, Unresolved
from trimtab.model.request import Request
from trimtab.model.scope import Selection
from trimtab.model.snapshot import Instance
from trimtab.planner.schedule import Relocation
from trimtab.search.budget import Budget
from trimtab.strategies.parameters import Parameters
from trimtab.tenants.planning import PlannedTerms
from trimtab.text import Progress

Own = TypeVar("Own", bound=Parameters)


class MetricsWanted(NamedTuple):
    """The samples that a strategy needs from a source of metrics."""

    needs: tuple[ReadingName, ...]  # Without samples of these there is no plan.
    period: int = 300
    granularity: int = 300
    dispensable: bool = False  # If the source cannot be read, there is a plan all the same.
    sustained: int = 0  # Seconds over which each host's lowest load is wanted.
    profiles: bool = False  # Whether the guests' profiles are to be brought up to date.


class LoadLimit(NamedTuple):
    """A plan names the hosts that it leaves over this limit."""

    load: Load
    percent: float
    parameter: str | None = None  # That sets it.
    only_disabled: bool = False


@dataclass
class Proposal:
    """A strategy's result. Its moves must be legal one after another.

    The planner decides which of them run side by side.
    """

    summary: str
    moves: list[Relocation] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    unresolved: list[Unresolved] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    metric: str | None = None
    loads: list[HostLoad] = field(default_factory=list)
    lower_bound: int | None = None
    optimal: bool | None = None
    efficacy: dict[str, float] = field(default_factory=dict)
    most_at_once: int | None = None
    other_loads: dict[str, list[HostLoad]] = field(default_factory=dict)  # By further metric.
    quality: str | None = None  # In place of the sentence that `lower_bound` gives.


class Strategy(Generic[Own]):
    """Decides the moves of one audit. `propose` may move guests in `cluster` as it goes."""

    name: ClassVar[str]
    goal: ClassVar[str] = "unclassified"
    parameters_type: ClassVar[type[Parameters]] = Parameters
    advice_budget: ClassVar[int] = 12_000  # Work, as `audit/advice/replanning.py` counts it.
    works_in_parts: ClassVar[bool] = False  # Whether a capped plan is worth starting by itself.
    minds_failover: ClassVar[bool] = False  # If not, the audit holds it to `keep_failover`.

    def __init__(
        self,
        filter_manager: FilterManager,
        parameters: Own,
        selection: Selection,
        budget: Budget,
        progress: Progress,
    ) -> None:
        self.filter_manager, self.cluster = filter_manager, filter_manager.cluster
        self.parameters, self.selection = parameters, selection
        self.budget, self.progress = budget, progress
        self.cooldowns = Cooldowns(self.cluster, parameters.cooldown, parameters.failure_cooldown)

    @classmethod
    def metrics_wanted(cls, parameters: Any) -> MetricsWanted | None:
        """None if it reads no measured load."""
        return None

    @classmethod
    def for_subcluster(
        cls, given: Mapping[str, Any], hosts: Container[str]
    ) -> dict[str, Any] | None:
        """Its parameters for a cloud of only these hosts. None if it needs the whole cloud."""
        return None

    def propose(self) -> Proposal:
        raise NotImplementedError

    def load_limits(self) -> list[LoadLimit]:
        """Those that the strategy does not report on itself. Asked after `propose`."""
        return [LoadLimit(measure(self.table, metric), STRAINED) for metric in MEASURED]

    def last_resort(self) -> str:
        """Advice for a plan that nothing else would unblock. Asked after `propose`."""
        return ""

    def verify_destination(self, instance: Instance, host: HostState) -> bool:
        """Whether the guest may move there now: by the rules, the policies and the scope."""
        request = self.cluster.request(instance)
        return not self.held_back(request) and not self.refusals(request, host)

    def relocate(self, instance: Instance, host: HostState, reason: str) -> Relocation:
        """Move the guest in `cluster`, so that later checks see it there."""
        relocation = Relocation(self.cluster.request(instance), host, reason)
        self.cluster.move(instance, host)
        return relocation

    def held_back(self, request: Request) -> list[Refusal]:
        """Why this audit may not move the guest at all."""
        guest = request.instance
        if request.source.name not in self.selection.hosts or self.selection.excludes(guest):
            return [Refusal("scope", "the scope leaves it out")]
        found = self.filter_manager.blockers(request) or self.cooldowns.holds_back(guest)
        return found + self.tenant_terms.holds_back(guest)

    def refusals(self, request: Request, host: HostState) -> list[Refusal]:
        """Why this audit may not use the destination."""
        if host.name not in self.selection.hosts:
            return [Refusal("scope", "the scope leaves the host out")]
        manager = self.filter_manager
        found = manager.refusals(request, host) + manager.policy_refusals(request, host)
        return found + self.cooldowns.refusals(request, host)

    @cached_property
    def in_service(self) -> Mask:
        """For each host: enabled, up and in the scope."""
        chosen = self.selection.hosts
        flags = [host.record.in_service and host.name in chosen for host in self.cluster.hosts]
        return np.array(flags, dtype=bool)

    @cached_property
    def tenant_terms(self) -> PlannedTerms:
        terms = () if self.parameters.ignore_terms else self.cluster.snapshot.terms
        return PlannedTerms(self.cluster, terms)

    @cached_property
    def table(self) -> GuestTable:
        return GuestTable(self.cluster)

    @cached_property
    def feasibility(self) -> FeasibilityIndex:
        return FeasibilityIndex(self.filter_manager, self.in_service, [self.cooldowns])
