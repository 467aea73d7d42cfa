"""Read the timestamps of a file. One with no offset is in UTC."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from typing import NamedTuple

_NUMBER = re.compile(r"\d+([.,]\d+)?|\d[.,]\d{9,}[eE]\+?\d+")
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+?\d+")
_EITHER_ORDER = re.compile(r"(\d\d?)([/-])(\d\d?)\2(\d{4}|\d\d)\b")
_PAST_THE_HOUR = re.compile(r"[\sT,]\d\d?:([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?![\d:.,])")
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 (for times with no offset)
_LONGEST = 100  # Characters.
_SPREADSHEET_EPOCH = 25569  # 1970-01-01, in a spreadsheet's count of days.
_ADVICE = "write it as 2026-01-05T14:30:00Z"


class BadTime(ValueError):
    """The error for a timestamp that cannot be read."""

    def __init__(self, text: str, cause: str = "is not a date and time", line: int = 0) -> None:
        super().__init__(f"{text[:60]!r} {cause}; {_ADVICE}")
        self.cause, self.line = cause, line


class _Seen(NamedTuple):
    text: str
    line: int


class Calendar:
    """Reads one file's times. Whether 01/05/2026 has its day first is known only at the end."""

    def __init__(self) -> None:
        self._day_first: _Seen | None = None
        self._month_first: _Seen | None = None
        self._unclear: _Seen | None = None
        self._dates: set[str] = set()

    def read(self, text: str, line: int) -> tuple[float, float]:
        """The Unix time if days come first, and if months do. Raises BadTime."""
        if not (date := _EITHER_ORDER.match(text)):
            time = _unix_time(text)
            return time, time
        times = _from_words(text, day_first=True), _from_words(text, day_first=False)
        self._dates.add(date[0])
        if int(date[1]) > 12:
            self._day_first = self._day_first or _Seen(text, line)
        if int(date[3]) > 12:
            self._month_first = self._month_first or _Seen(text, line)
        if times[0] != times[1]:
            self._unclear = self._unclear or _Seen(text, line)
        return times

    def settle(self, newest: Sequence[float], now: float) -> int:
        """Which of `read`'s two answers holds, given the newest of each. Raises BadTime."""
        if self._day_first and self._month_first:
            text, line = self._month_first
            raise BadTime(text, f"has its month first, unlike {self._day_first.text!r}", line)
        if self._day_first or self._month_first:
            return 0 if self._day_first else 1
        if self._unclear and len(self._dates) > 1:
            text, line = self._unclear
            raise BadTime(text, "could have its day or its month first", line)
        # Within one day, the order changes no usage.
        return min((0, 1), key=lambda order: abs(now - newest[order]))


def _unix_time(text: str) -> float:
    if text[4:5] != "-":  # Most are ISO times, and every row may have its own.
        if _NUMBER.fullmatch(text):
            return _from_number(text)
        if _ROUNDED.fullmatch(text):
            raise BadTime(text, "was rounded by a spreadsheet")
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return _from_words(text, day_first=bool(re.match(r"\d\d?\.", text)))
    return time.timestamp() if time.tzinfo else (time - _EPOCH).total_seconds()


def _from_number(text: str) -> float:
    number = float(text.replace(",", "."))
    if 36526 <= number < 73051:  # The years 2000 to 2099.
        return float(round((number - _SPREADSHEET_EPOCH) * 86400))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= number / per_second < 1e10:
            return number / per_second
    raise BadTime(text)


def _from_words(text: str, day_first: bool) -> float:
    """dateutil is slow, so it is asked only for the hour, which many rows share."""
    if len(text) > _LONGEST or text.startswith("#"):
        raise BadTime(text)
    if not (clock := _PAST_THE_HOUR.search(text)):
        return _parsed(text, day_first)
    try:
        hour = _parsed(f"{text[: clock.start(1)]}00:00{text[clock.end() :]}", day_first)
    except BadTime as error:
        raise BadTime(text, error.cause) from None
    return hour + int(clock[1]) * 60 + float((clock[2] or "0").replace(",", "."))


@lru_cache(maxsize=2**14)
def _parsed(text: str, day_first: bool) -> float:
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
