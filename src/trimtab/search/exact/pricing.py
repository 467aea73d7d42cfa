"""The pricing step of column generation, for one threshold and a count of moves.

Guests of about one size that may go to the same hosts form a class. A class's price is what it
costs, in moves elsewhere, to find room for one of them. Given the prices, this finds each host's
cheapest pattern of departures and arrivals. Loads are counted in cells of a grid.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from trimtab.filters.feasible_hosts import HostSet, Indexes
from trimtab.load.guest_table import Floats
from trimtab.search.goals.overload import Overload
from trimtab.search.state import Movable

CELLS = 1500  # In the largest host.
_SIZES = 40
_FREELY_CHOSEN, _OFFERED = 4, 14  # Of a host's busiest guests.
MOVES_FOR_A_POINT = 50.0  # Of excess, which counts for more than moves.
_NEVER = 1e7
_MOST_CLASSES, _MOST_KINDS = 2500, 300


class HostPattern(NamedTuple):
    """The guests that one host gives up and takes in: a column of the linear program."""

    host: int
    leaving: tuple[Movable, ...]
    arriving: tuple[int, ...]  # Classes.
    cost: float


class PricingProblem:
    """Finds the hosts' best patterns. It must be made, and used, with no move in the state.

    Guests are rounded up, so that its patterns can be made; or else down, for `least_cost`.
    """

    def __init__(self, goal: Overload, *, round_up: bool) -> None:
        self._goal, (threshold,) = goal, goal.thresholds
        self._threshold = threshold
        self.hosts: Indexes = np.flatnonzero(goal.counted)
        self.cell = max(float(threshold.per_host[self.hosts].max()), 1.0) / CELLS
        self.offered = [
            list(itertools.islice(self._busiest(host), _OFFERED)) for host in self.hosts.tolist()
        ]
        loads = np.zeros((len(self.hosts), _OFFERED))
        for at, guests in enumerate(self.offered):
            loads[at, : len(guests)] = [self.load_of(guest) for guest in guests]
        cells = np.minimum((np.ceil if round_up else np.floor)(loads / self.cell), CELLS)
        self.widths = _sizes(cells[cells > 0])
        below = np.searchsorted(self.widths, cells, side="right") - 1
        self._classify(np.searchsorted(self.widths, cells) if round_up else below)
        self._choices = _choices()
        freed = loads @ self._choices.T
        room = np.floor((threshold.free[self.hosts, None] + freed) / self.cell)
        self._room = np.clip(room, 0, CELLS).astype(np.intp)
        sizes = threshold.sizes[self.hosts, None]
        excess = np.maximum(np.array(threshold.over)[self.hosts, None] - freed, 0) / sizes
        slight = (loads < goal.min_gain * sizes) @ self._choices.T > 0
        absent = (loads == 0) @ self._choices.T > 0
        self._costs = self._choices.sum(axis=1) + MOVES_FOR_A_POINT * excess
        self._costs[absent | (slight & (excess > 0))] = _NEVER

    @property
    def is_workable(self) -> bool:
        """Rules can make nearly every guest and host different, and then it is too slow."""
        return 0 < len(self.class_size) <= _MOST_CLASSES and len(self._admits) <= _MOST_KINDS

    def least_cost(self, prices: Floats) -> float:
        """No plan has less than this of moves plus `MOVES_FOR_A_POINT` times its excess.

        This is the Lagrangian bound. What hosts pay for departures, others earn for arrivals, so a
        plan costs the sum of what it costs each host. No host can do better than its best pattern.
        """
        threshold, worth = self._threshold, self.worth_of_room(self.offers(prices)[0])
        total = 0.0
        for host, kind in zip(self.hosts.tolist(), self.kind.tolist(), strict=True):
            guests = [(math.ceil(self.load_of(g) / self.cell), g) for g in self._busiest(host)]
            costs = np.full(1 + sum(cells for cells, _ in guests), np.inf)  # By the cells freed.
            costs[0] = 0.0
            for cells, guest in guests:
                price = prices[self.class_of[guest]] if guest in self.class_of else 0.0
                costs[cells:] = np.minimum(costs[cells:], costs[:-cells] + 1 + price)
            freed = self.cell * np.arange(len(costs))
            room = np.clip((threshold.free[host] + freed) / self.cell + 1e-9, 0, CELLS).astype(
                np.intp
            )
            excess = np.maximum(threshold.over[host] - freed, 0) / threshold.size[host]
            total += float((costs + MOVES_FOR_A_POINT * excess - worth[kind, room]).min())
        return total

    def best_patterns(self, prices: Floats, hosts: list[int]) -> tuple[list[HostPattern], float]:
        """The best pattern of each of these hosts, and what they come to with the prices paid."""
        offers, best_class = self.offers(prices)
        worth = self.worth_of_room(offers)
        departure_prices = np.append(prices, 0.0)[self._class_at] @ self._choices.T
        totals = self._costs + departure_prices - worth[self.kind[:, None], self._room]
        best = totals.argmin(axis=1)
        fillings: dict[tuple[int, int], tuple[int, ...]] = {}
        patterns = []
        for at in hosts:
            kind, room = self.kind.item(at), self._room.item(at, best[at])
            if (kind, room) not in fillings:
                sizes = self._filling(worth[kind], offers[kind], room)
                fillings[kind, room] = tuple(best_class[kind, sizes].tolist())
            leaving = tuple(itertools.compress(self.offered[at], self._choices[best[at]]))
            patterns.append(
                HostPattern(at, leaving, fillings[kind, room], self._costs.item(at, best[at]))
            )
        return patterns, float(totals[hosts, best[hosts]].sum())

    def empty_patterns(self) -> list[HostPattern]:
        return [HostPattern(at, (), (), cost) for at, cost in enumerate(self._costs[:, 0].tolist())]

    def steps_down(self) -> list[tuple[int, int]]:
        """Each class with the next smaller one that may go to the same hosts."""
        order = np.lexsort((-self.class_size, self.class_hosts)).tolist()
        feasible = self.class_hosts.tolist()
        return [
            pair for pair in itertools.pairwise(order) if feasible[pair[0]] == feasible[pair[1]]
        ]

    def offers(self, prices: Floats) -> tuple[Floats, Indexes]:
        """For each kind of host and each size: the best price that it could earn, and the class."""
        offers = np.zeros((self._admits.shape[0], len(self.widths)))
        best_class = np.zeros(offers.shape, dtype=np.intp)
        for size in np.unique(self.class_size).tolist():
            classes = np.flatnonzero(self.class_size == size)
            open_to = self._admits[:, self.class_hosts[classes]] * prices[classes]
            offers[:, size], best_class[:, size] = (
                open_to.max(axis=1),
                classes[open_to.argmax(axis=1)],
            )
        return offers, best_class

    def worth_of_room(self, offers: Floats) -> Floats:
        """For each kind of host, the most that each number of free cells can earn."""
        worth = np.zeros((len(offers), CELLS + 1))
        for size in np.flatnonzero(offers.max(axis=0) > 1e-9).tolist():
            width, price = int(self.widths[size]), offers[:, size, None]
            while width <= CELLS:  # One, two, four of them, and so any number.
                np.maximum(worth[:, width:], worth[:, :-width] + price, out=worth[:, width:])
                width, price = 2 * width, 2 * price
        return worth

    def load_of(self, guest: Movable) -> float:
        return guest.demand.item(self._threshold.column)

    def _busiest(self, host: int) -> Iterator[Movable]:
        """Its guests that have some load and could go elsewhere, the busiest first."""
        guests = (self._goal.state.movable(row) for _, row in self._threshold.ranked(host))
        return (guest for guest in guests if guest and self._goal.bounds.could_go(guest))

    def _filling(self, worth: Floats, offers: Floats, room: int) -> list[int]:
        sizes = []
        while worth[room] > 1e-9:
            fitting = int(np.searchsorted(self.widths, room, side="right"))
            earned = worth[room - self.widths[:fitting]] + offers[:fitting]
            sizes.append(int(np.where(offers[:fitting] > 1e-9, earned, -1).argmax()))
            room -= int(self.widths[sizes[-1]])
        return sizes

    def _classify(self, size_at: Indexes) -> None:
        feasible_sets: dict[HostSet, int] = {}
        classes: dict[tuple[int, int], int] = {}
        self.class_of: dict[Movable, int] = {}
        self._class_at = np.full(size_at.shape, -1)
        for at, guests in enumerate(self.offered):
            for rank, guest in enumerate(guests):
                if size_at[at, rank] < 0:  # Rounded down to nothing.
                    continue
                key = (
                    feasible_sets.setdefault(guest.feasible.hosts, len(feasible_sets)),
                    size_at.item(at, rank),
                )
                number = classes.setdefault(key, len(classes))
                self.class_of[guest] = self._class_at[at, rank] = number
        self.class_hosts, self.class_size = np.reshape(list(classes), (-1, 2)).T.astype(np.intp)
        masks = np.reshape([each.mask[self.hosts] for each in feasible_sets], (-1, len(self.hosts)))
        # Hosts are of one kind if the same guests may come to them.
        self._admits, kinds = np.unique(masks.T, axis=0, return_inverse=True)
        self.kind: Indexes = kinds.reshape(-1)


def _sizes(widths: Floats) -> Indexes:
    """Each guest is rounded to one. They lie closest where most of the load is."""
    if not len(widths):
        return np.ones(1, dtype=np.intp)
    widths = np.sort(widths)
    share = np.cumsum(widths) / widths.sum()
    by_load = widths[np.searchsorted(share, np.linspace(0, 1, _SIZES // 2, endpoint=False)[1:])]
    evenly = widths[-1] * np.linspace(0, 1, _SIZES // 2 + 1)[1:] ** 1.5
    return np.unique(np.ceil(np.concatenate([by_load, evenly]))).astype(np.intp)


def _choices() -> Floats:
    """Any of the busiest few, with the next ones in order or one of them. The first is none."""
    rest = _OFFERED - _FREELY_CHOSEN
    tails = [*np.tri(rest + 1, rest, -1), *np.eye(rest)[1:]]
    heads = itertools.product((0, 1), repeat=_FREELY_CHOSEN)
    return np.array([[*head, *tail] for head in heads for tail in tails])
