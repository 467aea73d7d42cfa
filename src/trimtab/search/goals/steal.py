"""Relieve the guests that wait for a CPU, by moving their noisy neighbors."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from trimtab.filters.feasible_hosts import Indexes, Mask
from trimtab.load.guest_table import Floats
from trimtab.load.steal import Contention
from trimtab.model.priority import DEFAULT_PRIORITY, priority_of
from trimtab.search.objective import TOLERANCE, Cost, Goal
from trimtab.search.state import Assignment, Movable


class Steal(Goal):
    """The points of steal over a threshold, summed over the guests that stay on their hosts.

    Each step of priority doubles a guest's weight. The hosts of the `suffering` guests must be
    closed, so no arrival adds to their steal.
    """

    ranks_destinations = False
    makes_room = False
    weighs_ram = True

    def __init__(
        self,
        state: Assignment,
        cost: Cost,
        found: Contention,
        suffering: Mask,
        threshold: float,
        min_gain: float,
    ) -> None:
        super().__init__(state)
        self.cost, self.contention = cost, found
        self.threshold, self.min_gain = threshold, min_gain
        table, self._suffering = state.table, suffering
        self.priority = cache(lambda row: priority_of(table.guests[row]))
        self._tried: set[int] = set()
        hosts = np.unique(table.host[suffering]).tolist()
        self._of_host = {host: self._excess(host, self._gone(host)) for host in hosts}

    def value(self) -> float:
        return math.fsum(self._of_host.values())

    def delta(self, guest: Movable, hosts: Indexes) -> Floats:
        after = self._excess(guest.source, [*self._gone(guest.source), guest.row])
        return np.full(len(hosts), after - self.urgency(guest.source))

    def apply(self, guest: Movable, left: int) -> None:
        if guest.source in self._of_host:
            self._of_host[guest.source] = self._excess(guest.source, self._gone(guest.source))

    def worst_hosts(self) -> list[int]:
        return sorted(filter(self.urgency, self._of_host), key=self.urgency, reverse=True)

    def urgency(self, host: int) -> float:
        return self._of_host.get(host, 0.0)

    def gains(self, guest: Movable, hosts: Indexes) -> None:
        return None

    def departures(self, host: int) -> Iterator[Movable]:
        """First the guest whose leaving most relieves the others."""
        ranked_after, line = None, list[int]()
        while self.urgency(host) and self.state.may_add_move():
            if (gone := self._gone(host)) != ranked_after:
                ranked_after, line = gone, [r for r in self.noisy(host) if r not in self._tried]
            if not line:
                return
            self._tried.add(row := line.pop(0))  # So that pruning cannot make this go round.
            if guest := self.state.movable(row):
                yield guest

    def improvable_hosts(self) -> list[int]:
        """None. A search by `value` alone would move those who suffer, in place of the noisy."""
        return []

    def is_too_slight(self, guest: Movable) -> bool:
        return not self._relief(guest.row)

    def noisy(self, host: int) -> list[int]:
        """The rows of the guests that are still there and whose move would help, the best first."""
        rows = set(self.state.table.rows_on(host).tolist()).difference(self._gone(host))
        gains = {row: gain for row in sorted(rows) if (gain := self._relief(row))}

        def rank(row: int) -> tuple[float, int, float]:
            """Among equal gains, the least important guest, and then the busiest."""
            gain = round(gains[row] / max(self.cost.amounts.item(row), 1.0), 9)
            return -gain, -self.priority(row), -self.contention.amounts.item(row)

        return sorted(gains, key=rank)

    def steal_after(self, host: int, gone: list[int] | None = None) -> dict[int, float]:
        """The steal that is expected for each guest that suffered there and stays, by its row."""
        gone = self._gone(host) if gone is None else gone
        rows, found = self.state.table.rows_on(host), self.contention
        share = found.share_left(host, float(found.amounts[gone].sum())).item()
        staying = (row for row in rows[self._suffering[rows]].tolist() if row not in gone)
        return {row: share * found.steal.item(row) for row in staying}

    def _relief(self, row: int) -> float:
        """What this guest's move does for the others, of those that are at least as important."""
        host, own = self.state.table.host.item(row), self.priority(row)
        others = [each for each in self._gone(host) if each != row]
        before, after = self.steal_after(host, others), self.steal_after(host, [*others, row])
        helped = [r for r in after if self.priority(r) <= own and self._over(r, before[r])]
        if not any(before[r] - after[r] >= max(self.min_gain, TOLERANCE) for r in helped):
            return 0.0
        return sum(self._over(r, before[r]) - self._over(r, after[r]) for r in helped)

    def _gone(self, host: int) -> list[int]:
        return [guest.row for guest in self.state.departures[host]]

    def _excess(self, host: int, gone: list[int]) -> float:
        return sum(self._over(*each) for each in self.steal_after(host, gone).items())

    def _over(self, row: int, steal: float) -> float:
        if steal <= self.threshold + TOLERANCE:
            return 0.0
        return (steal - self.threshold) * 2.0 ** (DEFAULT_PRIORITY - min(self.priority(row), 10))
