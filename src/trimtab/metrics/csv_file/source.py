"""Turn a file's rows into samples."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import numpy as np

from trimtab.errors import InputError
from trimtab.limits import OUT_OF_MEMORY
from trimtab.load.measures import BY_READING
from trimtab.metrics.csv_file.cells import Codes
from trimtab.metrics.csv_file.layout import Names
from trimtab.metrics.csv_file.numbers import BadNumber, Numbers, decimal_marks, read_numbers, scale
from trimtab.metrics.csv_file.series import SeriesIndex
from trimtab.metrics.csv_file.table import Block, Table, read_table
from trimtab.metrics.csv_file.vocabulary import METRICS
from trimtab.metrics.readings import Metric, Readings, Request, Samples
from trimtab.model.plausible import most_cpu_percent
from trimtab.text import counted, listed

_FURTHEST_AHEAD = 2 * 86400  # Seconds: more than any mix-up of time zones.
OLD_SECONDS = 3600
_NO_SAMPLE, _WRONG = -1, -2  # What a cell is, if not a place in METRICS.


class CsvFile:
    """One CSV file of samples, or several that are read as one."""

    def __init__(self, *paths: Path) -> None:
        self._paths = list(dict.fromkeys(paths))
        self.name = " + ".join(map(str, self._paths))

    def read(self, request: Request) -> Readings:
        parts = [_read(path, request) for path in self._paths]
        if len(parts) == 1:
            return parts[0]
        return Readings(
            {metric: Samples.joined(part.samples[metric] for part in parts) for metric in METRICS},
            max(part.end for part in parts),
            warnings=[warning for part in parts for warning in part.warnings],
            hints=parts[0].hints,
        )


def _read(path: Path, request: Request) -> Readings:
    names = Names(request.guests)
    try:
        return _Reader(path, read_table(path, names, request), names, request).readings()
    except MemoryError:
        raise InputError(f"{path}: {OUT_OF_MEMORY}") from None


class _Reader:
    def __init__(self, path: Path, table: Table, names: Names, request: Request) -> None:
        self._path, self._table, self._names, self._request = path, table, names, request
        self._series = SeriesIndex(path, table, names)

    def readings(self) -> Readings:
        self._check_widths()
        blocks = self._table.blocks
        numbers = [read_numbers(block.values.texts.tolist()) for block in blocks]
        series = list(map(self._series.of, blocks, numbers))
        self._series.settle(tuple(each for each in self._request.needs if each in METRICS))
        forms = {form for each in numbers for form in each.forms}
        marks = decimal_marks(forms, self._table.delimiter)
        parts: dict[Metric, list[Samples]] = {metric: [] for metric in METRICS}
        while blocks:  # Each is let go as its samples are made.
            for metric, samples in self._samples(
                blocks.pop(0), numbers.pop(0), series.pop(0), marks
            ):
                parts[metric].append(samples)
        found = {metric: Samples.joined(parts.pop(metric)) for metric in METRICS}
        self._cap_cpu(found["cpu"])
        end = self._table.end
        hints = {metric: self._hint(metric, found) for metric in METRICS}
        return Readings(found, end, warnings=list(self._warnings(end)), hints=hints)

    def _cap_cpu(self, samples: Samples) -> None:
        """A file's CPU use is of the vCPUs alone. An impossible reading stays, to be warned of."""
        over = np.flatnonzero(samples.value > 100)
        most = most_cpu_percent(self._request.vcpus[samples.guest[over]])
        samples.value[over[samples.value[over] <= most]] = 100

    def _check_widths(self) -> None:
        """A decimal comma with no quotes shifts the cells after it, into other columns."""
        blocks, width = self._table.blocks, len(self._table.layout.header)
        is_even = all((block.widths == blocks[0].widths[0]).all() for block in blocks)
        for block in blocks:
            if (wrong := block.overflows if is_even else block.widths > width).any():
                at = wrong.argmax()
                raise InputError(
                    f"{self._path}, line {block.lines[at]}: the row has {block.widths[at]} cells, "
                    f"but the header has {width}; "
                    f"put quotes around a value that holds {self._table.delimiter!r}"
                )

    def _samples(
        self, block: Block, numbers: Numbers, series: Codes, marks: set[str]
    ) -> Iterator[tuple[Metric, Samples]]:
        codes = block.values.codes
        guests, measure = self._series.guests_and_measures(series, codes.shape)
        # The rules run once for each measure and form; a cell's case says which are its own.
        cases = list(product(self._series.measures, numbers.forms))
        case = measure * len(numbers.forms) + numbers.form[codes]
        kinds, factors = np.full(len(cases), _NO_SAMPLE, dtype=np.int8), np.ones(len(cases))
        in_thousands, problems = np.zeros(len(cases), dtype=bool), {}
        for at, ((metric, unit), form) in enumerate(cases):
            if metric and not form.is_absent:
                try:
                    factors[at], in_thousands[at] = scale(form, metric, unit, marks)
                    kinds[at] = METRICS.index(metric)
                except BadNumber as error:
                    kinds[at], problems[at] = _WRONG, str(error)
        kind = np.where(guests >= 0, kinds[case], _NO_SAMPLE)
        if (kind == _WRONG).any():
            row, column = np.argwhere(kind == _WRONG)[0]
            layout, cell = self._table.layout, block.values.texts[codes[row, column]]
            raise InputError(
                f"{self._path}, line {block.lines[row]}: "
                f"column {layout.header[layout.columns[column].at][:80]!r}: "
                + problems[case[row, column]].format(repr(cell[:60]))
            )
        values = numbers.figures[codes]
        if in_thousands.any():
            grouped = in_thousands[case]
            values[grouped] = np.rint(values[grouped] * 1000)
        with np.errstate(over="ignore"):
            values *= factors[case]
        times, guests = block.moments[:, 0][block.moment], guests.ravel()
        for at, metric in enumerate(METRICS):
            cells = np.flatnonzero(kind == at)
            yield metric, Samples(guests[cells], times[cells // codes.shape[1]], values.take(cells))

    def _warnings(self, end: float) -> Iterator[str]:
        name, age = self._path.name, self._request.now - end
        wants_the_present = math.isfinite(self._request.span)
        if age < -OLD_SECONDS or (age > OLD_SECONDS and wants_the_present):
            when = f"{datetime.fromtimestamp(end, UTC):%Y-%m-%d %H:%M} UTC"
            if age < -_FURTHEST_AHEAD:  # One mistyped year would hide every true sample.
                raise InputError(f"{self._path}: a sample is dated {when}, which is in the future")
            doubt = "is old, so loads may have changed" if age > 0 else "lies in the future"
            yield f"the newest sample in {name}, of {when}, {doubt}."
        if assumed := self._series.assumed:
            label = BY_READING[assumed].label
            yield f"{name} does not say what it measures, and is read as {label}."
        shared = set(filter(self._names.is_shared, self._series.strangers))
        if shared:
            yield f"{name} has {_some(shared)} that several guests share; use their ids."
        if unknown := self._series.strangers - shared:
            yield f"{name} has {_some(unknown)} that no guest of this cloud has."

    def _hint(self, metric: Metric, found: dict[Metric, Samples]) -> str:
        if self._series.strangers and not any(len(samples.time) for samples in found.values()):
            return (
                f"It has {_some(self._series.strangers)}, but none is a guest's id or unique name."
            )
        return f"It needs values in a column called {BY_READING[metric].field}."


def _some(names: set[str]) -> str:
    return f"{counted(len(names), 'name')} ({listed((repr(n[:80]) for n in sorted(names)), 3)})"
