"""Results go to standard output; progress and notes go to standard error."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from trimtab.cli.terminal import paint_for
from trimtab.config.paths import Paths, as_paths
from trimtab.errors import InputError
from trimtab.report.page import Page, printable, unpainted
from trimtab.text import Progress

_QUIET_AT_FIRST = {True: 0.5, False: 3.0}  # Seconds, on a terminal and in a log.
_BETWEEN_LINES = {True: 0.1, False: 10.0}


def new_page(everything: bool = False, *, colour: bool = True) -> Page:
    """A page for standard output. One for standard error must have no colour."""
    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else 80
    paint = paint_for(sys.stdout) if colour else unpainted
    return Page(max(40, min(columns, 110)), everything=everything, paint=paint)


def print_json(value: object) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def note_error(text: str) -> None:
    print(paint_for(sys.stderr)("trimtab: error:", "bad"), printable(text), file=sys.stderr)


def check_output_path(path: Path | None, *inputs: Paths) -> None:
    """Before the long work, not after it. Raises InputError."""
    if path is None:
        return
    if os.path.isdir(path):
        raise InputError(f"{path}: cannot be written: it is a folder")
    if not os.path.isdir(path.parent):
        raise InputError(f"{path}: cannot be written: there is no folder {path.parent}")
    for other in (each for paths in inputs for each in as_paths(paths)):
        if os.path.isfile(path) and os.path.exists(other) and path.samefile(other):
            raise InputError(f"{path}: is also an input, and would be lost; choose another file")


def check_output_paths(output: Path | None, html: Path | None, *inputs: Paths) -> None:
    """For a command with both `-o` and `--html`. Raises InputError."""
    check_output_path(output, *inputs)
    check_output_path(html, *inputs)
    if output and html and os.path.realpath(output) == os.path.realpath(html):
        raise InputError(f"{html}: is given for both -o and --html; choose two files")


@contextmanager
def progress_line() -> Iterator[Progress]:
    """The latest message, once the work has turned out to be long."""
    terminal = sys.stderr.isatty()
    latest, began, done = ["working"], time.monotonic(), threading.Event()

    def show() -> None:
        wait = _QUIET_AT_FIRST[terminal]
        while not done.wait(wait):
            line = printable(f"[{time.monotonic() - began:.0f} s] {latest[0]}")
            width = shutil.get_terminal_size().columns - 1
            sys.stderr.write(f"\r{line[:width]}\x1b[K" if terminal else f"{line}\n")
            sys.stderr.flush()
            wait = _BETWEEN_LINES[terminal]
        if terminal:
            sys.stderr.write("\r\x1b[K")

    def tell(message: str) -> None:
        latest[0] = message

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield tell
    finally:
        done.set()
        thread.join()
