"""Rewrite the cron forms that Watcher's parser (croniter) knows and cronsim does not."""

import re

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_NUMBERS = {name: at for at, name in (*enumerate(_MONTHS, 1), *enumerate(_DAYS))}
# Of the minute, hour, day, month, weekday and second.
_LIMITS = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 7), (0, 59))


def plain_fields(fields: list[str]) -> list[str]:
    """`?` becomes `*`, `L5` becomes `5L`, and a range such as `22-2` becomes two."""
    if len(fields) > len(_LIMITS):
        return fields
    return [
        ",".join(_plain(term, *limits) for term in field.lower().split(","))
        for field, limits in zip(fields, _LIMITS, strict=False)
    ]


def _plain(term: str, lowest: int, highest: int) -> str:
    if term == "?":
        return "*"
    if last_weekday := re.fullmatch(r"l([0-7])", term):
        return f"{last_weekday[1]}L"
    if span := re.fullmatch(r"([0-9]{1,2}|[a-z]{3})-([0-9]{1,2}|[a-z]{3})", term):
        start, end = (int(n) if n.isdigit() else _NUMBERS.get(n, lowest) for n in span.groups())
        if start > end:
            return f"{span[1]}-{highest},{lowest}-{span[2]}"
    return term
