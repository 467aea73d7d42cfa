"""Evaluate PromQL over a long time, in chunks that Prometheus and this process can hold.

Aetos passes on only instant queries, so each chunk is a range of scrapes or a subquery. A
subquery's steps fall on multiples of the granularity, and each sees only what was scraped by then.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from msgspec import Raw, Struct

from trimtab.cloud.client.sender import one_line
from trimtab.metrics.readings import Floats, Indexes
from trimtab.metrics.store import MetricsStore, MetricsStoreError

POINTS_PER_REPLY = 4_000_000  # About 120 MB. By default Prometheus refuses 50 million.
MOST_STEPS = 10_000  # Stores that turn a subquery into a range query refuse 11,000.
_USUAL_SCRAPE = 30  # Seconds. It only sizes the first chunk.
_TOO_MUCH = re.compile("too many samples|query timed out|exceed")

Labels = dict[str, str]
_LABELS = msgspec.json.Decoder(Labels)
_POINTS = msgspec.json.Decoder(list[tuple[float, float]], strict=False)


class _Series(Struct, gc=False):
    """Decoded one at a time: as objects, a reply would take many times its size."""

    metric: Raw
    values: Raw = Raw(b"[]")


class _Data(Struct):
    result: list[_Series]


class _Reply(Struct):
    status: Literal["success"]
    data: _Data
    warnings: list[str] = []


class Chunk(NamedTuple):
    """The samples that a query gave for one part of the time range."""

    stamps: range
    new_series: list[Labels]  # Series are numbered as they first appear, through all the chunks.
    series: Indexes
    time: Floats
    value: Floats


class Evaluator:
    """A runner of PromQL queries that splits a long time range into several requests."""

    def __init__(self, store: MetricsStore, takes_time: bool) -> None:
        self._store, self._takes_time = store, takes_time
        self.warnings: dict[str, None] = {}

    def chunks(
        self, query: str, stamps: range, expected_series: int, *, scrapes: bool = False
    ) -> Iterator[Chunk]:
        """Oldest first. A chunk that the store finds too large is asked for in halves.

        With `scrapes`, the query is a selector, and gives every scrape of the stamps' intervals.
        """
        each_step = expected_series * (max(stamps.step // _USUAL_SCRAPE, 1) if scrapes else 1)
        numbers: dict[bytes, int] = {}
        most = MOST_STEPS
        while stamps:
            part = stamps[: min(most, max(1, POINTS_PER_REPLY // max(each_step, 1)))]
            seconds = len(part) * part.step
            ranged = f"{query}[{seconds}s]" if scrapes else f"({query})[{seconds}s:{part.step}s]"
            try:
                found = self._ask(ranged, part[-1])
            except MetricsStoreError as error:
                too_much = error.status in (422, 503) and _TOO_MUCH.search(str(error))
                if len(part) == 1 or not too_much:
                    raise
                most = len(part) // 2
                continue
            with self._store.decoding():
                chunk = _chunk(part, found, numbers)
            stamps = stamps[len(part) :]
            each_step = max(each_step, len(found), len(chunk.time) // len(part))
            del found  # It holds the whole reply.
            yield chunk

    def at(self, query: str, time: int) -> list[tuple[Labels, float]]:
        """Each series of the query, with its value at one time."""
        (chunk,) = self.chunks(query, range(time, time + 1), 1)
        labels = [chunk.new_series[number] for number in chunk.series.tolist()]
        return list(zip(labels, chunk.value.tolist(), strict=True))

    def labels(self, names: Iterable[str], seconds: int, end: int) -> list[Labels]:
        """Of the series with these selectors that have a reading in the seconds before `end`."""
        at = "" if self._takes_time else f" @ {end}"
        query = " or ".join(f"last_over_time({name}[{seconds}s]{at})" for name in names)
        with self._store.decoding():
            return [_LABELS.decode(each.metric) for each in self._send(query, end)]

    def _ask(self, subquery: str, end: int) -> list[_Series]:
        return self._send(subquery if self._takes_time else f"{subquery} @ {end}", end)

    def _send(self, query: str, end: int) -> list[_Series]:
        parameters = {"query": query, **({"time": end} if self._takes_time else {})}
        reply = self._store.ask("/api/v1/query", parameters, _Reply)
        name = self._store.name
        self.warnings |= dict.fromkeys(f"{name} warns: {one_line(text)}" for text in reply.warnings)
        return reply.data.result


def _chunk(stamps: range, found: list[_Series], numbers: dict[bytes, int]) -> Chunk:
    new_series, own_numbers, lengths = [], [], []

    def points(series: _Series) -> Iterator[float]:
        if (key := bytes(series.metric)) not in numbers:
            numbers[key] = len(numbers)
            new_series.append(_LABELS.decode(key))
        pairs = _POINTS.decode(series.values)
        own_numbers.append(numbers[key])
        lengths.append(len(pairs))
        return chain.from_iterable(pairs)

    time, value = np.fromiter(chain.from_iterable(map(points, found)), float).reshape(-1, 2).T
    series = np.repeat(np.array(own_numbers, np.intp), lengths)
    # Before version 3, Prometheus also gives the step at the very start of a range.
    asked = (time > stamps[0] - stamps.step) & (time <= stamps[-1])
    return Chunk(stamps, new_series, series[asked], time[asked], value[asked])
