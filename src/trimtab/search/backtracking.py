"""Try every way to place a few guests, with at most one move by another guest."""

from collections.abc import Callable, Iterator

import numpy as np

from trimtab.filters.reach import Mask
from trimtab.search.board import Board, Piece

_MOST_GUESTS = 60  # With more, no budget would get past the first few choices.
_PAIRS_FOR_A_STEP = 100  # Of a guest and a host, compared as arrays.


class Backtracker:
    def __init__(
        self,
        board: Board,
        open_hosts: Mask,
        destinations: Callable[[Piece], Iterator[int]],
        deadline: int,
    ) -> None:
        """It gives up when `board.work` reaches the deadline."""
        self._board, self._destinations, self._deadline = board, destinations, deadline
        self._open = np.flatnonzero(open_hosts)
        self._own: set[Piece] = set()
        self._following: set[Piece] = set()  # Those whose verdict may depend on who went first.
        self.displaced: tuple[Piece, Piece] | None = None  # The extra guest, and for whom.

    def solve(self, pieces: list[Piece], *, may_displace: bool) -> bool:
        """Leaves the moves on the board if it finds a way for all of them."""
        if len(pieces) > _MOST_GUESTS:
            return False
        board, deadline = self._board, self._deadline
        self._own = set(pieces)
        self._following = {piece for piece in pieces if board.manager.minds_order(piece.request)}
        if any(self._is_hopeless(piece, may_displace) for piece in pieces):
            return False
        self._deadline = (board.work + deadline) // 2 if may_displace else deadline
        if self._place(pieces, spare_move=False):
            return True
        self._deadline = deadline
        return may_displace and (self._place(pieces, spare_move=True) or self._lead_the_way(pieces))

    def _place(self, pieces: list[Piece], *, spare_move: bool) -> bool:
        board = self._board
        if not pieces:
            return True
        if board.work >= self._deadline:
            return False
        for piece in self._next(pieces, spare_move):
            rest, mark = [other for other in pieces if other is not piece], board.mark()
            direct = []
            for host in self._destinations(piece):
                direct.append(host)
                board.shift(piece, host)
                if self._place(rest, spare_move=spare_move):
                    return True
                board.undo(mark)
                if board.work >= self._deadline:
                    return False
            if spare_move and self._displace_for(piece, rest, set(direct)):
                return True
        return False

    def _next(self, pieces: list[Piece], spare_move: bool) -> list[Piece]:
        """The guest with the fewest hosts left, or none at a dead end. Followers take turns."""
        board, hosts = self._board, self._open
        board.work += 1 + len(pieces) * len(hosts) // _PAIRS_FOR_A_STEP
        needs, room = np.array([piece.needs for piece in pieces]), board.room[hosts]
        fits = (room >= needs[:, None]).all(axis=2)
        fits &= np.array([piece.reach.hosts.mask[hosts] for piece in pieces])
        counts = fits.sum(axis=1)
        frees_room = np.isin([piece.home for piece in pieces], hosts).any()
        if not spare_move and not frees_room:
            usable = np.maximum(room[fits.any(axis=0)], 0).sum(axis=0)
            if not counts.all() or (np.maximum(needs, 0).sum(axis=0) > usable).any():
                return []
        ranked = [pieces[at] for at in np.argsort(counts, kind="stable").tolist()]
        if frees_room:
            return ranked
        first = next((piece for piece in ranked if piece not in self._following), None)
        return [piece for piece in ranked if piece is first or piece in self._following]

    def _is_hopeless(self, piece: Piece, may_displace: bool) -> bool:
        """Even with the cloud to itself. Finding that out here saves trying all the others."""
        board, mark = self._board, self._board.mark()
        if piece in self._following or any(other.home in self._open for other in self._own):
            return False
        found = self._place([piece], spare_move=may_displace)
        board.undo(mark)
        self.displaced = None
        return not found

    def _displace_for(self, piece: Piece, rest: list[Piece], direct: set[int]) -> bool:
        board, mark = self._board, self._board.mark()
        for host in self._open[piece.reach.hosts.mask[self._open]].tolist():
            if host in direct or host == piece.home:
                continue
            for other in board.pieces_from(host):
                board.work += 1
                if other.moved or other in self._own:
                    continue
                if (board.room[host] + other.frees < piece.needs).any():
                    continue
                for refuge in self._destinations(other):
                    board.shift(other, refuge)
                    if not board.confirms(piece, host):
                        board.undo(mark)
                        break
                    board.shift(piece, host)
                    if self._place(rest, spare_move=False):
                        self.displaced = other, piece
                        return True
                    board.undo(mark)
                    if board.work >= self._deadline:
                        return False
            if board.work >= self._deadline:
                return False
        return False

    def _lead_the_way(self, pieces: list[Piece]) -> bool:
        """A guest that must join another may need that one to move first."""
        board, mark = self._board, self._board.mark()
        for piece in (piece for piece in pieces if piece in self._following):
            group = piece.request.group
            tied = board.cluster.partners(piece.request.instance) | {
                *(group.members if group else ())
            }
            for host in sorted({each.index for each in board.cluster.hosts_of(list(tied))}):
                for other in board.pieces_from(host):
                    if other.moved or other in self._own or other.request.instance.id not in tied:
                        continue
                    for refuge in self._destinations(other):
                        board.shift(other, refuge)
                        if self._place(pieces, spare_move=False):
                            self.displaced = other, piece
                            return True
                        board.undo(mark)
                        if board.work >= self._deadline:
                            return False
        return False
