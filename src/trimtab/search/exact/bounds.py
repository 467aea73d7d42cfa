"""Lower bounds on the remaining overload, on the number of moves and on the memory copied.

They suppose that each hot host is alone, and that a guest finds room on any allowed host that
could hold it when empty. Real plans face more, so they relieve no more at the same cost.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate, zip_longest
from typing import NamedTuple

import numpy as np

from trimtab.filters.feasible_hosts import HostSet
from trimtab.search.exact.cheapest_cover import cheapest_cover
from trimtab.search.goals.threshold import Threshold
from trimtab.search.objective import TOLERANCE, Score
from trimtab.search.state import Assignment, Movable
from trimtab.search.terms.migration_cost import MigrationCost


class HostBound(NamedTuple):
    """The least excess that one hot host can end with, and the least that this takes."""

    excess: float
    moves: int
    cost: float


class Bounds:
    """The bounds for an `Overload` goal. They must be made before any move."""

    def __init__(
        self,
        state: Assignment,
        cost: MigrationCost,
        thresholds: Sequence[Threshold],
        hot: list[int],
        is_worthwhile: Callable[[int, int], bool],
    ) -> None:
        self._state, self._cost, self._thresholds = state, cost, thresholds
        self._is_worthwhile = is_worthwhile
        self._largest: dict[HostSet, list[list[int]]] = {}
        self._could_go: dict[Movable, bool] = {}
        self.of_host: dict[int, HostBound] = {}
        self._priced = 0.0, 0.0
        self._excess_at_first = sum(each.excess(host) for each in thresholds for host in hot)
        gains = [gain for host in hot for gain in self._bound_host(host)]
        most = state.constraints.max_moves
        self.is_capped = len(gains) > most
        gains = sorted(gains, reverse=True)[: int(min(most, len(gains)))]
        self._gained = list(accumulate(gains, initial=0.0))  # At best, by each number of moves.
        self.least_excess = max(0.0, self._excess_at_first - math.fsum(gains))

    def best_score(self, host: int) -> Score:
        bound = self.of_host.get(host)
        return Score(bound.excess, bound.cost) if bound else Score(0.0, 0.0)

    def fewest_moves(self, excess: float) -> int:
        """For any plan that leaves at most this excess, and so for the best plan of all."""
        wanted = self._excess_at_first - excess - TOLERANCE
        by_gains = min(bisect_left(self._gained, wanted), len(self._gained) - 1)
        least_cost, moves_for_a_point = self._priced
        return max(by_gains, math.ceil(least_cost - moves_for_a_point * excess - 1e-4))

    def least_cost(self, excess: float) -> float:
        """The same, in the unit that is minimised."""
        if self._cost.counts_moves:
            return self.fewest_moves(excess)
        if self.is_capped or excess > self.least_excess + TOLERANCE:
            return 0.0
        return math.fsum(bound.cost for bound in self.of_host.values())

    def tighten(self, least_cost: float, moves_for_a_point: float) -> None:
        """It has been shown that no plan has less of moves plus this many times its excess."""
        self._priced = least_cost, moves_for_a_point

    def is_met(self, score: Score) -> bool:
        at_least_excess = score.undone <= self.least_excess + TOLERANCE
        return at_least_excess and score.cost <= self.least_cost(score.undone) + TOLERANCE

    def could_go(self, guest: Movable) -> bool:
        """Whether, for each metric, some other allowed host is large enough for it."""
        if guest not in self._could_go:
            hosts = guest.feasible.hosts
            if hosts not in self._largest:  # Two hosts for each metric, since one may be its own.
                self._largest[hosts] = [
                    hosts.indexes[np.argsort(-each.per_host[hosts.indexes])[:2]].tolist()
                    for each in self._thresholds
                ]
            self._could_go[guest] = all(
                any(
                    host != guest.source and guest.demand[each.column] <= each.per_host[host]
                    for host in largest
                )
                for each, largest in zip(self._thresholds, self._largest[hosts], strict=True)
            )
        return self._could_go[guest]

    def _bound_host(self, host: int) -> list[float]:
        """Notes the host's bound. Returns the most that its first, second, ... move could gain."""
        hot = [each for each in self._thresholds if each.excess(host)]
        shed = [self._busiest(each, host, only_worthwhile=False) for each in hot]
        stays_hot = any(left > 0 for _, left in shed)
        if stays_hot:
            shed = [self._busiest(each, host, only_worthwhile=True) for each in hot]
        points = [
            [load / each.size[host] for load in loads]
            for each, (loads, _) in zip(hot, shed, strict=True)
        ]
        gains = [sum(figures) for figures in zip_longest(*points, fillvalue=0.0)]
        excess = sum(max(left, 0) / t.size[host] for t, (_, left) in zip(hot, shed, strict=True))
        cost = float(len(gains))
        if not self._cost.counts_moves:
            cost = max(self._least_ram(each, host, stays_hot) for each in hot)
        self.of_host[host] = HostBound(excess, len(gains), cost)
        return gains

    def _may_leave(self, row: int, host: int, only_worthwhile: bool) -> bool:
        if only_worthwhile and not self._is_worthwhile(row, host):
            return False
        guest = self._state.movable(row)
        return guest is not None and self.could_go(guest)

    def _busiest(
        self, threshold: Threshold, host: int, *, only_worthwhile: bool
    ) -> tuple[list[float], float]:
        """What each of the busiest guests takes off the excess, and what is then left of it."""
        left, loads = threshold.over[host], []
        for load, row in threshold.ranked(host):
            if left <= 0:
                break
            if self._may_leave(row, host, only_worthwhile):
                loads.append(min(load, left))
                left -= load
        return loads, left

    def _least_ram(self, threshold: Threshold, host: int, stays_hot: bool) -> float:
        pool = [e for e in threshold.ranked(host) if self._may_leave(e[1], host, stays_hot)]
        costs = self._cost.amounts[[row for _, row in pool]].tolist()
        cover = cheapest_cover([load for load, _ in pool], costs, threshold.over[host])
        if cover is None:
            return math.fsum(costs)
        return cover.cost if cover.is_cheapest else 0.0
