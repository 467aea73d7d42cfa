"""What the strategies share that know which guests must move, and ask only where to."""

import math
from collections.abc import Callable, Container, Iterable
from functools import cached_property
from typing import Annotated, Any, TypeVar

from msgspec import Meta

from trimtab.errors import InputError
from trimtab.filters.base import Refusal
from trimtab.load.measures import ALLOCATED_RAM, ALLOCATED_VCPUS, CPU, RAM, STRAINED, Load, measure
from trimtab.model.host_state import HostState
from trimtab.model.plan import Unresolved, Veto
from trimtab.model.request import Request
from trimtab.model.snapshot import Instance
from trimtab.planner.schedule import Relocation
from trimtab.search.constraints import Limit
from trimtab.search.objective import Tier
from trimtab.search.sequencing import Step
from trimtab.search.solver import Solution
from trimtab.search.state import Assignment, Movable
from trimtab.search.terms.host_preferences import FailedRoutes
from trimtab.search.terms.least_loaded import LeastLoaded
from trimtab.strategies.base import MetricsWanted, Proposal, Strategy
from trimtab.strategies.evacuate.blockers import Blockers
from trimtab.strategies.evacuate.resident_ram import ResidentRam
from trimtab.strategies.parameters import Parameters, Seconds, about
from trimtab.strategies.searching import Searching, host_loads, percents
from trimtab.strategies.wording.refusals import clauses
from trimtab.text import counted, listed

_FORBID_A_STOP = (
    "scope",
    "locked",
    "optimize",
    "unreadable",
    "task_state",
    "already_moving",
    "source_down",
)
RamCeiling = Annotated[
    Annotated[float, Meta(ge=1, le=1000)] | None,
    about(
        "A move must not take its destination's measured RAM use over this percentage. Give "
        "null for no limit."
    ),
]


class UrgentParameters(Parameters, frozen=True, kw_only=True):
    """Parameters with no cooldowns, since the operator has asked for these guests to move."""

    cooldown: Annotated[
        Seconds, about("After a guest has moved, do not move it again for this many seconds.")
    ] = 0
    failure_cooldown: Annotated[
        Seconds,
        about(
            "After a move has failed, avoid that guest and that pair of hosts for this many "
            "seconds."
        ),
    ] = 0
    ram_ceiling: RamCeiling = 100.0
    move_locked: Annotated[bool, about("Move locked guests too. They stay locked.")] = False
    move_opted_out: Annotated[bool, about("Move guests that have optimize=false too.")] = False

    def overrides(self) -> tuple[Veto, ...]:
        asked: dict[Veto, bool] = {"locked": self.move_locked, "optimize": self.move_opted_out}
        return tuple(veto for veto, is_asked in asked.items() if is_asked)


Own = TypeVar("Own", bound=UrgentParameters)


