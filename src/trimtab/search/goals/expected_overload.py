"""Lower the overload that is forecast, by the moves that save more than they cost."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.forecast import HORIZON, Forecast, expected_excess
from trimtab.load.guest_table import Floats
from trimtab.load.profile_statistics import estimated_peaks
from trimtab.search.goals.overload import Overload
from trimtab.search.goals.threshold import NEAR, OFTEN, Threshold
from trimtab.search.objective import TOLERANCE, Goal
from trimtab.search.state import Assignment, Movable
from trimtab.search.terms.soft_groups import SoftGroups

# A guest is weighed on this many of the safest hosts, or on more if there are few scenarios.
_LEAST_HOSTS, _SCENARIOS_WEIGHED = 32, 4096


class HostForecast:
    """One threshold's forecast for each host, as guests move."""

    def __init__(self, state: Assignment, threshold: Threshold, forecast: Forecast) -> None:
        self.threshold, self.forecast = threshold, forecast
        self.over_at_first = forecast.of_hosts(forecast.means) - threshold.per_host[:, None]
        cloud = threshold.counted @ self.over_at_first[:, 1:]
        room = (1 - NEAR) * threshold.percent * (threshold.counted @ threshold.sizes)
        self.full_hours = int((cloud > -room).sum())
        """In how many past hours the hosts' mean load was near the threshold."""
        self.fullness = min(self.full_hours / (OFTEN * max(len(cloud), 1)), 1)
        """From 0 to 1, at which the cloud needs more capacity."""
        # A full cloud has no room for every possible peak, so it provides for the likely ones.
        self._peaks = estimated_peaks(forecast.means, caution=1 - self.fullness)
        self.variance_at_first = state.table.per_host_once_landed(forecast.variance)
        self._over = forecast.of_hosts(self._peaks) - threshold.per_host[:, None]
        self._variance = self.variance_at_first.copy()
        self.excess, self.highest = np.zeros((2, len(state.hosts)))
        """For each host: its expected excess, and the points over the threshold at its worst."""
        self._parts = np.zeros((len(state.hosts), 2))
        self._update(np.arange(len(state.hosts)))
        self.excess_at_first = self.excess.copy()

    def changes(self, rows: Indexes, hosts: Indexes, sign: int) -> Floats:
        """By guest and host, the change in its excess's two parts if it came (1) or went (-1)."""
        forecast, threshold = self.forecast, self.threshold
        over = self._over[hosts] + sign * forecast.of_guests(rows, self._peaks)[:, None]
        variance = self._variance[hosts] + sign * forecast.variance[rows, None]
        after = expected_excess(over, variance, threshold.sizes[hosts], forecast.weights)
        return after * threshold.counted[hosts, None] - self._parts[hosts]

    def saving(self, guest: Movable) -> float:
        """What the move of this guest saves in this metric, in the usual horizon."""
        row, source, host = np.array([[guest.row], [guest.source], [guest.host]])
        return float((self.changes(row, source, 1) + self.changes(row, host, -1)).sum())

    def move(self, row: int, left: int, host: int) -> None:
        hosts, signs = np.array([left, host]), np.array([-1.0, 1.0])
        self._over[hosts] += signs[:, None] * self.forecast.of_guests(np.array([row]), self._peaks)
        self._variance[hosts] += signs * self.forecast.variance[row]
        self._update(hosts)

    def _update(self, hosts: Indexes) -> None:
        over, variance, sizes = (
            self._over[hosts],
            self._variance[hosts],
            self.threshold.sizes[hosts],
        )
        excess = expected_excess(over, variance, sizes, self.forecast.weights)
        self._parts[hosts] = excess * self.threshold.counted[hosts, None]
        self.excess[hosts] = self._parts[hosts].sum(axis=1)
        self.highest[hosts] = (over.max(axis=1) + 2 * np.sqrt(np.maximum(variance, 0))) / sizes


