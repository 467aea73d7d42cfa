"""The hours in which a tenant's guests are not moved. Times are Unix seconds."""

import math
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

from trimtab.config.windows import Window, zone_named
from trimtab.model.tenants import TenantTerms

DAY = 86400
_HORIZON = 15 * DAY  # Two weeks, since a change of the clocks can take an opening out of one.
_ZONE_STEP = 15  # Minutes. Every zone's offset, and every change of it, is a multiple of this.


def first_opening(terms: Sequence[TenantTerms], start: float, seconds: float) -> float:
    """The first time from `start` at which a move of this length may begin. It may be infinite."""
    at = start
    while at < start + _HORIZON:
        if (later := max((_past_closed(each, at, seconds) for each in terms), default=at)) == at:
            return at
        at = later
    return math.inf


def local_time(terms: TenantTerms, at: float) -> str:
    """`Mon 2026-01-05 18:00 CET`, in the tenant's zone and rounded up to a minute."""
    moment = datetime.fromtimestamp(math.ceil(at / 60) * 60, zone_named(terms.timezone))
    return f"{moment:%a %Y-%m-%d %H:%M %Z}"


def _past_closed(terms: TenantTerms, at: float, seconds: float) -> float:
    """The end of the last closed period that such a move would touch, or else `at`."""
    end = at + min(seconds + terms.margin, _HORIZON)
    days = range(int(at // DAY), int(end // DAY) + 1)
    periods = (each for day in days for each in _closed(terms.no_moves, terms.timezone, day))
    return max((closes for opens, closes in periods if opens <= end and closes > at), default=at)


@lru_cache(maxsize=4096)
def _closed(texts: tuple[str, ...], timezone: str, day: int) -> list[tuple[int, int]]:
    """The closed periods of one day in UTC.

    The local clock decides, so an hour that comes twice is closed twice.
    """
    windows, zone = [Window(text) for text in texts], zone_named(timezone)
    step = 60 * math.gcd(_ZONE_STEP, *(edge for each in windows for edge in each.edges))
    periods: list[tuple[int, int]] = []
    for at in range(day * DAY, (day + 1) * DAY, step) if windows else ():
        local = datetime.fromtimestamp(at, zone)
        if any(window.holds(local) for window in windows):
            opens = periods.pop()[0] if periods and periods[-1][1] == at else at
            periods.append((opens, at + step))
    return periods