class Relocating(Searching[Own]):
    """A strategy that knows which guests must move, and asks only where to."""

    advice_budget = 40_000  # Each guest left behind is work for the operator.

    @classmethod
    def metrics_wanted(cls, parameters: Any) -> MetricsWanted | None:
        return MetricsWanted((), dispensable=True)

    def move_cold(self) -> Container[str]:
        """The ids of running guests that are not to move live."""
        return ()

    def moves_cold(self, guest: Instance) -> bool:
        return guest.id in self._cold

    @cached_property
    def _cold(self) -> Container[str]:
        return self.move_cold()

    @cached_property
    def resident_ram(self) -> ResidentRam:
        return ResidentRam(self.table, self.parameters.ram_ceiling)

    def refusals(self, request: Request, host: HostState) -> list[Refusal]:
        return super().refusals(request, host) + self.resident_ram.refusals(request, host)

    def relocating_state(
        self, closed: Iterable[HostState] = (), *, may_displace: bool
    ) -> Assignment:
        open_hosts = self.in_service.copy()
        open_hosts[[host.index for host in closed]] = False
        limits = self.resident_ram.limits()
        return self.new_state(limits, open_hosts, may_displace=may_displace, move_cold=self._cold)

    def relocating_preferences(self, state: Assignment) -> list[Tier]:
        """Destinations are ranked by measured CPU, or else by what is allocated."""
        table, failed = self.table, [FailedRoutes(state)]
        if self.load.metric == CPU:
            tiers = self.preferences(state, [Limit(self.load, STRAINED)])
            return [
                failed,
                *tiers,
                *([LeastLoaded(state, measure(table, name))] for name in (CPU, RAM)),
            ]
        allocated = (measure(table, name) for name in (ALLOCATED_RAM, ALLOCATED_VCPUS))
        return [failed, *self.preferences(state), [LeastLoaded(state, load) for load in allocated]]

    @cached_property
    def load(self) -> Load:
        """The load that the plan shows: measured CPU, if most running guests have samples."""
        cpu = measure(self.table, CPU)
        return cpu if cpu.is_mostly_known else measure(self.table, ALLOCATED_RAM)

    def blockers(self, state: Assignment) -> Blockers:
        return Blockers(state, self.refusals, self.budget)

    def host_in_scope(self, name: str, parameter: str) -> HostState:
        """Raises InputError."""
        try:
            host = self.cluster.find_host(name)
        except InputError as error:
            raise InputError(f"{parameter}: {error}") from None
        if name not in self.selection.hosts:
            raise InputError(f"{parameter}: the scope leaves out {name}")
        return host

    def proposal_for(
        self,
        state: Assignment,
        found: Solution,
        purpose: Callable[[Movable], str | None],
        after: Callable[[Step], tuple[str, ...]] = lambda _: (),
    ) -> Proposal:
        """All but the summary. `purpose` starts a move's reason, unless it only makes room."""
        is_measured, (before, ending) = self.load.metric == CPU, percents(state, self.load)
        unit = "CPU" if is_measured else "of its RAM allocated"

        def reason(guest: Movable) -> str:
            if (opening := purpose(guest)) is None:
                awaited = listed(g.request.instance.label for g in state.arrivals[guest.source])
                opening = (
                    f"Makes room on {guest.request.source.name} for {awaited or 'a later move'}"
                )
            name = state.hosts[guest.host].name
            return f"{opening}. The whole plan leaves {name} at {ending[guest.host]:.1f}% {unit}."

        proposal = Proposal("", self.relocations(found.steps, reason, after))
        proposal.metric = self.load.metric
        proposal.loads = host_loads(state, before, ending, state.touched())
        crowded = [load.host for load in proposal.loads if load.after > max(load.before, STRAINED)]
        if crowded and is_measured:
            proposal.warnings.append(f"The moves take {listed(crowded)} over {STRAINED:g}% CPU.")
        if found.cut_short or (found.score.undone and self.budget.expired()):
            proposal.warnings.append("The time limit ran out. A longer search may move more.")
        ends = ((guest.request, state.hosts[guest.host]) for guest in state.moved)
        proposal.warnings += self.resident_ram.warnings(ends) + self.parking_warnings(found.steps)
        return proposal

    def why_not_stopped(self, guest: Instance) -> str:
        """Empty if the audit may stop it. What keeps a guest from moving need not."""
        if guest.state != "active":
            return f"its state is {guest.state}"
        request = self.cluster.request(guest)
        found = Strategy.held_back(self, request) + self.filter_manager.overridden(request)
        found = [refusal for refusal in found if refusal.rule in _FORBID_A_STOP]
        return clauses(found + self.tenant_terms.forbids_a_stop(guest))


def batches_by_host(state: Assignment, hosts: Iterable[HostState]) -> list[list[Movable]]:
    """The hosts' guests, for `MustLeave`. First are the hosts that take fewest moves to empty."""
    guests = {host: state.movable_from(host.index) for host in hosts}
    ranked = sorted(guests, key=lambda h: (len(guests[h]) < len(h.guests), len(guests[h])))
    return [guests[host] for host in (ranked if state.constraints.max_moves < math.inf else guests)]


def blocked_summary(
    hosts: Iterable[HostState], unresolved: list[Unresolved], moves: list[Relocation]
) -> str:
    """The headline for hosts that are to be emptied, of which some keep guests."""
    names, stuck = [host.name for host in hosts], {entry.host for entry in unresolved}
    guests = counted(len({entry.instance for entry in unresolved}), "guest")
    sentences = [f"{guests} cannot leave {listed(name for name in names if name in stuck)}."]
    if emptied := [name for name in names if name not in stuck]:
        sentences.append(f"{listed(emptied)} will be empty.")
    if moves:
        sentences.append(f"The others leave in {tally(moves)}.")
    return " ".join(sentences)


def tally(moves: list[Relocation]) -> str:
    """`5 moves (1 cold)`."""
    cold = sum(move.request.migration_type == "cold" for move in moves)
    return counted(len(moves), "move") + (f" ({cold:,} cold)" if cold else "")