class ExpectedOverload(Goal):
    """The excess that is expected in the next hours, summed over hosts and metrics.

    A guest moves only if that saves more than its entry of `prices`, within its own horizon. A
    host that is not hot yet is no reason to harm a soft group.
    """

    makes_room = False
    slack = 0.95

    def __init__(
        self,
        overload: Overload,
        metrics: Sequence[HostForecast],
        prices: Floats,
        soft_groups: SoftGroups | None,
    ) -> None:
        """There is one forecast for each of the thresholds of `overload`."""
        super().__init__(overload.state)
        self.overload, self.prices, self._soft_groups = overload, prices, soft_groups
        self.metrics, forecasts = metrics, [each.forecast for each in metrics]
        scenarios = sum(len(each.weights) for each in forecasts)
        self._most_hosts = max(_LEAST_HOSTS, _SCENARIOS_WEIGHED // scenarios)
        self.horizons = np.min([each.horizons for each in forecasts], axis=0)
        self._stretch = self.horizons / HORIZON
        # A host with less excess than this cannot repay the move of any guest.
        self._least_price = float((prices / self._stretch).min(initial=np.inf)) + TOLERANCE
        self._has_left = np.zeros(len(prices), bool)

    def value(self) -> float:
        return float(sum(each.excess.sum() for each in self.metrics))

    def delta(self, guest: Movable, hosts: Indexes) -> Floats:
        row = np.array([guest.row])
        parts = self._parts(row, hosts, 1) + self._parts(row, [guest.source], -1)
        delta: Floats = parts[0].sum(axis=1)
        return delta

    def apply(self, guest: Movable, left: int) -> None:
        for each in self.metrics:
            each.move(guest.row, left, guest.host)

    def urgency(self, host: int) -> float:
        excess = sum(each.excess.item(host) for each in self.metrics)
        return excess if excess > self._least_price else 0.0

    def worst_hosts(self) -> list[int]:
        excess = np.sum([each.excess for each in self.metrics], axis=0)
        at_risk = np.flatnonzero(excess > self._least_price)
        ranked: list[int] = at_risk[np.argsort(-excess[at_risk], kind="stable")].tolist()
        return ranked

    def improvable_hosts(self) -> list[int]:
        """A forecast is too rough to be worth a longer search."""
        return []

    def gains(self, guest: Movable, hosts: Indexes) -> Floats:
        gains, allowed = np.zeros(len(hosts)), np.arange(len(hosts))
        groups = self._soft_groups
        if groups and groups.applies_to(guest) and not self.overload.excess(guest.source):
            allowed = allowed[groups.delta(guest, hosts) <= 0]
        weighed = allowed[self._safest(hosts[allowed])]
        savings = -self._of_a_move(guest, guest.source, hosts[weighed])
        gains[weighed] = savings - self.prices[guest.row] - TOLERANCE
        return gains

    def departures(self, host: int) -> Iterator[Movable]:
        """The guests whose moves promise to repay their price, the most profitable first."""
        rows = self.state.table.rows_on(host)
        # With different horizons, two guests could otherwise take turns for ever.
        rows = rows[~self._has_left[rows]]
        while self.urgency(host):
            for row, guest in self._best_first(host, rows):
                rows = rows[rows != row]
                if guest:
                    yield guest
                    if guest.moved:
                        self._has_left[row] = True
                        break
            else:
                return

    def saving(self, guest: Movable) -> float:
        """The excess that it would add within its horizon, had it stayed while the others moved."""
        return float(self._of_a_move(guest, guest.host, [guest.source]).item())

    def is_needless(self, guest: Movable) -> bool:
        return self.saving(guest) <= self.prices.item(guest.row)

    def _best_first(self, host: int, rows: Indexes) -> Iterator[tuple[int, Movable | None]]:
        """By the profit on the hosts that the rules allow. A row with none comes with no guest."""
        state, weighed = self.state, set()
        queue = self._profitable(host, rows)
        while queue:
            _, row = heappop(queue)
            guest = state.movable(row)
            if guest is None or row in weighed or not queue:
                yield row, guest
                continue
            weighed.add(row)
            hosts = state.with_room(guest, state.candidates(guest))
            if len(hosts) and (profit := self.gains(guest, hosts).max()) > 0:
                heappush(queue, (-profit, row))
            else:
                yield row, None

    def _profitable(self, host: int, rows: Indexes) -> list[tuple[float, int]]:
        """Pairs of a negated profit and a row, sorted. The rules may allow less profit."""
        profits = -self._changes(rows, [host], -1)[:, 0] - self.prices[rows]
        rows, profits = rows[profits > TOLERANCE], profits[profits > TOLERANCE]
        if not len(rows):
            return []
        fits = self.state.open[None, :]
        for each in self.overload.thresholds:
            fits = fits & (each.free >= each.load.high[rows, None])
        fits[:, host] = False
        if not len(hosts := np.flatnonzero(fits.any(axis=0))):
            return []
        hosts = hosts[self._safest(hosts)]
        added = self._changes(rows, hosts, 1)
        profits -= added.min(axis=1, where=fits[:, hosts], initial=np.inf)
        repays = profits > TOLERANCE
        return sorted(zip((-profits[repays]).tolist(), rows[repays].tolist(), strict=True))

    def _safest(self, hosts: Indexes) -> Indexes:
        """The positions of those of the hosts that are worth weighing."""
        if len(hosts) <= self._most_hosts:
            return np.arange(len(hosts))
        highest = np.max([each.highest[hosts] for each in self.metrics], axis=0)
        return np.argpartition(highest, self._most_hosts)[: self._most_hosts]

    def _of_a_move(self, guest: Movable, left: int, hosts: Indexes | list[int]) -> Floats:
        row = np.array([guest.row])
        return (self._changes(row, hosts, 1) + self._changes(row, [left], -1)).ravel()

    def _changes(self, rows: Indexes, hosts: Indexes | list[int], sign: int) -> Floats:
        """Within each guest's horizon. A longer horizon does not make the present last longer."""
        parts = self._parts(rows, hosts, sign)
        changes: Floats = parts[..., 0] + self._stretch[rows, None] * parts[..., 1]
        return changes

    def _parts(self, rows: Indexes, hosts: Indexes | list[int], sign: int) -> Floats:
        first, *others = (each.changes(rows, np.asarray(hosts), sign) for each in self.metrics)
        return sum(others, first)
