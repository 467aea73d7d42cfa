"""Charts as inline SVG. Shapes stretch with the page while their labels keep their size."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from markupsafe import Markup

from trimtab.load.host_loads import CloudLoad, Reading
from trimtab.model.snapshot import in_utc
from trimtab.report.html.environment import render

_SIDE = 1000  # Of the square in which paths are drawn.
_MOST_BARS = 130  # With more hosts, there is no room for gaps between them.
_GAP = 3  # So many usual intervals with no sample break a line.
_HOUR, _DAY = 3600, 86400
_TIME_STEPS = (60, 300, 900, 1800, _HOUR, 3 * _HOUR, 6 * _HOUR, 12 * _HOUR, _DAY)


class Shape(NamedTuple):
    """One SVG path of a chart."""

    css_class: str  # A class of the stylesheet.
    path: str


class Scale:
    """A chart's vertical axis.

    From zero to a little over the highest value, with lines at round numbers.
    """

    def __init__(self, highest: float, unit: str = "", lines: int = 5) -> None:
        rough = max(highest / lines, 1)
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        self.top = 1.08 * max(highest, 1)
        values = range(0, int(self.top) + 1, step)
        self.ticks = [(self.down(value) / 10, f"{value:,}{unit}") for value in values]

    def down(self, value: float) -> float:
        return round(_SIDE * (1 - max(value, 0) / self.top), 1)


def bar_chart(load: CloudLoad, readings: Sequence[Reading], title: str) -> Markup:
    """The hosts in service side by side, the busiest first."""
    scale, slots = Scale(load.top, "%"), max(load.before.serving, load.after.serving, 12)
    known = [each for each in readings if each.state == "in service" and each.percent is not None]
    known.sort(key=lambda each: -(each.percent or 0))
    bars = [(each.is_over(load.threshold), round(scale.down(each.percent or 0))) for each in known]
    width, paths, left = _SIDE / slots, {False: "", True: ""}, 0.0
    for is_hot, alike in groupby(bars, key=lambda bar: bar[0]):
        tops = [top for _, top in alike]
        if slots <= _MOST_BARS:
            for top in tops:
                paths[is_hot] += f"M{left:.1f} {_SIDE}V{top}h{0.78 * width:.1f}V{_SIDE}z"
                left += width
            continue
        paths[is_hot] += f"M{left:.1f} {_SIDE}"
        for top, level in groupby(tops):
            left += width * len(list(level))
            paths[is_hot] += f"V{top}H{left:.1f}"
        paths[is_hot] += f"V{_SIDE}z"
    hot = "hot" if slots <= _MOST_BARS else "hot outlined"  # Or a lone peak is too thin to see.
    shapes = [Shape("calm", paths[False]), Shape(hot, paths[True])]
    # Hosts of unknown load take their room, or the gap would read as idle hosts.
    blank = sum(each.state == "in service" for each in readings) - len(known)
    unknown = (round(left / 10, 2), round(100 * blank / slots, 2)) if blank else None
    return _chart(title, scale, shapes, load.threshold, unknown=unknown)


def shift(load: CloudLoad, before: Reading, after: Reading) -> Markup:
    """A small picture for a table's row, whose cells hold the same figures."""

    def across(value: float | None) -> float | None:
        return None if value is None else round(3 + 94 * max(value, 0) / load.top, 1)

    return render(
        "shift.html",
        before=across(before.percent) if load.has_after else None,
        after=across(after.percent),
        threshold=across(load.threshold),
        is_hot=after.is_over(load.threshold),
    )


class Timeline:
    """Charts over the same times. Where samples crowd, the highest stands for them."""

    def __init__(self, times: Sequence[datetime]) -> None:
        self._seconds = [in_utc(each).timestamp() for each in times]
        self._start, self._span = self._seconds[0], max(self._seconds[-1] - self._seconds[0], 1)
        steps = [later - earlier for earlier, later in pairwise(self._seconds)]
        longest = max(_GAP * median(steps or [0]), 2 * self._span / _SIDE)
        breaks = [at + 1 for at, step in enumerate(steps) if step > longest]
        self._stretches = list(pairwise([0, *breaks, len(times)]))

    def compare(
        self,
        title: str,
        untouched: Sequence[float],
        balanced: Sequence[float],
        threshold: float | None = None,
        top: float = 0,
    ) -> Markup:
        """With a threshold, the values are percentages; with none, counts.

        The scale reaches at least `top`, so that several charts can share one.
        """
        scale = Scale(max(*untouched, *balanced, threshold or 0, top), "%" if threshold else "")
        shapes = [
            Shape("untouched", self._line(untouched, scale)),
            Shape("balanced", self._line(balanced, scale)),
        ]
        if not threshold:
            shapes.insert(0, Shape("untouched-area", self._line(untouched, scale, closed=True)))
        return _chart(title, scale, shapes, threshold, self._ticks())

    def percents(self, title: str, values: Sequence[float]) -> Markup:
        scale = Scale(max(*values, 100), "%")
        line = Shape("balanced", self._line(values, scale))
        return _chart(title, scale, [line], None, self._ticks())

    def counts(self, title: str, values: Sequence[int]) -> Markup:
        scale = Scale(max(values), lines=3)
        points = (point for stretch in self._points(values) for point in stretch)
        path = "".join(f"M{x} {_SIDE}V{scale.down(value):g}" for x, value in points if value)
        return _chart(title, scale, [Shape("strokes", path)], None, self._ticks(), "low")

    def load(self, title: str, percents: Sequence[float], threshold: float | None) -> Markup:
        """One host's load."""
        scale = Scale(max(*percents, threshold or 0, 10), "%")
        line = Shape("balanced", self._line(percents, scale))
        return _chart(title, scale, [line], threshold, self._ticks())

    def _points(self, values: Sequence[float]) -> list[list[tuple[int, float]]]:
        stretches = []
        for first, end in self._stretches:
            highest: dict[int, float] = {}
            for second, value in zip(self._seconds[first:end], values[first:end], strict=True):
                x = round(_SIDE * (second - self._start) / self._span)
                highest[x] = max(highest.get(x, value), value)
            stretches.append(list(highest.items()))
        return stretches

    def _line(self, values: Sequence[float], scale: Scale, *, closed: bool = False) -> str:
        path = ""
        for points in self._points(values):
            line = " ".join(f"{x} {scale.down(value):g}" for x, value in points)
            path += f"M{points[0][0]} {_SIDE} {line}V{_SIDE}z" if closed else f"M{line}h0"
        return path

    def _ticks(self) -> list[tuple[float, str]]:
        days = _DAY * math.ceil(self._span / 5 / _DAY)
        step = next((each for each in _TIME_STEPS if self._span / each <= 5), days)
        first, ticks = math.ceil(self._start / step) * step, []
        for second in range(first, int(self._start + self._span) + 1, step):
            time = datetime.fromtimestamp(0, UTC) + timedelta(seconds=second)
            label = f"{time:%H:%M}" if second % _DAY else f"{time.day} {time:%b}"
            ticks.append((round(100 * (second - self._start) / self._span, 1), label))
        return ticks


def _chart(
    title: str,
    scale: Scale,
    shapes: Sequence[Shape],
    threshold: float | None,
    times: Sequence[tuple[float, str]] = (),
    css_class: str = "",
    unknown: tuple[float, float] | None = None,
) -> Markup:
    return render(
        "chart.html",
        title=title,
        scale=scale,
        shapes=shapes,
        threshold=threshold,
        times=times,
        css_class=css_class,
        unknown=unknown,
        side=_SIDE,
    )
