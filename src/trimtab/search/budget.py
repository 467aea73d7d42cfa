"""How long a search may go on."""

import math
import time
from collections.abc import Callable


class Budget:
    """A time limit, or else the default effort, which is counted in steps of work.

    With no time limit the clock is never read, so the same input gives the same plan.
    """

    def __init__(
        self,
        time_limit: float | None = None,
        clock: Callable[[], float] = time.monotonic,
        *,
        first_solution: bool = False,
        advises: bool = True,
    ) -> None:
        """`first_solution` asks for the first plan that is found, with no search for a better one.

        Without `advises`, nothing is spent on what else might have helped.
        """
        self.first_solution, self.advises = first_solution, advises and not first_solution
        self.timed = time_limit is not None
        self.limit, self._clock = time_limit or 0.0, clock
        self._began = clock() if self.timed else 0.0

    def seconds_left(self, share: float = 1.0) -> float:
        """The time until this share of the limit has gone."""
        if not self.timed:
            return math.inf
        return self._began + share * self.limit - self._clock()

    def expired(self, share: float = 1.0) -> bool:
        return self.seconds_left(share) <= 0

    def for_first_solution(self) -> "Budget":
        """A budget with the time that is left, which asks for no more than the first plan."""
        seconds = max(self.seconds_left(), 0) if self.timed else None
        return Budget(seconds, self._clock, first_solution=True)

    def part(self, fraction: float, share: float = 1.0) -> "Budget":
        """A budget that starts now, with this fraction of `seconds_left(share)`."""
        seconds = fraction * max(self.seconds_left(share), 0) if self.timed else None
        return Budget(seconds, self._clock)
