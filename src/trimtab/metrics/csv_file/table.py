"""Read a file once, keeping only its newest rows, so that memory does not grow with its length."""

import csv
import re
from collections import defaultdict
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from trimtab import limits
from trimtab.errors import InputError
from trimtab.metrics.csv_file.cells import Cells, Codes, Flags, Rows, first_places
from trimtab.metrics.csv_file.layout import EXPECTED, Layout, Names, layout_of
from trimtab.metrics.csv_file.rows import read_rows
from trimtab.metrics.csv_file.text_file import TextFile, opened
from trimtab.metrics.csv_file.times import BadTime, Calendar
from trimtab.metrics.readings import Floats, Indexes, Request

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 50
_NAMES_TIME = re.compile(r"(?i)\b(time|date|ts\b)")
_REPORT_EVERY = 500_000  # Lines.
BLOCK_VALUES = 2**20


class Block(NamedTuple):
    """Some rows that have a time."""

    lines: Indexes
    widths: Codes
    overflows: Flags  # Whether a row has something beyond the header's last column.
    moments: Floats  # Each distinct time, in each of the calendar's orders.
    moment: Codes  # Of each row.
    guests: Codes | None  # Places in the table's `guests`.
    values: Cells  # A column for each of the layout's.

    def after(self, starts: Floats) -> "Block":
        """The rows that are late enough in either order."""
        if (rows := ((self.moments - starts).max(axis=1) > 0)[self.moment]).all():
            return self
        used, moment = np.unique(self.moment[rows], return_inverse=True)
        return Block(
            self.lines[rows],
            self.widths[rows],
            self.overflows[rows],
            self.moments[used],
            moment.astype(np.int32),
            None if self.guests is None else self.guests[rows],
            self.values.where(rows),
        )


class Table(NamedTuple):
    """The rows that were kept of one CSV file, with its layout."""

    layout: Layout
    delimiter: str
    guests: list[str]  # The distinct texts of that column.
    blocks: list[Block]  # With one order of `moments` left.
    end: float


def read_table(path: Path, names: Names, request: Request) -> Table:
    """The rows within `request.span` of the newest. Raises InputError."""
    with opened(path) as file:
        layout, delimiter, header_line = _find_header(file, names)
        scan, report_at = _Scan(path, layout, request, header_line), _REPORT_EVERY
        for rows, line in read_rows(file, delimiter, header_line):
            scan.add(rows, line)
            if line > report_at:
                request.progress(f"{path.name}: {line:,} lines read")
                report_at = line + _REPORT_EVERY
    return Table(layout, delimiter, list(scan.guests), *scan.finish())


def _find_header(file: TextFile, names: Names) -> tuple[Layout, str, int]:
    stem = re.sub(r"(?i)(\.(csv|tsv|txt|gz))+$", "", file.path.name)
    problem, empty = None, True
    for number in range(1, _MOST_TITLE_LINES + 1):
        line = file.line()
        empty = empty and not line.strip()
        if len(line) > limits.MIB and not _NAMES_TIME.search(line[:1000]):
            continue  # Some other file, and slow to take apart.
        for delimiter in sorted(filter(line.count, _DELIMITERS), key=line.count, reverse=True):
            try:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                if layout := layout_of([cell.strip() for cell in cells], names, stem):
                    return layout, delimiter, number
            except (ValueError, csv.Error) as error:
                problem = problem or f"{file.path}, line {number}: {error}"
    cause = "the file is empty" if empty else f"found no header such as {EXPECTED}"
    raise InputError(problem or f"{file.path}: {cause}")


