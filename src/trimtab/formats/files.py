"""Read and write trimtab's JSON files."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from trimtab import limits
from trimtab.errors import InputError
from trimtab.formats.decoding import as_utf8, decoded
from trimtab.formats.integrity import check_snapshot
from trimtab.formats.spelling import misspelt, strays
from trimtab.formats.tenant_input import screened
from trimtab.model.guest_index import with_index
from trimtab.model.plan import Action, Move, Plan
from trimtab.model.replay import Replay, TimedMove, is_replay
from trimtab.model.snapshot import Snapshot


def read_snapshot(path: str | os.PathLike[str]) -> Snapshot:
    """Raises InputError, with the place and the cause, unless the file is a whole snapshot."""
    data = read_bytes(path, limits.JSON_BYTES)
    with _naming(path):
        data = as_utf8(data)
        snapshot = decoded(data, Snapshot)
        notes = misspelt(data, Snapshot, ("hosts", "flavors", "server_groups", "instances"))
        del data  # So that the index can have its memory.
        guests = with_index(snapshot.instances)
        for row in guests.guest_index.unusual_rows:
            guests[row] = screened(guests[row])
        snapshot = replace(snapshot, instances=guests, warnings=snapshot.warnings + notes)
        check_snapshot(snapshot)
    return snapshot


def read_plan(path: str | os.PathLike[str]) -> Plan:
    """Raises InputError, with the place and the cause, unless the file is a plan."""
    plan, was_replayed = read_moves(path)
    if was_replayed:
        raise InputError(
            f"{path}: this is a replay, not a plan: its moves answered load that is past, each at "
            "its own time (`at`). `trimtab plan` makes a plan for now, and `trimtab replay --html "
            "FILE` writes a replay's page."
        )
    return plan


def read_moves(path: str | os.PathLike[str]) -> tuple[Plan, bool]:
    """A plan or a replay, and whether it is a replay: its moves are to check, never to make."""
    data = read_bytes(path, limits.JSON_BYTES)
    with _naming(path):
        data = as_utf8(data)
        return decoded(data, Plan), is_replay(data)


def stray_fields(path: str | os.PathLike[str], kind: type[Plan | Replay] = Plan) -> list[str]:
    """A sentence for each field of a valid file that looks misspelt, or is unknown in a step."""
    if not os.path.isfile(path):  # A pipe is read once.
        return []
    found = strays(as_utf8(read_bytes(path, limits.JSON_BYTES)), kind)
    steps = Move, TimedMove, Action
    return sorted(str(stray) for stray in found if stray.meant or stray.record in steps)


def write_json(path: str | os.PathLike[str], record: object) -> None:
    """Replace the file atomically. Snapshots are large, so they alone are not indented."""
    data = msgspec.json.encode(record)
    replace_file(
        path, (data if isinstance(record, Snapshot) else msgspec.json.format(data)) + b"\n"
    )


def read_bytes(path: str | os.PathLike[str], most: int = limits.SETTINGS_BYTES) -> bytes:
    """Raises InputError, also past `most` bytes: a pipe or a device may never end."""
    try:
        with _naming(path), open(path, "rb") as file:
            limits.check_size(size := os.fstat(file.fileno()).st_size, most)
            parts = [file.read(size)]
            while part := file.read(16 * limits.MIB):
                limits.check_size(size := size + len(part), most)
                parts.append(part)
            return b"".join(parts)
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


@contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except MemoryError:
        raise InputError(f"{path}: {limits.OUT_OF_MEMORY}") from None
