"""Simulated time for the fake cloud: a clock and a queue of timed events."""

import heapq
import itertools
from collections.abc import Callable
from datetime import datetime, timedelta

from trimtab.cloud.protocol import Clock


class FakeClock:
    """A clock that advances only when someone sleeps."""

    def __init__(self) -> None:
        self._seconds = 0.0

    def seconds(self) -> float:
        return self._seconds

    def sleep(self, seconds: float) -> None:
        self._seconds += seconds


class EventQueue:
    """The events that are due at later times, as in a discrete-event simulation.

    Nothing happens until `catch_up`, so the fake cloud needs no thread, even on a real clock.
    """

    def __init__(self, clock: Clock, start: datetime) -> None:
        self._clock, self._start, self._zero = clock, start, clock.seconds()
        self._due: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()
        self._is_catching_up = False
        self.elapsed = 0.0  # While an event runs, this is the time at which it was due.

    def now(self) -> datetime:
        return self._start + timedelta(seconds=self.elapsed)

    def after(self, seconds: float, event: Callable[[], object]) -> None:
        heapq.heappush(self._due, (self.elapsed + seconds, next(self._order), event))

    def catch_up(self) -> None:
        if self._is_catching_up:  # An event may call the fake cloud.
            return
        self._is_catching_up, present = True, self._clock.seconds() - self._zero
        try:
            while self._due and self._due[0][0] <= present:
                self.elapsed, _, event = heapq.heappop(self._due)
                event()
            self.elapsed = present
        finally:
            self._is_catching_up = False
