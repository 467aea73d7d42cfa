"""Bring the standard deviation of the hosts' load under a threshold, for one metric or several."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trimtab.filters.feasible_hosts import Indexes, Mask
from trimtab.load.guest_table import Floats
from trimtab.load.measures import Load
from trimtab.search.objective import Goal
from trimtab.search.state import Assignment, Movable

_NOISE = 1e-12
_COOL_SHARE = 0.02  # Of the hosts: what a guest is hoped to find, until it has looked.


class BalanceTarget(NamedTuple):
    """The standard deviation that one metric is to get under, with a full host at 1."""

    load: Load
    threshold: float
    weight: float


class Imbalance(Goal):
    """The weighted sum of what each metric's standard deviation is over its threshold.

    Arrays have a row for each target, and loads are fractions of a host. A guest with no samples
    counts as busy as the average guest of its size.
    """

    slack = 0.5
    is_per_host = False

    def __init__(self, state: Assignment, targets: Sequence[BalanceTarget], usable: Mask) -> None:
        super().__init__(state)
        self.targets, table = targets, state.table
        sizes = np.array([100 * target.load.size for target in targets])
        self.counted = usable & (sizes > 0).all(axis=0)
        self._count = max(1, int(self.counted.sum()))
        self._per_unit = np.divide(1, sizes, out=np.zeros_like(sizes), where=self.counted)
        self.amounts = np.array([target.load.low for target in targets])
        low, likely, high = (
            np.array([table.per_host_once_landed(amounts(each.load)) for each in targets])
            for amounts in (lambda load: load.low, _with_unknown_as_usual, lambda load: load.high)
        )
        overhead = np.array([target.load.overhead for target in targets])
        self.levels: Floats = (likely + overhead) * self._per_unit
        # Assume the worst of guests with no samples: idle on the source, busy on the destination.
        self._doubt_below = (likely - low) * self._per_unit
        self._doubt_above = (high - likely) * self._per_unit
        self._thresholds = np.array([target.threshold for target in targets])
        self._weights = np.array([target.weight for target in targets])
        # In the sum of squares: about half a point off a host that is 1.5 points warmer.
        self._least_gain = min(1e-4, max(1e-6, self._thresholds.min() ** 2 / 10))
        self._asked = np.array(  # By Placement class and kind of demand.
            [
                [d.resources.get(c, -np.inf) for d in table.demands]
                for c in state.dimensions.classes
            ],
            float,
        )
        self._update()

    def value(self) -> float:
        return float(self._weights @ np.maximum(self.deviations - self._thresholds - _NOISE, 0))

    def delta(self, guest: Movable, hosts: Indexes) -> Floats:
        falls = self._falls(guest.row, self.levels[:, [guest.source]], hosts, self.levels[:, hosts])
        after = np.sqrt(np.maximum(self.deviations[:, None] ** 2 - falls / self._count, 0))
        over = np.maximum(after - self._thresholds[:, None] - _NOISE, 0)
        change: Floats = self._weights @ over - self.value()
        return change

    def apply(self, guest: Movable, left: int) -> None:
        amounts = self.amounts[:, guest.row]
        self.levels[:, left] -= amounts * self._per_unit[:, left]
        self.levels[:, guest.host] += amounts * self._per_unit[:, guest.host]
        self._update()

    def is_over(self, target: int) -> bool:
        return bool(self.deviations[target] > self._thresholds[target] + _NOISE)

    def gains(self, guest: Movable, hosts: Indexes) -> Floats:
        """How much the move takes off the weighted sums of squares. It is 0 if that is too little,
        if the host is not cooler, or if the move takes another metric over its threshold."""
        urgency, source = self._urgency, [guest.source]
        leaves = self.levels[:, source] - self._doubt_below[:, source]
        meets = self.levels.take(hosts, axis=1) + self._doubt_above.take(hosts, axis=1)
        falls = self._falls(guest.row, leaves, hosts, meets)
        gains = urgency @ falls
        # A large host dilutes a guest, which could pay even on the way to a warmer host.
        useful = (urgency @ meets < urgency @ leaves) & (gains > self._least_gain)
        for at in np.flatnonzero((urgency == 0) & (self._weights > 0)).tolist():
            room = self._count * (self._thresholds[at] ** 2 - self.deviations[at] ** 2)
            useful &= -falls[at] <= room
        found: Floats = gains * (useful & self.counted[hosts])
        return found

    def useful_rows(self) -> Indexes:
        return np.flatnonzero(self.counted[self.state.table.host])

    def best_gains(self, rows: Indexes) -> Floats:
        """What each guest would gain on a cool host with room, were that among the largest."""
        sources, amounts = self.state.table.host[rows], self.amounts.take(rows, axis=1)
        source = (self.levels - self._doubt_below - self._means).take(sources, axis=1)
        cool = np.quantile(self.levels[:, self.counted], _COOL_SHARE, axis=1, method="lower")
        lowest = self._lowest_with_room().take(self.state.table.demand[rows], axis=1)
        has_room = lowest[0] < np.inf
        below = np.minimum(cool[:, None] - self._means, 0)
        below = np.where(has_room & (lowest > cool[:, None]), lowest - self._means, below)
        scales = self._per_unit[:, self.counted]
        off = amounts * self._per_unit.take(sources, axis=1)
        # A destination gains most from the load that takes it just to the mean.
        least, most = amounts * scales.min(axis=1)[:, None], amounts * scales.max(axis=1)[:, None]
        on = np.clip(-below, least, most)
        falls = off * (2 * source - off) - on * (2 * below + on) + (on - off) ** 2 / self._count
        gains = self._urgency @ falls
        found: Floats = gains * (has_room & (gains > self._least_gain))
        return found

    def pursued(self) -> bytes:
        return (self._urgency > 0).tobytes()

    def substitutes(self, guest: Movable) -> Indexes:
        rows = self.state.table.rows_on(guest.source)
        is_busy = (2 * self.amounts[:, rows] >= self.amounts[:, [guest.row]]).all(axis=0)
        return rows[:0] if self.value() else rows[is_busy]

    def _lowest_with_room(self) -> Floats:
        """By target and kind of demand, a level that no host with room for it is under."""
        state, hosts = self.state, np.flatnonzero(self.counted & self.state.open)
        lowest = np.full((len(self.targets), len(state.table.demands)), -np.inf)
        for column, asked in enumerate(self._asked):
            free = state.free[hosts, column]
            if free.min(initial=np.inf) < asked.max(initial=-np.inf):
                order = np.argsort(-free)
                levels = np.insert(self.levels[:, hosts[order]], 0, np.inf, axis=1)
                roomy = np.searchsorted(-free[order], -asked, side="right")
                lowest = np.maximum(lowest, np.minimum.accumulate(levels, axis=1)[:, roomy])
        return lowest

    def _falls(self, row: int, source: Floats, hosts: Indexes, destinations: Floats) -> Floats:
        """How much a move takes off each metric's sum of squares, given the hosts' levels."""
        amounts, means = self.amounts[:, [row]], self._means
        off = amounts * self._per_unit[:, [self.state.table.host[row]]]
        on = amounts * self._per_unit.take(hosts, axis=1)
        falls: Floats = off * (2 * (source - means) - off) - on * (2 * (destinations - means) + on)
        falls += (on - off) ** 2 / self._count  # The mean shifts too.
        return falls

    def _update(self) -> None:
        self._means = self.levels.sum(axis=1, keepdims=True) / self._count
        squares = ((self.levels - self._means) ** 2) @ self.counted
        self.deviations: Floats = np.sqrt(squares / self._count)
        over = self.deviations > self._thresholds + _NOISE
        # How fast the weighted deviations fall with each sum of squares.
        slopes = over * self._weights / np.maximum(self.deviations, _NOISE)
        self._urgency: Floats = slopes / (slopes.max() or math.inf)


def _with_unknown_as_usual(load: Load) -> Floats:
    known = ~load.unknown
    share = load.low[known].sum() / (load.full[known].sum() or math.inf)
    return np.where(known, load.low, min(share, 1.0) * load.high)
