"""Small pieces of the sentences that trimtab writes."""

from collections.abc import Callable, Iterable, Sequence

Progress = Callable[[str], None]
"""Told what long work is doing now, such as "servers: 2,000 read". May be called from threads."""


def no_progress(_message: str) -> None:
    """The `Progress` of a caller that does not want to know."""


def counted(count: int, noun: str, plural: str = "") -> str:
    """`1 guest`, `2,000 guests`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Iterable[object], most: int = 5) -> str:
    """`a, b, c and 4 more`."""
    words = [str(name) for name in names]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def numbered(opening: str, items: Sequence[str]) -> str:
    """`opening: (1) a. (2) b`, a list that fits in a field of one line."""
    return f"{opening}: " + ". ".join(f"({at}) {item}" for at, item in enumerate(items, 1))


def split_numbered(text: str) -> tuple[str, list[str]]:
    """The opening and the items of `numbered`. Other text has no items."""
    opening, _, rest = text.partition(": (1) ")
    items = [rest]
    while (mark := f". ({len(items) + 1}) ") in items[-1]:
        items[-1:] = items[-1].split(mark, 1)
    return (f"{opening}:", items) if len(items) > 1 else (text, [])


def with_causes(opening: str, causes: Sequence[str]) -> str:
    """`opening: cause`, or a numbered list of several."""
    if len(causes) == 1:
        return f"{opening}: {causes[0]}"
    return numbered(f"{opening}, for {len(causes)} reasons", causes)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, with its leading space, or nothing."""
    import difflib  # Only failures pay for it.

    names = list(known)
    # The nearest spelling of a host's short name is often the name of another host.
    close = [name for name in names if _is_alike(word, name)]
    close = close or difflib.get_close_matches(word, names, n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def _is_alike(one: str, other: str) -> bool:
    """Whether two names differ only in case, or in a domain that one of them lacks."""
    shorter, longer = sorted((f"{one.casefold()}.", f"{other.casefold()}."), key=len)
    return longer.startswith(shorter)


def duration(seconds: float) -> str:
    """`40 seconds`, `3 minutes`, `5 hours`, `2 days`."""
    for size, unit in ((86400, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= 2 * size:
            return counted(round(seconds / size), unit)
    return counted(round(seconds), "second")


def memory(mb: int) -> str:
    if mb < 1024:
        return f"{mb:,} MiB"
    return f"{mb / 1024:,.0f} GiB" if mb < 1024**2 else f"{mb / 1024**2:,.1f} TiB"
