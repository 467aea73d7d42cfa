"""Read and write trimtab's JSON files."""

import codecs
import json
import os
import re
import stat
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from trimtab.errors import InputError
from trimtab.model.integrity import check_snapshot
from trimtab.model.plan import PLAN_VERSION, Action, Move, Plan
from trimtab.model.snapshot import SNAPSHOT_VERSION, Snapshot
from trimtab.text import did_you_mean

Document = TypeVar("Document", Snapshot, Plan)
_NOT_UTF8 = "the text is not UTF-8; save it as UTF-8"


def read_snapshot(path: str | os.PathLike[str]) -> Snapshot:
    """Raises InputError, with the place and the cause, unless the file is a whole snapshot."""
    snapshot = _read(Path(path), Snapshot, SNAPSHOT_VERSION)
    try:
        check_snapshot(snapshot)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return snapshot


def read_plan(path: str | os.PathLike[str]) -> Plan:
    """Raises InputError, with the place and the cause, unless the file is a plan."""
    return _read(Path(path), Plan, PLAN_VERSION)


def stray_fields(path: str | os.PathLike[str]) -> list[str]:
    """A sentence for each field of a valid plan's moves and actions that is not read."""
    tree, found = msgspec.json.decode(_as_utf8(Path(path), read_bytes(path))), {}
    for section, kind in (("moves", Move), ("actions", Action)):
        for at, record in enumerate(tree.get(section) or ()):
            for name in record.keys() - set(kind.__struct_fields__):
                hint = did_you_mean(name, kind.__struct_fields__)
                found[section, name] = f"{section}[{at}].{name} is unknown, and ignored.{hint}"
    return sorted(found.values())


def write_json(path: str | os.PathLike[str], record: object) -> None:
    """Replace the file atomically. Snapshots are large, so they alone are not indented."""
    data = msgspec.json.encode(record)
    replace_file(
        path, (data if isinstance(record, Snapshot) else msgspec.json.format(data)) + b"\n"
    )


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def replace_file(path: str | os.PathLike[str], data: bytes) -> None:
    """After a crash or a full disk, the file is the old one or the new one, never a part."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # A device or a pipe stays one.
            Path(path).write_bytes(data)
        else:
            _replace(Path(os.path.realpath(path)), data)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def _replace(target: Path, data: bytes) -> None:
    scratch = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}.tmp")
    try:
        with scratch.open("xb") as file:
            if target.exists():
                os.chmod(scratch, stat.S_IMODE(target.stat().st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def _read(path: Path, kind: type[Document], newest: int) -> Document:
    data = _as_utf8(path, read_bytes(path))
    try:
        try:
            document = msgspec.json.decode(data, type=kind)
        except msgspec.ValidationError:
            # Slower, so second: null stands for a field's default, and a newer format may
            # have other types.
            tree = _without_nulls(msgspec.json.decode(data))
            if isinstance(tree, dict) and isinstance(tree.get("version"), int):
                _check_version(path, tree["version"], newest)
            document = msgspec.convert(tree, kind)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`$.", "`").replace("Object missing", "missing")
        raise InputError(f"{path}: not a valid {kind.__name__.lower()}: {cause}") from None
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {_syntax_error(data, str(error))}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: {_NOT_UTF8}") from None
    except RecursionError:
        raise InputError(f"{path}: the JSON is nested too deeply") from None
    _check_version(path, document.version, newest)
    return document


def _as_utf8(path: Path, data: bytes) -> bytes:
    encoding = json.detect_encoding(data)  # PowerShell's `>` writes UTF-16.
    if encoding.startswith("utf-8"):
        return data.removeprefix(codecs.BOM_UTF8)
    try:
        return data.decode(encoding).encode()
    except UnicodeError:
        raise InputError(f"{path}: not a JSON text file") from None


def _check_version(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise InputError(
            f"{path}: format version {version} is newer than this trimtab reads ({newest}); "
            "upgrade trimtab"
        )
    if version < 1:
        raise InputError(f"{path}: there is no format version {version}")


def _syntax_error(data: bytes, message: str) -> str:
    if not data.strip():
        return "the file is empty"
    place = re.search(r" \(byte (\d+)\)$", message)
    if "truncated" in message or (place and int(place[1]) >= len(data)):
        lines = data.rstrip().count(b"\n") + 1
        return f"the JSON is truncated: it ends early, on line {lines} after {len(data):,} bytes"
    if "UTF-8" in message:
        return _NOT_UTF8
    cause = message[: place.start() if place else None].removeprefix("JSON is malformed: ")
    if place:
        offset = int(place[1])
        line, column = data.count(b"\n", 0, offset) + 1, offset - data.rfind(b"\n", 0, offset)
        found = data[offset : offset + 16].decode(errors="replace")
        return f"line {line}, column {column}: not JSON: {cause} at {found!r}"
    return f"not JSON: {cause}"


def _without_nulls(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _without_nulls(value) for key, value in tree.items() if value is not None}
    if isinstance(tree, list):
        return [_without_nulls(value) for value in tree]
    return tree
