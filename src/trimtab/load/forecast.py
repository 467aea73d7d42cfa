"""What the guests' load may be in the next twelve hours.

A forecast is a set of weighted scenarios: the present, and each hour that the profiles hold. A
scenario has the load of all guests at one time, so guests that rose together do so in it.
docs/forecast.md explains it.
"""

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.guest_table import Floats, GuestTable
from trimtab.load.history import OWN_SHARE, LoadStats, load_stats
from trimtab.load.measures import Load
from trimtab.load.profile_statistics import batches, hourly_changes, root_mean_squares
from trimtab.load.profiles import FULL, UNKNOWN, Codes, HourlyLoads, hourly_loads

HORIZON = 12  # Hours.
SAMPLES_AN_HOUR = 12  # Excess is counted as if samples were five minutes apart.
DAY, WEEK = 24, 168

_PRESENT_LASTS = 1.4  # Hours.
_HALF_TRUSTED = 5  # A profile with so many hours gets half its weight. The present gets the rest.
# The weight of the coming hours as they were in earlier weeks, beside 1 for any other hour. The
# time of day alone gets none: it foresaw no more, and weights that change each hour cause moves.
_SAME_TIME_OF_WEEK = 3.0
# A load that has just ended often returns, so the last hours stand for so much of the horizon.
_RECENT_LASTS, _RECENT_HALF_LIFE = 1.15, 1.2  # Hours.
# A guest with less load than this seldom has to move again, so its move pays for longer.
_QUIET = 1.2  # Points of an average host.
_LONGEST_HORIZON = 36  # Hours.
# The scale of a host's logistic noise, in standard deviations. The past hours differ from each
# other already, and more noise would hide the small excess that they show again and again.
_NOISE = 0.26
_NOISE_OF_THE_PRESENT = 4.0  # Times as much, since this one scenario stands for any change.
# How far the profiles say how much guests usually swing. In the last hour alone, one surge would
# look like noise on every host, and cause moves that save nothing.
_USUAL_BY_PROFILES = 0.8
_OWN_PROFILE = 0.3  # How far a guest's own profile says whether it swings more than others.
_RISE_WHEN_IDLE, _LEAST_RISE = 0.15, 0.02  # Beside about 0.35 for a half busy guest.
_LEAST_NOISE = 0.02  # Points.


class Forecast:
    """One metric's scenarios. The first is the present."""

    def __init__(self, table: GuestTable, load: Load) -> None:
        self._table, self._load = table, load
        past = hourly_loads(table, load.metric) or HourlyLoads.unknown(len(table.guests), 0, 0)
        columns = np.flatnonzero(past.codes.min(axis=0, initial=UNKNOWN) != UNKNOWN)
        self.means = past.codes if len(columns) == past.codes.shape[1] else past.codes[:, columns]
        """By guest and past hour, the code of its mean load."""
        self._scale = np.where(table.stopped, 0.0, load.full / FULL)
        self.until = past.until
        self.hours: Indexes = past.since + columns
        """When each scenario but the first began, in hours since 1970."""
        self.weights = scenario_weights(self.until - self.hours)
        """For each scenario, the number of samples that it stands for."""
        stats = load_stats(table, load)
        self.variance = _variance(stats, load, self.means) if stats else np.zeros(len(load.low))
        """For each guest, how much it may swing around the load of a scenario."""
        host_size = load.size.sum() / max(np.count_nonzero(load.size), 1) or 1.0
        self.horizons = _horizons(self.means, self._scale / host_size)
        """For each guest, the hours within which its move must repay its cost."""
        self.has_history = bool(stats) or len(columns) > 1  # One hour may hold a single sample.

    def of_guests(self, rows: Indexes, hours: Codes) -> Floats:
        """By guest and scenario. In an hour with no sample, a guest has its present load.

        `hours` is `means`, or the peaks that are estimated from them.
        """
        codes, present = hours[rows], self._load.low[rows, None]
        loads = np.empty((len(rows), len(self.weights)))
        loads[:, :1] = present
        np.multiply(codes, self._scale[rows, None], out=loads[:, 1:])
        if codes.max(initial=0) == UNKNOWN:
            np.copyto(loads[:, 1:], present, where=codes == UNKNOWN)
        return loads

    def of_hosts(self, hours: Codes) -> Floats:
        """By host and scenario, the sum of its guests. One in flight counts where it is going."""
        hosts = self._table.hosts_once_landed()
        order, sums = (
            np.argsort(hosts, kind="stable"),
            np.zeros((len(self._load.size), len(self.weights))),
        )
        for batch in batches(len(order)):
            rows = order[batch]
            firsts = np.flatnonzero(np.diff(hosts[rows], prepend=-1))
            sums[hosts[rows[firsts]]] += np.add.reduceat(self.of_guests(rows, hours), firsts)
        return sums


