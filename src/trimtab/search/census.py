"""Every guest of a snapshot as a row of arrays, so that sums over hosts take one call."""

from collections.abc import Callable
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from trimtab.filters.reach import Indexes
from trimtab.model.cluster import Cluster
from trimtab.model.demand import Demand

Floats = NDArray[np.float64]


class Census:
    """Rows follow `snapshot.instances`, and describe the snapshot: later moves do not show."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.guests = cluster, cluster.snapshot.instances
        count = len(self.guests)
        index_of = {host.name: host.index for host in cluster.hosts}
        hosts = map(index_of.__getitem__, map(attrgetter("host"), self.guests))
        self.host: Indexes = np.fromiter(hosts, np.intp, count)
        first: dict[object, int] = {}
        shapes = map(attrgetter("flavor", "image", "volume_backed"), self.guests)
        like = np.fromiter(map(first.setdefault, shapes, range(count)), np.intp, count)
        examples = list(first.values())
        self.demands = [cluster.demand(self.guests[row]) for row in examples]
        numbers = np.zeros(count, np.intp)
        numbers[examples] = np.arange(len(examples))
        self.demand: Indexes = numbers[like]
        self._by_host = np.argsort(self.host, kind="stable")
        self._starts = np.searchsorted(self.host[self._by_host], np.arange(len(index_of) + 1))
        self.in_flight: dict[str, int] = {}  # The rows of guests that someone is moving.
        if cluster.in_flight:
            rows = enumerate(self.guests)
            self.in_flight = {each.id: row for row, each in rows if each.id in cluster.in_flight}

    def rows_on(self, host: int) -> Indexes:
        return self._by_host[self._starts[host] : self._starts[host + 1]]

    def column(self, of_demand: Callable[[Demand], float]) -> Floats:
        """For each guest, a figure that its flavor and image decide."""
        return np.array([of_demand(demand) for demand in self.demands], dtype=float)[self.demand]

    def per_host(self, values: Floats) -> Floats:
        """A guest in flight counts on both its hosts."""
        totals = self._sums(self.host, values)
        for ident, row in self.in_flight.items():
            migration = self.cluster.in_flight[ident]
            for name in {migration.source, migration.destination} - {self.guests[row].host}:
                if host := self.cluster.host_named.get(name or ""):
                    totals[host.index] += values[row]
        return totals

    def per_host_once_landed(self, values: Floats) -> Floats:
        """A guest in flight counts where it is going, if that is known."""
        hosts = self.host.copy()
        for ident, row in self.in_flight.items():
            if host := self.cluster.host_named.get(self.cluster.in_flight[ident].destination or ""):
                hosts[row] = host.index
        return self._sums(hosts, values)

    def _sums(self, hosts: Indexes, values: Floats) -> Floats:
        return np.bincount(hosts, values, len(self.cluster.hosts)).astype(float)
