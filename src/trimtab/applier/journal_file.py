"""A journal as a file of JSON lines, and the lock that keeps two runs off one cloud."""

import fcntl
import getpass
import hashlib
import os
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from trimtab.applier.journal import JOURNAL_VERSION, Entry, Opened, unfinished
from trimtab.errors import InputError
from trimtab.formats.files import read_bytes
from trimtab.limits import JSON_BYTES
from trimtab.model import msgspec_errors
from trimtab.model.plan import Plan
from trimtab.model.snapshot import CloudIdentity

LOCK_DIR = Path("/tmp")  # Not $TMPDIR, which differs between users.


class FileJournal:
    """A journal that is kept in a file, with one JSON entry on each line."""

    def __init__(self, path: Path, **origin: str | None) -> None:
        """`origin` has the `user`, `plan` and `strategy` that each run's first entry names."""
        self.path, self._origin = path, origin

    def entries(self) -> Iterator[Entry]:
        """Read the entries. A last line with no end was never wholly written, and is ignored."""
        data = read_bytes(self.path, JSON_BYTES) if os.path.exists(self.path) else b""
        lines = data.split(b"\n")[:-1]
        decoder = msgspec.json.Decoder(Entry)
        for number, line in enumerate(lines, 1):
            try:
                entry = decoder.decode(line) if line.strip() else None
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                cause = msgspec_errors.in_record(error, Entry)
                raise InputError(
                    f"{self.path}, line {number}: the journal is damaged: {cause}. Once Nova shows "
                    "none of this plan's migrations in flight or unconfirmed, remove the file"
                ) from None
            if isinstance(entry, Opened) and entry.version > JOURNAL_VERSION:
                raise InputError(
                    f"{self.path}: journal version {entry.version} is newer than this trimtab "
                    f"reads ({JOURNAL_VERSION}); upgrade trimtab"
                )
            if entry:
                yield entry

    def append(self, entry: Entry) -> None:
        if isinstance(entry, Opened) and self._origin:
            entry = replace(entry, login=local_login(), **self._origin)
        try:
            self._append(msgspec.json.encode(entry) + b"\n")
        except OSError as error:
            raise InputError(f"{self.path}: cannot be written: {error.strerror}") from None

    def _append(self, line: bytes) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with self.path.open("a+b") as file:
            if (size := file.tell()) and os.pread(file.fileno(), 1, size - 1) != b"\n":
                file.truncate(self.path.read_bytes().rfind(b"\n") + 1)
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        if not size:  # The file's name must survive a power cut too.
            sync_folder(self.path.parent)


def local_login() -> str:
    """Who runs this command, as `name@machine`. Under sudo it is the user who ran sudo."""
    try:
        name = os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        name = f"uid {os.getuid()}"
    return utf8(f"{name}@{socket.gethostname()}")


def utf8(name: str) -> str:
    """A name from the operating system may hold bytes that JSON cannot."""
    return os.fsencode(name).decode(errors="replace")


def journals_in(place: Path, cloud: CloudIdentity | None) -> list[Path]:
    """The file itself, or a folder's journals of `apply` and `maintain`. Raises InputError."""
    if not os.path.isdir(place):
        return [place] if os.path.exists(place) else []
    if not os.access(place, os.R_OK | os.X_OK):
        raise InputError(f"{place}: the folder of journals cannot be read")
    if not cloud:
        return [*place.glob("*.jsonl"), *place.glob("maintain-*/*.jsonl")]
    digest = _digest(cloud.id)
    return [*place.glob(f"{digest}-*.jsonl"), *place.glob(f"maintain-{digest}/*.jsonl")]


def sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def maintenance_folder(folder: Path | None, cloud: CloudIdentity) -> Path:
    """Where `maintain` keeps its record of a cloud, and the output of its hooks."""
    return (folder or default_folder()) / f"maintain-{_digest(cloud.id)}"


def default_folder() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state) / "trimtab"


def journal_path(folder: Path | None, cloud: CloudIdentity, plan: Plan) -> Path:
    """The journal's file, named after what the plan does, so a copy finds the same one."""
    folder = folder or default_folder()
    # Later versions must compute the same name, whatever fields plans gain.
    moves = [(m.id, m.instance, m.source, m.destination, m.migration_type) for m in plan.moves]
    actions = [(a.id, a.action_type, a.input_parameters) for a in plan.actions]
    return folder / f"{_digest(cloud.id)}-{_digest([plan.created_at, moves, actions])}.jsonl"


def left_in_flight(own: Path) -> Iterator[Path]:
    """The journals of other plans for the same cloud that have actions with no outcome."""
    for path in sorted(own.parent.glob(f"{own.name.partition('-')[0]}-*.jsonl")):
        with suppress(InputError):  # A damaged one concerns only its own plan.
            if path != own and (run := unfinished(FileJournal(path))) and run.intents:
                yield path


class FileLock:
    """A lock for all users of this machine. It ends with the process."""

    def __init__(self, path: Path) -> None:
        """Raises InputError."""
        try:
            self._descriptor = _open_shared(path)
        except OSError as error:
            raise InputError(f"{path}: the lock cannot be opened: {error.strerror}") from None

    def try_acquire(self) -> bool:
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def release(self) -> None:
        fcntl.flock(self._descriptor, fcntl.LOCK_UN)

    def close(self) -> None:
        os.close(self._descriptor)


def cloud_lock(cloud: CloudIdentity) -> AbstractContextManager[FileLock]:
    """Held by the one run that may change the cloud."""
    return _held(
        LOCK_DIR / f"trimtab-apply-{_digest(cloud.id)}.lock",
        "another `trimtab apply` is running for this cloud, or a `trimtab maintain`, and holds "
        "{path}. Wait until it has ended. If your plan is urgent, press Ctrl-C in that run. "
        "It stops safely, and you can run its command again afterwards",
    )


def maintenance_lock(cloud: CloudIdentity) -> AbstractContextManager[FileLock]:
    """Held by `maintain` throughout, since it lets go of the cloud's lock for a long wait."""
    return _held(
        LOCK_DIR / f"trimtab-maintain-{_digest(cloud.id)}.lock",
        "another `trimtab maintain` is running for this cloud, and holds {path}. "
        "Wait until it has ended, or press Ctrl-C in that run",
    )


@contextmanager
def _held(path: Path, if_busy: str) -> Iterator[FileLock]:
    with closing(FileLock(path)) as lock:
        if not lock.try_acquire():
            raise InputError(if_busy.format(path=path))
        yield lock


def _open_shared(path: Path) -> int:
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        descriptor = os.open(path, flags | os.O_CREAT | os.O_EXCL)
    except FileExistsError:
        return os.open(path, flags)  # Linux refuses O_CREAT on another user's file in /tmp.
    os.fchmod(descriptor, 0o444)
    return descriptor


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]
