"""Let several hosts wait at the same time, in one thread.

A step is a generator that yields whenever it must wait. Each yield costs one polling interval.
"""

import math
from collections.abc import Callable, Generator, Iterable
from typing import TypeVar

from trimtab.applier.running.actions import LOST_AFTER, PAUSE
from trimtab.cloud.protocol import Clock, Refused
from trimtab.config.settings import ApplierOptions
from trimtab.errors import CloudError, TrimtabError

Result = TypeVar("Result")
Step = Generator[None, None, Result]


class MaintenanceError(TrimtabError):
    """Something has gone wrong that a person must look at, so the run stops."""

    exit_status = 1


def together(steps: Iterable[Step[None]]) -> Step[None]:
    """Run all of the steps to their ends. Then it raises the first error, if there was one."""
    running, errors = list(steps), []
    while running:
        for step in list(running):
            try:
                next(step)
            except StopIteration:
                running.remove(step)
            except TrimtabError as error:
                running.remove(step)
                errors.append(error)
        if running:
            yield
    if errors:
        raise errors[0]


class Waiter:
    """The steps that wait for time to pass, for the cloud to answer, and for a request's effect."""

    def __init__(self, clock: Clock, options: ApplierOptions, tell: Callable[[str], None]) -> None:
        self._clock, self._options, self._tell = clock, options, tell

    def run(self, step: Step[Result]) -> Result:
        while True:
            try:
                next(step)
            except StopIteration as end:
                result: Result = end.value
                return result
            self._clock.sleep(self._options.poll_interval)

    def pause(self, seconds: float, is_over: Callable[[], bool] = lambda: False) -> Step[None]:
        until = self._clock.seconds() + seconds
        while self._clock.seconds() < until and not is_over():
            yield

    def read(self, call: Callable[[], Result]) -> Step[Result]:
        """Try a read for up to `max_wait`. No other step runs between its reply and its caller."""
        began, has_told = self._clock.seconds(), False
        while True:
            try:
                return call()
            except CloudError as error:
                if self._clock.seconds() - began > self._options.max_wait:
                    raise
                if not has_told:
                    self._tell(f"waiting: {error}")
                has_told = True
            yield from self.pause(PAUSE)

    def ensure(
        self, what: str, is_so: Callable[[], bool], request: Callable[[], None]
    ) -> Step[None]:
        """Make a request until the cloud shows its effect. `what` is such as "start web-1"."""
        began, next_try, cause = self._clock.seconds(), -math.inf, "it had no effect"
        while not (yield from self.read(is_so)):
            if (now := self._clock.seconds()) >= next_try:
                if now - began > self._options.max_wait and next_try > -math.inf:
                    raise MaintenanceError(f"Nova did not {what}: {cause}")
                next_try = now + LOST_AFTER
                try:
                    request()
                    continue
                except Refused as refusal:
                    if not refusal.may_pass and refusal.status != 404:  # It may have been deleted.
                        raise MaintenanceError(f"Nova refuses to {what}: {refusal}") from None
                    next_try, cause = now + (refusal.retry_after or PAUSE), str(refusal)
                except CloudError as error:
                    cause = str(error)
            yield
