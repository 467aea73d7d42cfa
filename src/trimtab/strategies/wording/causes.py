"""The causes and the next steps of an unresolved entry, which the terminal shows as lists."""

import re
from collections.abc import Mapping, Sequence

_BEFORE_A_CAUSE = re.compile(r"(?<=\.) (?=Cannot move )")
_BEFORE_A_GUEST = re.compile(r"(?<=\.) (?=For \S+: )")


def cannot_move(guests_by_cause: Mapping[str, Sequence[str]]) -> list[str]:
    """One text for each cause, such as `Cannot move a or b: it is locked.`"""
    return [
        f"Cannot move {' or '.join(guests)}: {cause}." for cause, guests in guests_by_cause.items()
    ]


def split_causes(reason: str) -> tuple[str, list[str]]:
    """The opening of a reason, and each of its causes."""
    opening, *causes = _BEFORE_A_CAUSE.split(reason)
    return opening, causes


def split_steps(next_step: str) -> list[str]:
    """The step for each guest, if it has several such as `For web-1: Unlock it.`"""
    return _BEFORE_A_GUEST.split(next_step)
