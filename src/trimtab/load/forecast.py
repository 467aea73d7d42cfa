"""What the guests' load may be in the next twelve hours.

A forecast is a set of weighted scenarios: the present, and each hour that the profiles hold. A
scenario has the load of all guests at one time, so guests that rose together do so in it.
docs/forecast.md explains it.
"""

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.guest_table import Floats, GuestTable
from trimtab.load.history import LoadStats, load_stats
from trimtab.load.measures import Load
from trimtab.load.profiles import FULL, UNKNOWN, HourlyLoads, hourly_loads

HORIZON = 12  # Hours.
SAMPLES_AN_HOUR = 12  # Excess is counted as if samples were five minutes apart.
DAY, WEEK = 24, 168

_PRESENT_LASTS = 1.0  # Hours.
_HALF_TRUSTED = 6  # A profile with so many hours gets half its weight. The present gets the rest.
# The weight of the coming hours as they were in earlier weeks, beside 1 for any other hour. The
# time of day alone gets none: it foresaw no more, and weights that change each hour cause moves.
_SAME_TIME_OF_WEEK = 3.0
_NOISE = 0.7  # The scale of a host's logistic noise, in standard deviations of the last hour.
_NOISE_WITH_NO_PROFILE = 0.2  # It is this much larger then, since the load may also drift.
_SWING_AT_THE_ENDS = 0.05  # Of an idle or a fully busy guest, beside 0.3 of a half busy one.
_LEAST_NOISE = 0.02  # Points.
_ROWS_AT_ONCE = 4096


class Forecast:
    """One metric's scenarios. The first is the present."""

    def __init__(self, table: GuestTable, load: Load) -> None:
        self._table, self._load = table, load
        past = hourly_loads(table, load.metric) or HourlyLoads.unknown(len(table.guests), 0, 0)
        columns = np.flatnonzero(past.codes.min(axis=0, initial=UNKNOWN) != UNKNOWN)
        self._codes = past.codes if len(columns) == past.codes.shape[1] else past.codes[:, columns]
        self._scale = np.where(table.stopped, 0.0, load.full / FULL)
        self.until = past.until
        self.hours: Indexes = past.since + columns
        """When each scenario but the first began, in hours since 1970."""
        self.weights = scenario_weights(self.until - self.hours)
        """For each scenario, the number of samples that it stands for."""
        stats = load_stats(table, load)
        self.variance = _variance(stats, load, len(columns)) if stats else np.zeros(len(load.low))
        """For each guest, how much it may swing around the load of a scenario."""
        self.has_history = bool(stats or len(columns))

    def of_guests(self, rows: Indexes) -> Floats:
        """By guest and scenario. In an hour with no sample, a guest has its present load."""
        codes, present = self._codes[rows], self._load.low[rows, None]
        loads = np.empty((len(rows), len(self.weights)))
        loads[:, :1] = present
        np.multiply(codes, self._scale[rows, None], out=loads[:, 1:])
        if codes.max(initial=0) == UNKNOWN:
            np.copyto(loads[:, 1:], present, where=codes == UNKNOWN)
        return loads

    def of_hosts(self) -> Floats:
        """By host and scenario, the sum of its guests. One in flight counts where it is going."""
        hosts = self._table.hosts_once_landed()
        order, sums = (
            np.argsort(hosts, kind="stable"),
            np.zeros((len(self._load.size), len(self.weights))),
        )
        for start in range(0, len(order), _ROWS_AT_ONCE):
            rows = order[start : start + _ROWS_AT_ONCE]
            firsts = np.flatnonzero(np.diff(hosts[rows], prepend=-1))
            sums[hosts[rows[firsts]]] += np.add.reduceat(self.of_guests(rows), firsts)
        return sums


def scenario_weights(ages: Indexes) -> Floats:
    """For the present, and then for the hours that began so many hours before the newest ended."""
    weights = np.where(-ages % WEEK < HORIZON, _SAME_TIME_OF_WEEK, 1.0)
    weights *= _trust(len(ages)) * (HORIZON - _PRESENT_LASTS) / max(weights.sum(), 1)
    hours: Floats = np.append(HORIZON - weights.sum(), weights)
    return SAMPLES_AN_HOUR * hours


def expected_excess(over: Floats, variance: Floats, sizes: Floats, weights: Floats) -> Floats:
    """The points by which hosts are expected to be over a threshold, summed over the samples.

    `over` has each host's load above its threshold, with the scenarios as its last axis.
    """
    noise = np.maximum(_NOISE * np.sqrt(np.maximum(variance, 0)), _LEAST_NOISE * sizes)
    scaled = over / noise[..., None]
    # The mean of max(x + noise, 0) is the softplus function. `logaddexp` is several times slower.
    mean = np.exp(scaled.clip(-30, 30))
    mean += 1
    np.maximum(np.log(mean, out=mean), scaled, out=mean)
    excess: Floats = (mean @ weights) * noise / sizes
    return excess


def _trust(hours: int) -> float:
    return hours / (hours + _HALF_TRUSTED)


def _variance(stats: LoadStats, load: Load, hours: int) -> Floats:
    """That of the last hour. A guest that is idle or fully busy has less room to swing."""
    busy = np.minimum(load.low / np.maximum(load.full, 1e-9), 1)
    room = busy * (1 - busy) + _SWING_AT_THE_ENDS
    doubt = 1 + _NOISE_WITH_NO_PROFILE * (1 - _trust(hours))
    variance: Floats = stats.variance * room * (doubt**2 / room.mean())
    return variance
