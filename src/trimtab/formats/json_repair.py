"""Read JSON that Python's `json` writes and msgspec refuses, since a tenant can cause it."""

import json
import math
import re
from typing import Any

import msgspec

from trimtab import limits

DAMAGED = "\uffff"  # No character. It stands where something could not be read.

_STAND_IN = {DAMAGED: 0}
_LONGEST_NUMBER = 998  # Digits.
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])')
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

    Text that is not JSON for any other reason is returned as it is.
    """
    try:
        tree = json.loads(
            _without_deep_parts(data).decode(),
            parse_constant=lambda _: _STAND_IN,
            parse_int=lambda text: int(text) if len(text) <= _LONGEST_NUMBER else _STAND_IN,
            parse_float=lambda text: float(text) if math.isfinite(float(text)) else _STAND_IN,
        )
    except (ValueError, RecursionError):
        return data
    return _LONE_SURROGATE.sub(DAMAGED, json.dumps(tree, ensure_ascii=False)).encode()


def _without_deep_parts(data: bytes) -> bytes:
    """The parsers recurse, so these parts must go before one of them reads the text."""
    parts, kept_from, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(data):
        if token[1]:
            depth += 1
            if depth == limits.NESTING + 1:
                parts += [data[kept_from : token.start()], b"NaN"]
            elif depth > _HOPELESS_DEPTH:
                break
        elif token[2]:
            depth -= 1
            if depth == limits.NESTING:
                kept_from = token.end()
    return data if depth else b"".join([*parts, data[kept_from:]])
