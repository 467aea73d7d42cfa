"""Compare a host's value with an extra spec, which may start with an operator."""

import operator
from collections.abc import Callable
from functools import lru_cache

_NUMERIC: dict[str, Callable[[float, float], bool]] = {
    "=": operator.ge,  # Nova's lone `=` means "at least".
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
}
_TEXTUAL: dict[str, Callable[[str, str], bool]] = {
    "s==": operator.eq,
    "s!=": operator.ne,
    "s<": operator.lt,
    "s<=": operator.le,
    "s>": operator.gt,
    "s>=": operator.ge,
    "<in>": operator.contains,
}
NUMERIC_SIGNS = frozenset(_NUMERIC)
SIGNS = frozenset({*_NUMERIC, *_TEXTUAL, "<or>", "<all-in>"})


@lru_cache(maxsize=4096)
def matches(value: str, requirement: str) -> bool:
    """Raises ValueError where Nova's own comparison would fail the request."""
    sign, *operands = requirement.split() or [""]
    if sign == "<or>":
        if not operands:
            raise ValueError("<or> is followed by no value")
        return value in operands[::2]
    if sign == "<all-in>":
        return bool(operands) and all(word in value for word in operands)
    if sign in _TEXTUAL:
        return bool(operands) and _TEXTUAL[sign](value, operands[0])
    if sign in _NUMERIC:
        return bool(operands) and _NUMERIC[sign](float(value), float(operands[0]))
    return value == requirement


def meets(value: str, requirement: str) -> bool:
    """Like `matches`, but a comparison that fails is false."""
    try:
        return matches(value, requirement)
    except ValueError:
        return False
