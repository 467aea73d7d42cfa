"""What the three consolidation strategies share: everything but their parameters."""

import math
from functools import cached_property
from typing import Annotated, ClassVar, TypeVar

import numpy as np
from msgspec import Meta

from trimtab.filters.base import Refusal
from trimtab.load.measures import ALLOCATED_RAM, CPU, RAM, measure
from trimtab.model.host_state import HostState
from trimtab.model.power import FREED
from trimtab.model.request import Request
from trimtab.planner.effects import service_action
from trimtab.planner.freed_hosts import FreedHosts
from trimtab.search.constraints import Limit
from trimtab.search.goals.hosts_in_use import HostsInUse
from trimtab.search.objective import Objective
from trimtab.search.sequencing import Step
from trimtab.search.solver import Solution
from trimtab.search.state import Assignment, Movable
from trimtab.strategies.base import Proposal
from trimtab.strategies.consolidate.reasons import KeptReasons
from trimtab.strategies.consolidate.summary import achievement, not_counted
from trimtab.strategies.parameters import Parameters, about, without_effect
from trimtab.strategies.searching import Searching, host_loads, percents
from trimtab.strategies.wording.load_warnings import load_warnings, require_samples

_WITHOUT_TELEMETRY = "-p ceiling=null packs by allocation alone."


class ConsolidationParameters(Parameters, frozen=True, kw_only=True):
    """The parameters that the three consolidation strategies share."""

    ceiling: Annotated[
        Annotated[float, Meta(ge=1, le=100)] | None,
        about(
            "A move must not take its destination's peak CPU or RAM use over this percentage. "
            "Give null for no limit."
        ),
    ] = 80.0
    keep_failover: Annotated[
        bool,
        about(
            "Keep enough hosts in service that, if one fails, its guests can restart on the others."
        ),
    ] = True
    spare_hosts: Annotated[
        int,
        Meta(ge=0),
        about("How many of the hosts that are already empty stay enabled, for new guests."),
    ] = 0


Own = TypeVar("Own", bound=ConsolidationParameters)


class Consolidating(Searching[Own]):
    """A strategy that empties as many hosts as it can."""

    goal = "server_consolidation"
    minds_failover = works_in_parts = True
    disables: ClassVar[bool] = True  # The hosts that it frees.
    ignored: ClassVar[tuple[str, ...]] = ()  # Watcher's parameters that have no effect here.

    def held_back(self, request: Request) -> list[Refusal]:
        """A daily limit is not spent on a host that cannot be emptied within it."""
        return super().held_back(request) or self._over_daily_limits.get(request.source, [])

    @cached_property
    def _over_daily_limits(self) -> dict[HostState, list[Refusal]]:
        return {host: self.tenant_terms.too_many_on(host) for host in self.cluster.hosts}

    def propose(self) -> Proposal:
        given = self.parameters
        ceilings, warnings = self._ceilings()
        state = self.new_state(ceilings, may_displace=False)
        goal = HostsInUse(
            state, self.in_service, keep_failover=given.keep_failover, domain=given.failover_domain
        )
        found = self.solve(Objective(goal, self.cost(state), self.preferences(state)))
        closed = np.flatnonzero(goal.closed).tolist()
        freed = [host for host in closed if self.disables or goal.guests_at_first[host]]
        idle = self.in_service & (goal.guests_at_first == 0)
        idle[[guest.host for guest in state.moved]] = False
        lacking = max(given.spare_hosts - int((idle & ~goal.closed).sum()), 0)
        spare = np.flatnonzero(idle & goal.closed)[:lacking].tolist()
        freed = [host for host in freed if host not in spare]
        actions = {
            host: service_action(state.hosts[host].name, "disabled", FREED)
            for host in (freed if self.disables else ())
        }
        peak_use = {host: _peak_use(state, host) for host in {each.host for each in state.moved}}

        def reason(guest: Movable) -> str:
            return f"Empties {guest.request.source.name}{peak_use[guest.host]}."

        def after(step: Step) -> tuple[str, ...]:
            # Disabling comes first, so that Nova boots nothing on a host that is being emptied.
            return (str(actions[step.guest.source].id),) if actions else ()

        reasons = KeptReasons(goal, self.refusals, cut_short=found.cut_short)
        if found.cut_short:
            warnings.append("The time limit cut the search short; more hosts might be freed.")
        hosts, moves = int(self.in_service.sum()), len(found.steps)
        ram = percents(state, measure(self.table, ALLOCATED_RAM))
        return Proposal(
            _summary(goal, freed, found, reasons.in_brief()),
            moves=self.relocations(found.steps, reason, after),
            actions=list(actions.values()),
            unresolved=reasons.unresolved,
            warnings=warnings + without_effect(given, *self.ignored),
            metric=ALLOCATED_RAM,
            loads=host_loads(state, *ram, state.touched()),
            efficacy={
                "compute_nodes_count": hosts,
                "released_compute_nodes_count": len(freed),
                "instance_migrations_count": moves,
                "released_nodes_ratio": 100 * len(freed) / hosts if hosts else 0.0,
            },
        )

    def _ceilings(self) -> tuple[list[Limit], list[str]]:
        if (ceiling := self.parameters.ceiling) is None:
            return [], []
        table, wanted = self.table, self.metrics_wanted(self.parameters)
        peaks = {metric: measure(table, metric, peaks=True) for metric in (CPU, RAM)}
        if wanted and wanted.needs:
            require_samples(table, peaks[CPU], self.in_service, otherwise=_WITHOUT_TELEMETRY)
        warnings = [
            warning
            for load in peaks.values()
            for warning in load_warnings(table, load, self.in_service, picks=False)
        ]
        if warnings:
            warnings[-1] += " With ceiling=null, only allocation counts."
        return [Limit(load, ceiling) for load in peaks.values()], warnings


def _peak_use(state: Assignment, host: int) -> str:
    """A sentence to append, on what `ceiling` limits, once every move is made."""
    if not (limits := state.constraints.limits):
        return ""
    rows = [*state.table.rows_on(host).tolist(), *(guest.row for guest in state.arrivals[host])]
    used, figures = state.dimensions.capacity[host] - state.free[host], []
    for limit in limits:
        load, amount = limit.load, used.item(state.dimensions.column[limit.dimension])
        percent = (max(amount, 0) + load.overhead[host]) / max(load.size[host], 1e-9)
        figure = f"{percent:.1f}% {load.label}"
        figures.append(f"up to {figure}" if load.unknown[rows].any() else figure)
    return f". After the whole plan, {state.hosts[host].name} peaks at {' and '.join(figures)}"


def _summary(goal: HostsInUse, freed: list[int], found: Solution, kept: str) -> str:
    state, had_guests, usable = goal.state, goal.guests_at_first > 0, int(goal.usable.sum())
    names = [host.name for host in state.hosts]
    if freed:
        hosts = FreedHosts(
            emptied=[names[host] for host in freed if had_guests[host]],
            already_empty=[names[host] for host in freed if not had_guests[host]],
        )
        filled = {names[guest.host] for guest in state.moved if not had_guests[guest.host]}
        sentences = achievement(hosts, sorted(filled), len(found.steps), usable)
    elif found.cut_short:
        sentences = ["The time limit ended the search before it found a host to free."]
    elif (cap := state.constraints.max_moves) < math.inf:
        sentences = [f"No host can be freed within max_migrations={cap}."]
    else:
        sentences = ["No host can be freed."]
    idle = int(goal.closed.sum()) - len(freed)
    return " ".join(filter(None, [*sentences, kept, *not_counted(idle, len(names) - usable)]))
