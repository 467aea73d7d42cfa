"""Bring the standard deviation of the hosts' load under a threshold, the best move first."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trimtab.filters.manners import soft_group_harm
from trimtab.filters.reach import Indexes, Mask
from trimtab.search.board import Board, Piece
from trimtab.search.census import Floats
from trimtab.search.effort import Effort
from trimtab.search.loads import Load

_NOISE = 1e-12
_GOOD_ENOUGH = 0.9  # Of what the next guest in line might gain.
_HOSTS_FOR_EACH_GUEST_WEIGHED = 25  # Before the guests are ranked again.
_COOL_SHARE = 0.02  # Of the hosts: what a guest is hoped to find, until it has looked.


class Aim(NamedTuple):
    load: Load
    threshold: float  # Of the standard deviation, with a full host at 1.
    weight: float


class Spread:
    """Arrays have a row for each aim. Loads are fractions of a host."""

    def __init__(
        self, board: Board, aims: Sequence[Aim], usable: Mask, *, mind_soft_groups: bool = True
    ) -> None:
        self.board, self.aims, self._mind_soft_groups = board, aims, mind_soft_groups
        census, sizes = board.census, np.array([100 * aim.load.size for aim in aims])
        self.counted = usable & (sizes > 0).all(axis=0)
        self._count = max(1, int(self.counted.sum()))
        self._per_unit = np.divide(1, sizes, out=np.zeros_like(sizes), where=self.counted)
        self.amounts = np.array([aim.load.low for aim in aims])
        low, likely, high = (
            np.array([census.per_host_once_landed(amounts(aim.load)) for aim in aims])
            for amounts in (lambda load: load.low, _with_unknown_as_usual, lambda load: load.high)
        )
        self.levels: Floats = likely * self._per_unit
        # A move must pay even if unmeasured guests idle on its source and race on its destination.
        self._doubt_below = (likely - low) * self._per_unit
        self._doubt_above = (high - likely) * self._per_unit
        self.measured = ~np.any([aim.load.unknown for aim in aims], axis=0)
        self._thresholds = np.array([aim.threshold for aim in aims])
        self._weights = np.array([aim.weight for aim in aims])
        # In the sum of squares: about half a point off a host that is 1.5 points warmer.
        self.least_gain = min(1e-4, max(1e-6, self._thresholds.min() ** 2 / 10))
        self._take_stock()

    def even_out(self, effort: Effort) -> bool:
        """The board's moves are legal in the order of choosing. False if time ran out."""
        census = self.board.census
        rows = np.flatnonzero(self.measured & self.counted[census.host])
        found = np.full(len(rows), np.inf)  # What each guest gained when it last looked.
        batch, looked_at = 1 + self._count // _HOSTS_FOR_EACH_GUEST_WEIGHED, 0
        while (pursued := self._urgency > 0).any():
            if effort.expired():
                return False
            promise = np.minimum(self._hopes(rows), found)
            if not len(line := _largest(promise, batch + 1, self.least_gain)):
                if looked_at == len(self.board.moved):
                    break
                looked_at, found[found >= 0] = len(self.board.moved), np.inf
                continue
            bar = _GOOD_ENOUGH * promise[line[batch]] if len(line) > batch else 0.0
            for at in line[:batch].tolist():
                found[at] = self._try(int(rows[at]), bar)
                if (pursued != (self._urgency > 0)).any():
                    found[found >= 0] = np.inf
                    break
        return True

    def gains(self, row: int, hosts: Indexes) -> Floats:
        """How much the move to each host takes off the weighted sums of squares; 0 if unwise."""
        home = [self.board.census.host[row]]
        amounts, urgency = self.amounts[:, [row]], self._urgency
        source = self.levels[:, home] - self._doubt_below[:, home] - self._means
        targets = self.levels[:, hosts] + self._doubt_above[:, hosts] - self._means
        off, on = amounts * self._per_unit[:, home], amounts * self._per_unit[:, hosts]
        falls = off * (2 * source - off) - on * (2 * targets + on) + (on - off) ** 2 / self._count
        # A large host dilutes a guest, which could pay even on the way to a warmer host.
        wise = urgency @ targets < urgency @ source
        for aim in np.flatnonzero(urgency == 0).tolist():
            slack = self._count * (self._thresholds[aim] ** 2 - self.deviations[aim] ** 2)
            wise &= (-falls[aim] <= slack) | (self._weights[aim] == 0)
        gains: Floats = (urgency @ falls) * wise
        return gains

    def is_over(self, aim: int) -> bool:
        return bool(self.deviations[aim] > self._thresholds[aim] + _NOISE)

    def _try(self, row: int, bar: float) -> float:
        """Move the guest if it gains that much. Returns its gain, or -1 if it cannot move again."""
        if (piece := self.board.piece(row)) is None:
            return -1.0
        gain, host = self._best_move(piece)
        if host is None or gain < bar:
            return gain
        for at, sign in ((piece.home, -1), (host, 1)):
            self.levels[:, at] += sign * self.amounts[:, row] * self._per_unit[:, at]
        self.board.shift(piece, host)
        self._take_stock()
        return -1.0

    def _best_move(self, piece: Piece) -> tuple[float, int | None]:
        board = self.board
        hosts = board.candidates(piece)
        warmth = self._urgency @ self.levels
        hosts = hosts[warmth[hosts] < warmth[piece.home]]
        gains = self.gains(piece.row, hosts)
        useful = (gains > self.least_gain) & self.counted[hosts]
        hosts, gains = hosts[useful], gains[useful]
        if len(hosts) and not (board.room[hosts[gains.argmax()]] >= piece.needs).all():
            gains = gains[fits := (board.room[hosts] >= piece.needs).all(axis=1)]
            hosts = hosts[fits]
        for host in board.accepting(piece, hosts, -gains):
            harms = self._mind_soft_groups and soft_group_harm(piece.request, board.hosts[host]) > 0
            if not harms and (board.room[host] >= piece.needs).all():
                return float(gains[hosts == host][0]), host
        return 0.0, None

    def _hopes(self, rows: Indexes) -> Floats:
        """What each guest would gain on one of the coolest hosts, were it among the largest."""
        homes, amounts = self.board.census.host[rows], self.amounts[:, rows]
        source = (self.levels - self._doubt_below - self._means)[:, homes]
        cool = np.quantile(self.levels[:, self.counted], _COOL_SHARE, axis=1, method="lower")
        below = np.minimum(cool[:, None] - self._means, 0)
        scales = self._per_unit[:, self.counted]
        off = amounts * self._per_unit[:, homes]
        # A destination gains most from the load that takes it just to the mean.
        on = np.clip(
            -below, amounts * scales.min(axis=1)[:, None], amounts * scales.max(axis=1)[:, None]
        )
        falls = off * (2 * source - off) - on * (2 * below + on) + (on - off) ** 2 / self._count
        hopes: Floats = self._urgency @ falls
        return hopes

    def _take_stock(self) -> None:
        self._means = self.levels.sum(axis=1, keepdims=True) / self._count
        squares = ((self.levels - self._means) ** 2) @ self.counted
        self.deviations: Floats = np.sqrt(squares / self._count)
        over = self.deviations > self._thresholds + _NOISE
        # How fast the weighted deviations fall with each sum of squares.
        slopes = over * self._weights / np.maximum(self.deviations, _NOISE)
        self._urgency: Floats = slopes / (slopes.max() or math.inf)


def _with_unknown_as_usual(load: Load) -> Floats:
    """An unmeasured guest is taken to be as busy, for its size, as the measured ones."""
    known = ~load.unknown
    share = load.low[known].sum() / (load.full[known].sum() or math.inf)
    return np.where(known, load.low, min(share, 1.0) * load.high)


def _largest(values: Floats, count: int, above: float) -> Indexes:
    """Their positions, the largest first."""
    found = np.flatnonzero(values > above)
    if len(found) > count:
        found = np.sort(found[np.argpartition(-values[found], count)[:count]])
    return found[np.argsort(-values[found], kind="stable")]
