"""Move guests so that free room, which lies in small pieces on many hosts, fits large guests."""

from collections import Counter
from functools import cache
from typing import Any

import numpy as np
from msgspec.structs import replace

from trimtab.filters.movability import unverifiable_needs
from trimtab.load.measures import ALLOCATED_RAM, CPU, RAM, measure
from trimtab.model.request import Request
from trimtab.scheduler.room import Wanted, how_many_fit, new_request, suitable_hosts
from trimtab.scheduler.selection import Scheduler
from trimtab.search.constraints import Limit
from trimtab.search.goals.missing_slots import MissingSlots
from trimtab.search.objective import Objective
from trimtab.search.slots import FlavorSlots
from trimtab.search.state import Assignment, Movable
from trimtab.search.terms.host_preferences import FailedRoutes
from trimtab.strategies.base import MetricsWanted, Proposal
from trimtab.strategies.defragment.parameters import DefragmentParameters
from trimtab.strategies.defragment.summary import Room, efficacy, summary, unresolved
from trimtab.strategies.searching import Searching, host_loads, percents
from trimtab.strategies.wording.load_warnings import load_warnings
from trimtab.text import listed


class Defragment(Searching[DefragmentParameters]):
    """Make room for guests of a large flavor."""

    name = "defragment"
    parameters_type = DefragmentParameters
    works_in_parts = True

    @classmethod
    def metrics_wanted(cls, parameters: Any) -> MetricsWanted | None:
        return MetricsWanted((), dispensable=True) if parameters.ceiling else None

    def propose(self) -> Proposal:
        given, scheduler = self.parameters, Scheduler(self.cluster)
        asked = Wanted("", zone=given.zone, project=given.project, image=given.image)
        requests = [new_request(scheduler, replace(asked, flavor=name)) for name in given.weights]
        limits, warnings = self._ceilings()
        state = self.new_state(limits)
        before = [how_many_fit(scheduler, request) for request in requests]
        flavors = [self._slots(state, scheduler, request) for request in requests]
        at_first = [flavor.slots.copy() for flavor in flavors]
        goal = MissingSlots(state, cost := self.cost(state), flavors)
        found = self.solve(Objective(goal, cost, [[FailedRoutes(state)], *self.preferences(state)]))
        steps, after = found.steps, [how_many_fit(scheduler, request) for request in requests]
        is_counted = before + after == [f.at_first for f in flavors] + [f.total for f in flavors]
        if steps and self._worth(after) <= self._worth(before):
            state.restore({})
            steps, after = [], before
        if not is_counted:
            warnings.append(
                "A filter refuses the new guests for a reason other than room. "
                "The search cannot see that reason, so another plan might make more fit."
            )
        rooms = [
            Room(
                name, now, then, int(most), int(flavor.most_after(np.inf)), bool(flavor.most.any())
            )
            for name, now, then, most, flavor in zip(
                given.weights, before, after, goal.bounds, flavors, strict=True
            )
        ]

        def reason(guest: Movable) -> str:
            source, pairs = guest.source, zip(given.weights, flavors, at_first, strict=True)
            host = guest.request.source.name
            if gained := [name for name, each, had in pairs if each.slots[source] > had[source]]:
                return f"Frees room on {host} for a new guest of flavor {listed(gained)}."
            arriving = listed(other.request.instance.label for other in state.arrivals[source])
            return f"Makes room on {host} for {arriving or 'a later move'}."

        if found.cut_short:
            warnings.append("The time limit ran out. A longer search may make more room.")
        ram = percents(state, measure(self.table, ALLOCATED_RAM))
        return Proposal(
            summary(rooms, len(steps), given),
            moves=self.relocations(steps, reason),
            unresolved=unresolved(rooms, given, cache(self._held)),
            warnings=warnings + self._unconfirmed(requests) + self.parking_warnings(steps),
            metric=ALLOCATED_RAM,
            loads=host_loads(state, *ram, state.touched()),
            lower_bound=goal.fewest_moves() if steps and is_counted else None,
            optimal=(found.is_optimal and is_counted) if steps else None,
            efficacy=efficacy(rooms, len(steps)),
        )

    def _held(self) -> Counter[str]:
        guests = (
            g
            for h in self.cluster.hosts
            if h.name in self.selection.hosts
            for g in h.guests.values()
        )
        verdicts = (self.held_back(self.cluster.request(guest)) for guest in guests)
        return Counter(refusals[0].rule for refusals in verdicts if refusals)

    def _slots(self, state: Assignment, scheduler: Scheduler, request: Request) -> FlavorSlots:
        suitable = np.zeros(len(state.hosts), dtype=bool)
        suitable[[host.index for host in suitable_hosts(scheduler, request)]] = True
        weight = self.parameters.weights[request.instance.flavor]
        slots = FlavorSlots(state, request.demand.resources, suitable, weight)
        if self.parameters.count:
            slots.wanted = self.parameters.count
        return slots

    def _worth(self, fitting: list[int]) -> float:
        given = self.parameters
        return float(np.minimum(fitting, given.count or np.inf) @ list(given.weights.values()))

    def _ceilings(self) -> tuple[list[Limit], list[str]]:
        """A cloud with no telemetry is packed by allocation alone, as Nova packs it."""
        if (ceiling := self.parameters.ceiling) is None:
            return [], []
        limits, warnings = [], []
        for load in (measure(self.table, metric) for metric in (CPU, RAM)):
            if load.low.any():
                limits.append(Limit(load, ceiling))
                warnings += load_warnings(self.table, load, self.in_service, picks=False)
            elif load.unknown.any():
                warnings.append(
                    f"No guest has a {load.label} sample, so the plan does not check the "
                    f"{load.label} use of its destinations."
                )
        return limits, warnings

    def _unconfirmed(self, requests: list[Request]) -> list[str]:
        return [
            f"Flavor {request.instance.flavor} needs {listed(needs)}, which no API can confirm. "
            "Fewer may fit than the plan says."
            for request in requests
            if (needs := unverifiable_needs(self.cluster, request))
        ]
