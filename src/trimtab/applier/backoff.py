"""Actions that are free to start but must wait, and when to look at each again."""

from collections.abc import Container
from dataclasses import dataclass

from trimtab.applier.context import Context
from trimtab.applier.outcomes import Wait

LONGEST_PAUSE = 30.0


@dataclass
class _Delay:
    wait: Wait
    until: float
    pause: float


class Backoff:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._delays: dict[str, _Delay] = {}
        self._waiting_since = context.now()

    def delay(self, ident: str, wait: Wait) -> None:
        """Each further look comes later, since it costs requests."""
        old, now = self._delays.get(ident), self._context.now()
        pause = min(2 * old.pause, LONGEST_PAUSE) if old else self._context.options.poll_interval
        self._delays[ident] = _Delay(
            wait, now + (pause if wait.seconds is None else wait.seconds), pause
        )
        if not old or old.wait.reason != wait.reason:
            self._context.tell("waiting", ident, wait.reason)
            self._waiting_since = max(
                self._waiting_since, now + wait.seconds if wait.seconds else 0
            )

    def current_wait(self, ident: str, moving: Container[str]) -> Wait | None:
        if not (delay := self._delays.get(ident)):
            return None
        is_delayed = self._context.now() < delay.until or any(
            g in moving for g in delay.wait.behind
        )
        return delay.wait if is_delayed else None

    def due_at(self, ident: str) -> float:
        """0, unless it has been held for long. Of those, the one that was due first is lowest."""
        delay = self._delays.get(ident)
        return delay.until if delay and delay.pause >= LONGEST_PAUSE else 0

    def reason(self, ident: str) -> str | None:
        return self._delays[ident].wait.reason if ident in self._delays else None

    def note_progress(self) -> None:
        self._waiting_since = max(self._waiting_since, self._context.now())

    @property
    def has_timed_out(self) -> bool:
        """Nothing has ended for `max_wait`."""
        return self._context.now() > self._waiting_since + self._context.options.max_wait
