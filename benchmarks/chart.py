"""Draw the contests of workload_balance as an SVG."""

import math
from html import escape

from benchmarks.peers import best_of_rebalancer
from benchmarks.tables import figure, name_of

_WIDTH, _ROW, _PANEL = 920, 22, 150
_TIME, _MOVES, _HOT = 270, 500, 730  # Where each panel starts.
_OURS, _THEIRS, _REFUSED, _RULE = "#0969da", "#8c959f", "#cf222e", "#d8dee4"


def draw(contests):
    shown = [_picked(contest["rows"]) for contest in contests]
    powers = [math.log10(_seconds(row)) for rows in shown for row in rows]
    low, high = math.floor(min(powers)), math.floor(max(powers)) + 1

    def time_at(power):
        return _TIME + _PANEL * (power - low) / (high - low)

    parts = [
        _text(_TIME, 24, "Wall seconds (log scale)", bold=True),
        _text(_MOVES, 24, "Moves (red: refused)", bold=True),
        _text(_HOT, 24, "Hosts left hot", bold=True),
    ]
    y = 30
    for contest, rows in zip(contests, shown, strict=True):
        parts.append(_text(12, y := y + _ROW, contest["case"], bold=True))
        ticks = [time_at(power) for power in range(low, high + 1)]
        parts += [_box(x, y + 6, 1, _ROW * len(rows), _RULE) for x in (*ticks, _MOVES, _HOT)]
        per_move, per_host = (_PANEL / max(1, *(r[key] for r in rows)) for key in ("moves", "hot"))
        for row in rows:
            y += _ROW
            colour = _OURS if row["planner"] == "trimtab" else _THEIRS
            x, moves = time_at(math.log10(_seconds(row))), per_move * row["moves"]
            refused, hot = per_move * row["refused"], per_host * row["hot"]
            unfinished = "+" if "out of time" in row["note"] else ""
            parts += [
                _text(24, y, name_of(row)),
                f'<circle cx="{x:.1f}" cy="{y - 5}" r="5" fill="{colour}"/>',
                _text(_TIME + _PANEL + 12, y, figure(row["seconds"]) + unfinished),
                _box(_MOVES, y - 12, moves - refused, 14, colour),
                _box(_MOVES + moves - refused, y - 12, refused, 14, _REFUSED),
                _text(_MOVES + moves + 6, y, figure(row["moves"])),
                _box(_HOT, y - 12, hot, 14, colour),
                _text(_HOT + hot + 6, y, figure(row["hot"])),
            ]
        y += 8
    note = "Synthetic clouds; lower is better. A grid line is a factor of 10. +: out of time."
    note += " Bars are scaled for each cloud."
    parts.append(_text(12, y + _ROW, note))
    height = y + _ROW + 14
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
            f'viewBox="0 0 {_WIDTH} {height}" font-family="sans-serif" font-size="13">',
            _box(0, 0, _WIDTH, height, "#ffffff"),
            *filter(None, parts),
            "</svg>\n",
        ]
    )


def _picked(rows):
    best = best_of_rebalancer(rows)
    return [row for row in rows if row["planner"] != "Rebalancer" or row in best]


def _seconds(row):
    return max(row["seconds"], 1e-4)


def _text(x, y, words, bold=False):
    weight = ' font-weight="bold"' if bold else ""
    return f'<text x="{x:.1f}" y="{y}" fill="#1f2328"{weight}>{escape(words)}</text>'


def _box(x, y, width, height, colour):
    size = f'width="{width:.1f}" height="{height}"'
    return f'<rect x="{x:.1f}" y="{y}" {size} fill="{colour}"/>' if width else ""
