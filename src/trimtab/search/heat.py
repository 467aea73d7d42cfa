"""A board on which some hosts are over a threshold, and the aim is to bring them under it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trimtab.filters.base import Refusal
from trimtab.filters.manager import FilterManager
from trimtab.filters.reach import Mask, ReachIndex
from trimtab.model.request import Request
from trimtab.search.board import FIRST_CEILING, Board, Ceiling, Piece
from trimtab.search.census import Census
from trimtab.search.loads import Load

GUESTS, OTHER, LOAD = range(FIRST_CEILING - 1, FIRST_CEILING + 2)  # Columns of `Board.room`.
NOISE = 5e-10  # Points. Rounding does not make a host hot.
SAME_EXCESS = 1e-7  # Points.


class Goal(NamedTuple):
    load: Load
    threshold: float
    other: Load
    other_ceiling: float
    counted: Mask  # The hosts that are to be brought under the threshold.
    min_gain: float = 1.0  # In points, for a move off a host that stays hot.
    most_moves: float = math.inf
    mind_soft_groups: bool = True
    closed: Mask | None = None  # Hosts that take no guest, whatever leaves them.


class Score(NamedTuple):
    excess: float
    moves: int

    def beats(self, other: "Score") -> bool:
        if abs(self.excess - other.excess) > SAME_EXCESS:
            return self.excess < other.excess
        return self.moves < other.moves


class Heat(Board):
    def __init__(
        self,
        census: Census,
        manager: FilterManager,
        index: ReachIndex,
        held_back: Callable[[Request], list[Refusal]],
        goal: Goal,
    ) -> None:
        load, other = goal.load, goal.other
        self.goal = goal
        self.limits = (goal.threshold + NOISE) * load.size
        other_limits = np.full(len(other.size), np.inf)
        if goal.other_ceiling < math.inf:
            other_limits = (goal.other_ceiling + NOISE) * other.size
        ceilings = [Ceiling(other.high, other_limits), Ceiling(load.high, self.limits)]
        super().__init__(census, manager, index, held_back, ceilings)
        if goal.closed is not None:
            self.room[goal.closed, GUESTS] = -len(census.guests)
        self.spare = self.room[:, LOAD]  # What a destination can still take.
        self.sizes = np.maximum(load.size, 1e-9)
        levels = census.per_host_once_landed(load.low)
        self.before = levels / self.sizes
        counted = goal.counted & (load.size > 0)
        self.mean = float(levels[counted].sum() / max(load.size[counted].sum(), 1e-9))
        self.hot: list[int] = np.flatnonzero(counted & (levels > self.limits)).tolist()
        # Plain lists, since the search reads them one number at a time.
        self.size: list[float] = self.sizes.tolist()
        self.over: list[float] = (levels - self.limits).tolist()
        self.was_hot = frozenset(self.hot)
        self._ranked: dict[int, list[tuple[float, int]]] = {}

    def piece(self, row: int) -> Piece | None:
        return None if self.goal.load.unknown[row] else super().piece(row)

    def ranked(self, host: int) -> list[tuple[float, int]]:
        """The load and row of each guest whose home it is, the busiest first."""
        if host not in self._ranked:
            rows = self.census.rows_on(host)
            loads = self.goal.load.low[rows]
            order = np.lexsort((self.goal.other.high[rows], -loads))
            self._ranked[host] = list(zip(loads[order].tolist(), rows[order].tolist(), strict=True))
        return self._ranked[host]

    def is_hot(self, host: int) -> bool:
        return self.over[host] > 0 and host in self.was_hot

    def percent(self, host: int) -> float:
        return self.goal.threshold + NOISE + self.over[host] / self.size[host]

    def excess(self, host: int) -> float:
        return self.over[host] / self.size[host] if self.is_hot(host) else 0.0

    def score(self) -> Score:
        return Score(math.fsum(map(self.excess, self.hot)), len(self.moved))

    def standing(self, host: int) -> Score:
        return Score(self.excess(host), len(self.departures[host]))

    def is_worthwhile(self, load: float, host: int) -> bool:
        """Whether a move of this load is enough, if the host stays hot after it."""
        return load > 0 and load >= (self.goal.min_gain - NOISE) * self.size[host]

    def may_add_move(self) -> bool:
        return len(self.moved) < self.goal.most_moves

    def drop_needless_moves(self, host: int) -> None:
        """Take back what left the host to no purpose."""
        if not self.departures[host]:
            return
        for piece in sorted(self.departures[host], key=load_of):
            if self.is_hot(host):
                if not self.is_worthwhile(load_of(piece), host):
                    self.recall(piece)
            elif self.over[host] + load_of(piece) <= 0 or host not in self.was_hot:
                mark = self.mark()
                self.shift(piece, host)
                if not self.is_sound(host):
                    self.undo(mark)

    def _shift(self, piece: Piece, host: int) -> None:
        load = load_of(piece)
        self.over[piece.at] -= load
        self.over[host] += load
        super()._shift(piece, host)


def load_of(piece: Piece) -> float:
    return piece.takes.item(LOAD)
