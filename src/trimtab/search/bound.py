"""What no plan can beat.

Each hot host sheds its busiest guests first, and any guest that some allowed host could hold when
empty is taken to find room. Real plans face more, so they relieve no more with as many moves.
"""

import math
from bisect import bisect_left
from itertools import accumulate

import numpy as np

from trimtab.filters.reach import HostSet
from trimtab.search.board import Piece
from trimtab.search.heat import SAME_EXCESS, Heat, Score, load_of


class Bound:
    """Must be made before any move."""

    def __init__(self, heat: Heat) -> None:
        self._heat = heat
        self._largest: dict[HostSet, list[int]] = {}
        self.best: dict[int, Score] = {}  # For each hot host, were it alone.
        self._priced = 0.0, 0.0
        self._excess_at_first = heat.score().excess
        gains = [gain for host in heat.hot for gain in self._gains(host)]
        self.is_capped = len(gains) > heat.goal.most_moves
        gains = sorted(gains, reverse=True)[: int(min(heat.goal.most_moves, len(gains)))]
        self._gained = list(accumulate(gains, initial=0.0))  # At best, by each number of moves.
        self.least_excess = max(0.0, self._excess_at_first - math.fsum(gains))

    def fewest_moves(self, excess: float) -> int:
        """For any plan that leaves at most this excess, and so for the best plan of all."""
        wanted = self._excess_at_first - excess - SAME_EXCESS
        by_gains = min(bisect_left(self._gained, wanted), len(self._gained) - 1)
        least_cost, moves_for_a_point = self._priced
        return max(by_gains, math.ceil(least_cost - moves_for_a_point * excess - 1e-4))

    def tighten(self, least_cost: float, moves_for_a_point: float) -> None:
        """It has been shown that no plan has less of moves plus this many times its excess."""
        self._priced = least_cost, moves_for_a_point

    def is_met(self, score: Score) -> bool:
        at_least_excess = score.excess <= self.least_excess + SAME_EXCESS
        return at_least_excess and score.moves <= self.fewest_moves(score.excess)

    def falls_short(self, host: int) -> bool:
        """Whether the host is hotter, or has lost more guests, than it would have to."""
        return self.best.get(host, Score(0.0, 0)).beats(self._heat.standing(host))

    def could_go(self, piece: Piece) -> bool:
        hosts, limits = piece.reach.hosts, self._heat.limits
        if hosts not in self._largest:  # Two, since one may be its home.
            order = np.argsort(-limits[hosts.indexes], kind="stable")
            self._largest[hosts] = hosts.indexes[order[:2]].tolist()
        load = load_of(piece)
        return any(host != piece.home and load <= limits[host] for host in self._largest[hosts])

    def _gains(self, host: int) -> list[float]:
        heat = self._heat
        left, loads = heat.over[host], []
        for load, row in heat.ranked(host):
            if left <= 0 or load <= 0:
                break
            if (piece := heat.piece(row)) and self.could_go(piece):
                loads.append(min(load, left))
                left -= load
        if left > 0:
            loads = [load for load in loads if heat.is_worthwhile(load, host)]
            left = heat.over[host] - math.fsum(loads)
        self.best[host] = Score(max(left, 0.0) / heat.size[host], len(loads))
        return [load / heat.size[host] for load in loads]