def scenario_weights(ages: Indexes) -> Floats:
    """For the present, and then for the hours that began so many hours before the newest ended."""
    weights = np.where(-ages % WEEK < HORIZON, _SAME_TIME_OF_WEEK, 1.0)
    rate = 0.5 ** (1 / _RECENT_HALF_LIFE)
    recent = _RECENT_LASTS * (1 - rate) * rate ** (ages - 1.0)
    weights *= (HORIZON - _PRESENT_LASTS - recent.sum()) / max(weights.sum(), 1)
    weights = _trust(len(ages)) * (weights + recent)
    hours: Floats = np.append(HORIZON - weights.sum(), weights)
    return SAMPLES_AN_HOUR * hours


def expected_excess(over: Floats, variance: Floats, sizes: Floats, weights: Floats) -> Floats:
    """The points by which hosts are expected to be over a threshold, summed over the samples.

    `over` has each host's load above its threshold, with the scenarios as its last axis. The
    result's last axis has two parts: that of the present, and that of the past hours.
    """
    noise = np.maximum(_NOISE * np.sqrt(np.maximum(variance, 0)), _LEAST_NOISE * sizes)
    scaled, parts = over / noise[..., None], np.zeros((len(weights), 2))
    scaled[..., 0] /= _NOISE_OF_THE_PRESENT
    parts[0, 0], parts[1:, 1] = weights[0] * _NOISE_OF_THE_PRESENT, weights[1:]
    # The mean of max(x + noise, 0) is the softplus function. `logaddexp` is several times slower.
    mean = np.exp(scaled.clip(-30, 30))
    mean += 1
    np.maximum(np.log(mean, out=mean), scaled, out=mean)
    excess: Floats = (mean @ parts) * (noise / sizes)[..., None]
    return excess


def _trust(hours: float) -> float:
    return hours / (hours + _HALF_TRUSTED)


def _horizons(codes: Codes, points_of_a_code: Floats) -> Floats:
    """By the root mean square of each guest's load. It takes a week's profile to count in full."""
    level, hours = root_mean_squares(codes)
    points = level * points_of_a_code
    quietness = 1 - (points / _QUIET).clip(HORIZON / _LONGEST_HORIZON, 1)
    horizons: Floats = HORIZON / (1 - np.minimum(hours / WEEK, 1) * quietness)
    return horizons


def _variance(stats: LoadStats, load: Load, codes: Codes) -> Floats:
    """Mostly what is usual for a guest's size, since its own past says little of its next surge."""
    squares, counts = hourly_changes(codes)
    known = (load.full > 0) & ~load.unknown
    lately = np.sum(stats.variance[known] / load.full[known] ** 2) / max(known.sum(), 1)
    usual = np.full(len(codes), lately)  # In shares of a guest's size.
    if squares.any():
        mean_square = squares.sum() / counts.sum()
        # The difference of two samples has twice the variance of one.
        usual += _USUAL_BY_PROFILES * _trust(counts.mean()) * (mean_square / 2 - usual)
        # A guest with a short profile counts as an average one.
        own = (squares / mean_square + _HALF_TRUSTED) / (counts + _HALF_TRUSTED)
        usual *= 1 + _OWN_PROFILE * (own - 1)
    swing = stats.variance + (1 - OWN_SHARE) * (usual - lately) * load.full**2
    # Only a rise causes excess. An idle guest seldom rises, and a fully busy one cannot.
    busy = np.minimum(load.low / np.maximum(load.full, 1e-9), 1)
    room = (busy + _RISE_WHEN_IDLE) * (1 - busy) + _LEAST_RISE
    return np.where(known, swing * room / room.mean(), 0.0)
