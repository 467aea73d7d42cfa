"""Read the values of a file: decimal commas, thousands separators and units."""

import re
from collections.abc import Iterable

from trimtab.metrics.readings import Metric

# As in Nova, a megabyte is 2**20 bytes however it is spelt.
_MEGABYTES = {
    **dict.fromkeys(("b", "byte", "bytes"), 2.0**-20),
    **{
        prefix + suffix: 1024.0**power
        for power, prefix in enumerate("kmgt", -1)
        for suffix in ("b", "ib", "i")
    },
}
SCALES: dict[Metric, dict[str, float]] = {
    "cpu": dict.fromkeys(("%", "percent", "percentage", "pct"), 1.0),
    "ram": _MEGABYTES,
}
_ABSENT = {"", "-", "\u2013", "\u2014", "na", "n/a", "#n/a", "null", "none", "undefined", "no data"}

_CELL = re.compile(r"([+-]?[\d.,]+(?:e[+-]?\d+)?|nan|[+-]?inf(?:inity)?) ?([a-z%]*)")
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
_UNCLEAR = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")


def unit_of(cell: str) -> str:
    return _split(cell)[1]


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Those that the cells are sure to use."""
    marks = set()
    for cell in cells:
        digits = _split(cell)[0]
        if grouped := _GROUPED.fullmatch(digits):
            if not _UNCLEAR.fullmatch(digits):
                marks.add("." if grouped[1] == "," else ",")
        else:
            marks.update(mark for mark in ".," if mark in digits)
    return marks


def number(cell: str, metric: Metric, unit: str, marks: set[str]) -> float | None:
    """In percent or MB; None if the cell holds no sample. `unit` is the column's.

    Raises ValueError with a sentence.
    """
    if cell.strip().lower() in _ABSENT:
        return None
    digits, own_unit = _split(cell)
    shown = repr(cell.strip()[:60])
    if unclear := _UNCLEAR.fullmatch(digits):
        if metric == "ram" and len(marks) != 1:  # No guest uses a thousand percent.
            raise ValueError(
                f"the {unclear[1]!r} in {shown} could mark thousands or decimals; "
                "save the numbers without thousands separators"
            )
        if metric == "ram" and unclear[1] not in marks:
            digits = digits.replace(unclear[1], "")
    elif grouped := _GROUPED.fullmatch(digits):
        digits = digits.replace(grouped[1], "")
    try:
        value = float(digits.replace(",", "."))
    except ValueError:
        raise ValueError(f"{shown} is not a number") from None
    unit = own_unit or unit
    if unit and unit not in SCALES[metric]:
        wanted = "percent" if metric == "cpu" else "a unit such as MB or GiB"
        raise ValueError(f"{shown} is in {unit!r}, but {metric.upper()} must be in {wanted}")
    return value * SCALES[metric].get(unit, 1.0)


def _split(cell: str) -> tuple[str, str]:
    text = " ".join(cell.lower().replace("\u2212", "-").split())
    match = _CELL.fullmatch(_SPACED_THOUSANDS.sub("", text))
    return (match[1], match[2]) if match else ("", "")
