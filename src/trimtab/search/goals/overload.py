"""Bring every host under one threshold, or under several at once."""

from collections.abc import Iterator, Sequence
from random import Random

import numpy as np

from trimtab.filters.feasible_hosts import Indexes, Mask
from trimtab.load.guest_table import Floats
from trimtab.search.constraints import NOISE, Limit
from trimtab.search.exact.bounds import Bounds
from trimtab.search.exact.cheapest_cover import cheapest_cover
from trimtab.search.goals.threshold import Threshold
from trimtab.search.objective import TOLERANCE, Goal, Score
from trimtab.search.state import Assignment, Movable
from trimtab.search.terms.migration_cost import MigrationCost

_CHANCE_OF_A_NEIGHBOUR = 0.15  # That a varied choice takes the next guest in size instead.
_NEARLY_AS_SMALL = 8 * 1024  # MB. A guest may have this much more RAM if it evens the load better.
_COST_OF_A_GIB = 0.25  # Among such guests, in squared points, as the spread of load is.
_OVERSHOOT = 5  # How much more it counts if the destination ends above the mean.
_MOST_COVERS = 4  # For one host. After so many have failed, the busiest guests go first.


class Overload(Goal):
    """The points by which hosts are over their thresholds, summed over hosts and metrics.

    Each limit must also be one of the state's constraints. A move off a host that stays hot must
    take `min_gain` points off a metric in which that host was hot.
    """

    ranks_destinations = False
    defers_history = weighs_ram = True
    makes_room = False  # Single moves usually meet the bound. The later stages make room.

    def __init__(
        self,
        state: Assignment,
        cost: MigrationCost,
        limits: Sequence[Limit],
        counted: Mask,
        min_gain: float,
    ) -> None:
        super().__init__(state)
        self.cost, self.counted, self.min_gain = cost, counted, min_gain
        self.thresholds = [Threshold(state, limit, counted) for limit in limits]
        was_hot = np.logical_or.reduce([each.hot_at_first for each in self.thresholds])
        self.hot_at_first: list[int] = np.flatnonzero(was_hot).tolist()
        self._excess = sum(map(self.excess, self.hot_at_first), 0.0)
        self.bounds = Bounds(state, cost, self.thresholds, self.hot_at_first, self.is_worthwhile)
        self._has_no_room = self.room_left() <= TOLERANCE < self.value()

    def value(self) -> float:
        return max(self._excess, 0.0)

    def delta(self, guest: Movable, hosts: Indexes) -> Floats:
        change = np.zeros(len(hosts))
        for each in self.thresholds:
            load, over = each.load.low.item(guest.row), np.array(each.over)[hosts]
            added = np.maximum(over + load, 0) - np.maximum(over, 0)
            change += each.counted[hosts] * added / each.sizes[hosts]
            change += each.excess(guest.source, -load) - each.excess(guest.source)
        return change

    def apply(self, guest: Movable, left: int) -> None:
        for each in self.thresholds:
            load, over = each.load.low.item(guest.row), each.over
            for host, added in ((left, -load), (guest.host, load)):
                if over[host] > 0 or over[host] + added > 0:
                    self._excess += each.excess(host, added) - each.excess(host)
                over[host] += added

    def excess(self, host: int) -> float:
        return sum([each.excess(host) for each in self.thresholds])

    def room_left(self) -> float:
        """The most by which further moves could lower the value.

        A host that receives a guest must end under its thresholds. So the hot hosts together can
        shed no more load than the others have room for.
        """
        points = 0.0
        for each in self.thresholds:
            over = np.array(each.over)
            if (hot := each.counted & (over > 0)).any():
                points += np.maximum(-over[self.state.open], 0).sum() / each.sizes[hot].min()
        return min(float(points), self.value())

    def worst_threshold(self, host: int) -> Threshold:
        """The threshold that the host is furthest over."""
        return max(self.thresholds, key=lambda each: each.excess(host))

    def is_worthwhile(self, row: int, host: int) -> bool:
        """Whether the guest's move gains enough even if its host stays hot."""
        least = max(self.min_gain - NOISE, 1e-300)
        return any(t.hot_at_first[host] and t.points(row, host) >= least for t in self.thresholds)

    def worst_hosts(self) -> list[int]:
        """Large guests need the large gaps, and a host that cannot be cleared can wait."""

        def rank(host: int) -> tuple[bool, float]:
            best, over = self.bounds.of_host[host], self.worst_threshold(host).over[host]
            return best.excess > 0, -over / max(best.moves, 1)

        return [] if self._has_no_room else sorted(filter(self.excess, self.hot_at_first), key=rank)

    def urgency(self, host: int) -> float:
        return self.excess(host) * self.thresholds[0].size[host]

    def gains(self, guest: Movable, hosts: Indexes) -> None:
        return None

    def departures(self, host: int) -> Iterator[Movable]:
        """The cheapest set of guests that clears the host, or else the busiest guests."""
        tried: set[int] = set()
        cover: list[int] = []
        covers, largest_gap = 0, np.inf
        while self.excess(host):
            threshold = self.worst_threshold(host)
            if not cover:
                pool = self._pool(threshold, host, tried, largest_gap)
                cover = self._next_rows(threshold, host, pool, cheapest=covers < _MOST_COVERS)
                covers += 1
            if not cover:
                return
            tried.add(row := cover.pop(0))
            if (guest := self.state.movable(row)) and self.bounds.could_go(guest):
                yield guest
                if not guest.moved:
                    largest_gap = threshold.free.max(where=self.state.open, initial=0.0)
            if not (guest and guest.moved) or self.worst_threshold(host) is not threshold:
                cover = []

    def varied_departures(self, host: int, rng: Random) -> Iterator[Movable]:
        """The smallest guest that is enough, or else the busiest; now and then its neighbour."""
        if not self.cost.counts_moves and rng.random() < 0.7:
            yield from super().varied_departures(host, rng)
        tried: set[int] = set()
        while self.excess(host):
            threshold = self.worst_threshold(host)
            if not (pool := self._pool(threshold, host, tried)):
                return
            enough = sum(load >= threshold.over[host] for load, _ in pool)
            stray = rng.random() < _CHANCE_OF_A_NEIGHBOUR
            _, row = pool[max(0, enough - 1 - stray) if enough else min(len(pool) - 1, stray)]
            is_hopeless = sum(load for load, _ in pool) < threshold.over[host]
            if is_hopeless and not self.is_worthwhile(row, host):
                return
            tried.add(row)
            if (guest := self.state.movable(row)) and self.bounds.could_go(guest):
                yield guest

    def useful_rows(self) -> Indexes:
        return np.flatnonzero(np.isin(self.state.table.host, self.hot_at_first))

    def best_gains(self, rows: Indexes) -> Floats:
        hosts, gains = self.state.table.host[rows], np.zeros(len(rows))
        clears, worthwhile = np.ones(len(rows), dtype=bool), np.zeros(len(rows), dtype=bool)
        for each in self.thresholds:
            over = np.maximum(np.array(each.over)[hosts], 0) * each.counted[hosts]
            loads, sizes = each.load.low[rows], each.sizes[hosts]
            gains += np.minimum(loads, over) / sizes
            clears &= loads >= over
            worthwhile |= each.hot_at_first[hosts] & (loads / sizes >= self.min_gain - NOISE)
        allowed: Floats = gains * (clears | worthwhile)
        return allowed

    def improvable_hosts(self) -> list[int]:
        """The hosts that are hotter, or have cost more, than they would have to."""
        state, costs, found = self.state, self.cost.amounts, []
        for host in dict.fromkeys([*self.hot_at_first, *(guest.source for guest in state.moved)]):
            spent = sum([costs.item(guest.row) for guest in state.departures[host]])
            if self.bounds.best_score(host).beats(Score(self.excess(host), spent)):
                found.append(host)
        return found

    def is_optimal(self, score: Score) -> bool:
        return self.bounds.is_met(score) or (self._has_no_room and not score.cost)

    def substitutes(self, guest: Movable) -> Indexes:
        """The guests that would leave its source just as clear."""
        host, rows = guest.source, self.state.table.rows_on(guest.source)
        if self.excess(host) or self.state.arrivals[host] or host not in self.bounds.of_host:
            return rows[:0]
        for each in self.thresholds:
            rows = rows[each.load.low[rows] >= each.over[host] + each.load.low[guest.row]]
        return rows

    def is_needless(self, guest: Movable) -> bool:
        host = guest.source
        return all(
            each.excess(host, each.load.low.item(guest.row)) <= each.excess(host)
            for each in self.thresholds
        )

    def is_too_slight(self, guest: Movable) -> bool:
        return self.excess(guest.source) > 0 and not self.is_worthwhile(guest.row, guest.source)

    def scarce_columns(self) -> list[int]:
        return [each.column for each in self.thresholds]

    def _pool(
        self, threshold: Threshold, host: int, tried: set[int], largest_gap: float = np.inf
    ) -> list[tuple[float, int]]:
        gone = tried.union(guest.row for guest in self.state.departures[host])
        return [e for e in threshold.ranked(host) if e[1] not in gone and e[0] <= largest_gap]

    def _next_rows(
        self, threshold: Threshold, host: int, pool: list[tuple[float, int]], *, cheapest: bool
    ) -> list[int]:
        if not pool:
            return []
        need, costs = threshold.over[host], self.cost.tie_broken
        if len(hot := [each for each in self.thresholds if each.excess(host)]) > 1:
            return self._best_for_all(hot, host, np.array([row for _, row in pool]))
        if self.cost.counts_moves and pool[0][0] >= need:
            return self._best_single_moves(threshold, host, [e for e in pool if e[0] >= need])
        loads, rows = [load for load, _ in pool], [row for _, row in pool]
        could_clear = sum(loads) >= need and not self.bounds.of_host[host].excess
        if (
            could_clear
            and cheapest
            and (cover := cheapest_cover(loads, costs[rows].tolist(), need))
        ):
            return [rows[item] for item in cover.items]
        return rows[:1] if could_clear or self.is_worthwhile(rows[0], host) else []

    def _best_single_moves(
        self, threshold: Threshold, host: int, enough: list[tuple[float, int]]
    ) -> list[int]:
        """About the smallest guests are first, and of them the one that evens the load most.

        A host that ends just under the threshold soon needs another move.
        """
        small = min(self.cost.sizes.item(row) for _, row in enough) + _NEARLY_AS_SMALL
        size, above_mean = threshold.size[host], threshold.percent_of(host) - threshold.mean

        def cost(entry: tuple[float, int]) -> tuple[float, float]:
            points, ram = entry[0] / size, self.cost.sizes.item(entry[1])
            there = threshold.coolest + points - threshold.mean
            spread = (above_mean - points) ** 2 + there**2 * (_OVERSHOOT if there > 0 else 1)
            return max(ram, small), spread + _COST_OF_A_GIB * ram / 1024

        return [row for _, row in sorted(enough, key=cost)]

    def _best_for_all(self, hot: list[Threshold], host: int, rows: Indexes) -> list[int]:
        """The guest that takes the largest share off all of a host's excesses, for its cost."""
        shares = sum(np.minimum(each.load.low[rows] / each.over[host], 1) for each in hot)
        best = rows.item(np.argmax(shares / self.cost.tie_broken[rows]))
        is_hopeless = self.bounds.of_host[host].excess and not self.is_worthwhile(best, host)
        return [] if is_hopeless else [best]
