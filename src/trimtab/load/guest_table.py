"""Every guest of a snapshot as a row of arrays, so that sums over hosts take one call."""

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from trimtab.filters.feasible_hosts import Indexes, Mask
from trimtab.model.cluster import Cluster
from trimtab.model.demand import Demand
from trimtab.model.snapshot import Instance, Usage

Floats = NDArray[np.float64]
Value = TypeVar("Value")


class GuestTable:
    """The guests as arrays.

    Rows follow `snapshot.instances`, and describe the snapshot: later moves do not show.
    """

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
        self._sort_by_host()
        self._measured: Mapping[str, Floats] | None = None
        self._cache: dict[Hashable, Any] = {}
        self.in_flight: dict[str, int] = {}  # The rows of guests that someone is moving.
        if cluster.in_flight:
            rows = enumerate(self.guests)
            self.in_flight = {each.id: row for row, each in rows if each.id in cluster.in_flight}

    def usage(self, field: str) -> Floats:
        """A field of each guest's `usage`. NaN is unknown."""
        if self._measured is not None:
            return self._measured[field]
        column: Floats = self.cached("usage", self._usages)[Usage.__struct_fields__.index(field)]
        return column

    @cached_property
    def row_of(self) -> dict[str, int]:
        """Each guest's row, by its id."""
        return dict(zip(map(attrgetter("id"), self.guests), range(len(self.guests)), strict=True))

    @cached_property
    def stopped(self) -> Mask:
        return np.array([guest.state == "stopped" for guest in self.guests], dtype=bool)

    def cached(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """What is computed from the guests' load, kept until they are measured again."""
        if key not in self._cache:
            self._cache[key] = compute()
        value: Value = self._cache[key]
        return value

    def lowest_load(self, field: str, seconds: int) -> Floats:
        """A field of each host's `lowest_load`. NaN if it is absent, or of another time."""
        if self._measured is not None:
            return self._measured[f"lowest_{field}"]
        found = (host.record.lowest_load for host in self.cluster.hosts)
        fitting = [getattr(it, field) if it and it.seconds == seconds else None for it in found]
        return np.array(fitting, dtype=float)

    def remeasure(self, columns: Mapping[str, Floats]) -> None:
        """These stand in for the records' fields from now on, which spares a record for each."""
        self._measured = columns
        self._cache.clear()

    def settle(self, guests: Mapping[int, Instance]) -> None:
        """New records for the guests in these rows, which have moved."""
        self.guests = list(self.guests)
        for row, guest in guests.items():
            self.guests[row], self.host[row] = guest, self.cluster.host_named[guest.host].index
        self._sort_by_host()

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

    def _usages(self) -> Floats:
        """All the fields in one pass, which takes a third of the time of a pass for each."""
        shape = len(self.guests), len(Usage.__struct_fields__)
        values = chain.from_iterable(map(astuple, [guest.usage for guest in self.guests]))
        columns: Floats = np.fromiter(values, float, shape[0] * shape[1]).reshape(shape).T.copy()
        return columns

    def _sort_by_host(self) -> None:
        self._by_host = np.argsort(self.host, kind="stable")
        every = np.arange(len(self.cluster.hosts) + 1)
        self._starts = np.searchsorted(self.host[self._by_host], every)

    def _sums(self, hosts: Indexes, values: Floats) -> Floats:
        return np.bincount(hosts, values, len(self.cluster.hosts)).astype(float)
