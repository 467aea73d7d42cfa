"""Lay text out for a terminal or a pipe. Nothing in it is markup, so names stay as they are."""

import re
import textwrap
import unicodedata
from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

Item = TypeVar("Item")
Tone = Literal["title", "good", "warning", "bad"]
Paint = Callable[[str, Tone | None], str]
"""Adds a terminal's colour codes to text that is already laid out."""

SHOWN_AT_MOST = 12
_CONTROL = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    """A tenant names its own guests, and must not be able to send codes to a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def unpainted(text: str, _tone: Tone | None) -> str:
    return text


class Page:
    """A builder of plain text that is wrapped to a width."""

    def __init__(
        self, width: int = 80, *, everything: bool = False, paint: Paint = unpainted
    ) -> None:
        self._width, self._everything, self._paint = width, everything, paint
        self._lines: list[str] = []

    def __str__(self) -> str:
        return "\n".join(self._lines).strip("\n")

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def heading(self, text: str, tone: Tone | None = None) -> None:
        """A title, or a sentence that starts a new part."""
        self.gap()
        self.paragraph(text, tone=tone or (None if text.endswith(".") else "title"))

    def verdict(self, word: str, text: str, tone: Tone) -> None:
        """A paragraph that opens with a coloured word, such as `Solved: `."""
        at = len(self._lines)
        self.paragraph(f"{word}: {text}")
        self._lines[at] = self._lines[at].replace(word, self._paint(word, tone), 1)

    def paragraph(
        self, text: str, first: str = "", rest: str | None = None, tone: Tone | None = None
    ) -> None:
        lines = textwrap.wrap(
            printable(text),
            self._width,
            initial_indent=first,
            subsequent_indent=first if rest is None else rest,
            break_on_hyphens=False,
            break_long_words="/" not in text,  # A path or an address is there to be pasted.
        )
        self._lines += (self._paint(line, tone) for line in lines)

    def command(self, text: str) -> None:
        """On one line however long, so that it can be pasted."""
        self._lines.append(f"  {printable(text)}")

    def bullets(
        self, title: str, texts: Sequence[str], most: int = SHOWN_AT_MOST, tone: Tone | None = None
    ) -> None:
        if texts:
            self.heading(title, tone or ("warning" if title.startswith("Warnings") else None))
            for text in self.first(texts, most):
                self.paragraph(text, "  - ", "    ")
            self.rest(len(texts), most)

    def bullet_with_list(self, text: str, items: Sequence[str]) -> None:
        self.paragraph(text, "  - ", "    ")
        for item in items:
            self.paragraph(item, "    - ", "      ")

    def first(self, items: Sequence[Item], most: int = SHOWN_AT_MOST) -> Sequence[Item]:
        return items if self._everything else items[:most]

    def rest(self, count: int, most: int = SHOWN_AT_MOST) -> None:
        if count > most and not self._everything:
            self.paragraph(f"... and {count - most:,} more (--all shows them)", "  ")

    def table(
        self,
        header: Sequence[str],
        rows: Sequence[Sequence[str]],
        notes: Sequence[str] = (),
        tones: Sequence[Tone | None] = (),
    ) -> None:
        """Each row may have a note below it. A cell is never cut, since it may be a name."""
        cells = [[printable(cell) for cell in row] for row in (header, *rows)]
        widths = [max(map(_columns, column)) for column in zip(*cells, strict=True)]
        fits = sum(widths) + 2 * len(widths) <= self._width
        for number, row in enumerate(cells):
            tone = "title" if not number else tones[number - 1] if tones else None
            if fits:
                padded = (c + " " * (w - _columns(c)) for c, w in zip(row, widths, strict=True))
                self._lines.append(self._paint(f"  {'  '.join(padded)}".rstrip(), tone))
            elif number:
                pairs = (f"{name} {cell}" for name, cell in zip(header, row, strict=True) if cell)
                self.paragraph(", ".join(pairs), "  - ", "    ", tone)
            if number and notes:
                self.paragraph(notes[number - 1], "      ")


def _columns(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(bool(unicodedata.combining(letter)) for letter in text)
