"""Read the values of a file: decimal commas, thousands separators and units."""

import re
from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from trimtab.load.measures import BY_READING
from trimtab.metrics.csv_file.cells import Codes, numbered
from trimtab.metrics.csv_file.vocabulary import SCALES, SPELLINGS
from trimtab.metrics.readings import Floats, Metric

_ABSENT = {"", "-", "\u2013", "\u2014", "na", "n/a", "#n/a", "null", "none", "undefined", "no data"}

_CELL = re.compile(r"([+-]?[\d.,]+(?:e[+-]?\d+)?|nan|[+-]?inf(?:inity)?) ?([a-z%]*)")
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
_UNCLEAR = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")


class Form(NamedTuple):
    """How a cell is written: all that the rules need to know of it, but for its figure."""

    is_absent: bool = False
    is_number: bool = False
    unit: str = ""
    decimal: str = ""  # The decimal marks that it is sure to use.
    thousands: str = ""
    unclear: str = ""  # A mark that could be either, as in 3.100.
    has_comma: bool = False
    has_digit: bool = False


class Numbers(NamedTuple):
    """The numbers read from some texts, with the form in which each was written."""

    figures: Floats  # For each text. An unclear mark is taken for a decimal one.
    form: Codes  # Where each text's form is in `forms`.
    forms: list[Form]


class BadNumber(ValueError):
    """The error for a cell that is no usable number. Its sentence has {} for the cell."""


def read_numbers(texts: list[str]) -> Numbers:
    """Texts that differ only in their digits have one shape, and are read together."""
    shapes, shape_of = numbered(_shapes(texts))
    figures, order = np.full(len(texts), np.nan), np.argsort(shape_of, kind="stable")
    forms: dict[Form, int] = {}
    form_of, start = [], 0
    for raw, count in zip(shapes, np.bincount(shape_of).tolist(), strict=True):
        form = _form(shape := raw.decode())
        form_of.append(forms.setdefault(form, len(forms)))
        if form.is_number:
            places = order[start : start + count]
            figures[places] = _figures(map(texts.__getitem__, places.tolist()), shape, form)
        start += count
    return Numbers(figures, np.array(form_of, dtype=np.int32)[shape_of], list(forms))


def decimal_marks(forms: set[Form], delimiter: str) -> set[str]:
    """Those that a file is sure to use."""
    marks = {mark for form in forms for mark in form.decimal}
    if not marks and delimiter == "," and not any(form.has_comma for form in forms):
        return {"."}
    return marks


def scale(form: Form, metric: Metric, unit: str, marks: set[str]) -> tuple[float, bool]:
    """What turns a figure into the metric's unit, and whether its unclear mark is of thousands.

    `unit` is the column's. Raises BadNumber.
    """
    kind = BY_READING[metric]
    is_unclear = bool(form.unclear) and not kind.is_percent  # No guest uses a thousand percent.
    if is_unclear and len(marks) != 1:
        raise BadNumber(
            f"the {form.unclear!r} in {{}} could mark thousands or decimals; "
            "save the numbers without thousands separators"
        )
    if not form.is_number:
        raise BadNumber("{} is not a number")
    unit = form.unit or unit
    if unit and unit not in SCALES[metric]:
        wanted = SPELLINGS[metric].units
        raise BadNumber(f"{{}} is in {unit[:20]!r}, but {kind.label} must be in {wanted}")
    return SCALES[metric].get(unit, 1.0), is_unclear and form.unclear not in marks


def _shapes(texts: list[str]) -> list[bytes]:
    """With 1 for every digit but a leading 0, which shows that 0,125 has no thousands."""
    joined = "\n".join(texts)
    if joined.count("\n") >= len(texts):
        joined = "\n".join(text.replace("\n", " ") for text in texts)
    codes = np.frombuffer(bytearray(f"\n{joined}".encode()), np.uint8)
    is_digit = (codes >= ord("0")) & (codes <= ord("9"))
    continues = is_digit | (codes == ord(".")) | (codes == ord(","))
    codes[1:][is_digit[1:] & (continues[:-1] | (codes[1:] != ord("0")))] = ord("1")
    return codes[1:].tobytes().split(b"\n")


def _form(cell: str) -> Form:
    if cell.lower() in _ABSENT:
        return Form(is_absent=True)
    digits, unit = _split(cell)
    form = Form(unit=unit, has_comma="," in cell, has_digit=any(map(str.isdigit, cell)))
    if unclear := _UNCLEAR.fullmatch(digits):
        return form._replace(is_number=True, unclear=unclear[1])
    if grouped := _GROUPED.fullmatch(digits):
        decimal = "." if grouped[1] == "," else ","
        return form._replace(is_number=True, decimal=decimal, thousands=grouped[1])
    form = form._replace(decimal="".join(mark for mark in ".," if mark in digits))
    try:
        float(digits.replace(",", "."))
    except ValueError:
        return form
    return form._replace(is_number=True)


def _figures(cells: Iterable[str], shape: str, form: Form) -> list[float]:
    if form.unit:
        cells = map(itemgetter(slice(-len(form.unit))), cells)
    if not set(shape) <= set("01.") or form.thousands:
        dropped = [*filter(str.isspace, set(shape)), "\n", "'", "\u2019", *form.thousands]
        changes = {",": ".", "\u2212": "-"} | dict.fromkeys(dropped)
        cells = "|".join(cells).translate(str.maketrans(changes)).split("|")
    return list(map(float, cells))


def _split(cell: str) -> tuple[str, str]:
    text = " ".join(cell.lower().replace("\u2212", "-").split())
    match = _CELL.fullmatch(_SPACED_THOUSANDS.sub("", text))
    return (match[1], match[2]) if match else ("", "")
