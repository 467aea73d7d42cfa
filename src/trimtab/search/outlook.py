"""What the guests' last hour says of the next: among equal plans, and ahead of the load."""

import math
from typing import NamedTuple

import numpy as np

from trimtab.filters.reach import Indexes
from trimtab.search.board import Piece
from trimtab.search.census import Census, Floats
from trimtab.search.destinations import Destinations
from trimtab.search.heat import Heat, load_of
from trimtab.search.loads import Load
from trimtab.search.ordering import find_order

_GUESTS_WEIGHED = 4  # For each move: those with the highest peaks that would do.
_EASE = 0.15  # Of the threshold. A host whose peaks are this much lower is e times less at risk.
_MARGIN = 1.6  # Standard deviations of a host's load, with its guests taken to be independent.
_PEAK_IN_DEVIATIONS = 1.6  # How far above the mean the highest of a dozen samples usually is.
_OWN_SHARE = 0.1  # Of a guest's variance. The rest is what is usual for its size.


class Past(NamedTuple):
    """For each guest, in the units of its load."""

    peak: Floats
    deviation: Floats


def past_of(census: Census, load: Load) -> Past | None:
    """None if there is no history, or it shows no change."""
    if load.field is None:
        return None
    peak = np.minimum(census.usage(f"{load.field}_peak") * load.scale, load.full)
    peak = np.fmax(peak, load.high)
    deviation = np.minimum(census.usage(f"{load.field}_deviation") * load.scale, load.full)
    deviation = np.where(np.isnan(deviation), (peak - load.high) / _PEAK_IN_DEVIATIONS, deviation)
    deviation[load.unknown] = 0
    return Past(peak, deviation) if deviation.any() or (peak > load.high).any() else None


class Precaution(NamedTuple):
    """A move off a host that is not hot."""

    piece: Piece
    feared: float  # The percentage that its host might have reached.


