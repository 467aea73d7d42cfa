"""Relieve the hosts that a usual swing of their load would make hot."""

from collections.abc import Iterator

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.guest_table import Floats
from trimtab.load.history import LoadStats
from trimtab.search.goals.overload import Overload
from trimtab.search.goals.threshold import Threshold
from trimtab.search.objective import Goal
from trimtab.search.state import Movable
from trimtab.search.terms.soft_groups import SoftGroups

_MARGIN = 1.6  # Standard deviations of a host's load, with its guests taken to be independent.


class LikelyOverload(Goal):
    """The points by which hosts would be over one threshold after a usual swing.

    It is a later goal: it leaves hot hosts to `Overload`, and uses only destinations that keep the
    margin themselves. A precaution is no reason to harm a soft group.
    """

    makes_room = False

    def __init__(
        self,
        overload: Overload,
        threshold: Threshold,
        stats: LoadStats,
        soft_groups: SoftGroups | None,
    ) -> None:
        super().__init__(overload.state)
        self._soft_groups = soft_groups
        self.overload, self.threshold, self._variance = overload, threshold, stats.variance
        self._name = f"{threshold.limit.dimension} variance"
        self.state.track(self._name, stats.variance)
        self.feared: dict[Movable, float] = {}
        """For each guest that this goal moved, the percentage that its host might have reached."""

    def value(self) -> float:
        return float(self._excess(np.arange(len(self.state.hosts))).sum())

    def delta(self, guest: Movable, hosts: Indexes) -> Floats:
        load, variance = self.threshold.load.low.item(guest.row), self._variance.item(guest.row)
        source = np.array([guest.source])
        relief = self._excess(source, -load, -variance) - self._excess(source)
        return self._excess(hosts, load, variance) - self._excess(hosts) + relief

    def worst_hosts(self) -> list[int]:
        excess = self._excess(np.arange(len(self.state.hosts)))
        at_risk = np.flatnonzero(excess)
        ranked: list[int] = at_risk[np.argsort(-excess[at_risk], kind="stable")].tolist()
        return [host for host in ranked if not self.overload.excess(host)]

    def gains(self, guest: Movable, hosts: Indexes) -> Floats:
        margins = self._margins(hosts, self._variance.item(guest.row))
        is_safe = guest.demand[self.threshold.column] + margins <= self.threshold.free[hosts]
        if self._soft_groups and self._soft_groups.applies_to(guest):
            is_safe &= self._soft_groups.delta(guest, hosts) <= 0
        found: Floats = is_safe.astype(float)
        return found

    def departures(self, host: int) -> Iterator[Movable]:
        """The guest whose going helps most, while the host is at risk."""
        threshold, own = self.threshold, np.array([host])
        rows = self.state.table.rows_on(host)
        rows = rows[threshold.load.low[rows] > 0]
        while len(rows) and (excess := self._excess(own).item()) > 0:
            narrowed = self._margins(own) - self._margins(own, -self._variance[rows])
            gains = (threshold.load.low[rows] + narrowed) / threshold.size[host]
            if gains[best := gains.argmax()] < self.overload.min_gain:
                return
            guest, rows = self.state.movable(rows.item(best)), np.delete(rows, best)
            if guest and not guest.moved:
                yield guest
                if guest.moved:
                    self.feared[guest] = threshold.percent + excess

    def _margins(self, hosts: Indexes, added: Floats | float = 0.0) -> Floats:
        variances = np.maximum(self.state.used(self._name)[hosts] + added, 0)
        margins: Floats = _MARGIN * np.sqrt(variances)
        return margins

    def _excess(self, hosts: Indexes, load: float = 0.0, variance: float = 0.0) -> Floats:
        threshold = self.threshold
        over = np.array([threshold.over[host] for host in hosts.tolist()]) + load
        feared = np.maximum(over + self._margins(hosts, variance), 0) / threshold.sizes[hosts]
        excess: Floats = feared * threshold.counted[hosts]
        return excess
