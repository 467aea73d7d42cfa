"""One host's way from drained to back in service."""

import secrets
from collections.abc import Collection
from datetime import UTC, datetime
from functools import partial
from urllib.parse import quote

from trimtab.errors import TrimtabError
from trimtab.maintenance.batches import Batch
from trimtab.model.host_state import HostState
from trimtab.rolling.context import Context
from trimtab.rolling.guests import StayingGuests
from trimtab.rolling.hooks import Ending
from trimtab.rolling.readiness import obstacle, read_host
from trimtab.rolling.waiting import MaintenanceError, Step
from trimtab.text import listed

# Seconds in which a boot that was scheduled just before the host was disabled reaches Placement.
SCHEDULING = 10.0
HEARTBEATS = 2  # Any change to the service looks like one, so one is not enough.


class HostSteps:
    """The steps of a host that has a record. They raise MaintenanceError if a person is needed."""

    def __init__(self, context: Context, name: str) -> None:
        self._context, self._name, self._record = context, name, context.state.hosts[name]
        self._order, self._cloud, self._wait = context.order, context.cloud, context.wait
        self._guests = StayingGuests(context, name, self._record)
        self.obstacle: str | None = None  # Why `patch` did not start the hook.
        self.failure: str | None = None

    def patch(self, batch: Batch) -> Step[None]:
        """After the batch's moves: check that the host is ready, and do all the rest."""
        return self._guarded(self._patch(batch))

    def resume(self) -> Step[None]:
        """Carry on from an earlier run, until the host is done or needs a new batch."""
        return self._guarded(self._resume())

    def release(self) -> Step[None]:
        """Put a host that has had no hook back as it was."""
        return self._guarded(self._release())

    def set_reason(self, reason: str, expected: str | None) -> Step[None]:
        """Replace the reason of a disabled host, unless someone else has changed it."""

        def is_changed() -> bool:
            host = self._cloud.service(self._name)
            return not host or (host.status, host.disabled_reason) != ("disabled", expected)

        request = partial(self._cloud.set_service, self._name, False, reason)
        if reason != expected:
            yield from self._wait.ensure(f"disable {self._name}", is_changed, request)

    def _guarded(self, step: Step[None]) -> Step[None]:
        try:
            yield from step
        except TrimtabError as error:
            self.failure = str(error)
            self._context.stopping = self._context.stopping or self.failure
            self._tell(f"failed: {error}")
            if isinstance(error, MaintenanceError) and self._record.stage != "hook":
                yield from self._guests.unlock()

    def _patch(self, batch: Batch) -> Step[None]:
        context, record = self._context, self._record
        staying = {guest.id for guest in batch.staying}
        running = {guest.id for guest in batch.staying if guest.state == "active"}
        yield from self._wait.pause(SCHEDULING)
        if (host := (yield from self._ready_host(staying, running))) and host.guests:
            guests = list(host.guests.values())
            locked = [g.label for g in guests if g.locked and g.state == "active"]
            if locked and "locked" not in batch.plan.rules.overrides:
                self.obstacle = f"someone has locked {listed(locked)}"
                return
            yield from self._guests.switch_off(guests)
            host = yield from self._ready_host(staying)
        if not host:
            return
        # Nothing waits between that reading and the start of the hook.
        record.stage, record.hook = "hook", self._order.hook_digest
        record.attempt = attempt = self._new_attempt("hook")
        record.awaits_check = bool(self._order.check)
        context.save()
        context.hooks.start(attempt, self._order.hook, self._name)
        self._tell(f"running the hook; its output goes to {context.hooks.log(attempt)}")
        yield from self._await_hook(may_repeat=False)
        yield from self._await_return()
        yield from self._note_arrivals()
        yield from self._finish()

    def _note_arrivals(self) -> Step[None]:
        """An administrator can enable the host, or start a guest on it, during the hook."""
        host = yield from self._wait.read(partial(read_host, self._cloud, self._name))
        if host and (running := [g.label for g in host.guests.values() if g.state != "stopped"]):
            self._context.note(
                f"Someone brought {listed(running)} to {self._name}, or started it there, after "
                "the hook began. Check that it runs."
            )

    def _ready_host(
        self, staying: Collection[str], running: Collection[str] = ()
    ) -> Step[HostState | None]:
        host = yield from self._wait.read(partial(read_host, self._cloud, self._name))
        if not host:
            self.obstacle = f"Nova no longer has {self._name}"
            return None
        self.obstacle = obstacle(host, self._order.rules.allow_leaks, staying, running)
        return None if self.obstacle or self._context.stopping else host

    def _resume(self) -> Step[None]:
        record = self._record
        if record.stage == "hook":
            self._tell("following the hook that an earlier run started")
            yield from self._await_hook(may_repeat=True)
        if record.hook is not None:
            yield from self._await_return()
        if record.stage == "patched" and record.hook == self._order.hook_digest:
            yield from self._finish()
            return
        record.stage = "draining"
        self._context.save()
        yield from self._guests.unlock()  # Or the next plan would take the locks for an owner's.

    def _await_hook(self, *, may_repeat: bool) -> Step[None]:
        record, attempt = self._record, self._record.attempt or ""
        ending = yield from self._ending(attempt)
        if ending.kind != "overdue":
            record.stage = "patched" if ending.kind == "succeeded" else "draining"
            self._context.save()
        if ending.kind == "lost" and may_repeat:
            self._tell("it is not known whether the hook succeeded, so it will run again")
        elif ending.kind != "succeeded":
            raise self._failed("hook", attempt, ending)

    def _await_return(self) -> Step[None]:
        """Nova says `up` for a minute after a host has gone, so only new heartbeats count."""
        order, clock = self._order, self._context.clock
        if order.settle:
            self._tell(f"waiting {order.settle:,.0f} s, in which it may still go down (--settle)")
        yield from self._wait.pause(order.settle)
        self._tell(f"waiting up to {order.return_timeout:,.0f} s for nova-compute to report")
        began, beats = clock.seconds(), list[datetime]()
        while len(beats) <= HEARTBEATS:
            beat = yield from self._wait.read(partial(self._cloud.heartbeat, self._name))
            if beat and (not beats or beat > beats[-1]):
                beats.append(beat)
            elif clock.seconds() - began > order.return_timeout:
                raise MaintenanceError(
                    f"{self._name} did not return: its nova-compute has not reported "
                    f"within {order.return_timeout:,.0f} s"
                )
            elif not beat:
                beats.clear()
            if len(beats) <= HEARTBEATS:
                yield

    def _finish(self) -> Step[None]:
        context, record = self._context, self._record
        if self._order.check:
            context.hooks.start(
                attempt := self._new_attempt("check"), self._order.check, self._name
            )
            self._tell("running the check")
            if (ending := (yield from self._ending(attempt))).kind != "succeeded":
                record.awaits_check = True  # The run that started the hook may have had no check.
                context.save()
                raise self._failed("check", attempt, ending)
            record.awaits_check = False
        has_stopped = bool(record.stopped)
        yield from self._guests.start_again()
        if has_stopped:  # The next batch may stop their partners.
            yield from self._wait.pause(self._order.settle)
        if not (yield from self._enable()):
            raise MaintenanceError(f"{self._name} came back, and is down again")
        record.stage = "done"
        context.save()
        self._tell("patched")

    def _release(self) -> Step[None]:
        yield from self._guests.start_again(may_be_stopping=True)
        if (yield from self._enable()):
            del self._context.state.hosts[self._name]
            self._context.save()

    def _enable(self) -> Step[bool]:
        """Undo the run's own disabling, and no one else's. False if the host is down."""
        record, read = self._record, partial(self._cloud.service, self._name)
        if not (host := (yield from self._wait.read(read))) or host.state != "up":
            return False

        def is_released() -> bool:
            now = read()
            return not now or (now.status, now.disabled_reason) != ("disabled", record.reason)

        if record.reason and record.earlier_reason:
            yield from self.set_reason(record.earlier_reason, record.reason)
        elif record.reason:
            request = partial(self._cloud.set_service, self._name, True)
            yield from self._wait.ensure(f"enable {self._name}", is_released, request)
        is_ours = record.reason is not None and host.disabled_reason == record.reason
        if host.status == "disabled" and (record.earlier_reason or not is_ours):
            reason = (record.earlier_reason if is_ours else host.disabled_reason) or "no reason"
            self._context.note(f"{self._name} stays disabled, with its own reason: {reason}.")
        return True

    def _ending(self, attempt: str) -> Step[Ending]:
        while not (ending := self._context.hooks.poll(attempt)):
            yield
        return ending

    def _failed(self, what: str, attempt: str, ending: Ending) -> MaintenanceError:
        log = self._context.hooks.log(attempt)
        return MaintenanceError(f"the {what} for {self._name} {ending.words} (output: {log})")

    def _new_attempt(self, what: str) -> str:
        host = quote(self._name, safe="")[:150]
        return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{host}-{what}-{secrets.token_hex(3)}"

    def _tell(self, message: str) -> None:
        self._context.tell(self._name, message)
