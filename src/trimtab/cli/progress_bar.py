"""The progress bar of `apply` and `maintain`. Import it only for a terminal."""

import io
import sys
from collections.abc import Callable
from typing import IO, cast

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.text import Text


class _Screen(io.TextIOBase):
    """A file for Rich that writes through a function, which survives a closed terminal."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return sys.stdout.encoding

    def write(self, text: str) -> int:
        self._write(text)
        return len(text)


class ProgressBar:
    """A bar on the last line of the terminal. It is drawn again whenever a line is printed."""

    def __init__(self, label: str, total: int, done: int, write: Callable[[str], None]) -> None:
        console = Console(file=cast("IO[str]", _Screen(write)), force_terminal=True)
        self._progress = Progress(
            TextColumn(label),
            MofNCompleteColumn(separator=" of "),
            BarColumn(),
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._progress.add_task(label, total=total, completed=done)
        self._progress.start()
        console.show_cursor()  # Or a run that is killed would leave the terminal without one.

    def print_above(self, line: str, done: int) -> None:
        self._progress.update(self._task, completed=done, refresh=True)
        self._progress.console.print(Text.from_ansi(line), soft_wrap=True)

    def remove(self) -> None:
        self._progress.stop()
