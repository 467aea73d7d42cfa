"""Say when a cloud as a whole is so near a threshold that moves cannot keep its hosts under it."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from trimtab.model.snapshot import in_utc
from trimtab.search.goals.expected_overload import HostForecast
from trimtab.search.goals.overload import Overload
from trimtab.search.goals.threshold import NEAR
from trimtab.text import counted

ADVICE = "The cloud needs more capacity, not moves: add hosts, or raise the threshold."


def capacity_warnings(goal: Overload, forecasts: Sequence[HostForecast]) -> list[str]:
    """By the present load, or else by the hours that a forecast goes by."""
    advice = f"{ADVICE} Until then, this plan's moves help." if goal.state.moved else ADVICE
    for each in goal.thresholds:
        if each.hot_at_first.any() and each.mean >= NEAR * each.percent:
            return [
                f"The hosts' mean load is {each.mean:.1f}% {each.load.label}, and the threshold "
                f"is {each.percent:g}%. {advice}"
            ]
    for forecast in forecasts:
        each, hours = forecast.threshold, counted(len(forecast.forecast.hours), "past hour")
        if forecast.fullness == 1:
            return [
                f"The hosts' mean load was over {NEAR * each.percent:.3g}% {each.load.label} in "
                f"{forecast.full_hours:,} of {hours}, and the threshold is "
                f"{each.percent:g}%. {advice}"
            ]
    return []


def thrashing_guests(goal: Overload, forecasts: Sequence[HostForecast]) -> list[int]:
    """The rows of the guests that moved in the last day, if the cloud is nearly full."""
    if not capacity_warnings(goal, forecasts):
        return []
    table = goal.state.table
    since = in_utc(table.cluster.snapshot.taken_at or datetime.now(UTC)) - timedelta(days=1)
    times = (guest.last_moved_at for guest in table.guests)
    return [row for row, at in enumerate(times) if at and in_utc(at) > since]
