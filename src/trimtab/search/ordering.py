"""Find an order in which a board's moves are legal one after another."""

from collections import deque
from collections.abc import Collection
from typing import NamedTuple

from trimtab.search.board import Board, Piece


class Order(NamedTuple):
    sequence: list[Piece]
    stuck: list[Piece]  # Moves for which no turn was found.


def find_order(board: Board, last: Collection[Piece] | None = None) -> Order:
    """Guests leave a host before others arrive, except to start a swap. The board is unchanged.

    With `last`, only those moves are ordered, and all the others count as made.
    """
    pieces = board.moved if last is None else last
    for piece in pieces:
        board.cluster.move(piece.request.instance, board.hosts[piece.home])
    walk = _Walk(board, pieces)
    while walk.pending and walk.advance():
        pass
    for piece in walk.pending:
        board.cluster.move(piece.request.instance, board.hosts[piece.at])
    return Order(walk.sequence, list(walk.pending))


class _Walk:
    def __init__(self, board: Board, pieces: Collection[Piece]) -> None:
        self._board = board
        self.sequence: list[Piece] = []
        self.pending = dict.fromkeys(pieces)
        self._leaving = {
            home: [piece for piece in board.departures[home] if piece in self.pending]
            for home in {piece.home for piece in pieces}
        }
        self._ready = deque(piece for piece in pieces if piece.at not in self._leaving)

    def advance(self) -> bool:
        while self._ready:
            if self._take(self._ready.popleft()):
                return True
        return any(map(self._take, self._a_ring())) or any(map(self._take, list(self.pending)))

    def _take(self, piece: Piece) -> bool:
        board = self._board
        if piece not in self.pending or not board.confirms(piece, piece.at):
            return False
        board.cluster.move(piece.request.instance, board.hosts[piece.at])
        self.sequence.append(piece)
        del self.pending[piece]
        self._leaving[piece.home].remove(piece)
        if not self._leaving[piece.home]:
            self._ready.extend(board.arrivals[piece.home])
        return True

    def _a_ring(self) -> list[Piece]:
        """Moves that each wait for the next, the one that strains its destination least first."""
        path: dict[Piece, int] = {}
        piece = next(iter(self.pending))
        while piece not in path:
            path[piece] = len(path)
            if not (ahead := self._leaving.get(piece.at)):
                return []
            piece = ahead[0]
        return sorted(list(path)[path[piece] :], key=lambda each: each.takes[::-1].tolist())