class _Scan:
    def __init__(self, path: Path, layout: Layout, request: Request, header_line: int) -> None:
        self._path, self._layout, self._request = path, layout, request
        self._places = np.array([column.at for column in layout.columns], dtype=np.intp)
        self._calendar = Calendar()
        self.guests: defaultdict[str, int] = defaultdict(count().__next__)
        self._newest = np.full(2, -np.inf)
        self._blocks: list[Block] = []
        self._held, self._trim_at = 0, BLOCK_VALUES  # Values.
        self._last_used_line = header_line

    def add(self, rows: Rows, last_line: int) -> None:
        step = max(BLOCK_VALUES // len(self._places), 1)
        for start in range(0, len(rows.lines), step):
            self._add(rows.where(slice(start, start + step)))
        if last_line - self._last_used_line > limits.CSV_IDLE_LINES:
            raise self._error(
                self._last_used_line,
                f"more than the limit of {limits.CSV_IDLE_LINES:,} lines without a sample follow",
            )

    def finish(self) -> tuple[list[Block], float]:
        """The blocks, and the newest time."""
        if not self._blocks:
            raise InputError(f"{self._path}: there is a header, but no row below it")
        try:
            order = self._calendar.settle(self._newest.tolist(), self._request.now)
        except BadTime as error:
            raise self._error(error.line, str(error)) from None
        self._newest = self._newest[[order]]
        self._blocks = [each._replace(moments=each.moments[:, [order]]) for each in self._blocks]
        self._trim()
        return self._blocks, float(self._newest[0])

    def _add(self, rows: Rows) -> None:
        moments, moment = self._times(rows)
        if not (is_timed := ~np.isnan(moments[:, 0])[moment]).all():
            rows, moment = rows.where(is_timed), moment[is_timed]
        if not len(moment):
            return
        self._last_used_line = int(rows.lines[-1])
        self._newest = np.fmax(self._newest, np.nanmax(moments, axis=0))
        guest = self._layout.guest
        block = Block(
            rows.lines,
            rows.widths.astype(np.int32),
            rows.filled_beyond(len(self._layout.header)),
            moments,
            moment,
            None if guest is None else self._guests(*rows.column(guest)),
            Cells.of(*rows.columns(self._places)),
        )
        self._blocks.append(block)
        self._held += block.values.codes.size
        if self._held > self._trim_at:
            self._trim()

    def _guests(self, texts: list[str], codes: Codes) -> Codes:
        places = np.fromiter(map(self.guests.__getitem__, texts), np.int32, len(texts))
        if len(self.guests) > limits.RECORDS:
            raise InputError(
                f"{self._path}: it names more than the limit of {limits.RECORDS:,} guests"
            )
        return places[codes]

    def _trim(self) -> None:
        starts = self._newest - self._request.span
        trimmed = (block.after(starts) for block in self._blocks)
        self._blocks = [block for block in trimmed if len(block.lines)]
        self._held = sum(block.values.codes.size for block in self._blocks)
        if self._held > limits.CSV_VALUES:
            raise InputError(
                f"{self._path}: the period has more than the limit of {limits.CSV_VALUES:,} "
                "values; export fewer samples for each guest"
            )
        self._trim_at = min(self._held * 3 // 2 + BLOCK_VALUES, limits.CSV_VALUES)

    def _times(self, rows: Rows) -> tuple[Floats, Codes]:
        """Each distinct time, and which is each row's. That of a row to pass over is NaN."""
        texts, codes = self._time_texts(rows)
        lines = rows.lines.tolist()
        times, problems = [(np.nan, np.nan)] * len(texts), {}
        for code, at in first_places(codes):
            try:
                times[code] = self._calendar.read(texts[code], lines[at])
            except BadTime as error:
                problems[code] = str(error) if texts[code] else "the row has no time"
                if not self._is_no_sample(rows.row(at)):
                    break
        moments = np.array(times)
        untimed = np.isnan(moments[:, 0])[codes]
        if untimed.any():
            untimed[untimed] = rows.where(untimed).filled_beyond(0)
        for at in np.flatnonzero(untimed).tolist():
            if not self._is_no_sample(rows.row(at)):
                raise self._error(rows.lines[at], problems[codes[at]])
        return moments, codes

    def _time_texts(self, rows: Rows) -> tuple[list[str], Codes]:
        texts, codes = rows.column(self._layout.time[0])
        if len(self._layout.time) == 1:
            return texts, codes
        clocks, clock = rows.column(self._layout.time[1])
        pairs, which = np.unique(codes.astype(np.int64) * len(clocks) + clock, return_inverse=True)
        places = (divmod(pair, len(clocks)) for pair in pairs.tolist())
        return [f"{texts[day]} {clocks[at]}".strip() for day, at in places], which.astype(np.int32)

    def _is_no_sample(self, row: list[str]) -> bool:
        """An empty row, a comment, or the header again where two files were joined."""
        if not any(row) or row[0].startswith("#"):
            return True
        return [cell.strip('\ufeff \t"') for cell in row] == self._layout.header

    def _error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self._path}, line {line}: {cause}")
