"""Find the fields of a JSON file that trimtab does not know, and what they were meant to be."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct, inspect

from trimtab.formats.json_repair import json_object

_CHECKED_WHOLE, _SAMPLE = 2**22, 2**18  # Bytes. The check costs as much as the reading.
_MOST_NAMES = 20
_MOST_CUTS = 50  # More than the objects within one record.


class Stray(NamedTuple):
    """A field that its record does not have."""

    place: str
    record: type[Struct]
    meant: str | None

    def __str__(self) -> str:
        hint = f" Did you mean {self.meant!r}?" if self.meant else ""
        return f"{self.place} is unknown, and ignored.{hint}"


def strays(data: bytes, kind: type[Struct]) -> list[Stray]:
    """The first use of each unknown name in each kind of record."""
    return _strays([data], kind)


def misspelt(data: bytes, kind: type[Struct], long_lists: tuple[str, ...]) -> list[str]:
    """A sentence for each near miss. Of a large file, only the start of each long list is read."""
    parts = [data]
    if len(data) > _CHECKED_WHOLE:
        starts = (data.find(f'"{name}":'.encode()) for name in long_lists)
        later = (at for at in starts if at > _SAMPLE // 8)  # The first sample has the others.
        samples = [data[:_SAMPLE], *(b"{" + data[at : at + _SAMPLE] for at in later)]
        parts = [_closed(sample) for sample in samples]
    return [str(stray) for stray in _strays(parts, kind) if stray.meant]


def hint_for_missing(data: bytes, field: str, path: list[str | int]) -> str:
    """A sentence to append, if the record at `path` has the missing field, but misspelt."""
    part: Any = data
    for step in path:
        level: Any = dict[str, Raw] if isinstance(step, str) else list[Raw]
        part = msgspec.json.decode(part, type=level)[step]
    names = list(msgspec.json.decode(part, type=dict[str, Raw]))[:100]
    close = (name for name in names if name != field and _closest(name, (field,)))
    return next((f". Did you mean {field!r} for {name[:60]!r}?" for name in close), "")


def _strays(documents: list[bytes], kind: type[Struct]) -> list[Stray]:
    schema, found = inspect.type_info(kind), dict[tuple[type[Struct], str], Stray]()
    for data in documents:
        try:
            tree = json_object(data)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            continue
        for record, keys in islice(_unknown([tree], schema, ()), _MOST_NAMES):
            place = next(_places(tree, keys)).removeprefix(".")
            shown = place if place.isprintable() else repr(place)
            meant = _closest(keys[-1], record.__struct_fields__)
            found.setdefault((record, keys[-1]), Stray(shown, record, meant))
    return list(found.values())


def _unknown(
    values: list[Any], schema: inspect.Type, keys: tuple[str, ...]
) -> Iterator[tuple[type[Struct], tuple[str, ...]]]:
    """Each record with an unknown name, and the keys that lead to that name.

    `values` are all those that `keys` lead to. To read them together is much faster.
    """
    if isinstance(schema, inspect.UnionType):
        for choice in schema.types:
            yield from _unknown(values, choice, keys)
    elif isinstance(schema, inspect.CollectionType):
        items = [item for each in values if isinstance(each, list) for item in each]
        yield from _unknown(items, schema.item_type, keys)
    elif isinstance(schema, inspect.StructType):
        records = [each for each in values if isinstance(each, dict)]
        fields = {field.encode_name: field.type for field in schema.fields}
        for name in dict.fromkeys(chain.from_iterable(records)):
            if name not in fields:
                yield schema.cls, (*keys, name)
            elif _holds_records(fields[name]):
                inner = [record.get(name) for record in records]
                yield from _unknown(inner, fields[name], (*keys, name))


def _places(tree: Any, keys: tuple[str, ...]) -> Iterator[str]:
    """Where the keys lead to, with the position in each list on the way."""
    if not keys:
        yield ""
    elif isinstance(tree, list):
        for at, item in enumerate(tree):
            yield from (f"[{at}]{rest}" for rest in _places(item, keys))
    elif isinstance(tree, dict) and keys[0] in tree:
        yield from (f".{keys[0][:60]}{rest}" for rest in _places(tree[keys[0]], keys[1:]))


def _holds_records(schema: inspect.Type) -> bool:
    if isinstance(schema, inspect.UnionType):
        return any(map(_holds_records, schema.types))
    if isinstance(schema, inspect.CollectionType):
        return _holds_records(schema.item_type)
    return isinstance(schema, inspect.StructType)


def _closed(sample: bytes) -> bytes:
    """Make JSON of a document that was cut off in a list: end it after its last whole record."""
    end = len(sample)
    for _ in range(_MOST_CUTS):
        end = sample.rfind(b"}", 0, end)
        for ending in (b"}]}", b"}"):
            with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
                return bytes(msgspec.json.decode(sample[:end] + ending, type=Raw))
    return b"{}"


def _closest(name: str, known: tuple[str, ...]) -> str | None:
    import difflib

    close = difflib.get_close_matches(name[:60].lower().strip(), known, 1, 0.75)
    return close[0] if close else None
