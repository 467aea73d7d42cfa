"""Colour and the progress bar. Rich is imported only when the output is a terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from trimtab.report.page import Paint, Tone, printable, unpainted

if TYPE_CHECKING:
    from trimtab.cli.progress_bar import ProgressBar

_STYLES: dict[Tone, str] = {
    "title": "bold",
    "good": "green",
    "warning": "yellow",
    "bad": "bold red",
}


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


def paint_for(stream: TextIO) -> Paint:
    return _painted if is_terminal(stream) and not os.environ.get("NO_COLOR") else unpainted


def _painted(text: str, tone: Tone | None) -> str:
    from rich.style import Style

    return Style.parse(_STYLES[tone]).render(text) if tone else text


def emit(text: str, end: str = "\n") -> None:
    write_bytes(f"{text}{end}".encode(sys.stdout.encoding, "backslashreplace"))


def write_bytes(data: bytes) -> None:
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except OSError:  # A reader that has gone must not end a run half way.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class EventLog:
    """The lines that a long run prints. On a terminal, a progress bar stays below them."""

    def __init__(self) -> None:
        self._bar: ProgressBar | None = None

    @contextmanager
    def with_bar(self, label: str, total: int, done: int = 0) -> Iterator[None]:
        if not (total and is_terminal(sys.stdout)):
            yield
            return
        from trimtab.cli.progress_bar import ProgressBar

        self._bar = bar = ProgressBar(label, total, done, lambda text: emit(text, end=""))
        try:
            yield
        finally:
            self._bar = None
            bar.remove()

    def show(self, line: str, tone: Tone | None, done: int) -> None:
        line = paint_for(sys.stdout)(printable(line), tone)
        if bar := self._bar:
            bar.print_above(line, done)
        else:
            emit(line)
