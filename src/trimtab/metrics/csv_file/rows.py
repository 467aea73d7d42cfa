"""Split text into rows and cells, a chunk at a time."""

import csv
import io
from collections.abc import Iterator
from itertools import chain

import numpy as np

from trimtab import limits
from trimtab.errors import InputError
from trimtab.metrics.csv_file.cells import Rows
from trimtab.metrics.csv_file.text_file import TextFile

CHUNK = 8 * limits.MIB  # Characters.


def read_rows(file: TextFile, delimiter: str, line: int) -> Iterator[tuple[Rows, int]]:
    """The rows after `line`, a chunk at a time, each with the number of its last line."""
    while text := file.lines(CHUNK):
        rows, problem = _split(text, delimiter, file)
        rows = rows._replace(lines=rows.lines + line)
        line = int(rows.lines[-1])
        is_empty = (rows.widths <= 1) & (rows.cells[rows.first] == "")
        yield rows.where(~is_empty), line
        if problem:  # After the rows before it, so that the first mistake is the one named.
            raise InputError(f"{file.path}, line {line}: not CSV: {problem}")


def _split(text: str, delimiter: str, file: TextFile) -> tuple[Rows, csv.Error | None]:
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
    first, texts = np.array(counts), np.array([*cells, ""], dtype=object)
    return Rows(texts, first[:-1], np.diff(first), np.array(lines)), problem


def _rest_of_row(file: TextFile) -> Iterator[str]:
    size = 0
    while line := file.line():
        if (size := size + len(line)) > 4 * limits.MIB:
            raise csv.Error("a quote is never closed")
        yield line
