"""Clouds and records to draw, and a way to read a page with no browser."""

import math
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser

from tests.support.clouds import Cloud
from trimtab.model.replay import HostHistory, Replay, Run, TimedMove

# A name, and how it must read on a page or in a terminal.
ODD_NAMES = {
    "<script>alert(1)</script>": "<script>alert(1)</script>",
    '"><img/src=x>{{7*7}}&amp;': '"><img/src=x>{{7*7}}&amp;',
    "[bold]x[/bold]": "[bold]x[/bold]",
    "a\x1b[31m\x00\u202eb\u200f": r"a\x1b[31m\x00\u202eb\u200f",
}


def hot_cloud():
    """At the default threshold of 25%, `web` goes from A (37.5%) to B. C is in another zone."""
    cloud = Cloud("A", "B", "C").zone("east", "A", "B").zone("west", "C").aggregate("fast", "A")
    cloud.guest("fixed", "A", 3, locked=True).guest("web", "A", 3)
    return cloud.guest("db", "C", 1).group("anti-affinity", "web", "db")


def oddly_named_cloud(name):
    """Its guests, hosts, zone, aggregate and cloud all carry the name. One host stays hot."""
    a, b, c = (f"{name}{letter}" for letter in "abc")
    cloud = Cloud(a, b, c).zone(f"{name}z", a, b).aggregate(f"{name}g", a)
    cloud.guest("fixed", a, 3, locked=True).guest(name, a, 3).guest(f"{name}2", c, 9, locked=True)
    cloud.data |= {"cloud": {"id": "1", "name": name}, "warnings": [f"Mind {name}."]}
    return cloud


def made_up_replay(thresholds=(30.0,), samples=288, guest="web"):
    start = datetime(2026, 1, 5, tzinfo=UTC)
    times = [start + timedelta(minutes=5 * at) for at in range(samples)]
    wave = [math.sin(math.pi * (at + 0.5) / samples) ** 2 for at in range(samples)]

    def course(most):
        hot = [round(most * height) for height in wave]
        return HostHistory(overload=sum(hot), hot_hosts=hot, hottest=[20 + 3.0 * n for n in hot])

    runs = [
        Run(
            threshold=threshold,
            balanced=course(1),
            untouched=course(300 / threshold),
            beyond_help=0,
            move_count=1,
            moves_by_sample=[1] + [0] * (samples - 1),
            ram_copied_mb=2048,
            moved_again=0,
        )
        for threshold in thresholds
    ]
    moves = [TimedMove("id-1", "A", "B", instance_name=guest, reason="It was hot.", at=start)]
    return Replay(metric="instance_cpu_usage", hosts=20, times=times, runs=runs, moves=moves)


class Reader(HTMLParser):
    """`text` is what a reader sees, `rows` the cells of each table row, `marks` the heat map."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.rows, self.marks = [], set(), [], []
        self.tone, self.headline, self._pieces, self._within = None, "", [], None
        self.feed(html)
        self.text = " ".join("".join(self._pieces).split())

    def row(self, start):
        return next(row for row in self.rows if row and row[0].split()[:1] == [start])

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        self.tags.append(tag)
        self.attributes |= given.keys()
        if tag in ("style", "script", "h1", "td"):
            self._within = tag
        if tag == "tr":
            self.rows.append([])
        elif tag == "td":
            self.rows[-1].append("")
        elif tag == "i" and "title" in given:
            self.marks.append((given["class"], given["title"]))
        elif given.get("class", "").startswith("badge "):
            self.tone = given["class"].split()[1]
        if tag in ("small", "dd"):
            self.handle_data(" ")

    def handle_endtag(self, tag):
        if tag == self._within:
            self._within = None

    def handle_data(self, data):
        if self._within not in ("style", "script"):
            self._pieces.append(data)
        if self._within == "h1":
            self.headline += data
        elif self._within == "td":
            self.rows[-1][-1] += data
