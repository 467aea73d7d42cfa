"""What a maintenance writes down, so that another run can finish it.

Each change to the cloud is written here before it is asked for.
"""

import time
from datetime import datetime
from pathlib import Path
from typing import Literal, Protocol

import msgspec
from msgspec import Struct

from trimtab.applier.journal import Journal
from trimtab.applier.journal_file import FileJournal, sync_folder
from trimtab.errors import InputError
from trimtab.formats.files import read_bytes, replace_file
from trimtab.limits import JSON_BYTES
from trimtab.model import msgspec_errors
from trimtab.model.plan import Plan

STATE_VERSION = 1


class HostRecord(Struct, omit_defaults=True, kw_only=True):
    """How far one host has come. A host that has no record is waiting for its turn."""

    # `hook`: it may have been started. `patched`: it has succeeded.
    stage: Literal["draining", "hook", "patched", "done"]
    at: datetime  # When its last batch began, by the cloud's clock.
    reason: str | None = None  # With which the run disabled it. None if someone else did.
    earlier_reason: str | None = None  # To disable it with afterwards, in place of enabling it.
    hook: str | None = None  # The digest of a hook that may have changed the host.
    attempt: str | None = None  # The name of that hook's files.
    stopped: dict[str, str] = {}  # The names of the guests to start again, by id.
    locked: list[str] = []  # The ids of the guests to unlock again.
    awaits_check: bool = False  # A run with a check has begun it, and none has succeeded.

    @property
    def may_be_released(self) -> bool:
        """Whether it can go back into service as it is, since no hook has run on it."""
        return self.stage == "draining" and self.hook is None


class Begun(Struct):
    """The hosts that an unfinished run was asked to patch."""

    hook: str  # Its digest.
    hosts: list[str]
    finished_by: list[str] = []  # The hosts of a command that finished it, and did not name all.


class State(Struct, kw_only=True):
    """The unfinished maintenance of one cloud."""

    version: int = STATE_VERSION
    hosts: dict[str, HostRecord] = {}
    plan: Plan | None = None  # A batch's drain, while its moves may be in flight.
    begun: list[Begun] = []


class Store(Protocol):
    """The durable home of a `State`. Its methods raise InputError."""

    @property
    def journal(self) -> Journal:
        """That of the state's plan."""

    def load(self) -> State: ...

    def save(self, state: State) -> None:
        """Returns once the state would survive a crash."""

    def clear_journal(self) -> None: ...


class _Versioned(Struct):
    version: int


class FileStore:
    """A store in a folder."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "state.json"
        self.journal = FileJournal(folder / "moves.jsonl", plan="trimtab maintain")

    def load(self) -> State:
        if not self.path.exists():
            return State()
        data = read_bytes(self.path, JSON_BYTES)
        try:
            if msgspec.json.decode(data, type=_Versioned).version > STATE_VERSION:
                raise InputError(f"{self.path}: a newer trimtab wrote it; upgrade trimtab")
            return msgspec.json.decode(data, type=State)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            cause = msgspec_errors.in_record(error, State)
            raise InputError(
                f"{self.path}: the record of an earlier run is damaged: {cause}. Look in Nova for "
                "hosts that it left disabled and guests that it left stopped. Then remove the file"
            ) from None

    def save(self, state: State) -> None:
        try:
            self.path.parent.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self.path.parent.mkdir(exist_ok=True, mode=0o700)
            replace_file(self.path, msgspec.json.format(msgspec.json.encode(state)))
            sync_folder(self.path.parent)
        except OSError as error:
            raise InputError(f"{self.path}: cannot be written: {error.strerror}") from None

    def clear_journal(self) -> None:
        """The old journal gets another name, so that `trimtab history` still finds its moves."""
        path = self.journal.path
        try:
            if path.exists():
                path.rename(path.with_stem(f"moves-{time.time_ns()}"))
        except OSError as error:
            raise InputError(f"{path}: cannot be renamed: {error.strerror}") from None
