"""Work out from a header what each column holds."""

import difflib
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from trimtab.load.measures import BY_READING
from trimtab.metrics.csv_file.vocabulary import METRICS, SCALES, SPELLINGS
from trimtab.metrics.readings import Guest, Metric

_USUAL = {each: BY_READING[each].field for each in METRICS if not BY_READING[each].is_optional}
EXPECTED = ",".join(("timestamp", "instance", *_USUAL.values()))

# Headers are compared as lower-case words run together. Earlier names are preferred.
_TIME = ("timestamp", "datetime", "time", "date", "ts")
_GUEST = (
    *(noun + suffix for suffix in ("id", "uuid") for noun in ("instance", "server", "vm", "guest")),
    *("resourceid", "uuid", "instance", "resource", "server", "vm", "guest", "series"),
    *("instancename", "servername", "vmname", "id", "name"),
)
_KINDS_OF_VALUE = ("metric", "metricname", "meter", "countername", "measurement", "field")
_METRIC_WORDS = {word: metric for metric, each in SPELLINGS.items() for word in each.words}
_FILLERS = {"usage", "used", "use", "util", "utilization", "utilisation", "resident", "rss", "in"}
_UNITS = {unit for scales in SCALES.values() for unit in scales}
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class ValueColumn(NamedTuple):
    """A column of values, with its metric and unit."""

    at: int
    metric: Metric | None = None  # None if only the cells or the series' name can tell.
    unit: str = ""
    series: str | None = None  # Whose values it holds, unless each row says.


class Layout(NamedTuple):
    """The columns of a CSV file that hold the time, the guest and the values."""

    header: list[str]
    time: tuple[int, ...]  # A date and a time of day may have a column each.
    guest: int | None
    columns: list[ValueColumn]


class Named(NamedTuple):
    """The guest, metric and unit that a series' name stands for."""

    position: int | None  # None if the text names no guest, or several.
    metric: Metric | None = None
    unit: str = ""


class Names:
    """Finds the guest that a cell or a header stands for."""

    def __init__(self, guests: Sequence[Guest]) -> None:
        self._ids = {guest.id.lower(): at for at, guest in enumerate(guests)}
        self._names: dict[str, int | None] = {}
        for at, guest in enumerate(guests):
            if name := _comparable(guest.name or ""):
                self._names[name] = None if name in self._names else at

    def is_shared(self, text: str) -> bool:
        return self._names.get(_comparable(text), 0) is None

    def exact(self, text: str) -> int | None:
        text = _comparable(text)
        return self._ids.get(text.lower(), self._names.get(text))

    def series(self, text: str) -> Named:
        """A dashboard's legend: `web-1`, `web-1 CPU (%)`, or `memory{resource="<id>"}`."""
        text = text.strip()
        if (position := self.exact(text)) is not None or self.is_shared(text):
            return Named(position)
        if ids := {found for found in _UUID.findall(text.lower()) if found in self._ids}:
            described = _described(_words(_UUID.sub("", text.lower()).partition("{")[0]))
            return Named(self._ids[ids.pop()] if len(ids) == 1 else None, *described)
        for gap in re.finditer(r"[\s:]+(?:- )?", text[:300]):
            left, right = text[: gap.start()], text[gap.end() :]
            for name, rest in ((left, right), (right, left)):
                if (position := self.exact(name)) is not None and _only_describes(_words(rest)):
                    return Named(position, *_described(_words(rest)))
        return Named(None)


