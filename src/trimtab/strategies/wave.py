"""One wave of a rolling reboot. `audit/waves.py` gives it its parameters."""

from functools import cached_property
from typing import Annotated

import numpy as np
from msgspec import field

from trimtab.filters.base import Refusal
from trimtab.filters.reach import Indexes
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.search.board import Piece
from trimtab.search.census import Floats
from trimtab.search.evacuation import Evacuation
from trimtab.strategies.base import Proposal
from trimtab.strategies.host_maintenance import (
    SECOND_CHOICE,
    HostMaintenance,
    MaintenanceParameters,
)
from trimtab.strategies.parameters import AtLeastOne, about
from trimtab.strategies.undo import enable_again

_FAILURES_WITH_PATIENCE = 20  # After these, a host joins the wave only if that is easy.


class WaveParameters(MaintenanceParameters, frozen=True, kw_only=True):
    """`maintenance_node` has the hosts that are still to do."""

    wave_size: Annotated[AtLeastOne | None, about("The most hosts in one wave.")] = None
    allow_newer_hypervisor: Annotated[bool, about("Let a guest move to a newer hypervisor.")] = True
    finished: tuple[str, ...] = ()
    to_enable: dict[str, str | None] = field(default_factory=dict)  # The wave before, with reasons.

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.backup_node:
            raise ValueError("backup_node: waves choose their own destinations")
        if self.disable_live_migration and self.disable_cold_migration:
            raise ValueError("disable_cold_migration: waves need one kind of migration")


class Wave(HostMaintenance):
    """As many of the hosts as can be empty at once."""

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
        board = self.board
        waiting = [
            host
            for host in sorted(self.draining, key=self._turn)
            if len(board.pieces_from(host.index)) == len(host.guests)
        ]
        self.draining.clear()
        evacuation = self.evacuation(may_displace=True)
        reluctance = SECOND_CHOICE * self._reluctance(waiting)

        def finished_first(piece: Piece, hosts: Indexes) -> Floats:
            return board.cost(piece, hosts) + reluctance[hosts]

        evacuation.cost, failures = finished_first, 0
        for host in waiting:
            if len(self.draining) == self.parameters.wave_size:
                break
            if self._joins(evacuation, host, patient=failures < _FAILURES_WITH_PATIENCE):
                self.draining[host] = None
            else:
                failures += 1
        evacuation.sequence()
        for host in [host for host in self.draining if host.guests]:  # No order was found.
            del self.draining[host]
        return self.emptied(evacuation, list(enabling.values()))

    def _turn(self, host: HostState) -> tuple[bool, float, int]:
        """Large hosts first, since small ones fill what is left of a wave."""
        return host.record.in_service, -host.stock.capacity["MEMORY_MB"], len(host.guests)

    def _reluctance(self, waiting: list[HostState]) -> Floats:
        """1 for a host that has its turn to come, and 2 if that is likely to be in this wave."""
        room, found = self.board.room, np.zeros(len(self.cluster.hosts))
        free = np.maximum(room[self.in_service, :2], 0).sum(axis=0)
        for number, host in enumerate(waiting):
            free -= [host.stock.capacity["VCPU"], host.stock.capacity["MEMORY_MB"]]
            likely = (free >= 0).all() and number < (self.parameters.wave_size or len(waiting))
            found[host.index] = 1 + likely
        return found

    def _joins(self, evacuation: Evacuation, host: HostState, *, patient: bool) -> bool:
        board, at = self.board, host.index
        pieces = [p for p in board.pieces_from(at) if not p.moved] + board.arrivals[at]
        was_open, evacuation.open[at] = evacuation.open[at], False
        free = np.maximum(board.room[evacuation.open], 0).sum(axis=0)
        if all(sum((np.maximum(piece.needs, 0) for piece in pieces), 0 * free) <= free):
            if evacuation.place_all(pieces, self.patience // 10 if patient else 0):
                return True
            if not self.draining:  # Alone, it deserves all that a drain would try.
                mark = board.mark()
                if not evacuation.place(pieces, self.patience if patient else 0):
                    return True
                board.undo(mark)
        evacuation.open[at] = was_open
        return False
