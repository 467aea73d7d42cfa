"""Open a file in any usual encoding, packed or not, and hand out its lines within the limits."""

import gzip
import io
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trimtab import limits
from trimtab.errors import InputError


class _Counted(io.RawIOBase):
    """Counts the bytes of a pipe as well, which cannot tell its position."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file, self.count = file, 0

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(size)
        self.count += len(data)
        return data


class TextFile:
    """A reader of the lines of a text file, which may be compressed."""

    def __init__(self, path: Path, raw: io.BufferedReader) -> None:
        self.path, self._size = path, 0
        limits.check_size(os.fstat(raw.fileno()).st_size, limits.CSV_BYTES)
        if raw.peek(4).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise InputError(f"{path}: this is a workbook or an archive; save it as CSV")
        self._packed = _Counted(raw) if raw.peek(2).startswith(b"\x1f\x8b") else None
        data = gzip.GzipFile(fileobj=self._packed, mode="rb") if self._packed else raw
        # A stray byte in a title harms nobody. One in a guest's name is refused later.
        self._text = io.TextIOWrapper(data, json.detect_encoding(data.peek(4)[:4]), "replace")

    def line(self) -> str:
        """Empty at the end of the file."""
        parts, size = [""], 0
        while not parts[-1].endswith("\n") and (part := self._text.readline(limits.MIB)):
            parts.append(self._counted(part))
            if (size := size + len(part)) > limits.CSV_LINE:
                raise InputError(
                    f"{self.path}: a line is longer than the limit of "
                    f"{limits.CSV_LINE:,} characters"
                )
        return "".join(parts)

    def lines(self, characters: int) -> str:
        """Whole lines, of about this length together."""
        return self._counted(self._text.read(characters)) + self.line()

    def _counted(self, text: str) -> str:
        self._size += len(text)
        limits.check_size(self._size, limits.CSV_BYTES)
        if self._packed:
            limits.check_unpacking(self._packed.count, self._size)
        return text


@contextmanager
def opened(path: Path) -> Iterator[TextFile]:
    try:
        with path.open("rb") as raw:
            yield TextFile(path, raw)
    except limits.LimitError as error:
        raise InputError(f"{path}: {error}") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read: {cause}") from None
