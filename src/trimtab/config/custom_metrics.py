"""The sections [metric_queries] and [metric_capacities]: metrics that an operator defines."""

import re
from collections.abc import Mapping

from trimtab.errors import InputError
from trimtab.model.custom_metrics import NAME_RULE, is_custom

_CAPACITY = re.compile(r"(\d+(?:\.\d+)?(?:[eE]\+?\d{1,2})?)(?:\s+on\s+(\S.*))?", re.ASCII)
_MOST = 2**40


def capacities_in(name: str, text: str) -> list[tuple[float, str]]:
    """From `10000, 25000 on node-1*`: each capacity, and its hosts. Raises InputError."""
    found = []
    # A comma between digits is no separator, so that 25,000 is refused and not read as two.
    for part in filter(None, map(str.strip, re.split(r"\n|(?<!\d),|,(?!\d)", text))):
        match = _CAPACITY.fullmatch(part)
        if not match or not 0 < (capacity := float(match[1])) <= _MOST:
            raise InputError(
                f"[metric_capacities] {name}: expected a number above 0 with no unit, such as "
                f"`10000` or `25000 on aggregate:fast`, not {part[:60]!r}"
            )
        found.append((capacity, match[2] or ""))
    if sum(not hosts for _, hosts in found) > 1:
        raise InputError(f"[metric_capacities] {name}: only one number may lack `on HOSTS`")
    return sorted(found, key=lambda each: bool(each[1]))


def check_custom_metrics(queries: Mapping[str, str], capacities: Mapping[str, str]) -> None:
    """Raises InputError."""
    for section, names in (("metric_queries", queries), ("metric_capacities", capacities)):
        if wrong := [name for name in names if not is_custom(name)]:
            raise InputError(f"[{section}] {wrong[0][:60]}: {NAME_RULE}")
    if lacking := sorted(queries.keys() - capacities.keys()):
        raise InputError(f"[metric_queries] {lacking[0]}: give it a line in [metric_capacities]")
    for name, text in capacities.items():
        capacities_in(name, text)
