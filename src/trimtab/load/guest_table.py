"""Every guest of a snapshot as a row of arrays, so that sums over hosts take one call."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from trimtab.filters.feasible_hosts import Indexes, Mask
from trimtab.model.cluster import Cluster
from trimtab.model.custom_metrics import PREFIX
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
        index, count = cluster.guest_index, len(self.guests)
        rows = [index.rows_on.get(host.name, ()) for host in cluster.hosts]
        counts = np.fromiter(map(len, rows), np.intp, len(rows))
        self._by_host = np.fromiter(chain.from_iterable(rows), np.intp, count)
        self._starts = np.concatenate([[0], counts.cumsum()])
        self.host: Indexes = np.empty(count, np.intp)
        self.host[self._by_host] = np.repeat(np.arange(len(rows)), counts)
        if self.guests != index.guests:  # Some have moved for good since the cluster was made.
            self.host[:] = [cluster.host_named[guest.host].index for guest in self.guests]
            self._sort_by_host()
        examples = list(index.first_of_shape.values())
        self.demands = [cluster.demand(self.guests[row]) for row in examples]
        numbers = np.zeros(count, np.intp)
        numbers[examples] = np.arange(len(examples))
        self.demand: Indexes = numbers[np.fromiter(index.like, np.intp, count)]
        self.row_of: Mapping[str, int] = _RowsById(self)
        self._measured: Mapping[str, Floats] | None = None
        self._cache: dict[Hashable, Any] = {}
        # The rows of guests that someone is moving.
        moving = sorted(self.row_of[ident] for ident in cluster.in_flight)
        self.in_flight = {self.guests[row].id: row for row in moving}

    def usage(self, field: str) -> Floats:
        """A field of each guest's `usage`, or a key of its `custom`. NaN is unknown."""
        if self._measured is not None:
            return self._measured[field]
        if field.startswith(PREFIX):
            found = ((guest.usage.custom or {}).get(field) for guest in self.guests)
            return self.cached(("usage", field), lambda: np.array([*found], float))
        return self.cached("usage", self._usages)[field]

    @cached_property
    def stopped(self) -> Mask:
        rows, found = self.cluster.guest_index.unusual_rows, np.zeros(len(self.guests), bool)
        found[[row for row in rows if self.guests[row].state == "stopped"]] = True
        return found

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
        return self._sums(self.hosts_once_landed(), values)

    def hosts_once_landed(self) -> Indexes:
        hosts = self.host.copy()
        for ident, row in self.in_flight.items():
            if host := self.cluster.host_named.get(self.cluster.in_flight[ident].destination or ""):
                hosts[row] = host.index
        return hosts

    def _usages(self) -> dict[str, Floats]:
        """All the fields in one pass, which takes a third of the time of a pass for each."""
        figures = list(chain.from_iterable(map(astuple, [guest.usage for guest in self.guests])))
        fields, count, columns = Usage.__struct_fields__, len(self.guests), {}
        for position, field in enumerate(fields):
            if field == "custom":
                continue
            values = figures[position :: len(fields)]
            if values[:1] == [None] and values.count(None) == count:  # None converts slowly.
                columns[field] = np.full(count, np.nan)
            else:
                columns[field] = np.fromiter(values, float, count)
        return columns

    def _sort_by_host(self) -> None:
        self._by_host = np.argsort(self.host, kind="stable")
        every = np.arange(len(self.cluster.hosts) + 1)
        self._starts = np.searchsorted(self.host[self._by_host], every)

    def _sums(self, hosts: Indexes, values: Floats) -> Floats:
        return np.bincount(hosts, values, len(self.cluster.hosts)).astype(float)


class _RowsById(Mapping[str, int]):
    """Each guest's row, by its id. It is filled one host at a time, since most plans need few."""

    def __init__(self, table: GuestTable) -> None:
        self._table, self._known = table, dict[str, int]()

    def __getitem__(self, ident: str) -> int:
        if ident not in self._known:
            table, cluster = self._table, self._table.cluster
            host = cluster.host_named[cluster.instances[ident].host]
            for row in table.rows_on(host.index).tolist():
                self._known[table.guests[row].id] = row
        return self._known[ident]

    def __iter__(self) -> Iterator[str]:
        return (guest.id for guest in self._table.guests)

    def __len__(self) -> int:
        return len(self._table.guests)
