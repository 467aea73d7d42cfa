"""What a strategy is. docs/extending.md shows how to write one."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

import numpy as np

from trimtab.filters.base import Refusal
from trimtab.filters.manager import FilterManager
from trimtab.filters.reach import Mask, ReachIndex
from trimtab.model.host_state import HostState
from trimtab.model.plan import Action, HostLoad, Unresolved
from trimtab.model.request import Request
from trimtab.model.scope import Selection
from trimtab.model.snapshot import Instance
from trimtab.planner.schedule import Relocation
from trimtab.search import loads
from trimtab.search.census import Census
from trimtab.search.effort import Effort
from trimtab.strategies.history import History
from trimtab.strategies.parameters import Parameters
from trimtab.text import Progress

OVERLOADED = 90.0  # Percent of measured CPU or RAM, where no parameter says otherwise.

Own = TypeVar("Own", bound=Parameters)


class MetricsWanted(NamedTuple):
    needs: tuple[Literal["cpu", "ram"], ...]  # Without samples of these there is no plan.
    period: int = 300
    granularity: int = 300
    dispensable: bool = False  # If the source cannot be read, there is a plan all the same.
    sustained: int = 0  # Seconds over which each host's lowest load is wanted.


class LoadLimit(NamedTuple):
    """A plan names the hosts that it leaves over this limit."""

    load: loads.Load
    percent: float
    parameter: str | None = None  # That sets it.
    only_disabled: bool = False


@dataclass
class Proposal:
    """The moves must be legal one after another. The planner decides which run side by side."""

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


class Strategy(Generic[Own]):
    """Made for one audit. `propose` may move guests in `cluster` as it goes."""

    name: ClassVar[str]
    goal: ClassVar[str] = "unclassified"
    parameters_type: ClassVar[type[Parameters]] = Parameters
    advice_budget: ClassVar[int] = 12_000  # Work, as `audit/advice.py` counts it.
    minds_failover: ClassVar[bool] = False  # If not, the audit holds it to `keep_failover`.

    def __init__(
        self,
        filter_manager: FilterManager,
        parameters: Own,
        selection: Selection,
        effort: Effort,
        progress: Progress,
    ) -> None:
        self.filter_manager, self.cluster = filter_manager, filter_manager.cluster
        self.parameters, self.selection = parameters, selection
        self.effort, self.progress = effort, progress
        self.history = History(self.cluster, parameters)

    @classmethod
    def metrics_wanted(cls, parameters: Any) -> MetricsWanted | None:
        """None if it reads no measured load."""
        return None

    @classmethod
    def for_part(cls, given: Mapping[str, Any], hosts: Container[str]) -> dict[str, Any] | None:
        """Its parameters for a cloud of only these hosts. None if it needs the whole cloud."""
        return None

    def propose(self) -> Proposal:
        raise NotImplementedError

    def load_limits(self) -> list[LoadLimit]:
        """Those that the strategy does not report on itself. Asked after `propose`."""
        measures = loads.measured_cpu, loads.measured_ram
        return [LoadLimit(measure(self.census), OVERLOADED) for measure in measures]

    def last_resort(self) -> str:
        """Advice for a plan that nothing else would unblock. Asked after `propose`."""
        return ""

    def verify_destination(self, instance: Instance, host: HostState) -> bool:
        """Whether the guest may move there now: by the rules, the manners and the scope."""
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
        return self.filter_manager.obstacles(request) or self.history.holds_back(guest)

    def refusals(self, request: Request, host: HostState) -> list[Refusal]:
        """Why this audit may not use the destination."""
        if host.name not in self.selection.hosts:
            return [Refusal("scope", "the scope leaves the host out")]
        manager = self.filter_manager
        found = manager.refusals(request, host) + manager.objections(request, host)
        return found + self.history.refusals(request, host)

    @cached_property
    def in_service(self) -> Mask:
        """For each host: enabled, up and in the scope."""
        chosen = self.selection.hosts
        flags = [host.record.in_service and host.name in chosen for host in self.cluster.hosts]
        return np.array(flags, dtype=bool)

    @cached_property
    def census(self) -> Census:
        return Census(self.cluster)

    @cached_property
    def reach_index(self) -> ReachIndex:
        return ReachIndex(self.filter_manager, self.in_service, [self.history])
