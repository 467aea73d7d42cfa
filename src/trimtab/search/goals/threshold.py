"""One metric's threshold, and how far each host is over it as guests move."""

import numpy as np

from trimtab.filters.feasible_hosts import Mask
from trimtab.search.constraints import NOISE, Limit
from trimtab.search.state import Assignment

NEAR = 0.9  # Of a threshold. From this mean load on, little room is left to move a guest into.
OFTEN = 0.05  # Of the time. A cloud that is near a threshold so often needs more capacity.


class Threshold:
    """A `Limit` that the `counted` hosts are to be brought under.

    On a source, a guest with no samples counts as idle. A guest in flight counts where it lands.
    """

    def __init__(self, state: Assignment, limit: Limit, counted: Mask) -> None:
        self.limit, self.load, self.percent = limit, limit.load, limit.percent
        self.column = state.dimensions.column[limit.dimension]
        self.free = state.free[:, self.column]  # What each host can still take.
        self.per_host = limit.per_host
        self.sizes = np.maximum(self.load.size, 1e-9)
        self.counted = counted & (self.load.size > 0)
        levels = state.table.per_host_once_landed(self.load.low)
        self.before = self.load.percents(levels)  # In percent.
        total = (levels + self.load.overhead)[self.counted].sum()
        self.mean = float(total / max(self.sizes[self.counted].sum(), 1e-9))
        self.coolest = float(self.before.min(where=self.counted, initial=self.mean))
        self.hot_at_first = self.counted & (levels > self.per_host)
        # Plain lists, since the search reads them one number at a time.
        self.over: list[float] = (levels - self.per_host).tolist()
        self.size: list[float] = self.sizes.tolist()
        self._counts: list[bool] = self.counted.tolist()
        self._table = state.table
        self._ranked: dict[int, list[tuple[float, int]]] = {}

    @property
    def label(self) -> str:
        return f"{self.percent:g}% {self.load.label}"

    def excess(self, host: int, added: float = 0.0) -> float:
        """The points by which the host is over the threshold, or would be with more load."""
        over = self.over[host] + added
        return over / self.size[host] if over > 0 and self._counts[host] else 0.0

    def percent_of(self, host: int) -> float:
        return self.percent + NOISE + self.over[host] / self.size[host]

    def points(self, row: int, host: int) -> float:
        """The load of the guest in this row, in points of the host."""
        return self.load.low.item(row) / self.size[host]

    def ranked(self, host: int) -> list[tuple[float, int]]:
        """The load and row of each guest that has some load and that source, the busiest first."""
        if host not in self._ranked:
            rows = self._table.rows_on(host)
            rows = rows[np.argsort(-self.load.low[rows], kind="stable")]
            pairs = zip(self.load.low[rows].tolist(), rows.tolist(), strict=True)
            self._ranked[host] = [pair for pair in pairs if pair[0] > 0]
        return self._ranked[host]
