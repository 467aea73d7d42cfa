"""Turn a file's rows into samples."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import numpy as np

from trimtab.errors import InputError
from trimtab.metrics.csv_file.layout import Column, Named, Names
from trimtab.metrics.csv_file.numbers import SCALES, decimal_marks, number, unit_of
from trimtab.metrics.csv_file.table import Table, read_table
from trimtab.metrics.readings import METRICS, Indexes, Metric, Readings, Request, Samples
from trimtab.text import counted, listed

_FURTHEST_AHEAD = 2 * 86400  # Seconds: more than any mix-up of time zones.
OLD_SECONDS = 3600


@dataclass(frozen=True)
class CsvFile:
    path: Path

    @property
    def name(self) -> str:
        return str(self.path)

    def read(self, request: Request) -> Readings:
        names = Names(request.guests)
        return _Reader(self.path, read_table(self.path, names, request), names, request).readings()


class _Reader:
    def __init__(self, path: Path, table: Table, names: Names, request: Request) -> None:
        self._path, self._table, self._names, self._request = path, table, names, request
        self._times = np.array(table.times)
        self._strangers: set[str] = set()
        self._assumed: Metric | None = None
        self._check_widths()

    def readings(self) -> Readings:
        parts: dict[Metric, list[Samples]] = defaultdict(list)
        for column in self._table.layout.columns:
            for metric, samples in self._column(column):
                parts[metric].append(samples)
        found = {metric: Samples.joined(parts[metric]) for metric in METRICS}
        end = max(self._table.times)
        hints = {metric: self._hint(metric, found) for metric in METRICS}
        return Readings(found, end, warnings=list(self._warnings(end)), hints=hints)

    def _check_widths(self) -> None:
        """A decimal comma with no quotes shifts the cells after it, into other columns."""
        rows, width = self._table.rows, len(self._table.layout.header)
        lengths = set(map(len, rows))
        if max(lengths) <= width:
            return
        for at, row in enumerate(rows):
            if len(row) > width and (len(lengths) > 1 or "".join(row[width:]).strip()):
                raise self._error(
                    at,
                    f"the row has {len(row)} cells, but the header has {width}; "
                    f"put quotes around a value that holds {self._table.delimiter!r}",
                )

    def _cells(self, at: int) -> list[str]:
        return [row[at] if at < len(row) else "" for row in self._table.rows]

    def _column(self, column: Column) -> Iterator[tuple[Metric, Samples]]:
        cells, guest = self._cells(column.at), self._table.layout.guest
        if guest is not None and column.metric:
            known = np.flatnonzero(self._guests >= 0).tolist()
            samples = self._samples(column, column.metric, column.unit, cells, known)
            yield column.metric, samples._replace(guest=self._guests[samples.guest])
            return
        rows_of: dict[str, list[int]] = defaultdict(list)
        series = [column.series or ""] * len(cells) if guest is None else self._cells(guest)
        for at, text in enumerate(series):
            rows_of[text].append(at)
        for text, rows in rows_of.items():
            named = self._names.series(text)
            if named.position is None:
                self._note_stranger(text, rows[0])
            elif metric := column.metric or self._metric(text, named, [cells[at] for at in rows]):
                samples = self._samples(column, metric, column.unit or named.unit, cells, rows)
                yield metric, samples._replace(guest=np.full_like(samples.guest, named.position))

    @cached_property
    def _guests(self) -> Indexes:
        """The position of each row's guest, or -1."""
        assert self._table.layout.guest is not None
        cells, positions = self._cells(self._table.layout.guest), {}
        for at, text in enumerate(cells):
            if text not in positions:
                if (position := self._names.exact(text)) is None:
                    self._note_stranger(text, at)
                positions[text] = -1 if position is None else position
        return np.fromiter(map(positions.__getitem__, cells), np.intp)

    def _note_stranger(self, text: str, row: int) -> None:
        if not text.strip():
            raise self._error(row, "the row names no instance")
        if "\ufffd" in text:
            raise self._error(row, "a guest's name is not UTF-8; save the file as UTF-8")
        self._strangers.add(text.strip())

    def _metric(self, text: str, named: Named, cells: list[str]) -> Metric | None:
        """What a series measures, by its name, its unit or the plan's need. None if it is empty."""
        if named.metric:
            return named.metric
        units = {named.unit, *map(unit_of, cells)}
        if shown := [metric for metric in METRICS if units & SCALES[metric].keys()]:
            return shown[0]
        if not any(character.isdigit() for cell in cells for character in cell):
            return None
        if len(set(self._request.needs)) != 1:
            raise InputError(
                f"{self._path}: nothing says whether {text[:80]!r} is CPU or RAM; add `cpu` or "
                "`ram` to each series' name, or export the values with their units"
            )
        self._assumed = self._request.needs[0]
        return self._assumed

    def _samples(
        self, column: Column, metric: Metric, unit: str, cells: list[str], rows: list[int]
    ) -> Samples:
        """With rows in place of guests."""
        values: dict[str, float | None] = {}
        for at in rows:
            if (cell := cells[at]) not in values:
                try:
                    values[cell] = number(cell, metric, unit, self._marks)
                except ValueError as error:
                    heading = self._table.layout.header[column.at][:80]
                    raise self._error(at, f"column {heading!r}: {error}") from None
        filled = np.array([at for at in rows if values[cells[at]] is not None], dtype=np.intp)
        found = np.array([values[cells[at]] for at in filled.tolist()], dtype=float)
        return Samples(filled, self._times[filled], found)

    @cached_property
    def _marks(self) -> set[str]:
        cells = {cell for column in self._table.layout.columns for cell in self._cells(column.at)}
        marks = decimal_marks(cells)
        if not marks and self._table.delimiter == "," and not any("," in cell for cell in cells):
            return {"."}
        return marks

    def _error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self._path}, line {self._table.lines[row]}: {cause}")

    def _warnings(self, end: float) -> Iterator[str]:
        name, age = self._path.name, self._request.now - end
        if abs(age) > OLD_SECONDS:
            when = f"{datetime.fromtimestamp(end, UTC):%Y-%m-%d %H:%M} UTC"
            if age < -_FURTHEST_AHEAD:  # One mistyped year would hide every true sample.
                raise InputError(f"{self._path}: a sample is dated {when}, which is in the future")
            doubt = "is old, so loads may have changed" if age > 0 else "lies in the future"
            yield f"the newest sample in {name}, of {when}, {doubt}."
        if self._assumed:
            yield f"{name} does not say what it measures, and is read as {self._assumed.upper()}."
        shared = set(filter(self._names.is_shared, self._strangers))
        if shared:
            yield f"{name} has {_some(shared)} that several guests share; use their ids."
        if unknown := self._strangers - shared:
            yield f"{name} has {_some(unknown)} that no guest of this cloud has."

    def _hint(self, metric: Metric, found: dict[Metric, Samples]) -> str:
        if self._strangers and not any(len(samples.time) for samples in found.values()):
            return f"It has {_some(self._strangers)}, but none is a guest's id or unique name."
        return (
            f"It needs values in a column called {'cpu_percent' if metric == 'cpu' else 'ram_mb'}."
        )


def _some(names: set[str]) -> str:
    return f"{counted(len(names), 'name')} ({listed((repr(n[:80]) for n in sorted(names)), 3)})"
