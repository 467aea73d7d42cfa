"""Draw a host to make room on, for a random ejection chain."""

from functools import cached_property
from random import Random

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.search.state import Assignment, Movable

HOSTS_WEIGHED = 12  # For each guest that needs room made.
MOST_EVICTIONS = 10  # From one host.


class HostSampler:
    """Chooses among hosts by their room in one dimension, with some chance."""

    def __init__(self, state: Assignment, rng: Random) -> None:
        self._state, self._rng, self._noise_seed = state, rng, rng.getrandbits(64)
        self._by_size: dict[tuple[int, int], list[tuple[float, int]]] = {}

    def choose(self, guest: Movable, hosts: Indexes, column: int) -> int | None:
        """Of a few hosts with much room, the one that seems to need fewest evictions."""
        state = self._state
        if not len(hosts):
            return None
        state.work += 4
        size, free = guest.demand.item(column), state.free[:, column]
        gap = max(float(free[hosts].max()), free.item(guest.source) + size)
        if len(hosts) > HOSTS_WEIGHED:
            promise = free[hosts] + size * self._noise.random(len(hosts))
            hosts = hosts[np.argpartition(-promise, HOSTS_WEIGHED)[:HOSTS_WEIGHED]]
        evictions, host = min(
            (self._evictions(host, column, size - free.item(host), gap) + self._rng.random(), host)
            for host in sorted(hosts.tolist())
        )
        return int(host) if evictions <= MOST_EVICTIONS + 1 else None

    def _evictions(self, host: int, column: int, lacking: float, gap: float) -> float:
        """About how many more moves it takes to free this much, with guests that fit the gap."""
        state = self._state
        if (host, column) not in self._by_size:
            rows = state.table.rows_on(host)
            sizes = state.dimensions.amounts(column)[rows].tolist()
            self._by_size[host, column] = sorted(zip(sizes, rows.tolist(), strict=True))[::-1]
        arrived = (other.demand.item(column) for other in state.arrivals[host])
        lacking -= sum(size for size in arrived if size <= gap)
        gone, count = {other.row for other in state.departures[host]}, 0
        for size, row in self._by_size[host, column]:
            if lacking <= 0:
                break
            if size <= gap and row not in gone:
                lacking, count = lacking - size, count + 1
        return count if lacking <= 0 else np.inf

    @cached_property
    def _noise(self) -> "np.random.Generator":
        """Most plans need none, and numpy.random is slow to import."""
        return np.random.default_rng(self._noise_seed)
