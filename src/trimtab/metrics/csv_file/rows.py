"""Split text into rows and cells: by NumPy where the quotes are plain, otherwise by `csv`."""

import csv
import io
from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from trimtab import limits
from trimtab.errors import InputError
from trimtab.metrics.csv_file.cells import WIDEST_HASHED, Rows
from trimtab.metrics.csv_file.text_file import TextFile
from trimtab.metrics.readings import Indexes

CHUNK = 8 * limits.MIB  # Characters.
_PADDING = bytes(WIDEST_HASHED)
_NEWLINE, _QUOTE = b'\n"'


def read_rows(file: TextFile, delimiter: str, line: int) -> Iterator[tuple[Rows, int]]:
    """The rows after `line`, a chunk at a time, each with the number of its last line."""
    while text := file.lines(CHUNK):
        problem = None
        if (rows := _split_at_once(text, delimiter)) is None:
            rows, problem = _split_row_by_row(text, delimiter, file)
        rows = rows._replace(lines=rows.lines + line)
        line = int(rows.lines[-1])
        is_empty = (rows.widths <= 1) & (rows.starts[rows.first] == rows.ends[rows.first])
        yield rows.where(~is_empty), line
        if problem:  # After the rows before it, so that the first mistake is the one named.
            raise InputError(f"{file.path}, line {line}: not CSV: {problem}")


def _split_at_once(text: str, delimiter: str) -> Rows | None:
    """None unless it is sure to agree with `csv`."""
    data = b"".join((text.encode(), b"" if text.endswith("\n") else b"\n", _PADDING))
    codes = np.frombuffer(data, np.uint8)
    is_end = codes == _NEWLINE
    is_end |= codes == ord(delimiter)
    ends, doubled_quotes = np.flatnonzero(is_end), False
    if has_quotes := '"' in text:
        is_quote = codes == _QUOTE
        is_quoted = np.logical_xor.accumulate(is_quote)[ends]
        opening, closing = (quotes := np.flatnonzero(is_quote))[::2], quotes[1::2]
        if (codes[ends[is_quoted]] == _NEWLINE).any() or not (
            _border_cells(codes, opening[opening > 0] - 1, delimiter)
            and _border_cells(codes, closing + 1, delimiter)
        ):
            return None
        ends, doubled_quotes = ends[~is_quoted], bool(is_quote[closing + 1].any())
    last = np.flatnonzero(codes[ends] == _NEWLINE)
    starts, ends = np.concatenate(([0], ends[:-1] + 1, [0])), np.append(ends, 0)
    if (ends - starts).max() >= csv.field_size_limit():
        return None
    if has_quotes:
        in_quotes = is_quote[starts[:-1]]
        starts[:-1] += in_quotes
        ends[:-1] -= in_quotes
    widths, lines = np.diff(last, prepend=-1), np.arange(1, len(last) + 1)
    return Rows(data, starts, ends, last + 1 - widths, widths, lines, doubled_quotes)


def _border_cells(codes: NDArray[np.uint8], places: Indexes, delimiter: str) -> bool:
    found = codes[places]
    return bool(((found == _NEWLINE) | (found == ord(delimiter)) | (found == _QUOTE)).all())


def _split_row_by_row(text: str, delimiter: str, file: TextFile) -> tuple[Rows, csv.Error | None]:
    """Takes more lines from the file if the text ends within quotes."""
    source = chain(io.StringIO(text), _rest_of_row(file))
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True)
    last_line, problem = text.count("\n") + (not text.endswith("\n")), None
    cells: list[str] = []
    counts, lines = [0], []
    try:
        for row in reader:
            cells += row or [""]
            counts.append(len(cells))
            lines.append(reader.line_num)
            if reader.line_num >= last_line:
                break
    except csv.Error as error:
        problem = error
        counts.append(len(cells))
        lines.append(reader.line_num)
    encoded = list(map(str.encode, [*cells, ""]))
    sizes = np.fromiter(map(len, encoded), np.intp, len(encoded))
    ends, first, data = np.cumsum(sizes), np.array(counts), b"".join(encoded) + _PADDING
    return Rows(data, ends - sizes, ends, first[:-1], np.diff(first), np.array(lines)), problem


def _rest_of_row(file: TextFile) -> Iterator[str]:
    size = 0
    while line := file.line():
        if (size := size + len(line)) > 4 * limits.MIB:
            raise csv.Error("a quote is never closed")
        yield line
