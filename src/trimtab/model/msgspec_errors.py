"""Read and reword msgspec's errors. No other module depends on their text."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import inspect

from trimtab.text import did_you_mean

NOT_UTF8 = "the text is not UTF-8; save it as UTF-8"

_PLACE = re.compile(r" - at `\$([\w.\[\]]*)`$")
_MISSING = re.compile(r"Object missing required field `(\w+)`")
_WRONG_NAME = re.compile(r"Invalid enum value '(.*)'")
_PLAIN_WORDS = (
    ("Expected", "expected"),
    (", got `str`", ""),
    (" | null`", "`"),
    ("`float`", "a number"),
    ("`int`", "a whole number"),
    ("`bool`", "true or false"),
)


def in_file(error: Exception) -> str:
    """The cause and the place, for a record of a file."""
    return str(error).replace("`$.", "`").replace("Object missing", "missing")


def in_request(error: Exception) -> str:
    """The cause and the place, for a request's body. Its only pattern keeps control codes out."""
    cause = re.sub(r"matching regex '.*'", "without control characters", str(error))
    cause = cause.replace("`$.", "`").replace("`$[", "`[")
    return cause.replace("Object missing", "it lacks the").replace("Object ", "it ")


def in_parameter(error: Exception, value: str, kind: Any) -> str:
    """The cause, for a value that a person typed."""
    types, message = list(_nested(inspect.type_info(kind))), str(error)
    choices = [str(v) for t in types if isinstance(t, inspect.LiteralType) for v in t.values]
    choices = list(dict.fromkeys(choices))
    wrong = _WRONG_NAME.match(message)
    if choices and (wrong or isinstance(types[0], inspect.LiteralType)):
        name = wrong[1] if wrong else value
        hint = "" if "," in name else did_you_mean(name, choices)
        return f"expected one of {', '.join(choices)}.{hint}"
    if message.startswith("Expected `object`") and " at `" not in message:
        keys = [f.encode_name for f in getattr(types[0], "fields", ())] or choices or ["name"]
        return f"""expected `object`, such as '{{"{keys[0]}": ...}}'"""
    for old, new in _PLAIN_WORDS:
        message = message.replace(old, new)
    return message


def _nested(info: inspect.Type) -> Iterator[inspect.Type]:
    """The type, and then those of its members, its keys and its items."""
    if isinstance(info, inspect.Metadata):
        yield from _nested(info.type)
        return
    yield info
    parts = (getattr(info, name, None) for name in ("key_type", "item_type"))
    for inner in (*getattr(info, "types", ()), *filter(None, parts)):
        yield from _nested(inner)


def in_syntax(error: Exception, data: bytes) -> str:
    """The cause, the line and the column, for text that is not JSON."""
    if not data.strip():
        return "the file is empty"
    message = str(error)
    place = re.search(r" \(byte (\d+)\)$", message)
    if "truncated" in message or (place and int(place[1]) >= len(data)):
        lines = data.rstrip().count(b"\n") + 1
        return f"the JSON is truncated: it ends early, on line {lines} after {len(data):,} bytes"
    if "UTF-8" in message:
        return NOT_UTF8
    cause = message[: place.start() if place else None].removeprefix("JSON is malformed: ")
    if place:
        offset = int(place[1])
        line, column = data.count(b"\n", 0, offset) + 1, offset - data.rfind(b"\n", 0, offset)
        found = data[offset : offset + 16].decode(errors="replace")
        return f"line {line}, column {column}: not JSON: {cause} at {found!r}"
    return f"not JSON: {cause}"


def path_of(error: Exception) -> list[str | int]:
    """The keys and positions that lead to the value at fault."""
    place = _PLACE.search(str(error))
    steps = re.findall(r"\.(\w+)|\[(\d+)\]", place[1] if place else "")
    return [key or int(position) for key, position in steps]


def missing_field(error: Exception) -> str | None:
    found = _MISSING.match(str(error))
    return found[1] if found else None


def was_given(error: Exception, json_type: str) -> bool:
    """Whether the value at fault is of this type, such as `null` or `array`."""
    return f"got `{json_type}`" in str(error)


def is_out_of_range(error: Exception) -> bool:
    return "out of range" in str(error)
