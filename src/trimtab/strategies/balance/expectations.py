"""Say what the forecast expects of a host, and what a move is expected to save."""

import calendar

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.forecast import DAY, HORIZON, WEEK
from trimtab.search.goals.expected_overload import ExpectedOverload, HostForecast
from trimtab.search.state import Movable
from trimtab.text import counted, listed

_DAYS_LOOKED_AT = 7
_THURSDAY = 3  # The weekday of the first day of 1970.


def reason_by_forecast(goal: ExpectedOverload, guest: Movable) -> str:
    hosts, source = goal.state.hosts, guest.source
    each = max(goal.metrics, key=lambda metric: metric.excess_at_first[source])
    threshold, name = each.threshold, hosts[source].name
    saving, price, hours = goal.saving(guest), goal.prices[guest.row], goal.horizons[guest.row]
    why = _expectation(each, source, name)
    at_stake = each.excess_at_first[source] * hours / HORIZON
    if (arrivals := goal.state.arrivals[source]) and min(saving, at_stake) <= price:
        why = f"Makes room on {name} for {listed(one.request.instance.label for one in arrivals)}."
    if saving > price:
        why += (
            f" The move is expected to save {saving:,.0f} points of excess in {hours:.0f} hours, "
            f"and costs {price:,.0f}."
        )
    return (
        f"{why} The whole plan takes {name} from {threshold.before[source]:.1f}% to "
        f"{max(threshold.percent_of(source), 0):.1f}%, "
        f"and leaves {hosts[guest.host].name} at {threshold.percent_of(guest.host):.1f}%."
    )


def _expectation(each: HostForecast, host: int, name: str) -> str:
    threshold, forecast = each.threshold, each.forecast
    limit, size = f"{threshold.percent:g}% {threshold.load.label}", threshold.sizes[host]
    sentences = [f"{name} is over {limit} now."] if threshold.hot_at_first[host] else []
    past = each.over_at_first[host, 1:]
    if len(hot := forecast.hours[past > 0]):
        when = _daily(hot, forecast.hours, forecast.until) or _weekly(hot, forecast.hours)
        span = counted(forecast.until - int(forecast.hours[0]), "hour")
        when = when or f"in {len(hot):,} of the last {span}"
        sentences.append(f"With its present guests, {name} was over {limit} {when}.")
    if sentences:
        return " ".join(sentences)
    level = threshold.percent + each.over_at_first[host].max() / size
    swing = np.sqrt(each.variance_at_first[host]) / size
    return (
        f"{name} may pass {limit}: its present guests have reached {level:.1f}%, "
        f"and their load swings by about {swing:.1f} points."
    )


def _daily(hot: Indexes, known: Indexes, until: int) -> str | None:
    """The time of day at which most of the last days had overload, if it begins at one."""
    days = min(_DAYS_LOOKED_AT, -(-(until - int(known[0])) // DAY))
    hot = hot[hot >= until - days * DAY]
    counts = np.bincount(hot % DAY, minlength=DAY)
    starts = np.bincount(_starts(hot, known) % DAY, minlength=DAY)
    hour = int(starts.argmax())
    if starts[hour] < 2 or 2 * counts[hour] <= days or 2 * starts[hour] <= counts[hour]:
        return None
    return f"from {hour:02}:00 UTC on {counts[hour]} of the last {days} days"


def _weekly(hot: Indexes, known: Indexes) -> str | None:
    """The time of the week at which overload began in every week, if there were several."""
    starts = np.bincount(_starts(hot, known) % WEEK, minlength=WEEK)
    is_regular = (starts > 1) & (starts == np.bincount(known % WEEK, minlength=WEEK))
    if not is_regular.any() or 2 * starts[is_regular].sum() <= starts.sum():
        return None
    day, hour = divmod(at := int(is_regular.argmax()), DAY)
    weekday = calendar.day_name[(day + _THURSDAY) % 7]
    return f"from {hour:02}:00 UTC on each of the last {starts[at]} {weekday}s"


def _starts(hot: Indexes, known: Indexes) -> Indexes:
    """The hot hours that follow an hour which is known not to have been hot."""
    return hot[~np.isin(hot - 1, hot) & np.isin(hot - 1, known)]
