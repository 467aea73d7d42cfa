"""Disable hosts and empty them."""

import shlex
from collections.abc import Container, Mapping
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from trimtab.errors import InputError
from trimtab.filters.base import Refusal
from trimtab.model.host_state import HostState
from trimtab.model.plan import Action, Unresolved
from trimtab.model.power import gives_way_to
from trimtab.model.request import Request
from trimtab.planner.effects import service_action, stop_action
from trimtab.search.goals.must_leave import MustLeave
from trimtab.search.objective import Objective, Tier
from trimtab.search.sequencing import Step
from trimtab.search.solver import Solution
from trimtab.search.state import Assignment, Movable
from trimtab.search.terms.host_preferences import PreferredHosts
from trimtab.strategies.base import Proposal
from trimtab.strategies.evacuate.relocating import (
    Relocating,
    UrgentParameters,
    batches_by_host,
    blocked_summary,
    tally,
)
from trimtab.strategies.parameters import about
from trimtab.strategies.wording.in_flight import in_flight_entries
from trimtab.text import counted, listed

REASON = "watcher_maintaining"  # Watcher's, which operators' scripts look for.
NOVAS_PREFIX = "AUTO:"  # Nova enables such a host by itself, when libvirt answers again.
_LONGEST_REASON = 255
_UNPAUSE = "Unpause it (`openstack server unpause {}`), and plan again."


def reason_problem(reason: str) -> str | None:
    """Why the text cannot be a host's disabled reason."""
    if not (reason.strip() and len(reason) <= _LONGEST_REASON and reason.isprintable()):
        return f"expected one line of 1 to {_LONGEST_REASON} characters"
    if max(reason) > "\uffff":
        return "Nova's database cannot keep characters such as emoji"
    if reason.startswith(NOVAS_PREFIX):
        return f"Nova may enable a host whose reason starts with {NOVAS_PREFIX}"
    return None


class MaintenanceParameters(UrgentParameters, frozen=True, kw_only=True):
    """The parameters of `host_maintenance`."""

    maintenance_node: Annotated[
        str | tuple[str, ...], about("The host to empty, or several with commas between.")
    ]
    backup_node: Annotated[
        str | None, about("A host to send the guests to. Those that it cannot take go elsewhere.")
    ] = None
    disable_live_migration: Annotated[
        bool, about("Move running guests by cold migration, which reboots them.")
    ] = False
    disable_cold_migration: Annotated[
        bool,
        about(
            "Do not move stopped guests. If `disable_live_migration` is also true, running guests "
            "are stopped and stay on the host."
        ),
    ] = False
    must_be_up: Annotated[
        tuple[str, ...],
        about("Hosts that must be up when the plan is applied. If one is down, nothing starts."),
    ] = ()
    disabled_reason: Annotated[str, about("The reason with which hosts are disabled.")] = REASON

    def __post_init__(self) -> None:
        if problem := reason_problem(self.disabled_reason):
            raise ValueError(f"disabled_reason: {problem}")
        if not self.hosts:
            raise ValueError("maintenance_node: expected the name of a host")
        if self.backup_node in self.hosts:
            raise ValueError(f"backup_node={self.backup_node}: that host is to be emptied")

    @property
    def hosts(self) -> list[str]:
        given = self.maintenance_node
        # Text that was typed as a JSON list is a valid string too, and arrives as one.
        names = [n.strip(' []"') for n in given.split(",")] if isinstance(given, str) else given
        return [name for name in dict.fromkeys(names) if name]


