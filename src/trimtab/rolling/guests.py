"""Switch off the guests that stay on a host for its hook, and bring them back afterwards."""

from collections.abc import Callable
from functools import partial

from trimtab.applier.running.actions import LOST_AFTER
from trimtab.model.snapshot import Instance
from trimtab.rolling.context import Context
from trimtab.rolling.state import HostRecord
from trimtab.rolling.waiting import MaintenanceError, Step, together
from trimtab.text import listed


class StayingGuests:
    """The guests that stay on one host. They are locked, so that no owner starts one meanwhile."""

    def __init__(self, context: Context, host: str, record: HostRecord) -> None:
        self._context, self._host, self._record = context, host, record

    def switch_off(self, guests: list[Instance]) -> Step[None]:
        record = self._record
        running = {guest.id: guest.label for guest in guests if guest.state == "active"}
        record.locked = sorted({*record.locked, *(g.id for g in guests if not g.locked)})
        record.stopped = record.stopped | running
        self._context.save()
        yield from together(self._lock(ident, True) for ident in record.locked)
        if running:
            self._context.tell(self._host, f"stopping {listed(running.values())}")
        yield from together(self._stop(*guest) for guest in running.items())

    def start_again(self, *, may_be_stopping: bool = False) -> Step[None]:
        record = self._record
        if record.stopped:
            if may_be_stopping:  # A request to stop one may still be on its way.
                yield from self._context.wait.pause(LOST_AFTER)
            self._context.tell(self._host, f"starting {listed(record.stopped.values())}")
            yield from together([self._start(*guest) for guest in record.stopped.items()])
        yield from self.unlock()

    def unlock(self) -> Step[None]:
        if self._record.locked:
            yield from together(self._lock(ident, False) for ident in self._record.locked)
            self._record.locked = []
            self._context.save()

    def _lock(self, ident: str, locked: bool) -> Step[None]:
        what = f"{'lock' if locked else 'unlock'} {ident}"
        request = partial(self._context.cloud.set_locked, ident, locked)
        return self._ensure(what, ident, lambda guest: guest.locked == locked, request)

    def _stop(self, ident: str, name: str) -> Step[None]:
        def is_off(guest: Instance) -> bool:
            return guest.host != self._host or _is_in_state(guest, "stopped")

        request = partial(self._context.cloud.stop, ident)
        return self._ensure(f"stop {name}", ident, is_off, request)

    def _start(self, ident: str, name: str) -> Step[None]:
        request = partial(self._context.cloud.start, ident)
        yield from self._ensure(f"start {name}", ident, _is_on, request)
        del self._record.stopped[ident]
        self._context.save()

    def _ensure(
        self, what: str, ident: str, is_so: Callable[[Instance], bool], request: Callable[[], None]
    ) -> Step[None]:
        def holds() -> bool:
            guest = self._context.cloud.guest(ident)
            return guest is None or is_so(guest)

        return self._context.wait.ensure(what, holds, request)


def _is_on(guest: Instance) -> bool:
    """Any state but `stopped` is its owner's doing, and stays."""
    return not (_is_in_state(guest, "stopped") or guest.task_state)


def _is_in_state(guest: Instance, state: str) -> bool:
    if guest.state == "error":
        raise MaintenanceError(f"{guest.label} on {guest.host} is in ERROR")
    return guest.state == state and not guest.task_state
