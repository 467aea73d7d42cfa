"""One wave of a rolling reboot. `maintenance/waves.py` gives it its parameters."""

from functools import cached_property
from typing import Annotated

import numpy as np
from msgspec import field

from trimtab.filters.base import Refusal
from trimtab.load.guest_table import Floats
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.search.goals.hosts_in_use import HostsToEmpty
from trimtab.search.objective import Objective
from trimtab.search.state import Assignment
from trimtab.search.terms.host_preferences import PreferredHosts
from trimtab.strategies.base import Proposal
from trimtab.strategies.evacuate.host_maintenance import (
    HostMaintenance,
    MaintenanceParameters,
)
from trimtab.strategies.evacuate.undo import enable_again
from trimtab.strategies.parameters import AtLeastOne, about


class WaveParameters(MaintenanceParameters, frozen=True, kw_only=True):
    """The parameters of one wave. `maintenance_node` has the hosts that are still to do."""

    wave_size: Annotated[AtLeastOne | None, about("The most hosts in one wave.")] = None
    allow_newer_hypervisor: Annotated[bool, about("Let a guest move to a newer hypervisor.")] = True
    allow_newer_cpu: Annotated[bool, about("Let a guest move to a newer CPU.")] = True
    finished: tuple[str, ...] = ()
    to_enable: dict[str, str | None] = field(default_factory=dict)  # The wave before, with reasons.

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.backup_node:
            raise ValueError("backup_node: waves choose their own destinations")
        if self.disable_live_migration and self.disable_cold_migration:
            raise ValueError("disable_cold_migration: waves need one kind of migration")


class Wave(HostMaintenance):
    """Empties as many of the hosts as can be empty at once."""

    parameters_type = WaveParameters
    parameters: WaveParameters

    @cached_property
    def _finished(self) -> frozenset[str]:
        return frozenset(self.parameters.finished)

    def held_back(self, request: Request) -> list[Refusal]:
        if request.source.name in self._finished:  # An upgrade may have closed the way back.
            return [Refusal("finished", "its host has had its turn")]
        return super().held_back(request)

    def propose(self) -> Proposal:
        enabling = enable_again(self, self.parameters.to_enable, Proposal(""))
        state = self.relocating_state(may_displace=True)
        free = (h for h in self.draining if len(state.movable_from(h.index)) == len(h.guests))
        waiting = self.in_turn([host for host in free if not self.tenant_terms.too_many_on(host)])
        size = self.parameters.wave_size or len(waiting)
        goal = HostsToEmpty(state, [host.index for host in waiting], size)
        finished_first = [PreferredHosts(state, self.host_ranks(state, waiting, size))]
        preferences = [finished_first, *self.relocating_preferences(state)]
        found = self.solve(Objective(goal, self.cost(state), preferences))
        self.draining = dict.fromkeys(state.hosts[host] for host in goal.emptied)
        return self.emptied(state, found, list(enabling.values()))

    def in_turn(self, hosts: list[HostState]) -> list[HostState]:
        """The order in which the hosts are tried."""
        return sorted(hosts, key=self._turn)

    def _turn(self, host: HostState) -> tuple[bool, float, int]:
        """Large hosts first, since small ones fill what is left of a wave."""
        return host.record.in_service, -host.inventories.capacity["MEMORY_MB"], len(host.guests)

    def host_ranks(self, state: Assignment, waiting: list[HostState], size: int) -> Floats:
        """1 for a host that has its turn to come, and 2 if that is likely to be in this wave."""
        columns = [state.dimensions.column[name] for name in ("VCPU", "MEMORY_MB")]
        free = np.maximum(state.free[self.in_service][:, columns], 0).sum(axis=0)
        ranks = np.zeros(len(state.hosts))
        for number, host in enumerate(waiting):
            free -= state.dimensions.capacity[host.index, columns]
            ranks[host.index] = 2 if (free >= 0).all() and number < size else 1
        return ranks
