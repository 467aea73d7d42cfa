"""What the sections of trimtab.conf are made of."""

from typing import NamedTuple

from msgspec import Meta, Struct

VERBATIM = Meta(extra={"verbatim": True})
"""Marks text that may hold `#` and `=`, and may run over several lines."""

OPEN_SECTION = Meta(extra={"open_section": True})
"""Marks a dictionary that is a whole section, whose keys the operator chooses."""


class Secret(str):
    """Text that a `repr`, and so a log or a traceback, does not show."""

    def __repr__(self) -> str:
        return "'***'"


class OsloOption(NamedTuple):
    """An option of oslo.log or oslo.middleware, as it was written."""

    section: str
    name: str
    text: str
    place: str


class OptionGroup(Struct, frozen=True, kw_only=True):
    """The options of one section, each with a default."""
