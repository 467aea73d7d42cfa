"""Hours of the week, written as `Mon-Fri 22:00-06:00`."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY, _WEEK = 24 * 60, 7 * 24 * 60  # Minutes.
_NAME, _TIME = "|".join(_DAYS), r"(?:[01]?\d|2[0-3]):[0-5]\d"
_FORM = re.compile(rf"(?:({_NAME})(?:\s*-\s*({_NAME}))?\s+)?({_TIME})\s*-\s*({_TIME}|24:00)", re.I)
_ONLY_DAYS = re.compile(rf"(?:{_NAME})(?:\s*-\s*(?:{_NAME}))?", re.I)


class Window:
    """A weekly time window. One that runs past midnight belongs to the day on which it opens."""

    def __init__(self, text: str) -> None:
        """Raises ValueError."""
        if not (match := _FORM.fullmatch(text)):
            raise ValueError(f"expected a window such as Mon-Fri 22:00-06:00, not {text[:60]!r}")
        first = _DAYS.index((match[1] or "mon").lower())
        last = _DAYS.index((match[2] or match[1] or "sun").lower())
        opens, closes = _minutes(match[3]), _minutes(match[4])
        if opens == closes:
            raise ValueError(f"{text!r} closes as it opens; a whole day is 00:00-24:00")
        self._openings = [(first + day) * _DAY + opens for day in range((last - first) % 7 + 1)]
        self.edges = opens, closes  # Minutes of the day.
        self._length = (closes - opens) % _DAY or _DAY

    def holds(self, local: datetime) -> bool:
        minute = local.weekday() * _DAY + local.hour * 60 + local.minute
        return any((minute - opening) % _WEEK < self._length for opening in self._openings)


def with_shared_hours(texts: Sequence[str]) -> tuple[str, ...]:
    """`Sat,Sun 08:00-18:00` arrives split at its comma. Give `Sat` the hours of `Sun`."""
    windows, hours = [], ""
    for text in reversed(texts):
        if hours and _ONLY_DAYS.fullmatch(text):
            windows.append(f"{text} {hours}")
            continue
        match = _FORM.fullmatch(text)
        hours = text[match.start(3) :] if match and match[1] else ""
        windows.append(text)
    return tuple(reversed(windows))


def zone_named(name: str) -> tzinfo:
    """Raises ValueError."""
    if name == "UTC":
        return UTC
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"timezone: this system knows no {name[:60]!r}") from None


def _minutes(time: str) -> int:
    hours, minutes = time.split(":")
    return int(hours) * 60 + int(minutes)
