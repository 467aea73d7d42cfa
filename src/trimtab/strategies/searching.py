"""What the strategies that use the search engine share: its constraints and its preferences."""

import math
from collections.abc import Callable, Container, Sequence
from typing import TypeVar

import numpy as np

from trimtab.filters.base import Filter
from trimtab.filters.feasible_hosts import Mask
from trimtab.filters.policies.defaults import POLICIES
from trimtab.load.guest_table import Floats
from trimtab.load.history import load_stats
from trimtab.load.measures import MEASURED, STRAINED, Load, measure
from trimtab.model.plan import HostLoad
from trimtab.planner.schedule import Relocation
from trimtab.search.constraints import Constraints, Limit
from trimtab.search.objective import Objective, Tier
from trimtab.search.sequencing import Step
from trimtab.search.solver import Solution, solve
from trimtab.search.state import Assignment, Movable
from trimtab.search.terms.host_preferences import OneWayMoves
from trimtab.search.terms.migration_cost import MigrationCost
from trimtab.search.terms.peak_risk import PeakRisk
from trimtab.search.terms.soft_groups import SoftGroups
from trimtab.search.terms.strain import Strain
from trimtab.strategies.base import Strategy
from trimtab.strategies.parameters import Parameters
from trimtab.text import counted, listed

Own = TypeVar("Own", bound=Parameters)


class Searching(Strategy[Own]):
    """A strategy that declares an objective, lets the engine solve it, and words the result."""

    def new_state(
        self,
        limits: Sequence[Limit] = (),
        open_hosts: Mask | None = None,
        *,
        may_displace: bool = True,
        needs_samples: Sequence[Load] = (),
        move_cold: Container[str] = (),
    ) -> Assignment:
        """A guest stays where it is if any of the `needs_samples` loads is unknown for it."""
        unknown = [load.unknown for load in needs_samples]
        constraints = Constraints(
            self.filter_manager,
            self.feasibility,
            self.held_back,
            self.in_service if open_hosts is None else open_hosts,
            limits,
            self.parameters.max_migrations or math.inf,
            self.parameters.parking,
            may_displace,
            np.logical_or.reduce(unknown) if unknown else None,
            move_cold,
            self._stop_policies(),
        )
        return Assignment(self.table, constraints)

    def cost(self, state: Assignment) -> MigrationCost:
        return MigrationCost(state, self.parameters.minimize)

    def preferences(self, state: Assignment, peak_limits: Sequence[Limit] = ()) -> list[Tier]:
        """The tiers that every strategy has below its goal and its cost.

        For each of the `peak_limits`, hosts are also kept as far under it as their peaks allow.
        """
        risks = [
            PeakRisk(state, limit, stats)
            for limit in peak_limits
            if (stats := load_stats(self.table, limit.load))
        ]
        return [
            self._strains(state, peaks=False),
            self._strains(state, peaks=True),
            [OneWayMoves(state)] if self.parameters.allow_newer_cpu else [],
            [] if self.parameters.ignore_soft_groups else [SoftGroups(state)],
            risks,
            [MigrationCost(state, "data")] if self.parameters.minimize == "moves" else [],
        ]

    def solve(self, objective: Objective) -> Solution:
        given = self.parameters
        return solve(objective.goal.state, objective, self.budget, given.seed, self.progress)

    def relocations(
        self,
        steps: list[Step],
        reason: Callable[[Movable], str],
        after: Callable[[Step], tuple[str, ...]] = lambda _: (),
    ) -> list[Relocation]:
        """`after` gives the ids of the actions that must succeed before a step."""
        hosts, moves = self.cluster.hosts, []
        for step in steps:
            why = reason(step.guest)
            if step.parks:
                why = (
                    f"Waits on {hosts[step.destination].name}, so that another guest can take its "
                    f"place. A later move takes it to {hosts[step.guest.host].name}."
                )
            moves.append(Relocation(step.request, hosts[step.destination], why, after(step)))
        return moves

    def parking_warnings(self, steps: list[Step]) -> list[str]:
        if not (stops := [step for step in steps if step.parks]):
            return []
        guests = listed((step.request.instance.label for step in stops), 3)
        hosts = listed(dict.fromkeys(self.cluster.hosts[step.destination].name for step in stops))
        return [
            f"The plan moves {counted(len(stops), 'guest')} ({guests}) twice, by way of {hosts}. "
            "Until the second move, the load there may be over the plan's limits."
        ]

    def _stop_policies(self) -> list[Filter]:
        """Naming a destination turns some policies off, but the operator did not name the stop."""
        given = self.parameters
        names = Parameters.active_policies(given) if given.parking else ()
        waived = [name for name in names if name not in given.active_policies()]
        return [kind(self.cluster) for name in waived for kind in POLICIES[name]]

    def _strains(self, state: Assignment, *, peaks: bool) -> Tier:
        terms = []
        for metric in MEASURED:
            mean, load = measure(self.table, metric), measure(self.table, metric, peaks=peaks)
            if not load.low.any() or (peaks and np.array_equal(load.low, mean.low)):
                continue
            # A lower limit on this load, or on its peaks, leaves the term nothing to do.
            covering = load, measure(self.table, metric, peaks=True)
            limits = [each for each in state.constraints.limits if each.percent <= STRAINED]
            if not any(each.load is one for each in limits for one in covering):
                amounts = (load.high if load.is_mostly_known else load.low) * ~self.table.stopped
                terms.append(Strain(state, load, amounts, peaks=peaks))
        return terms


def percents(state: Assignment, load: Load) -> tuple[Floats, Floats]:
    """Each host's load before the moves and after them. Only what is known counts."""
    before = state.table.per_host_once_landed(load.low)
    return load.percents(before), load.percents(np.maximum(state.with_moves(before, load.low), 0))


def host_loads(
    state: Assignment, before: Floats, after: Floats, hosts: list[int]
) -> list[HostLoad]:
    figures = np.round([before[hosts], after[hosts]], 4).T.tolist()
    return [HostLoad(state.hosts[at].name, *pair) for at, pair in zip(hosts, figures, strict=True)]
