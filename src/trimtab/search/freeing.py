"""The whole search for hosts to free: pack in a few ways, keep failover, and take the best."""

from functools import cache
from typing import NamedTuple

import numpy as np

from trimtab.model.cluster import Cluster
from trimtab.model.snapshot import Instance
from trimtab.search.board import Piece
from trimtab.search.consolidation import Consolidation
from trimtab.search.failover import Failover
from trimtab.text import Progress, counted

_REFUGES_TRIED = 2
_THRIFTS = (0.0, 0.3, 1.0, 1000.0)
_GUESTS_FOR_ALL_THRIFTS = 6_000  # In a larger cloud, one more packing would save little.


class Freed(NamedTuple):
    kept: list[int]
    sequence: list[Piece]
    layout: dict[Piece, int]
    for_failover: set[int]  # Those of the kept hosts that could otherwise be freed.

    @property
    def cost(self) -> tuple[int, int]:
        return len(self.kept), len(self.sequence)


def free_hosts(packing: Consolidation, progress: Progress, *, keep_failover: bool) -> Freed:
    """Leaves the board, and the packing's open hosts, as the result has them."""
    board = packing.board
    reserve = _Reserve(packing, progress) if keep_failover else None
    small = len(board.census.guests) <= _GUESTS_FOR_ALL_THRIFTS
    results, tried = list[Freed](), set()
    for thrift in _THRIFTS if small and not packing.effort.hasty else _THRIFTS[:1]:
        if results and packing.cut_short:
            break
        packing.choose(thrift)
        if (choice := packing.open.tobytes()) not in tried:
            tried.add(choice)
            progress(f"packing onto {counted(int(packing.open.sum()), 'host')}")
            packing.pack()
            results.append(_finished(packing, reserve))
    in_use = int((packing.usable & (packing.guests > 0)).sum())
    if min(result.cost for result in results) > (in_use, 0):
        packing.keep_those_in_use()
        results.append(_finished(packing, reserve))
    best = min(results, key=lambda result: result.cost)
    board.restore(best.layout)
    packing.open[:] = False
    packing.open[best.kept] = True
    return best


def _finished(packing: Consolidation, reserve: "_Reserve | None") -> Freed:
    for_failover: set[int] = set()
    while True:
        while reserve and (reopened := reserve.mend()):
            for_failover |= reopened
        moves = len(packing.board.moved)
        if len(sequence := packing.legal_order()) == moves:
            kept = np.flatnonzero(packing.open).tolist()
            return Freed(kept, sequence, packing.board.layout(), for_failover)


class _Reserve:
    """Opens hosts again until none is less safe than it was. A freed host is no refuge."""

    def __init__(self, packing: Consolidation, progress: Progress) -> None:
        self._packing, self._board, self._progress = packing, packing.board, progress
        self._failover = Failover(self._board.cluster)
        self._before = cache(Failover(Cluster(self._board.cluster.snapshot)).restart)

    def mend(self) -> set[int]:
        """The hosts that it opened. If none, every host was found to be as safe as before."""
        packing, failover, reopened = self._packing, self._failover, set()
        self._progress("checking failover")
        failover.look(closed=packing.closed)
        for host in range(len(self._board.hosts)):
            counts: list[int] = []
            while stranded := failover.restart(host).stranded:
                if len(stranded) <= len(known := {g.id for g in self._before(host).stranded}):
                    break
                counts.append(len(stranded))
                fresh = [guest for guest in stranded if guest.id not in known]
                # If more room has not helped, the guests need some host in particular.
                sources = (self._refuge, self._culprit)
                if counts.count(len(stranded)) > _REFUGES_TRIED:
                    sources = sources[::-1]
                found = (each for source in sources if (each := source(host, fresh)) is not None)
                chosen = next(found, packing.best_of(packing.usable))
                assert chosen is not None  # With every host open, the cloud is as it was.
                reopened.add(chosen)
                failover.look(packing.reopen(chosen), closed=packing.closed)
        return reopened

    def _refuge(self, host: int, stranded: list[Instance]) -> int | None:
        """A closed host that would have room for the first of the guests."""
        if (allowed := self._failover.refuges(stranded[0])) is None:
            return None
        flavor = self._board.cluster.flavors[stranded[0].flavor]
        roomy = (self._packing.first_room[:, :2] >= (flavor.vcpus, flavor.ram_mb)).all(axis=1)
        return self._packing.best_of(allowed & roomy)

    def _culprit(self, host: int, stranded: list[Instance]) -> int | None:
        """The home of one of the guests, or of a guest that took one's place."""
        board, ids = self._board, {each.id for each in stranded}
        places = self._before(host).placed
        for arrivals in (
            (piece for piece in board.arrivals[host] if piece.request.instance.id in ids),
            (piece for each, at in places if each.id in ids for piece in board.arrivals[at]),
            board.arrivals[host],
            (piece for _, at in places for piece in board.arrivals[at]),
        ):
            if piece := max(arrivals, key=lambda piece: piece.takes[1], default=None):
                return piece.home
        return None
