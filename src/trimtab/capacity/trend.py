"""When a group of hosts runs out, if its allocations go on growing as they have.

Allocations are taken to be a random walk with a drift: what was booted stays, so each day's change
is added to all later days. A fitted line would give a range that is much too narrow for that.
"""

from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from trimtab.capacity.history import GUESTS, Allocation, Day
from trimtab.load.guest_table import Floats
from trimtab.model.demand import COMMON_CLASSES
from trimtab.model.snapshot import in_utc

FEWEST_DAYS, SHORTEST_SPAN = 3, 7  # Days that have figures, and days from the first to the last.
HORIZON = 730  # Days.
_RECENT, _WANTED_DAYS = timedelta(days=90), 6  # Older days count only to make up that number.
# Student's t for a range of 90%, by degrees of freedom.
_T = {1: 6.314, 2: 2.920, 3: 2.353, 4: 2.132, 6: 1.943, 10: 1.812, 30: 1.697, 1000: 1.646}

_Series = list[tuple[datetime, Allocation]]


class Trend(Struct, frozen=True):
    """When the first resource of a group runs out. A date past the horizon is None."""

    days: int  # That have figures.
    span_days: int
    is_too_short: bool = False  # Then nothing below is known.
    resource: str | None = None  # None if nothing runs out within the horizon.
    growth_per_day: float | None = None
    runs_out: date | None = None
    earliest: date | None = None
    latest: date | None = None
    used: list[tuple[datetime, int]] = []  # The history of `resource`, or else of RAM.


class _Outlook(NamedTuple):
    """Days from now. One more than the horizon stands for any later day."""

    expected: int
    earliest: int
    latest: int
    resource: str
    growth: float


def day_of(moment: datetime) -> date:
    return in_utc(moment).astimezone(UTC).date()


class Trends:
    """The history of every group. Of several moments of one day, the last counts."""

    def __init__(self, days: Iterable[Day]) -> None:
        ordered = sorted(days, key=lambda day: in_utc(day.taken_at))
        self._series: dict[tuple[str, str], _Series] = {}
        for day in {day_of(day.taken_at): day for day in ordered}.values():
            for group in day.groups:
                series = self._series.setdefault((group.kind, group.name), [])
                series.append((in_utc(day.taken_at), group))

    def of(self, now: Allocation, today: datetime | None) -> Trend:
        """`now` has the free room, which may be that of a what-if."""
        series = self._series.get((now.kind, now.name), [])
        if not series or today is None:
            return Trend(0, 0, is_too_short=True)
        recent = sum(series[-1][0] - moment <= _RECENT for moment, _ in series)
        series = series[-max(recent, _WANTED_DAYS) :]
        span = (day_of(series[-1][0]) - day_of(series[0][0])).days
        if len(series) < FEWEST_DAYS or span < SHORTEST_SPAN:
            return Trend(len(series), span, is_too_short=True)
        # That the few hosts with GPUs are full says little about a zone.
        names = [n for n in now.free if now.kind == "pool" or n in (*COMMON_CLASSES, GUESTS)]
        outlooks = [_outlook(series, name, now.free[name]) for name in names]
        first = min(outlooks, default=None)
        if first is None or first.earliest > HORIZON:
            return Trend(len(series), span, used=_used(series, "MEMORY_MB"))

        def on(days: int) -> date | None:
            start = day_of(today)
            return (
                start + timedelta(days) if days <= min(HORIZON, (date.max - start).days) else None
            )

        return Trend(
            len(series),
            span,
            resource=first.resource,
            growth_per_day=round(first.growth, 2),
            runs_out=on(first.expected),
            earliest=on(min(each.earliest for each in outlooks)),
            latest=on(min(each.latest for each in outlooks)),
            used=_used(series, first.resource),
        )


def _used(series: _Series, resource: str) -> list[tuple[datetime, int]]:
    return [(moment, group.used.get(resource, 0)) for moment, group in series]


def _outlook(series: _Series, resource: str, free: int) -> _Outlook:
    times = np.array([(moment - series[0][0]) / timedelta(days=1) for moment, _ in series])
    used = np.array([amount for _, amount in _used(series, resource)], dtype=float)
    growth, freedom = (used[-1] - used[0]) / times[-1], len(series) - 2
    gaps = np.diff(times)
    # Two moments on either side of midnight must not pass for a whole day's change.
    variance = ((np.diff(used) - growth * gaps) ** 2 / np.maximum(gaps, 1)).sum() / freedom
    ahead = np.arange(HORIZON + 1)
    factor = np.interp(freedom, list(_T), list(_T.values()))
    margin = factor * np.sqrt(variance * (ahead + ahead**2 / times[-1]))

    def first_day(added: Floats) -> int:
        return int(np.append(added >= free, True).argmax())

    line = growth * ahead
    days = first_day(line), first_day(line + margin), first_day(line - margin)
    return _Outlook(*days, resource, float(growth))
