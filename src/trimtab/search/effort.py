"""How long a search may go on."""

import math
import time
from collections.abc import Callable


class Effort:
    """With no time limit the clock is never read, so the same input gives the same plan."""

    def __init__(
        self,
        time_limit: float | None = None,
        clock: Callable[[], float] = time.monotonic,
        *,
        hasty: bool = False,
        advises: bool = True,
    ) -> None:
        """`hasty` asks for the first plan that is found, with no search for a better one.

        Without `advises`, nothing is spent on what else might have helped.
        """
        self.hasty, self.advises = hasty, advises and not hasty
        self.timed = time_limit is not None
        self._limit, self._clock = time_limit or 0.0, clock
        self._began = clock() if self.timed else 0.0

    def seconds_left(self, share: float = 1.0) -> float:
        """Until this share of the time has gone."""
        if not self.timed:
            return math.inf
        return self._began + share * self._limit - self._clock()

    def expired(self, share: float = 1.0) -> bool:
        return self.seconds_left(share) <= 0
