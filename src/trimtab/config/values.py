"""Turn an option's text into a value of its declared type."""

import ast
import math
import os
import re
import warnings
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, ValidationError, convert, inspect

from trimtab.config.ini import Entry
from trimtab.errors import InputError
from trimtab.text import did_you_mean

_BOUNDS = {"le": "at most", "lt": "below", "ge": "at least", "gt": "above"}
_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


def value_of(entry: Entry, kind: inspect.Type) -> Any:
    """None if a single value is left empty, which asks for the default."""
    try:
        if "\ufffd" in entry.text:
            raise ValueError("the text is not UTF-8; save the file as UTF-8")
        if not is_marked(kind, "verbatim"):
            _refuse_stray_text(entry, isinstance(bare(kind), inspect.DictType))
        if not entry.text.strip() and not isinstance(bare(kind), _COLLECTIONS):
            return None
        return _convert(entry.text.strip(), kind, entry.path.parent)
    except ValueError as error:
        raise InputError(f"{entry.place}: {error}") from None


def is_marked(kind: inspect.Type, mark: str) -> bool:
    return isinstance(kind, inspect.Metadata) and mark in (kind.extra or {})


def bare(kind: inspect.Type) -> inspect.Type:
    """The type without its notes, and without `| None`."""
    if isinstance(kind, inspect.Metadata):
        return bare(kind.type)
    if isinstance(kind, inspect.UnionType):
        return bare(next(one for one in kind.types if not isinstance(one, inspect.NoneType)))
    return kind


_COLLECTIONS = (inspect.VarTupleType, inspect.DictType)


def _refuse_stray_text(entry: Entry, has_colons: bool) -> None:
    """The parser takes these for part of the value, which is never what was meant."""
    option = r"\w+\s*=" if has_colons else r"\w+\s*(=|:\s)"
    for number, line in enumerate(entry.text.split("\n"), entry.line):
        if number > entry.line and re.match(rf"{option}|\[[\w.]+\]$", line):
            raise ValueError(f"line {number} is indented, so it continues this value; unindent it")
        if re.search(r"(^|\s)[#;]", line):
            raise ValueError("a comment must start a line of its own, outside any value")


def _convert(text: str, kind: inspect.Type, folder: Path) -> Any:
    match bare(kind):
        case inspect.VarTupleType(item_type=item):
            words = (word.strip() for word in re.split(r"[,\n]", text))
            return tuple(_convert(word, item, folder) for word in words if word)
        case inspect.DictType(value_type=item):
            return {key: _convert(value, item, folder) for key, value in _pairs(text).items()}
        case inspect.BoolType():
            if text.lower() not in _BOOLEANS:
                raise ValueError(f"expected true or false, not {_shown(text)}")
            return _BOOLEANS[text.lower()]
        case inspect.IntType() | inspect.FloatType() as number:
            return _number(text, number)
        case inspect.LiteralType(values=choices):
            if text not in choices:
                known = [str(choice) for choice in choices]
                hint = did_you_mean(text, known)
                raise ValueError(f"expected {' or '.join(known)}, not {_shown(text)}.{hint}")
            return text
        case inspect.CustomType(cls=cls):
            return folder / os.path.expanduser(text) if cls is Path else cls(text)
        case inspect.StrType(pattern=pattern):
            if "\n" in text and not is_marked(kind, "verbatim"):
                raise ValueError("the value must be on one line, but an indented line follows")
            if pattern and not re.search(pattern, text):
                raise ValueError(f"{_shown(text)} is not {_title(kind)}")
            return text
    raise TypeError(f"an option cannot have the type {kind}")


def _title(kind: inspect.Type) -> str:
    if isinstance(kind, inspect.Metadata):
        return (kind.extra_json_schema or {}).get("title") or _title(kind.type)
    return _title(kind.types[0]) if isinstance(kind, inspect.UnionType) else "valid here"


def _shown(text: str) -> str:
    return repr(text.split("\n")[0][:60])


def _number(text: str, kind: inspect.IntType | inspect.FloatType) -> float:
    """Python reads the text, as in oslo.config: msgspec would refuse `.5` and `+1`."""
    cls = int if isinstance(kind, inspect.IntType) else float
    bounds = {name: limit for name in _BOUNDS if (limit := getattr(kind, name)) is not None}
    try:
        if not math.isfinite(cls(text)):
            raise ValueError
        number: float = convert(cls(text), Annotated[cls, Meta(**bounds)])
    except ValidationError:
        allowed = " and ".join(f"{_BOUNDS[name]} {limit:,}" for name, limit in bounds.items())
        raise ValueError(f"must be {allowed}, not {text}") from None
    except (ValueError, OverflowError):
        expected = "a whole number" if cls is int else "a number"
        raise ValueError(f"expected {expected}, not {_shown(text)}") from None
    return number


def _pairs(text: str) -> dict[str, str]:
    """Read `{"a": "x, y", "b": ["z"]}`, or oslo.config's `a:x,y,b:z`."""
    pairs = _quoted_pairs(text) if re.match(r"""\{\s*["']""", text) else _plain_pairs(text)
    found: dict[str, str] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"{key!r} appears twice")
        found[key] = value
    return found


def _quoted_pairs(text: str) -> list[tuple[str, str]]:
    problem = ValueError(
        'expected a dictionary such as {"name": "a, b"}; indent each line that continues it'
    )
    try:
        with warnings.catch_warnings(action="error"):  # A stray backslash is then a SyntaxError.
            tree = ast.parse(text, mode="eval").body  # Unlike a decoder's, it keeps repeated keys.
        if not isinstance(tree, ast.Dict):
            raise problem
        pairs = []
        for key, value in zip(tree.keys, tree.values, strict=True):
            words = value.elts if isinstance(value, ast.List) else [value]
            joined = ",".join(str(ast.literal_eval(word)) for word in words)
            pairs.append((str(key and ast.literal_eval(key)), joined))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise problem from None
    return pairs


def _plain_pairs(text: str) -> list[tuple[str, str]]:
    if text.startswith("{") and text.endswith("}"):
        text = text[1:-1]
    before, *parts = re.split(r"(?:^|[,\n]) *([\w.-]+) *:", text.strip())
    if before.strip():
        raise ValueError('expected a dictionary such as {"name": "a, b"} or name:a,b')
    return [
        (key, value.strip(", \n").strip("\"'"))
        for key, value in zip(parts[::2], parts[1::2], strict=True)
    ]
