"""Start the operator's commands, and learn how they ended, even from a later run."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from trimtab.errors import InputError
from trimtab.rolling import hook_process

_MARGIN = 60.0  # Seconds past the timeout, by which every hook has been ended.
_GLANCE = 0.05  # Seconds for which a poll waits.
# A first word that the shell takes as it is: no variable, quote, assignment or function.
_PROGRAM = re.compile(r"\s*([\w./][\w./+-]*)(?=$|[\s;&|])(?!\s*\()")


class Ending(NamedTuple):
    """How a command ended. `lost` says that it is not running, and left no result."""

    kind: Literal["succeeded", "failed", "lost", "overdue"]
    words: str = ""  # Such as "ended with status 3".


class Hooks(Protocol):
    """A runner of commands. Each attempt has a name of its own. Methods raise InputError."""

    def start(self, attempt: str, command: str, host: str) -> None: ...

    def poll(self, attempt: str) -> Ending | None:
        """None while it runs. An earlier run may have started it."""

    def log(self, attempt: str) -> str:
        """Where its output is."""


class ShellHooks:
    """Runs commands with /bin/sh, and keeps their output in a folder.

    A command's output file is locked for as long as any process has it open, which is how a
    later run sees that it is still running.
    """

    def __init__(self, folder: Path, timeout: float) -> None:
        self._folder, self._timeout = folder, timeout
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._first_seen: dict[str, float] = {}

    def log(self, attempt: str) -> str:
        return str(self._folder / f"{attempt}.log")

    def start(self, attempt: str, command: str, host: str) -> None:
        runner = [sys.executable, "-I", hook_process.__file__]
        try:
            with open(self.log(attempt), "xb") as log:
                fcntl.flock(log, fcntl.LOCK_EX)
                self._children[attempt] = subprocess.Popen(
                    [*runner, self._result(attempt), str(self._timeout), command],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env={**os.environ, "TRIMTAB_HOST": host},
                    start_new_session=True,  # Ctrl-C must not break off an upgrade.
                )
        except OSError as error:
            raise InputError(f"{self.log(attempt)}: cannot be started: {error.strerror}") from None

    def poll(self, attempt: str) -> Ending | None:
        if child := self._children.get(attempt):
            with suppress(subprocess.TimeoutExpired):
                child.wait(_GLANCE)
            if child.returncode is None:
                return self._if_overdue(attempt)
        try:
            is_running = self._is_locked(attempt)  # First, since the result comes before the end.
            if ending := self._ending(attempt):
                return ending
        except OSError as error:
            raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from None
        if is_running:
            return self._if_overdue(attempt)
        return Ending("lost", "ended, and left no result")

    def _if_overdue(self, attempt: str) -> Ending | None:
        """A hook may outlive its timeout if its runner was killed, or if it has become root's."""
        since = self._first_seen.setdefault(attempt, time.monotonic())
        if time.monotonic() - since > self._timeout + _MARGIN:
            return Ending("overdue", "is still running past its timeout; end it by hand")
        return None

    def _result(self, attempt: str) -> Path:
        return self._folder / f"{attempt}.status"

    def _is_locked(self, attempt: str) -> bool:
        with suppress(FileNotFoundError), open(self.log(attempt), "rb") as log:
            try:
                fcntl.flock(log, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def _ending(self, attempt: str) -> Ending | None:
        path = self._result(attempt)
        status, end, _ = (path.read_text(errors="replace") if path.exists() else "").partition("\n")
        if not end:
            return None
        if status == hook_process.TIMED_OUT:
            return Ending("failed", "ran past its timeout, and was ended")
        if status.startswith("-"):
            return Ending("failed", f"was ended by signal {status[1:]}")
        return Ending("succeeded" if status == "0" else "failed", f"ended with status {status}")


def why_cannot_start(command: str) -> str | None:
    """What is wrong with the program that a command begins with, if that shows without a run."""
    if not (match := _PROGRAM.match(command)) or shutil.which(word := match[1]):
        return None
    if "/" in word:
        if os.path.isfile(word):
            return f"{word} is not executable. Run `chmod +x {word}`"
        return f"there is no file {word}"
    ask = ["/bin/sh", "-c", 'command -v "$1"', "sh", word]  # It may be one of the shell's words.
    if subprocess.run(ask, capture_output=True, check=False).returncode == 0:
        return None
    hint = f". For the file in this folder, write ./{word}" if os.path.isfile(word) else ""
    return f"there is no command {word!r} on this machine{hint}"