class Outlook:
    """While it is in use, every shift on the board must go through it."""

    def __init__(self, heat: Heat, past: Past) -> None:
        self._heat, self._peak = heat, past.peak
        # An hour says little of one guest, so each is also taken to swing as the others do.
        full = heat.goal.load.full
        known = (full > 0) & ~heat.goal.load.unknown
        usual = np.mean((past.deviation[known] / full[known]) ** 2) if known.any() else 0.0
        variance = _OWN_SHARE * past.deviation**2 + (1 - _OWN_SHARE) * usual * full**2
        self._variance = np.where(known, variance, 0)
        self._spare = np.empty(len(heat.hosts))  # Under the threshold, with every guest at peak.
        self._count()

    def steady(self, sequence: list[Piece]) -> list[Piece]:
        """Choose each move's guest and destination again by peaks. The score does not change."""
        heat = self._heat
        layout = heat.layout()
        for piece in sorted(layout, key=lambda piece: -self._peak[piece.row]):
            self._choose_again(piece)
        if not (order := find_order(heat)).stuck:
            return order.sequence
        heat.restore(layout)
        self._count()
        return sequence

    def anticipate(self) -> list[Precaution]:
        """Relieve the hosts that a usual swing would make hot. Legal after all the other moves."""
        heat, found = self._heat, []
        feared = heat.goal.threshold + (np.array(heat.over) + self._margins()) / heat.sizes
        at_risk = np.flatnonzero(heat.goal.counted & (feared > heat.goal.threshold))
        for host in at_risk[np.argsort(-feared[at_risk], kind="stable")].tolist():
            while not heat.is_hot(host) and heat.may_add_move():
                if (excess := self._feared_excess(host)) <= 0 or not (piece := self._shed(host)):
                    break
                found.append(Precaution(piece, heat.goal.threshold + excess / heat.size[host]))
        return found

    def _choose_again(self, piece: Piece) -> None:
        home, was_at = piece.home, piece.at
        rivals = self._rivals(piece)
        self._shift(piece, home)
        best = math.inf, piece, was_at
        for each in (piece, *rivals):
            host = self._destinations.coolest(each, harmless=each is not piece)
            if host is not None and (cost := self._cost(each, host)) < best[0]:
                best = cost, each, host
        self._shift(best[1], best[2])

    def _rivals(self, piece: Piece) -> list[Piece]:
        """Guests that could go in its place, and leave the host just as clear."""
        heat, home = self._heat, piece.home
        if heat.is_hot(home) or heat.arrivals[home] or home not in heat.was_hot:
            return []
        needed = heat.over[home] + load_of(piece)
        rows = [row for load, row in heat.ranked(home) if load >= needed and load > 0]
        rows.sort(key=lambda row: -self._peak[row])
        found = (each for row in rows if (each := heat.piece(row)) and not each.moved)
        return [each for _, each in zip(range(_GUESTS_WEIGHED), found, strict=False)]

    def _nearness(self, row: int | None, hosts: Indexes) -> Floats:
        """How far each host's peaks would be over the threshold, in its standard deviations."""
        if row is None:
            peak, variance = self._heat.limits[hosts].mean() / 4, self._variance.max()
        else:
            peak, variance = self._peak.item(row), self._variance.item(row)
        swing = np.sqrt(self._variances[hosts] + variance)
        nearness: Floats = (peak - self._spare[hosts]) / np.maximum(swing, 1e-9)
        return nearness

    def _cost(self, piece: Piece, host: int) -> float:
        """How much the move adds to the risk of its two hosts."""
        peak = self._peak.item(piece.row)
        return self._added_risk(piece.home, -peak) + self._added_risk(host, peak)

    def _added_risk(self, host: int, peak: float) -> float:
        ease = _EASE * self._heat.limits.item(host) or 1.0
        before, after = (min((p - self._spare.item(host)) / ease, 500) for p in (0, peak))
        return math.exp(after) - math.exp(before)

    def _shed(self, host: int) -> Piece | None:
        """The guest whose going helps most, to a host that stays safe with it."""
        heat = self._heat
        rows = heat.census.rows_on(host)
        left = np.sqrt(np.maximum(self._variances[host] - self._variance[rows], 0))
        gains = heat.goal.load.low[rows] + _MARGIN * (math.sqrt(self._variances[host]) - left)
        order = np.argsort(-gains, kind="stable")
        for gain, row in zip(gains[order].tolist(), rows[order].tolist(), strict=True):
            if not heat.is_worthwhile(gain, host):
                break
            piece = heat.piece(row)
            if piece is None or piece.moved or not load_of(piece):
                continue
            if (found := self._destinations.coolest(piece, harmless=True)) is not None:
                margin = _MARGIN * math.sqrt(self._variances[found] + self._variance[row])
                if load_of(piece) + margin <= heat.spare[found]:
                    self._shift(piece, found)
                    return piece
        return None

    def _margins(self) -> Floats:
        margins: Floats = _MARGIN * np.sqrt(self._variances)
        return margins

    def _feared_excess(self, host: int) -> float:
        return self._heat.over[host] + _MARGIN * math.sqrt(self._variances[host])

    def _count(self) -> None:
        heat = self._heat
        self._spare[:] = heat.limits - heat.census.per_host(self._peak)
        self._variances = heat.census.per_host(self._variance)
        for piece in heat.moved:
            self._carry(piece.row, piece.home, piece.at)
        self._destinations = Destinations(heat, self._nearness)

    def _shift(self, piece: Piece, host: int) -> None:
        self._carry(piece.row, piece.at, host)
        self._heat.shift(piece, host)

    def _carry(self, row: int, source: int, destination: int) -> None:
        self._spare[source] += self._peak[row]
        self._spare[destination] -= self._peak[row]
        self._variances[source] = max(0.0, self._variances[source] - self._variance[row])
        self._variances[destination] += self._variance[row]
