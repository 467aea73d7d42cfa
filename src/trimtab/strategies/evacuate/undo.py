"""The way back from a plan. `maintenance/undo.py` gives it its parameters; users do not name it."""

from collections.abc import Container
from typing import Any

import numpy as np
from msgspec import Struct, field

from trimtab.filters.base import Refusal
from trimtab.model.host_state import HostState
from trimtab.model.plan import Action, Limits, Unresolved
from trimtab.model.power import is_switched_off
from trimtab.model.request import Request
from trimtab.planner.effects import enabled, service_action
from trimtab.search.goals.must_leave import MustLeave
from trimtab.search.objective import Objective
from trimtab.search.sequencing import Step
from trimtab.search.state import Movable
from trimtab.strategies.base import MetricsWanted, Proposal
from trimtab.strategies.evacuate.relocating import RamCeiling, Relocating, UrgentParameters, tally
from trimtab.strategies.parameters import AtLeastOne
from trimtab.text import counted, listed


class Trip(Struct, frozen=True, omit_defaults=True):
    """Where a plan found a guest, and where it left it."""

    origin: str
    end: str
    rebooted: bool = False  # It ran and was moved cold, so a live move may be impossible.
    stops: tuple[str, ...] = ()  # Hosts on the way, where a run that ended early may have left it.


class UndoParameters(UrgentParameters, frozen=True, kw_only=True):
    """What a plan did, and so what there is to undo."""

    trips: dict[str, Trip] = field(default_factory=dict)  # By guest.
    disabled: dict[str, str | None] = field(default_factory=dict)  # Each host, with its reason.
    ram_ceiling: RamCeiling = None  # The guests were there before. A short host gets a warning.
    parallel_total: AtLeastOne | None = None
    must_be_up: tuple[str, ...] = ()  # At the end of waves, their hosts. The applier checks them.

    def active_policies(self) -> tuple[str, ...]:
        return self.policies_of_a_named_move()

    def limits(self) -> Limits:
        return Limits(self.max_leaving, self.max_arriving, self.parallel_total)


class Undo(Relocating[UndoParameters]):
    """Enables the hosts that a plan disabled, and returns the guests that it moved."""

    name = "undo"
    parameters_type = UndoParameters

    @classmethod
    def metrics_wanted(cls, parameters: Any) -> MetricsWanted | None:
        return None

    def move_cold(self) -> Container[str]:
        return {ident for ident, trip in self.parameters.trips.items() if trip.rebooted}

    def refusals(self, request: Request, host: HostState) -> list[Refusal]:
        trip = self.parameters.trips.get(request.instance.id)
        if trip is None or trip.origin != host.name:
            return [Refusal("undo", "it did not come from there")]
        return super().refusals(request, host)

    def propose(self) -> Proposal:
        notes = Proposal("")
        enabling = enable_again(self, self.parameters.disabled, notes)
        state, origins = self.relocating_state(may_displace=False), self._origins(notes)
        going: dict[int, list[Movable]] = {}
        for row, origin in origins.items():
            if guest := state.movable(row):
                going.setdefault(origin, []).append(guest)
        everywhere = np.arange(len(state.hosts))
        for origin, guests in going.items():
            state.confine(guests, everywhere == origin)
        found = self.solve(Objective(MustLeave(state, list(going.values())), self.cost(state), []))

        def after(step: Step) -> tuple[str, ...]:
            action = enabling.get(state.hosts[step.destination].name)
            return (str(action.id),) if action else ()

        proposal = self.proposal_for(state, found, lambda _: "Goes back", after)
        moved, blockers = {guest.row for guest in state.moved}, self.blockers(state)
        proposal.actions, proposal.most_at_once = notes.actions, self.parameters.parallel_total
        proposal.warnings = notes.warnings + proposal.warnings
        proposal.unresolved = notes.unresolved + [
            blockers.left_behind(row, everywhere == origin)
            for row, origin in origins.items()
            if row not in moved
        ]
        hosts = f"enables {listed(enabling, 3)}" if enabling else "enables no host"
        back = f"{len(moved):,} of {counted(len(self.parameters.trips), 'guest')}"
        proposal.summary = f"The plan {hosts}, and returns {back} in {tally(proposal.moves)}."
        if not self.parameters.trips:
            proposal.summary = f"The plan {hosts}, and moves no guest."
        if not (moved or enabling or proposal.unresolved):
            proposal.summary = "Nothing of the plan is left to undo."
        return proposal

    def _origins(self, proposal: Proposal) -> dict[int, int]:
        """By row, the host to go back to, for each guest that is where the plan left it."""
        trips, origins = self.parameters.trips, {}
        for row, guest in enumerate(self.table.guests):
            if (trip := trips.get(guest.id)) is None or guest.host == trip.origin:
                continue
            origin = self.cluster.host_named.get(trip.origin)
            if origin and guest.host in (trip.end, *trip.stops):
                origins[row] = origin.index
                continue
            why = f"the plan took it to {trip.end}" if origin else f"{trip.origin} is gone"
            reason = f"{guest.label} stays on {guest.host}: {why}."
            proposal.unresolved.append(
                Unresolved(host=guest.host, instance=guest.id, reason=reason)
            )
        if gone := [ident for ident in trips if ident not in self.cluster.instances]:
            proposal.warnings.append(f"These guests no longer exist: {listed(gone, 3)}.")
        return origins


def enable_again(
    strategy: Relocating[Any], disabled: dict[str, str | None], proposal: Proposal
) -> dict[str, Action]:
    """Enable each host that is up, and still disabled for the reason given."""
    enabling = {}
    for name, reason in disabled.items():
        if (host := strategy.cluster.host_named.get(name)) is None:
            proposal.warnings.append(f"The host {name} no longer exists.")
        elif host.record.status == "enabled":
            continue
        elif is_switched_off(host.record):
            why = f"{name} stays disabled: it is switched off. Wake it first."
            proposal.unresolved.append(Unresolved(host=name, reason=why))
        elif (now := host.record.disabled_reason or None) != reason:
            why = f"{name} stays disabled: someone else has disabled it ({now or 'no reason'})."
            proposal.unresolved.append(Unresolved(host=name, reason=why))
        elif host.record.state == "down":
            why = f"{name} stays disabled: it is down."
            proposal.unresolved.append(Unresolved(host=name, reason=why))
        else:
            strategy.cluster.amend(host, enabled(host.record))
            enabling[name] = service_action(name, "enabled", reason)
    proposal.actions += enabling.values()
    return enabling
