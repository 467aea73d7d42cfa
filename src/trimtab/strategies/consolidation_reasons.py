"""Say why the hosts that stay in use do. Being needed is no fault; being held by a guest is."""

from collections.abc import Callable

import numpy as np

from trimtab.filters.base import Refusal
from trimtab.filters.reach import HostSet
from trimtab.model.host_state import HostState
from trimtab.model.plan import Unresolved
from trimtab.model.request import Request
from trimtab.search.board import FIRST_CEILING, Piece
from trimtab.search.census import Floats
from trimtab.search.consolidation import Consolidation
from trimtab.search.freeing import Freed
from trimtab.strategies.in_flight import why_held
from trimtab.strategies.wording import identified, worded
from trimtab.text import listed

_CAUSES_EXPLAINED = 3
_GUESTS_SAMPLED = 6  # To learn which hosts are like a host.


class KeptReasons:
    def __init__(
        self,
        packing: Consolidation,
        found: Freed,
        refusals: Callable[[Request, HostState], list[Refusal]],
        ceiling: float | None,
        keep_failover: bool,
    ) -> None:
        self._packing, self._board = packing, packing.board
        self._refusals, self._ceiling, self._keep_failover = refusals, ceiling, keep_failover
        self._spare: dict[HostSet, Floats] = {}
        self._for_failover = sorted(found.for_failover)
        self._needed: list[int] = []
        self.unresolved: list[Unresolved] = []
        for host in [] if packing.cut_short else found.kept:
            if host in found.for_failover:
                continue
            if not packing.may_close(host) and self._could_be_spared(host):
                name = self._board.hosts[host].name
                reason = f"{name} could be spared, but cannot be emptied. {self._holders(host)}."
                self.unresolved.append(Unresolved(host=name, reason=reason))
            else:
                self._needed.append(host)

    def in_brief(self) -> str:
        parts = []
        if self._needed:
            parts.append(f"{len(self._needed):,} for the room{self._example()}")
        if self._for_failover:
            names = listed((self._board.hosts[host].name for host in self._for_failover), 3)
            parts.append(f"{len(self._for_failover):,} for keep_failover ({names})")
        if self.unresolved:
            parts.append(f"{len(self.unresolved):,} for guests that cannot leave")
        return f"Hosts kept: {'; '.join(parts)}." if parts else ""

    def _could_be_spared(self, host: int) -> bool:
        """Whether the hosts like it have room, in sum, for what it holds."""
        board, room = self._board, np.maximum(self._board.room[host], 0)
        if not len(rows := board.census.rows_on(host)):
            return True
        reaches = (
            board.index.reach(board.request_for(row)).hosts
            for row in rows[:_GUESTS_SAMPLED].tolist()
        )
        hosts = max(reaches, key=lambda hosts: len(hosts.indexes))
        if hosts not in self._spare:
            peers = np.flatnonzero(hosts.mask & self._packing.open)
            self._spare[hosts] = np.maximum(board.room[peers], 0).sum(axis=0)
        held = board.held_on(host)
        spare = self._spare[hosts] - room * hosts.mask[host]
        # To lose another host as well takes about as much room again.
        return bool((spare >= held * (1 + self._keep_failover)).all())

    def _holders(self, host: int) -> str:
        board, by_cause = self._board, dict[str, list[str]]()
        for row in self._packing.holders(host):
            if (piece := board.piece(row)) is None:
                cause = worded(board.why_fixed(row)[0])
            else:
                cause = f"no other host is allowed{self._near_miss(piece, '; ')}"
            by_cause.setdefault(cause, []).append(identified(board.census.guests[row]))
        causes = list(by_cause.items())
        clauses = [f"{', '.join(labels)}: {cause}" for cause, labels in causes[:_CAUSES_EXPLAINED]]
        if others := [label for _, labels in causes[_CAUSES_EXPLAINED:] for label in labels]:
            clauses.append(f"{', '.join(others)}: other causes, which `trimtab explain` gives")
        clauses.append(why_held(board.cluster, board.hosts[host]))
        return "; ".join(filter(None, clauses))

    def _example(self) -> str:
        """What stops the largest guest that has nowhere to go, on the emptiest of the hosts."""
        board = self._board
        host = min(self._needed, key=lambda host: len(board.hosts[host].guests))
        for piece in sorted(board.pieces_from(host), key=lambda piece: -piece.takes[1]):
            hosts = board.candidates(piece)
            hosts = board.with_room(piece, hosts[self._packing.open[hosts]])
            if not any(board.confirms(piece, other) for other in hosts.tolist()):
                miss = self._near_miss(piece, ": ")
                guest = f"{piece.request.instance.label} on {piece.request.source.name}"
                return f" ({guest} fits nowhere else{miss})" if miss else ""
        return ""

    def _near_miss(self, piece: Piece, lead: str) -> str:
        board, others = self._board, self._packing.open.copy()
        others[piece.home] = False
        if (others & piece.reach.hosts.mask).any():
            others &= piece.reach.hosts.mask
        if not len(hosts := np.flatnonzero(others)):
            return ""
        host = int(hosts[board.room[hosts, 1].argmax()])
        name = board.hosts[host].name
        if refusals := self._refusals(piece.request, board.hosts[host]):
            return f"{lead}on {name}, {worded(refusals[0])}"
        label = "CPU" if board.room[host, FIRST_CEILING] < piece.needs[FIRST_CEILING] else "RAM"
        return f"{lead}the {label} use of {name} would pass ceiling={self._ceiling:g}"