def layout_of(header: list[str], names: Names, file_stem: str) -> Layout | None:
    """None if the row is no header. Raises ValueError, with a sentence, for an unusable one."""
    keys = ["".join(_words(re.sub(r"[(\[].*|(?i:[ _](utc|ms|s))\s*$", "", c))) for c in header]
    time = tuple(keys.index(key) for key in _TIME if key in keys)[:1]
    if not time:
        if _measures(header) and len(header) > 2:
            raise ValueError(f"no column is called timestamp.{_misspelt('timestamp', header)}")
        return None
    if keys[time[0]] == "time" and "date" in keys:
        time = (keys.index("date"), *time)
    if len(header) == len(time):
        return None
    guest = next((keys.index(key) for key in _GUEST if key in keys), None)
    if guest is None:
        return Layout(header, time, None, _unlabelled(header, time, keys, names, file_stem))
    columns = _measures(header)
    if not columns and "value" in keys:
        if kind := next((header[keys.index(key)] for key in _KINDS_OF_VALUE if key in keys), None):
            raise ValueError(
                f"the column {kind!r} may mix several measures in one column of values; "
                f"give each its own, as in {EXPECTED}"
            )
        columns = [ValueColumn(keys.index("value"))]
    if not columns and names.exact(header[guest]) is not None:  # A guest called `server`.
        return Layout(header, time, None, _unlabelled(header, time, keys, names, file_stem))
    others = [cell for at, cell in enumerate(header) if at not in {c.at for c in columns}]
    for metric, name in _USUAL.items():
        if all(c.metric != metric for c in columns) and (hint := _misspelt(name, others)):
            raise ValueError(f"no column is called {name}.{hint}")
    if not columns:
        raise ValueError(f"no column is called {' or '.join(_USUAL.values())}")
    return Layout(header, time, guest, columns)


def _unlabelled(
    header: list[str], time: tuple[int, ...], keys: list[str], names: Names, file_stem: str
) -> list[ValueColumn]:
    """With no column of guests, each has a column of its own, or the file is named after one."""
    if "granularity" in keys:
        raise ValueError(
            "`gnocchi measures show` names no guest and no unit; let trimtab read Gnocchi itself"
        )
    wide = [
        ValueColumn(at, series=cell) for at, cell in enumerate(header) if at not in time and cell
    ]
    if any(names.series(header[column.at]).position is not None for column in wide):
        return wide
    if (measures := _measures(header)) and names.exact(file_stem) is not None:
        return [column._replace(series=file_stem) for column in measures]
    hint = _misspelt("instance", header)
    raise ValueError(
        f"no column is called instance, and neither a column nor the file is named after a "
        f"guest of this cloud.{hint}"
    )


def _measures(header: list[str]) -> list[ValueColumn]:
    found: dict[Metric, ValueColumn] = {}
    for at, cell in enumerate(header):
        metric, unit = _described(words := _words(cell))
        if metric and _only_describes(words) and (not unit or unit in SCALES[metric]):
            if metric in found:
                raise ValueError(
                    f"both {header[found[metric].at]!r} and {cell!r} could be the use of "
                    f"{BY_READING[metric].label}; keep one"
                )
            found[metric] = ValueColumn(at, metric, unit)
    return list(found.values())


def _comparable(name: str) -> str:
    """macOS may save an accented letter as two characters."""
    return unicodedata.normalize("NFC", name.strip())


def _words(text: str) -> list[str]:
    spaced = re.sub(r"(?i)^\W*(cpu|ram|memory)(?=[a-z])", r"\1 ", text)  # CpuPercent
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", spaced)
    return re.findall(r"[^\W_]+|%", spaced.lower())


def _described(words: list[str]) -> tuple[Metric | None, str]:
    metrics = {_METRIC_WORDS[word] for word in words if word in _METRIC_WORDS}
    unit = next((word for word in reversed(words) if word in _UNITS), "")
    return metrics.pop() if len(metrics) == 1 else None, unit


def _only_describes(words: list[str]) -> bool:
    return all(word in _METRIC_WORDS or word in _FILLERS or word in _UNITS for word in words)


def _misspelt(name: str, header: list[str]) -> str:
    close = difflib.get_close_matches(name, [cell.strip().lower() for cell in header], 1, 0.8)
    return f" Did you mean {name!r} for {close[0]!r}?" if close else ""
