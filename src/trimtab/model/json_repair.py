"""Get past what Python's `json` writes and no strict parser reads, since a tenant can cause it."""

import re
from typing import Any

import msgspec

from trimtab import limits

DAMAGED = "\uffff"  # No character. It stands where something could not be read.

_STAND_IN = rb'{"\uffff":0}'
_ESCAPE = re.compile(rb"(?i)\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))")
_UNREADABLE = rb"NaN|-?Infinity|-?\d{999}[\d.eE+-]*"
_NEXT_TOKEN = re.compile(
    rb'(?:"(?:[^"\\]++|\\.)*+"|[^"\[\]{}NI\d-]++|(?!%b)(?:\d++|[NI-]))*+(?:([\[{])|([\]}])|(%b))'
    % (_UNREADABLE, _UNREADABLE)
)
_HOPELESS_DEPTH = 1_000_000


def json_object(data: bytes) -> dict[str, Any]:
    """For a reply that may hold tenants' text. Raises what msgspec does."""
    decoder = msgspec.json.Decoder(dict[str, Any], float_hook=float)
    try:
        return decoder.decode(data)
    except (msgspec.DecodeError, RecursionError):
        return decoder.decode(repaired(data))


def repaired(data: bytes) -> bytes:
    """With DAMAGED for each lone surrogate, NaN, endless number and part nested past the limit.

    Text that is no JSON in other ways stays so.
    """
    data = _ESCAPE.sub(lambda escape: rb"\uffff" if escape[1] else escape[0], data)
    parts, kept_from, depth, at = [], 0, 0, 0
    while token := _NEXT_TOKEN.match(data, at):
        at = token.end()
        if token[1]:
            depth += 1
            if depth == limits.NESTING + 1:
                parts += [data[kept_from : token.start(1)], _STAND_IN]
            elif depth > _HOPELESS_DEPTH:
                return data
        elif token[2]:
            depth -= 1
            if depth == limits.NESTING:
                kept_from = at
        elif depth <= limits.NESTING:
            parts += [data[kept_from : token.start(3)], _STAND_IN]
            kept_from = at
    return data if depth else b"".join([*parts, data[kept_from:]])
