"""Read the timestamps of a file. One with no offset is in UTC."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo

from trimtab.model.snapshot import in_utc

_NUMBER = re.compile(r"\d+([.,]\d+)?|\d[.,]\d{9,}[eE]\+?\d+")
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+?\d+")
_EITHER_ORDER = re.compile(r"(\d\d?)([/-])(\d\d?)\2(\d{4}|\d\d)\b")
_SPREADSHEET_EPOCH = 25569  # 1970-01-01, in a spreadsheet's count of days.
_ADVICE = "write it as 2026-01-05T14:30:00Z"


class BadTime(ValueError):
    def __init__(self, text: str, cause: str = "is not a date and time") -> None:
        super().__init__(f"{text[:60]!r} {cause}; {_ADVICE}")
        self.text = text


def unix_time(text: str) -> float | None:
    """None for a date such as 01/05/2026, which only `settle` can read. Raises BadTime."""
    if _NUMBER.fullmatch(text):
        return _from_number(text)
    if _ROUNDED.fullmatch(text):
        raise BadTime(text, "was rounded by a spreadsheet")
    if _EITHER_ORDER.match(text):
        return None
    try:
        return in_utc(datetime.fromisoformat(text)).timestamp()
    except ValueError:
        return _from_words(text, day_first=bool(re.match(r"\d\d?\.", text)))


def settle(texts: list[str], now: float) -> Mapping[str, float]:
    """Read dates whose day and month could be in either order, all in the same one."""
    dates = {text: match for text in texts if (match := _EITHER_ORDER.match(text))}
    day_first = [text for text, match in dates.items() if int(match[1]) > 12]
    month_first = [text for text, match in dates.items() if int(match[3]) > 12]
    if day_first and month_first:
        raise BadTime(month_first[0], f"has its month first, unlike {day_first[0]!r}")
    orders = [bool(day_first)] if day_first or month_first else [True, False]
    ways = [{text: _from_words(text, order) for text in texts} for order in orders]
    if ways[0] != ways[-1] and len({match[0] for match in dates.values()}) > 1:
        unclear = next(text for text in texts if ways[0][text] != ways[-1][text])
        raise BadTime(unclear, "could have its day or its month first")
    # Within one day, the order changes no usage.
    return min(ways, key=lambda way: abs(now - max(way.values(), default=now)))


def _from_number(text: str) -> float:
    number = float(text.replace(",", "."))
    if 36526 <= number < 73051:  # The years 2000 to 2099.
        return float(round((number - _SPREADSHEET_EPOCH) * 86400))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= number / per_second < 1e10:
            return number / per_second
    raise BadTime(text)


def _from_words(text: str, day_first: bool) -> float:
    from dateutil import parser, tz

    def zone(name: str | None, offset: int | None) -> tzinfo:
        if name and offset is None:
            raise BadTime(text, "names its time zone, but not the offset")
        return tz.tzoffset(None, offset or 0)

    # dateutil reads GMT+1 as POSIX does, as an hour behind; nobody who exports a file means that.
    words = re.sub(r"(?:GMT|UTC)(?=[+-]\d)|(?<=[+-]\d{4}) [A-Z]{3,4}$", "", text)
    try:
        first, second = (
            parser.parse(words, default=default, dayfirst=day_first, tzinfos=zone)
            for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
        )
        if first == second:  # Otherwise a part of the date came from the default.
            return first.timestamp()
    except BadTime:
        raise
    except (ValueError, ArithmeticError):
        pass
    raise BadTime(text)
