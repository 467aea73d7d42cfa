"""Hold cells in arrays. Rules then run once for each distinct text, not once for each row."""

from collections.abc import Iterator
from typing import Any, AnyStr, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.metrics.readings import Indexes

Codes = NDArray[np.int32]
Flags = NDArray[np.bool_]


class Cells(NamedTuple):
    """A column of cells, kept as its distinct texts and an index into them for each cell."""

    texts: NDArray[Any]  # Of strings, without the blanks around them.
    codes: Codes  # For each cell, where its text is in `texts`.

    @classmethod
    def of(cls, texts: list[str], codes: Codes) -> "Cells":
        return cls(np.array(texts, dtype=np.dtypes.StringDType()), codes)

    def where(self, rows: Flags) -> "Cells":
        codes, used = self.codes[rows], np.zeros(len(self.texts), dtype=bool)
        used[codes] = True
        return Cells(self.texts[used], (np.cumsum(used, dtype=np.int32) - 1)[codes])


class Rows(NamedTuple):
    """Some rows of a file, with all their cells in one array."""

    cells: NDArray[np.object_]  # Of strings. The last is empty, and stands for any missing cell.
    first: Indexes  # Each row's first cell.
    widths: Indexes
    lines: Indexes

    def where(self, rows: Flags | slice) -> "Rows":
        return self._replace(
            first=self.first[rows], widths=self.widths[rows], lines=self.lines[rows]
        )

    def row(self, at: int) -> list[str]:
        start = self.first[at]
        return [cell.strip() for cell in self.cells[start : start + self.widths[at]]]

    def column(self, at: int) -> tuple[list[str], Codes]:
        return self._distinct(np.where(at < self.widths, self.first + at, -1))

    def columns(self, places: Indexes) -> tuple[list[str], Codes]:
        cells = np.where(places < self.widths[:, None], self.first[:, None] + places, -1)
        texts, codes = self._distinct(cells.ravel())
        return texts, codes.reshape(cells.shape)

    def filled_beyond(self, width: int) -> Flags:
        """Which rows have something in a cell after the first `width`."""
        extra, filled = np.maximum(self.widths - width, 0), np.zeros(len(self.first), dtype=bool)
        if extra.any():
            rows = np.repeat(np.arange(len(extra)), extra)
            offsets = self.first + width - (np.cumsum(extra) - extra)
            texts, codes = self._distinct(offsets[rows] + np.arange(len(rows)))
            filled[rows[np.array(list(map(bool, texts)))[codes]]] = True
        return filled

    def _distinct(self, places: Indexes) -> tuple[list[str], Codes]:
        """The distinct texts of these cells, and where each cell's text is among them."""
        texts, codes = numbered(self.cells[places].tolist())
        return list(map(str.strip, texts)), codes


def numbered(items: list[AnyStr]) -> tuple[list[AnyStr], Codes]:
    """The distinct items, and where each item is among them."""
    places = {item: at for at, item in enumerate(dict.fromkeys(items))}
    return list(places), np.fromiter(map(places.__getitem__, items), np.int32, len(items))


def first_places(codes: Codes) -> Iterator[tuple[int, int]]:
    """Each code with the place where it first comes, in the order of those places."""
    first = np.full(codes.max() + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    order = np.argsort(first)
    return zip(order.tolist(), first[order].tolist(), strict=True)
