"""Read a file once, keeping only its newest rows, so that memory does not grow with its length."""

import csv
import gzip
import io
import json
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from heapq import heappop, heappush
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from trimtab.errors import InputError
from trimtab.metrics.csv_file.layout import EXPECTED, Layout, Names, layout_of
from trimtab.metrics.csv_file.times import BadTime, settle, unix_time
from trimtab.metrics.readings import Request

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 50
_REPORT_EVERY = 500_000  # Lines.


class Table(NamedTuple):
    layout: Layout
    delimiter: str
    rows: list[tuple[str, ...]]
    times: list[float]  # Of each row.
    lines: list[int]


class _Moment(NamedTuple):
    """The rows that share a timestamp's text."""

    rows: list[tuple[str, ...]]
    lines: list[int]


def read_table(path: Path, names: Names, request: Request) -> Table:
    """The rows within `request.span` of the newest. Raises InputError."""
    with _opened(path) as file:
        layout, delimiter, header_line = _find_header(path, file, names)
        scan = _Scan(path, layout, request)
        scan.read(file, delimiter, header_line)
    try:
        times = scan.times | dict(settle(scan.unsettled, request.now))
    except BadTime as error:
        raise InputError(f"{path}, line {scan.moments[error.text].lines[0]}: {error}") from None
    if not times:
        raise InputError(f"{path}: there is a header, but no row below it")
    table, start = Table(layout, delimiter, [], [], []), max(times.values()) - request.span
    for text, moment in scan.moments.items():
        if times[text] > start:
            table.rows.extend(moment.rows)
            table.lines.extend(moment.lines)
            table.times.extend([times[text]] * len(moment.rows))
    return table


@contextmanager
def _opened(path: Path) -> Iterator[io.TextIOWrapper]:
    try:
        with path.open("rb") as raw:
            if raw.peek(4).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                raise InputError(f"{path}: this is a workbook or an archive; save it as CSV")
            data = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            encoding = json.detect_encoding(data.peek(4)[:4])
            # A stray byte in a title harms nobody. One in a guest's name is refused later.
            with io.TextIOWrapper(data, encoding, errors="replace") as text:
                yield text
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read: {cause}") from None


def _find_header(path: Path, file: io.TextIOWrapper, names: Names) -> tuple[Layout, str, int]:
    stem = re.sub(r"(?i)(\.(csv|tsv|txt|gz))+$", "", path.name)
    problem, empty = None, True
    for number, line in enumerate(islice(file, _MOST_TITLE_LINES), 1):
        empty = empty and not line.strip()
        for delimiter in sorted(filter(line.count, _DELIMITERS), key=line.count, reverse=True):
            try:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                if layout := layout_of([cell.strip() for cell in cells], names, stem):
                    return layout, delimiter, number
            except (ValueError, csv.Error) as error:
                problem = problem or f"{path}, line {number}: {error}"
    cause = "the file is empty" if empty else f"found no header such as {EXPECTED}"
    raise InputError(problem or f"{path}: {cause}")


class _Scan:
    def __init__(self, path: Path, layout: Layout, request: Request) -> None:
        self._path, self._layout, self._request = path, layout, request
        self.moments: dict[str, _Moment] = {}
        self.times: dict[str, float] = {}
        self.unsettled: list[str] = []
        self._oldest_first: list[tuple[float, str]] = []
        self._start = -math.inf

    def read(self, file: io.TextIOWrapper, delimiter: str, header_line: int) -> None:
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
        columns, report_at = self._layout.time, _REPORT_EVERY
        padding = ("",) * (max(columns) + 1)
        # Rows come in runs of one time, which groupby gathers without running any Python.
        key = itemgetter(slice(min(columns), max(columns) + 1))
        try:
            for _, run in groupby(map(tuple, reader), key):
                line, first = header_line + reader.line_num, next(run)
                text = " ".join([(first + padding)[at] for at in columns]).strip()
                if text and (text in self.moments or self._admit(text, first, line)):
                    moment = self.moments[text]
                    before = len(moment.rows)
                    moment.rows.extend(chain([first], run))  # noqa: B031
                    moment.lines.extend(range(line, line + len(moment.rows) - before))
                elif not text:
                    for number, row in enumerate(chain([first], run), line):
                        if "".join(row).strip() and not row[0].startswith("#"):
                            raise InputError(f"{self._path}, line {number}: the row has no time")
                if line > report_at:
                    self._request.progress(f"{self._path.name}: {line:,} lines read")
                    report_at = line + _REPORT_EVERY
        except csv.Error as error:
            line = header_line + reader.line_num
            raise InputError(f"{self._path}, line {line}: not CSV: {error}") from None

    def _admit(self, text: str, row: tuple[str, ...], line: int) -> bool:
        """Whether rows of this time are wanted. If so, older ones may no longer be."""
        try:
            time = self.times.get(text) or unix_time(text)
        except BadTime as error:
            repeated = [cell.strip("\ufeff \t") for cell in row] == self._layout.header
            if repeated or row[0].startswith("#"):
                return False
            raise InputError(f"{self._path}, line {line}: {error}") from None
        if time is None:
            self.unsettled.append(text)
        else:
            self.times[text] = time
            self._start = max(self._start, time - self._request.span)
            if time <= self._start:
                return False
            heappush(self._oldest_first, (time, text))
            while self._oldest_first[0][0] <= self._start:
                del self.moments[heappop(self._oldest_first)[1]]
        self.moments[text] = _Moment([], [])
        return True
