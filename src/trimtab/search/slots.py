"""The slots for one flavor: how many new guests of it each host has room for."""

import math
from collections.abc import Mapping

import numpy as np

from trimtab.filters.feasible_hosts import Indexes, Mask
from trimtab.load.guest_table import Floats
from trimtab.search.dimensions import GUESTS
from trimtab.search.state import Assignment

_NOISE = 1e-9
_BISECTIONS = 40


class FlavorSlots:
    """It must be made before any move. `recount` keeps it up to date."""

    def __init__(
        self, state: Assignment, resources: Mapping[str, int], suitable: Mask, weight: float = 1.0
    ) -> None:
        """`suitable` has the hosts that would take the flavor if they had room."""
        self._state, self.weight, dimensions = state, weight, state.dimensions
        needs = {name: resources[name] for name in dimensions.classes if resources.get(name)}
        needs[GUESTS] = 1
        self.columns = [dimensions.column[name] for name in needs]
        self.needs: Floats = np.array(list(needs.values()), dtype=float)
        empty = dimensions.capacity[:, self.columns] / self.needs
        self.most: Floats = np.floor(empty.min(axis=1) + _NOISE) * suitable  # On each host.
        for name in resources.keys() - needs.keys():  # No guest holds any, so no move frees any.
            for host in (state.hosts[at] for at in np.flatnonzero(self.most).tolist()):
                free = host.inventories.capacity.get(name, 0) - host.used.get(name, 0)
                self.most[host.index] = min(self.most[host.index], max(free // resources[name], 0))
        self.slots = self.within(state.free, slice(None))
        self.total = self.at_first = float(self.slots.sum())
        self._find_steps()
        self.wanted = self.most_after(math.inf)

    @property
    def missing(self) -> float:
        return max(self.wanted - self.total, 0.0)

    def within(self, free: Floats, hosts: Indexes | slice | int) -> Floats:
        """The slots that these hosts would have with this much room."""
        fitting = np.floor((free[..., self.columns] / self.needs).min(axis=-1) + _NOISE)
        found: Floats = np.minimum(np.maximum(fitting, 0), self.most[hosts])
        return found

    def recount(self, host: int) -> None:
        count = float(self.within(self._state.free[host], host))
        self.total += count - self.slots.item(host)
        self.slots[host] = count

    def shortfall(self, host: int) -> Floats:
        """In each of `columns`, what the host lacks for one more slot."""
        free = self._state.free[host, self.columns]
        lacking: Floats = np.maximum((self.slots[host] + 1) * self.needs - free, 0)
        return lacking

    def moves_for_a_slot(self, host: int) -> float:
        """The fewest further moves for each slot gained, if any guest could go anywhere."""
        steps = slice(self._starts.item(host), self._starts.item(host + 1))
        made, now = len(self._state.departures[host]), self.slots.item(host)
        pairs = zip(self._moves[steps].tolist(), self._slots[steps].tolist(), strict=True)
        prices = (max(moves - made, 1) / (slots - now) for moves, slots in pairs if slots > now)
        return min(prices, default=math.inf)

    def most_after(self, moves: float) -> float:
        """An upper bound on the slots after so many moves."""
        gain = self._gain_at(0.0)[0]
        if moves < math.inf:
            low, high = 0.0, float(self._gains.max(initial=0))
            for _ in range(_BISECTIONS):  # Every price for a move gives a bound (Lagrange).
                price = (low + high) / 2
                profit, made = self._gain_at(price)
                gain = min(gain, profit + price * moves)
                low, high = (price, high) if made > moves else (low, price)
        return min(self.at_first + math.floor(gain + 1e-6), self._all_room)

    def fewest_moves_for(self, slots: float) -> int:
        """A lower bound on the moves after which there are so many slots."""
        gain, moves = slots - self.at_first, 0.0
        low, high = 0.0, float(self._gains.max(initial=0))
        for _ in range(_BISECTIONS if gain > 0 and high else 0):
            price = (low + high) / 2
            profit, made = self._gain_at(price)
            moves = max(moves, (gain - profit) / price)
            low, high = (price, high) if profit + price * made >= gain else (low, price)
        return math.ceil(moves - 1e-3)

    def _gain_at(self, price: float) -> tuple[float, float]:
        """The most that slots less the price of moves can come to, and the moves that it takes."""
        profits = self._gains - price * self._moves
        best = np.zeros(len(self.slots))
        np.maximum.at(best, self._hosts, profits)
        made = np.zeros(len(self.slots))
        chosen = (profits == best[self._hosts]) & (profits > 0)
        made[self._hosts[chosen]] = self._moves[chosen]
        return float(best.sum()), float(made.sum())

    def _find_steps(self) -> None:
        """Where a host's slots would rise, if its largest guests in each dimension left first."""
        state, table = self._state, self._state.table
        hosts = np.sort(table.host)
        first = np.searchsorted(hosts, hosts)
        slots = self.most[hosts] * state.open[hosts] + self.slots[hosts] * ~state.open[hosts]
        pooled = math.inf
        for column, need in zip(self.columns, self.needs, strict=True):
            amounts = self._released(column)
            amounts = amounts[np.lexsort((-amounts, table.host))]
            sums = amounts.cumsum()
            freed = sums - sums[first] + amounts[first]
            slots = np.minimum(slots, np.floor((state.free[hosts, column] + freed) / need + _NOISE))
            room = np.maximum(state.free[:, column], 0)[state.open]
            pooled = min(pooled, np.floor(room.sum() / need + _NOISE))
        self._all_room = float(pooled + self.slots[~state.open].sum())
        moves = np.arange(len(hosts)) - first + 1
        rises = slots > np.maximum(np.where(moves > 1, np.roll(slots, 1), 0), self.slots[hosts])
        self._hosts, self._moves, self._slots = hosts[rises], moves[rises], slots[rises]
        self._gains = self._slots - self.slots[self._hosts]
        self._starts = np.searchsorted(self._hosts, np.arange(len(self.slots) + 1))

    def _released(self, column: int) -> Floats:
        """On a host with no dedicated cores, a pinned guest holds VCPU."""
        dimensions = self._state.dimensions
        name = dimensions.names[column]
        unpinned = self._state.table.column(lambda demand: demand.resources_unpinned.get(name, 0))
        return np.maximum(dimensions.amounts(column), unpinned)