class HostMaintenance(Relocating[MaintenanceParameters]):
    """Disable hosts and empty them, moving other guests to make room if need be."""

    name = "host_maintenance"
    goal = "cluster_maintaining"
    parameters_type = MaintenanceParameters

    @classmethod
    def for_subcluster(
        cls, given: Mapping[str, Any], hosts: Container[str]
    ) -> dict[str, Any] | None:
        named = MaintenanceParameters(maintenance_node=given["maintenance_node"]).hosts
        backup = given["backup_node"] if given["backup_node"] in hosts else None
        own = [name for name in named if name in hosts]
        return {**given, "maintenance_node": own, "backup_node": backup}

    @cached_property
    def draining(self) -> dict[HostState, None]:
        names = self.parameters.hosts
        return dict.fromkeys(self.host_in_scope(name, "maintenance_node") for name in names)

    def move_cold(self) -> Container[str]:
        if not self.parameters.disable_live_migration:
            return ()
        return {ident for host in self.draining for ident in host.guests}

    def held_back(self, request: Request) -> list[Refusal]:
        given, is_live = self.parameters, request.migration_type == "live"
        if found := super().held_back(request):
            return found
        if is_live and given.disable_live_migration:
            return [Refusal("disable_live_migration", "live moves are turned off")]
        if not is_live and given.disable_cold_migration:
            return [Refusal("disable_cold_migration", "cold moves are turned off")]
        return []

    def refusals(self, request: Request, host: HostState) -> list[Refusal]:
        if host in self.draining:
            return [Refusal("maintenance", "the host is being emptied")]
        return super().refusals(request, host)

    def propose(self) -> Proposal:
        given, backup = self.parameters, self._backup()
        if given.disable_live_migration and given.disable_cold_migration:
            return self._stop_everything()
        state = self.relocating_state(self.draining, may_displace=True)
        guests = batches_by_host(state, self.draining)
        preferences = self.drain_preferences(state)
        if backup:
            ranks = (np.arange(len(state.hosts)) != backup.index).astype(float)
            preferences.insert(0, [PreferredHosts(state, ranks)])
        found = self.solve(Objective(MustLeave(state, guests), self.cost(state), preferences))
        proposal = self.emptied(state, found)
        leaving = (guest for own in guests for guest in own if guest.moved)
        if backup and (others := [guest for guest in leaving if guest.host != backup.index]):
            faults = self.refusals(others[0].request, backup)
            proposal.warnings.append(
                f"{backup.name} cannot take {counted(len(others), 'guest')}, which go elsewhere: "
                f"{listed((guest.request.instance.label for guest in others), 3)}."
                + (f" For the first, {faults[0]}." if faults else "")
            )
        return proposal

    def drain_preferences(self, state: Assignment) -> list[Tier]:
        return self.relocating_preferences(state)

    def emptied(
        self, state: Assignment, found: Solution, enabling: list[Action] | None = None
    ) -> Proposal:
        """The plan for these moves. Each waits until its source takes no new guest."""
        disabling = self._disabling()
        ids = {action.input_parameters["resource_name"]: action.id for action in enabling or ()}
        ids |= {name: action.id for name, action in disabling.items()}

        def after(step: Step) -> tuple[str, ...]:
            # A move that makes room is of no use unless the host that it serves is disabled.
            hosts = [*_sources_served(state, step.guest), step.destination]
            names = dict.fromkeys(state.hosts[host].name for host in hosts)
            return tuple(ident for name in names if (ident := ids.get(name)))

        def purpose(guest: Movable) -> str | None:
            source = guest.request.source
            if source not in self.draining:
                return None
            return f"{'Leaves' if source.guests else 'Empties'} {source.name}"

        proposal = self.proposal_for(state, found, purpose, after)
        moves, unresolved = proposal.moves, self.guests_left(state)
        own = sum(move.request.source in self.draining for move in moves)
        names, extra = listed((host.name for host in self.draining), 3), len(moves) - own
        room = f", {extra:,} of them to make room" if extra else ""
        if unresolved:
            summary = blocked_summary(self.draining, unresolved, moves).removesuffix(".")
            summary += f"{room}."
        elif moves:
            summary = f"{names} can be emptied in {tally(moves)}{room}."
            proposal.lower_bound, proposal.optimal = own, not extra
        else:
            summary = f"There is no guest on {names}."
        proposal.summary, proposal.unresolved = summary, unresolved
        proposal.actions = [*(enabling or ()), *disabling.values()]
        return proposal

    def guests_left(self, state: Assignment) -> list[Unresolved]:
        """The guests that the moves so far leave on the hosts that are being emptied."""
        blockers = self.blockers(state)
        return [
            blockers.left_behind(row, state.open)
            for host in self.draining
            for row in self.table.rows_on(host.index).tolist()
            if self.table.guests[row].id in host.guests
        ] + in_flight_entries(self.cluster, self.draining)

    def _backup(self) -> HostState | None:
        if not self.parameters.backup_node:
            return None
        host = self.host_in_scope(self.parameters.backup_node, "backup_node")
        if not host.record.in_service:
            state = "down" if host.record.state == "down" else "disabled"
            raise InputError(f"backup_node: {host.name} is {state}; name a host that is in service")
        return host

    def _disabling(self) -> dict[str, Action]:
        """A host that someone else disabled keeps its reason, and is not this plan's to enable."""
        reason, records = self.parameters.disabled_reason, (host.record for host in self.draining)
        names = [h.name for h in records if h.status == "enabled" or gives_way_to(h, reason)]
        return {name: service_action(name, "disabled", reason) for name in names}

    def _stop_everything(self) -> Proposal:
        disabling, stops, hosts = self._disabling(), [], dict[str, None]()
        unresolved = in_flight_entries(self.cluster, self.draining)
        for host in self.draining:
            first = tuple(a.id for a in [disabling.get(host.name)] if a and a.id)
            for guest in host.guests.values():
                if guest.state == "stopped" or guest.host != host.name:
                    continue
                if why := self.why_not_stopped(guest):
                    reason = f"{guest.label} on {host.name} cannot be stopped: {why}."
                    paused = guest.state == "paused"
                    step = _UNPAUSE.format(shlex.quote(guest.id)) if paused else None
                    unresolved.append(
                        Unresolved(host=host.name, instance=guest.id, reason=reason, next_step=step)
                    )
                else:
                    stops.append(stop_action(guest, first))
                    hosts[host.name] = None
        stopped = f"{counted(len(stops), 'guest')} on {listed(hosts, 3)}" if stops else "no guest"
        summary = f"No guest moves. The plan stops {stopped}."
        if unresolved:
            blocked = listed(dict.fromkeys(entry.host for entry in unresolved))
            summary += f" It cannot stop {counted(len(unresolved), 'guest')} on {blocked}."
        return Proposal(summary, [], [*disabling.values(), *stops], unresolved)


def _sources_served(state: Assignment, guest: Movable) -> list[int]:
    """Its own source, and the sources of the guests that it makes room for, however indirectly."""
    hosts = [guest.source]
    for host in hosts:
        hosts += [each.source for each in state.arrivals[host] if each.source not in hosts]
    return hosts
