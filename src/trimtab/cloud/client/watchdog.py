"""Report a service whose replies hang, and stop waiting for it in time."""

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import wait
from typing import TypeVar

from trimtab.cloud.client.workers import in_background
from trimtab.errors import CloudError

LOG = logging.getLogger(__name__)  # With no handler, Python prints its warnings to stderr.
Result = TypeVar("Result")

FIRST_REPORT = 15.0  # Seconds, as are the next three.
NEXT_REPORT = 60.0
LAST_CHANCE = 2.0  # For each call to a service that has been silent past the limit.
_TICK = 0.25


class Silence(CloudError):
    """A service has not replied within the limit. A request may still take effect."""


class Watchdog:
    """Times the calls of one connection. Safe to share between threads."""

    def __init__(self, limit: float = math.inf) -> None:
        self.limit = limit  # Seconds for which a service may send no reply, over all its calls.
        self.tell: Callable[[str], None] = LOG.warning
        self._silent_since: dict[str, float] = {}
        self._told_at: dict[str, float] = {}

    def call(self, service: str, work: Callable[[], Result]) -> Result:
        """Raises Silence, or what `work` raises. The silence ends when some `work` returns."""
        began = time.monotonic()
        self._silent_since.setdefault(service, began)

        def answered() -> Result:
            result = work()
            self._silent_since.pop(service, None)
            return result

        (future,) = in_background([answered])
        while not wait([future], _TICK).done:
            now = time.monotonic()
            # A reply to another call does not excuse this one.
            silent_for = now - min(began, self._silent_since.get(service, began))
            message = f"{service} has not answered for {silent_for:,.0f} s"
            if silent_for > self.limit and now - began > LAST_CHANCE:
                raise Silence(message)
            is_due = now - self._told_at.get(service, -math.inf) >= NEXT_REPORT
            if silent_for >= FIRST_REPORT and is_due:
                self._told_at[service] = now
                self.tell(f"{message}; still waiting")
        return future.result()


def within(seconds: float, what: str, work: Callable[[], Result]) -> Result:
    """Run work that changes nothing, with a time limit. Raises Silence, or what it raises."""
    (future,) = in_background([work])
    if not wait([future], seconds).done:
        raise Silence(f"{what} did not answer within {seconds:,.0f} s")
    return future.result()
