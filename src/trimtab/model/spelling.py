"""Find the fields of a JSON file that trimtab does not know, and what they were meant to be."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple, get_args, get_origin

import msgspec
from msgspec import Raw, Struct

_UNKNOWN = re.compile(r"Object contains unknown field `(.*?)`(?: - at `\$([\w.\[\]]*)`)?", re.S)
_MISSING = re.compile(r"Object missing required field `(\w+)`(?: - at `\$([\w.\[\]]*)`)?")
_CHECKED_WHOLE, _SAMPLE = 2**22, 2**18  # Bytes. The check costs as much as the reading.
_MOST_NAMES = 20  # Each costs a pass over the file.


class Stray(NamedTuple):
    place: str
    record: type[Struct]
    meant: str | None

    def __str__(self) -> str:
        hint = f" Did you mean {self.meant!r}?" if self.meant else ""
        return f"{self.place} is unknown, and ignored.{hint}"


def strays(data: bytes, kind: type[Struct]) -> Iterator[Stray]:
    """The first use of each unknown name in each kind of record, up to any other fault."""
    seen: defaultdict[type[Struct], list[str]] = defaultdict(list)
    for _ in range(_MOST_NAMES):
        try:
            msgspec.json.decode(data, type=_outline(kind, seen))
            return
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            if not (found := _UNKNOWN.fullmatch(str(error))):
                return
        name, path, record = found[1], found[2] or "", kind
        for step in re.findall(r"\.(\w+)", path):
            record = _inner_records(record)[step][0]
        place = f"{path}.{name[:60]}".removeprefix(".")
        shown = place if place.isprintable() else repr(place)
        yield Stray(shown, record, _closest(name, record.__struct_fields__))
        if re.search(r'[\\"\0-\x1f]', name):  # msgspec cannot be told to let such a name pass.
            return
        seen[record].append(name)


def misspelt(data: bytes, kind: type[Struct], long_lists: tuple[str, ...]) -> list[str]:
    """A sentence for each near miss. Of a large file, only the start of each long list is read."""
    parts = [data]
    if len(data) > _CHECKED_WHOLE:
        starts = (data.find(f'"{name}":'.encode()) for name in long_lists)
        parts = [data[:_SAMPLE], *(b"{" + data[at : at + _SAMPLE] for at in starts if at > 0)]
    found = (stray for part in parts for stray in strays(part, kind) if stray.meant)
    return list(dict.fromkeys(map(str, found)))


def hint_for_missing(data: bytes, message: str) -> str:
    """A sentence to append, if the message is of a missing field that is there but misspelt."""
    if not (found := _MISSING.fullmatch(message)):
        return ""
    part: Any = data
    for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", found[2] or ""):
        level: Any = msgspec.json.decode(part, type=dict[str, Raw] if key else list[Raw])
        part = level[key or int(index)]
    names = list(msgspec.json.decode(part, type=dict[str, Raw]))[:100]
    close = (name for name in names if name != found[1] and _closest(name, (found[1],)))
    return next((f". Did you mean {found[1]!r} for {name[:60]!r}?" for name in close), "")


def _closest(name: str, known: tuple[str, ...]) -> str | None:
    import difflib

    close = difflib.get_close_matches(name[:60].lower().strip(), known, 1, 0.75)
    return close[0] if close else None


@cache
def _inner_records(record: type[Struct]) -> dict[str, tuple[type[Struct], bool]]:
    """The fields that hold records: their kind, and whether there is a list of them."""
    return {
        field.name: (inner, get_origin(field.type) in (list, tuple))
        for field in msgspec.structs.fields(record)
        for inner in (field.type, *get_args(field.type))
        if isinstance(inner, type) and issubclass(inner, Struct)
    }


def _outline(record: type[Struct], seen: dict[type[Struct], list[str]]) -> Any:
    """A type that checks only names, and so builds next to nothing."""
    kinds: dict[str, Any] = dict.fromkeys([*record.__struct_fields__, *seen[record]], Raw)
    for name, (inner, is_list) in _inner_records(record).items():
        outline = _outline(inner, seen)
        kinds[name] = (list[outline] if is_list else outline) | None  # type: ignore[valid-type]
    names = {f"field{at}": name for at, name in enumerate(kinds)}
    fields = [(field, kinds[name], None) for field, name in names.items()]
    return msgspec.defstruct("Outline", fields, rename=names, forbid_unknown_fields=True, gc=False)
