"""What the three consolidation strategies share: everything but their parameters."""

from functools import cached_property
from typing import Annotated, ClassVar, TypeVar

import numpy as np
from msgspec import Meta

from trimtab.model.plan import Action, HostLoad
from trimtab.planner.effects import service_action
from trimtab.planner.schedule import Relocation
from trimtab.search import loads
from trimtab.search.board import FIRST_CEILING, Board, Ceiling, Piece
from trimtab.search.consolidation import Consolidation
from trimtab.search.freeing import free_hosts
from trimtab.strategies.base import Proposal, Strategy
from trimtab.strategies.consolidation_reasons import KeptReasons
from trimtab.strategies.consolidation_summary import FreedHosts, achievement, not_counted
from trimtab.strategies.load_warnings import load_warnings, require_samples
from trimtab.strategies.parameters import Parameters, about, without_effect

DISABLED_REASON = "watcher_disabled"  # Tools that power hosts off look for it.
_WITHOUT_TELEMETRY = "-p ceiling=null packs by allocation alone."


class ConsolidationParameters(Parameters, frozen=True, kw_only=True):
    ceiling: Annotated[
        Annotated[float, Meta(ge=1, le=100)] | None,
        about(
            "Percent of CPU and of RAM that a destination's peak use may reach; null for no limit."
        ),
    ] = 80.0
    keep_failover: Annotated[
        bool, about("Keep enough hosts that the guests of any one could restart on the rest.")
    ] = True


Own = TypeVar("Own", bound=ConsolidationParameters)


class Consolidating(Strategy[Own]):
    goal = "server_consolidation"
    minds_failover = True
    disables: ClassVar[bool] = True  # The hosts that it frees.
    ignored: ClassVar[tuple[str, ...]] = ()  # Watcher's parameters that have no effect here.

    def propose(self) -> Proposal:
        given = self.parameters
        ceilings, warnings = self._ceilings()
        board = Board(self.census, self.filter_manager, self.reach_index, self.held_back, ceilings)
        packing = Consolidation(
            board, self.in_service, self.effort, mind_soft_groups=not given.ignore_soft_groups
        )
        found = free_hosts(packing, self.progress, keep_failover=given.keep_failover)
        closed = np.flatnonzero(packing.closed).tolist()
        freed = [host for host in closed if self.disables or packing.guests[host]]
        actions = {
            host: service_action(board.hosts[host].name, "disabled", DISABLED_REASON)
            for host in (freed if self.disables else ())
        }
        reasons = KeptReasons(packing, found, self.refusals, given.ceiling, given.keep_failover)
        if packing.cut_short:
            warnings.append("The time limit cut the search short; more hosts might be freed.")
        hosts, moves = int(self.in_service.sum()), len(found.sequence)
        peaks = {at: self._peak_use(board, at) for at in {piece.at for piece in found.sequence}}
        return Proposal(
            _summary(packing, freed, moves, reasons.in_brief()),
            moves=[self._relocation(board, p, actions, peaks[p.at]) for p in found.sequence],
            actions=list(actions.values()),
            unresolved=reasons.unresolved,
            warnings=warnings + without_effect(given, *self.ignored),
            metric="allocated_ram",
            loads=self._loads(board),
            efficacy={
                "compute_nodes_count": hosts,
                "released_compute_nodes_count": len(freed),
                "instance_migrations_count": moves,
                "released_nodes_ratio": 100 * len(freed) / hosts if hosts else 0.0,
            },
        )

    @cached_property
    def _peaks(self) -> tuple[loads.Load, loads.Load]:
        census = self.census
        return loads.measured_cpu(census, peaks=True), loads.measured_ram(census, peaks=True)

    def _ceilings(self) -> tuple[list[Ceiling], list[str]]:
        if (ceiling := self.parameters.ceiling) is None:
            return [], []
        census, wanted = self.census, self.metrics_wanted(self.parameters)
        cpu, ram = self._peaks
        if wanted and wanted.needs:
            require_samples(census, cpu, self.in_service, otherwise=_WITHOUT_TELEMETRY)
        warnings = [
            warning
            for load in (cpu, ram)
            for warning in load_warnings(census, load, self.in_service, picks=False)
        ]
        if warnings:
            warnings[-1] += " With ceiling=null, only allocation counts."
        return [Ceiling(load.high, (ceiling + 1e-9) * load.size) for load in (cpu, ram)], warnings

    def _peak_use(self, board: Board, host: int) -> str:
        """A clause on what `ceiling` limits, once every move is made."""
        if self.parameters.ceiling is None:
            return ""
        rows = [*self.census.rows_on(host).tolist(), *(p.row for p in board.arrivals[host])]
        cpu, ram = (
            f"{'up to ' if load.unknown[rows].any() else ''}"
            f"{max(held, 0) / max(load.size[host], 1e-9):.1f}% {load.label}"
            for load, held in zip(self._peaks, board.held_on(host)[FIRST_CEILING:], strict=True)
        )
        return f"; {board.hosts[host].name} then peaks at {cpu} and {ram}"

    def _relocation(
        self, board: Board, piece: Piece, actions: dict[int, Action], peak_use: str
    ) -> Relocation:
        reason = f"Empties {piece.request.source.name}{peak_use}."
        # Disabling comes first, so that Nova boots nothing on a host that is being emptied.
        after = (str(actions[piece.home].id),) if actions else ()
        return Relocation(piece.request, board.hosts[piece.at], reason, after)

    def _loads(self, board: Board) -> list[HostLoad]:
        ram = loads.allocated_ram(self.census)
        (before, after), sizes = board.before_and_after(ram.low), np.maximum(ram.size, 1e-9)
        percents = np.round([before / sizes, after / sizes], 4).T.tolist()
        return [HostLoad(board.hosts[host].name, *percents[host]) for host in board.touched()]


def _summary(packing: Consolidation, freed: list[int], moves: int, kept: str) -> str:
    board, had_guests, usable = packing.board, packing.guests > 0, int(packing.usable.sum())
    names = [host.name for host in board.hosts]
    if freed:
        hosts = FreedHosts(
            emptied=[names[host] for host in freed if had_guests[host]],
            already_empty=[names[host] for host in freed if not had_guests[host]],
        )
        filled = {names[piece.at] for piece in board.moved if not had_guests[piece.at]}
        sentences = achievement(hosts, sorted(filled), moves, usable)
    elif packing.cut_short:
        sentences = ["The time limit ended the search before it found a host to free."]
    else:
        sentences = ["No host can be freed."]
    idle = int(packing.closed.sum()) - len(freed)
    return " ".join(filter(None, [*sentences, kept, *not_counted(idle, len(names) - usable)]))
