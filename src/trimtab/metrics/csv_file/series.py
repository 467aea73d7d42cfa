"""Work out whose values each cell holds, and what they measure."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from trimtab.errors import InputError
from trimtab.load.measures import BY_READING
from trimtab.metrics.csv_file.cells import Codes
from trimtab.metrics.csv_file.layout import Named, Names
from trimtab.metrics.csv_file.numbers import Numbers
from trimtab.metrics.csv_file.table import Block, Table
from trimtab.metrics.csv_file.vocabulary import METRICS, SCALES, SPELLINGS
from trimtab.metrics.readings import Indexes, Metric

Measure = tuple[Metric | None, str]  # With its unit. None for a series that is empty.
_LABELS = " or ".join(BY_READING[metric].label for metric in METRICS)
_TELLING_WORDS = " or ".join(f"`{each.words[0]}`" for each in SPELLINGS.values())


class SeriesIndex:
    """The guest and the metric of each series in a file.

    A series is a column, or else all the rows that name a guest by one text.
    """

    def __init__(self, path: Path, table: Table, names: Names) -> None:
        self._path, self._layout, self._names = path, table.layout, names
        self._texts = table.guests
        self._header_tells = all(column.metric for column in self._layout.columns)
        self._of_text = np.full(len(table.guests), -1, dtype=np.int32)
        self._found: list[tuple[str, Named]] = []
        self._shown: dict[Metric, set[int]] = {metric: set() for metric in METRICS}  # By a unit.
        self._filled: set[int] = set()
        self._guests: Indexes = np.empty(0, dtype=np.intp)
        self._measure: Indexes = np.empty(0, dtype=np.intp)
        self.measures: list[Measure] = []
        self.strangers: set[str] = set()
        self.assumed: Metric | None = None

    def of(self, block: Block, numbers: Numbers) -> Codes:
        """The series of each row, or of each column. Notes what their cells show."""
        if (codes := block.guests) is not None:
            new = np.flatnonzero(self._of_text[codes] < 0)
            for row in np.sort(new[np.unique(codes[new], return_index=True)[1]]).tolist():
                self._of_text[codes[row]] = self._add(self._texts[codes[row]], block.lines[row])
            series = self._of_text[codes][:, None]
        else:
            for column in self._layout.columns[len(self._found) :]:
                self._add(column.series or "", block.lines[0])
            series = np.arange(len(self._found), dtype=np.int32)[None, :]
        if not self._header_tells:
            self._note_cells(series, numbers.form[block.values.codes], numbers)
        return series

    def settle(self, needs: tuple[Metric, ...]) -> None:
        """Call once, after every block has been seen."""
        positions = (named.position for _, named in self._found)
        self._guests = np.array([-1 if at is None else at for at in positions], dtype=np.intp)
        if self._header_tells:
            each = [(column.metric, column.unit) for column in self._layout.columns]
        else:
            each = [(self._metric(at, needs), x.unit) for at, (_, x) in enumerate(self._found)]
            self._check_unmixed(each)
        self.measures = list(dict.fromkeys(each))
        self._measure = np.array(list(map(self.measures.index, each)), dtype=np.intp)

    def guests_and_measures(self, series: Codes, shape: tuple[int, ...]) -> tuple[Indexes, Indexes]:
        """For each cell, its guest's position or -1, and its place in `measures`."""
        measure = self._measure if self._header_tells else self._measure[series]
        return np.broadcast_to(self._guests[series], shape), np.broadcast_to(measure, shape)

    def _check_unmixed(self, measures: list[Measure]) -> None:
        """A guest that moved has two series of one measure. If most have, they are two measures."""
        groups: defaultdict[tuple[int, Metric], list[tuple[str, Named]]] = defaultdict(list)
        for (text, named), (metric, _) in zip(self._found, measures, strict=True):
            if metric and named.position is not None:
                groups[named.position, metric].append((text, named))
        for metric in METRICS:
            own = [group for (_, its), group in groups.items() if its == metric]
            mixed = [g for g in own if len(g) > 1 and not all(named.metric for _, named in g)]
            if 2 * len(mixed) > len(own):
                (first, _), (second, _) = mixed[0][:2]
                raise InputError(
                    f"{self._path}: both {first[:80]!r} and {second[:80]!r} could be one guest's "
                    f"use of {BY_READING[metric].label}; add {_TELLING_WORDS} to each series' "
                    "name, and export no other series"
                )

    def _add(self, text: str, line: int) -> int:
        named = Named(self._names.exact(text)) if self._header_tells else self._names.series(text)
        if named.position is None:
            if not text:
                raise InputError(f"{self._path}, line {line}: the row names no instance")
            if "\ufffd" in text:
                raise InputError(
                    f"{self._path}, line {line}: a guest's name is not UTF-8; "
                    "save the file as UTF-8"
                )
            self.strangers.add(text)
        self._found.append((text, named))
        return len(self._found) - 1

    def _note_cells(self, series: Codes, form: Codes, numbers: Numbers) -> None:
        def having(flags: list[bool]) -> list[int]:
            cells = np.broadcast_to(series, form.shape)[np.array(flags)[form]]
            return list(np.flatnonzero(np.bincount(cells)).tolist())

        self._filled.update(having([each.has_digit for each in numbers.forms]))
        for metric, shown in self._shown.items():
            shown.update(having([each.unit in SCALES[metric] for each in numbers.forms]))

    def _metric(self, series: int, needs: tuple[Metric, ...]) -> Metric | None:
        """What a series measures, by its name, its unit or the plan's need. None if it is empty."""
        text, named = self._found[series]
        if named.metric or named.position is None:
            return named.metric
        for metric in METRICS:
            if named.unit in SCALES[metric] or series in self._shown[metric]:
                return metric
        if series not in self._filled:
            return None
        if len(set(needs)) != 1:
            raise InputError(
                f"{self._path}: nothing says whether {text[:80]!r} is {_LABELS}; add "
                f"{_TELLING_WORDS} to each series' name, or export the values with their units"
            )
        self.assumed = needs[0]
        return self.assumed
