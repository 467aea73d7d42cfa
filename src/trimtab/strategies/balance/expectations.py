"""Say what the forecast expects of a host, and what a move is expected to save."""

import calendar

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.forecast import DAY, HORIZON, WEEK
from trimtab.search.goals.expected_overload import ExpectedOverload, HostForecast
from trimtab.search.state import Movable
from trimtab.strategies.balance.reasons import load_change
from trimtab.text import counted, listed

_DAYS_LOOKED_AT = 7
_MOSTLY = 0.8  # The share of the hot hours that fall within half a day of a daily peak's start.
_THURSDAY = 3  # The weekday of the first day of 1970.
_NO_PROFILES = (
    "The forecast goes by the last hour alone, because no guest has a profile. "
    "Give --metrics FILE.csv, plan from the cloud, or take the snapshot with --profiles."
)


def reason_by_forecast(goal: ExpectedOverload, guest: Movable) -> str:
    """It is about the metric in which the move saves most."""
    hosts, source = goal.state.hosts, guest.source
    each = max(goal.metrics, key=lambda metric: metric.saving(guest))
    threshold, name = each.threshold, hosts[source].name
    saving, price, hours = goal.saving(guest), goal.prices[guest.row], goal.horizons[guest.row]
    at_stake = each.excess_at_first[source] * hours / HORIZON
    if (arrivals := goal.state.arrivals[source]) and min(saving, at_stake) <= price:
        names = listed(one.request.instance.label for one in arrivals)
        sentences = [f"Makes room on {name} for {names}."]
    else:
        hot = [it.label for it in goal.overload.thresholds if it.hot_at_first[source]]
        sentences = [f"{name} is over {' and '.join(hot)} now."] if hot else []
        sentences += _expectation(each, source, name)
    if saving > price:
        cost = f"{price:,.0f}" if round(saving) > round(price) else "slightly less"
        sentences.append(
            f"The move is expected to save {saving:,.0f} points of excess in {hours:.0f} hours, "
            f"and costs {cost}."
        )
    return (
        f"{' '.join(sentences)} At the present load, the whole plan takes {name} "
        f"{load_change(goal.overload, threshold, source)}, "
        f"and leaves {hosts[guest.host].name} at {threshold.percent_of(guest.host):.1f}%."
    )


def history_warnings(goal: ExpectedOverload) -> list[str]:
    hours = max(len(each.forecast.hours) for each in goal.metrics)
    if not hours:
        return [_NO_PROFILES]
    if hours < WEEK:
        return [
            f"The forecast has only {counted(hours, 'hour')} of history. "
            "It needs a week to know when the guests are busy."
        ]
    return []


def _expectation(each: HostForecast, host: int, name: str) -> list[str]:
    threshold, known, until = each.threshold, each.forecast.hours, each.forecast.until
    if len(hot := known[each.over_at_first[host, 1:] > 0]):
        when = _daily(hot, known, until) or _weekly(hot, known) or _how_often(hot, known, until)
        return [f"With its present guests, {name} was over {threshold.label} {when}."]
    if threshold.hot_at_first[host]:
        return []
    size = threshold.sizes[host]
    level = threshold.percent + each.over_at_first[host].max() / size
    swing = np.sqrt(each.variance_at_first[host]) / size
    return [
        f"{name} may pass {threshold.label}: its present guests have reached {level:.1f}%, "
        f"and their load swings by about {swing:.1f} points."
    ]


def _how_often(hot: Indexes, known: Indexes, until: int) -> str:
    hours = counted(len(known), "hour")
    has_gaps = len(known) < until - known[0]
    return f"in {len(hot):,} of the {f'{hours} with samples' if has_gaps else f'last {hours}'}"


def _daily(hot: Indexes, known: Indexes, until: int) -> str | None:
    """The time of day at which most of the last days had overload, if it begins at one."""
    days = min(_DAYS_LOOKED_AT, -(-(until - int(known[0])) // DAY))
    hot = hot[hot >= until - days * DAY]
    counts = np.bincount(hot % DAY, minlength=DAY)
    starts = np.bincount(_starts(hot, known) % DAY, minlength=DAY)
    hour = int(starts.argmax())
    if starts[hour] < 2 or 2 * counts[hour] <= days or 2 * starts[hour] <= counts[hour]:
        return None
    if np.mean((hot - hour) % DAY < DAY / 2) < _MOSTLY:  # It was hot at all times of day.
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
