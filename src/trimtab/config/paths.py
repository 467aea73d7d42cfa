"""Turn the files and folders that an operator names into the files to read, as oslo.config does."""

import os
from collections.abc import Sequence
from pathlib import Path

from trimtab.errors import InputError

Paths = Path | Sequence[Path] | None
"""What a repeatable flag or an option holds: several paths, one, or none."""


def as_paths(given: Paths) -> tuple[Path, ...]:
    if isinstance(given, str | os.PathLike):
        return (Path(given),)
    return tuple(map(Path, given or ()))


def conf_files(given: Paths) -> list[Path]:
    """In the order given. A folder stands for its `*.conf` files, by name. Raises InputError."""
    return [
        file
        for path in as_paths(given)
        for file in (_files_in(path) if os.path.isdir(path) else [path])
    ]


def _files_in(folder: Path) -> list[Path]:
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise InputError(f"{folder}: cannot be read: {error.strerror}") from None
    files = [folder / name for name in names if name.endswith(".conf") and not name.startswith(".")]
    if not files:
        raise InputError(f"{folder}: the folder has no file whose name ends in .conf")
    return files
