"""Read and reword msgspec's errors. No other module depends on their text."""

import re
from typing import Any

from msgspec import ValidationError, inspect

from trimtab.text import did_you_mean

NOT_UTF8 = "the text is not UTF-8; save it as UTF-8"

_PLACE = re.compile(r" - at (?:`key` in )?`\$([\w.\[\]]*)`$")
_MISSING = re.compile(r"Object missing required field `(\w+)`")
_UNKNOWN = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)
_WRONG_NAME = re.compile(r"Invalid (?:enum )?value (['\"]?)(?P<name>.*)\1$", re.DOTALL)
_PATTERN = re.compile(r"matching regex .*", re.DOTALL)
_ONLY_ALLOWED = "with only the characters that are allowed there"
_BAD_TIME = "expected a time such as 2030-01-31T22:00:00Z"
_FOUND = re.compile(r", got `(\w+)`")
_JSON_TYPES = {
    "str": "text",
    "int": "a whole number",
    "float": "a decimal number",
    "bool": "true or false",
    "array": "a list",
    "object": "an object",
}


def in_file(error: Exception, kind: Any) -> str:
    """The place and the cause, for a record of a file."""
    cause = _cause(error, kind)
    if found := _FOUND.search(str(error)):
        cause += f", but found {_JSON_TYPES.get(found[1], found[1])}"
    return _place(error) + cause


def in_record(error: Exception, kind: Any) -> str:
    """For a file that trimtab wrote itself, whatever is wrong with it. It has no full stop."""
    if isinstance(error, ValidationError):
        return in_file(error, kind).rstrip(".")
    return "it is not valid JSON"


def in_request(error: Exception, kind: Any) -> str:
    """The place and the cause, for a request's body. Its only pattern keeps control codes out."""
    return in_file(error, kind).replace(_ONLY_ALLOWED, "without control characters")


def in_parameter(error: Exception, value: str, kind: Any) -> str:
    """The cause, for a value that a person typed."""
    if _place(error):
        return _place(error) + _cause(error, kind)
    types = _types_at(error, kind)
    choices = _choices(types)
    if choices and isinstance(types[0], inspect.LiteralType):
        wrong = _WRONG_NAME.match(str(error))
        return "expected " + _one_of(choices, wrong["name"] if wrong else value)
    if str(error).startswith("Expected `object`"):
        names = _choices(_members(types[0].key_type)) if hasattr(types[0], "key_type") else []
        example = [*_fields(types), *names, "name"][0]
        return f"""expected a JSON object, such as '{{"{example}": ...}}'"""
    return _cause(error, kind)


def _place(error: Exception) -> str:
    """Such as `hosts[1].vcpus: `, or in a list `item 2: `. Empty for the whole value."""
    found = _PLACE.search(str(error))
    place = found[1].replace("[...]", "").removeprefix(".") if found else ""
    if item := re.fullmatch(r"\[(\d+)\]\.?(.*)", place):
        place = f"item {int(item[1]) + 1}" + (f", {item[2]}" if item[2] else "")
    return f"{place}: " if place else ""


def _cause(error: Exception, kind: Any) -> str:
    message, types = _PLACE.sub("", str(error)), _types_at(error, kind)
    if wrong := _WRONG_NAME.match(message):
        name, choices = wrong["name"], _choices(types)
        allowed = f". Give {_one_of(choices, name)}" if choices else ""
        return f"{name[:60]!r} is not allowed{allowed}"
    if "RFC3339" in message:
        return _BAD_TIME
    if unknown := _UNKNOWN.match(message):
        fields = list(_fields(types))
        allowed = f"Give {_one_of(fields, unknown[1])}" if fields else "Leave it out."
        return f"unknown field `{unknown[1][:60]}`. {allowed}"
    is_about_size = " of length " in message or " matching regex " in message
    if message.startswith("Expected") and not is_about_size:
        values = [_allowed(each) for each in types if not isinstance(each, inspect.NoneType)]
        if values and all(values):
            return f"expected {' or '.join(dict.fromkeys(values))}"
    message = _FOUND.sub("", message).replace("Object missing", "missing")
    message = re.sub(r"of length >= 1$", "that is not empty", message)
    message = re.sub(r"of length <= (\d+)$", r"with a length of at most \1", message)
    message = _PATTERN.sub(_ONLY_ALLOWED, message)
    for name, words in _JSON_TYPES.items():
        message = message.replace(f"Expected `{name}`", f"Expected {words}")
    message = re.sub(r"^(Number|Integer value) out of range", "the number is too large", message)
    return message.replace("Expected", "expected")


def _one_of(choices: list[str], typed: str) -> str:
    hint = "" if "," in typed else did_you_mean(typed[:100], choices)
    return f"one of {', '.join(choices)}.{hint}"


def _allowed(info: inspect.Type) -> str:
    """The values of a type in words. Empty if there are no plain words for them."""
    match info:
        case inspect.IntType() | inspect.FloatType():
            noun = "a whole number" if isinstance(info, inspect.IntType) else "a number"
            if info.ge is not None and info.le is not None:
                return f"{noun} from {info.ge:.15g} to {info.le:.15g}"
            bounds = {"above": info.gt, "at least": info.ge, "below": info.lt, "at most": info.le}
            limits = [f"{word} {at:.15g}" for word, at in bounds.items() if at is not None]
            return f"{noun} that is {' and '.join(limits)}" if limits else noun
        case inspect.LiteralType() | inspect.EnumType():
            return f"one of {', '.join(_choices([info]))}"
        case inspect.BoolType():
            return "true or false"
        case inspect.StrType():
            return "text"
        case inspect.DateTimeType():
            return _BAD_TIME.removeprefix("expected ")
        case inspect.CollectionType() | inspect.TupleType():
            return "a list"
        case inspect.StructType() | inspect.DictType():
            return "an object"
    return ""


def _types_at(error: Exception, kind: Any) -> list[inspect.Type]:
    """The types that the value at fault may have. For a fault in a key, those of the key."""
    types, place = _members(inspect.type_info(kind)), _PLACE.search(str(error))
    for name, index in re.findall(r"\.(\w+)|\[([\d.]+)\]", place[1] if place else ""):
        if name:
            inner = [_fields(types).get(name)]
        else:
            part = "item_type" if index.isdigit() else "value_type"
            inner = [getattr(each, part, None) for each in types]
        types = [member for each in inner if each for member in _members(each)]
    if " - at `key` in " in str(error):
        keys = (each.key_type for each in types if isinstance(each, inspect.DictType))
        return [member for each in keys for member in _members(each)]
    return types


def _members(info: inspect.Type) -> list[inspect.Type]:
    """The members of a union, or else the type itself."""
    if isinstance(info, inspect.Metadata):
        return _members(info.type)
    if isinstance(info, inspect.UnionType):
        return [member for each in info.types for member in _members(each)]
    return [info]


def _choices(types: list[inspect.Type]) -> list[str]:
    values = [
        value for each in types if isinstance(each, inspect.LiteralType) for value in each.values
    ]
    values += [m.value for each in types if isinstance(each, inspect.EnumType) for m in each.cls]
    return list(dict.fromkeys(map(str, values)))


def _fields(types: list[inspect.Type]) -> dict[str, inspect.Type]:
    records = (each for each in types if isinstance(each, inspect.StructType))
    return {field.encode_name: field.type for each in records for field in each.fields}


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
