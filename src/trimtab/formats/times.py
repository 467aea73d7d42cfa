"""Read a time that a user types to bound a search."""

import re
from datetime import UTC, datetime, timedelta

from trimtab.errors import InputError

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_LOST_PLUS = re.compile(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$")  # A URL's query turns + into a space.


def time_range(
    since: str | None, until: str | None, now: datetime, flag: str = ""
) -> tuple[datetime | None, datetime | None]:
    """Each is a time in ISO 8601, or an age such as `7d`. Raises InputError.

    `flag` is what stands before the two names in a message.
    """
    start = None if since is None else _moment(f"{flag}since", since, now)
    end = None if until is None else _moment(f"{flag}until", until, now)
    if start and end and end <= start:
        raise InputError(f"{flag}until must come after {flag}since. A date means its first moment.")
    return start, end


def _moment(name: str, text: str, now: datetime) -> datetime:
    typed = text.strip()
    try:
        if age := re.fullmatch(r"([0-9]{1,6}) ?([mhdw])", typed):
            moment = now - timedelta(**{_UNITS[age[2]]: int(age[1])})
        else:
            typed = re.sub(r" ?(UTC|Z)$", "+00:00", typed.upper())
            moment = datetime.fromisoformat(_LOST_PLUS.sub(r"\1+\2", typed))
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        if moment.year >= 1000:  # MariaDB's first.
            return moment
    except (ValueError, OverflowError):
        pass
    raise InputError(
        f"{name} must be a time such as 2030-01-31 or 2030-01-31T22:00:00+01:00, "
        f"or an age such as 12h or 7d; not {text[:80]!r}."
    )
