"""Actions that are free to start but must wait, and when to look at each again."""

from collections.abc import Container
from dataclasses import dataclass

from trimtab.applier.context import Context
from trimtab.applier.outcomes import Wait

LONGEST_PAUSE = 30.0


@dataclass
class _Hold:
    wait: Wait
    until: float
    pause: float


class Backoff:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._holds: dict[str, _Hold] = {}
        self._patient_from = context.now()

    def hold(self, ident: str, wait: Wait) -> None:
        """Each further look comes later, since it costs requests."""
        old, now = self._holds.get(ident), self._context.now()
        pause = min(2 * old.pause, LONGEST_PAUSE) if old else self._context.options.poll_interval
        self._holds[ident] = _Hold(
            wait, now + (pause if wait.seconds is None else wait.seconds), pause
        )
        if not old or old.wait.reason != wait.reason:
            self._context.tell("waiting", ident, wait.reason)
            self._patient_from = max(self._patient_from, now + wait.seconds if wait.seconds else 0)

    def holding(self, ident: str, moving: Container[str]) -> Wait | None:
        if not (hold := self._holds.get(ident)):
            return None
        is_held = self._context.now() < hold.until or any(g in moving for g in hold.wait.behind)
        return hold.wait if is_held else None

    def turn(self, ident: str) -> float:
        """0, unless it has been held for long. Of those, the one that was due first is lowest."""
        hold = self._holds.get(ident)
        return hold.until if hold and hold.pause >= LONGEST_PAUSE else 0

    def reason(self, ident: str) -> str | None:
        return self._holds[ident].wait.reason if ident in self._holds else None

    def note_progress(self) -> None:
        self._patient_from = max(self._patient_from, self._context.now())

    @property
    def are_in_vain(self) -> bool:
        """Nothing has ended for `max_wait`."""
        return self._context.now() > self._patient_from + self._context.options.max_wait
