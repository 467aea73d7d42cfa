"""Watcher's priority of a guest. A lower number is more important."""

import re

from trimtab.model.snapshot import Instance

PRIORITY_KEY = "watcher-priority"
DEFAULT_PRIORITY = 5
_WHOLE_NUMBER = re.compile(r"\s*\d{1,9}\s*", re.ASCII)


def priority_of(guest: Instance) -> int:
    text = guest.metadata.get(PRIORITY_KEY, "")
    return int(text) if is_priority(text) else DEFAULT_PRIORITY


def is_priority(text: str) -> bool:
    return bool(_WHOLE_NUMBER.fullmatch(text))
