"""Hold cells in arrays. Rules then run once for each distinct text, not once for each row."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.metrics.readings import Indexes

Codes = NDArray[np.int32]
Flags = NDArray[np.bool_]

WIDEST_HASHED = 256  # Bytes.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Cells(NamedTuple):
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
    """Some rows of a file, as places in its bytes."""

    data: bytes  # UTF-8, then WIDEST_HASHED bytes of padding.
    starts: Indexes  # Of each cell, and then of an empty one that stands for any missing cell.
    ends: Indexes
    first: Indexes  # Each row's first cell.
    widths: Indexes
    lines: Indexes
    doubled_quotes: bool = False  # Whether "" in a cell stands for ".

    def where(self, rows: Flags | slice) -> "Rows":
        return self._replace(
            first=self.first[rows], widths=self.widths[rows], lines=self.lines[rows]
        )

    def row(self, at: int) -> list[str]:
        cells = slice(self.first[at], self.first[at] + self.widths[at])
        return self._texts(self._bytes(self.starts[cells], self.ends[cells]))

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

    def _distinct(self, cells: Indexes) -> tuple[list[str], Codes]:
        starts, ends = self.starts[cells], self.ends[cells]
        found = _by_hash(self.data, starts, ends - starts)
        texts, codes = found or numbered(self._bytes(starts, ends))
        return self._texts(texts), codes

    def _bytes(self, starts: Indexes, ends: Indexes) -> list[bytes]:
        return list(map(self.data.__getitem__, map(slice, starts.tolist(), ends.tolist())))

    def _texts(self, cells: list[bytes]) -> list[str]:
        texts = list(map(str.strip, map(bytes.decode, cells)))
        return [text.replace('""', '"') for text in texts] if self.doubled_quotes else texts


def numbered(items: list[bytes]) -> tuple[list[bytes], Codes]:
    """The distinct items, and where each item is among them."""
    places = {item: at for at, item in enumerate(dict.fromkeys(items))}
    return list(places), np.fromiter(map(places.__getitem__, items), np.int32, len(items))


def first_places(codes: Codes) -> Iterator[tuple[int, int]]:
    """Each code with the place where it first comes, in the order of those places."""
    first = np.full(codes.max() + 1, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    order = np.argsort(first)
    return zip(order.tolist(), first[order].tolist(), strict=True)


def _by_hash(data: bytes, starts: Indexes, sizes: Indexes) -> tuple[list[bytes], Codes] | None:
    """Like `numbered`, with no object for each cell. None if the cells do not lend themselves."""
    count, width = len(starts), (int(sizes.max(initial=1)) + 7) // 8 * 8
    if width > WIDEST_HASHED or not count:
        return None
    windows = np.ndarray(len(data) - width + 1, f"V{width}", data, strides=(1,))
    words = windows[starts].view(np.uint64).reshape(count, -1)
    masks = (np.tri(width + 1, width, -1, dtype=np.uint8) * 255).view(np.uint64)
    words &= masks.take(sizes, axis=0)
    keys = np.zeros(count, dtype=np.uint64)
    for word in words.T:
        keys ^= keys >> np.uint64(29)
        keys ^= word
        keys *= _MULTIPLIER
    # With each cell's place in its key's low bits, a sort does the work of a slower argsort.
    low = np.uint64((1 << count.bit_length()) - 1)
    keys &= ~low
    keys |= np.arange(count, dtype=np.uint64)
    keys.sort()
    order, is_new = (keys & low).view(np.int64), np.ones(count, dtype=bool)
    is_new[1:] = (keys[1:] ^ keys[:-1]) > low
    codes = np.empty(count, dtype=np.int32)
    codes[order] = np.cumsum(is_new, dtype=np.int32) - 1
    distinct = words.take(order[is_new], axis=0)
    texts = distinct.view(f"S{width}").ravel()
    # Two texts may share a hash, and NumPy drops a NUL from the end of one.
    if not np.array_equal(distinct.take(codes, axis=0), words):
        return None
    return (texts.tolist(), codes) if (np.strings.str_len(texts)[codes] == sizes).all() else None
