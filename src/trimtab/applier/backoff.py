"""Delay the actions that are free to start but must wait, and say when to check each again."""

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
    """The exponential backoff of each waiting action, and the timeout of the whole wait."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._delays: dict[str, _Delay] = {}
        self._waiting_since = context.now()

    def delay(self, ident: str, wait: Wait) -> None:
        """Delay an action. The pause doubles each time, since each check costs requests."""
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
        """Why the action must still wait, or None if it may be checked again."""
        if not (delay := self._delays.get(ident)):
            return None
        is_delayed = self._context.now() < delay.until or any(
            g in moving for g in delay.wait.behind
        )
        return delay.wait if is_delayed else None

    def due_at(self, ident: str) -> float:
        """When an action that has reached the longest pause is due. It is 0 for any other."""
        delay = self._delays.get(ident)
        return delay.until if delay and delay.pause >= LONGEST_PAUSE else 0

    def reason(self, ident: str) -> str | None:
        return self._delays[ident].wait.reason if ident in self._delays else None

    def note_progress(self) -> None:
        self._waiting_since = max(self._waiting_since, self._context.now())

    @property
    def has_timed_out(self) -> bool:
        """Whether no action has ended for `max_wait`."""
        return self._context.now() > self._waiting_since + self._context.options.max_wait
