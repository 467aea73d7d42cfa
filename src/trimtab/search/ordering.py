"""Find an order in which a board's moves are legal one after another."""

from collections import deque
from typing import NamedTuple

from trimtab.search.board import Board, Piece


class Order(NamedTuple):
    sequence: list[Piece]
    stuck: list[Piece]  # Moves for which no turn was found.


def find_order(board: Board) -> Order:
    """Guests leave a host before others arrive, except to start a swap. The board is unchanged."""
    for piece in board.moved:
        board.cluster.move(piece.request.instance, board.hosts[piece.home])
    walk = _Walk(board)
    while walk.pending and walk.advance():
        pass
    for piece in walk.pending:
        board.cluster.move(piece.request.instance, board.hosts[piece.at])
    return Order(walk.sequence, list(walk.pending))


class _Walk:
    def __init__(self, board: Board) -> None:
        self._board = board
        self.sequence: list[Piece] = []
        self.pending = dict(board.moved)
        self._leaving = {piece.home: list(board.departures[piece.home]) for piece in board.moved}
        self._ready = deque(piece for piece in board.moved if piece.at not in self._leaving)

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
