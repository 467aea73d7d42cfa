"""What no plan may do: the filter chain, and the limits that a strategy adds."""

import math
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from trimtab.filters.base import Filter, Refusal
from trimtab.filters.feasible_hosts import FeasibilityIndex, Mask
from trimtab.filters.manager import FilterManager
from trimtab.load.guest_table import Floats
from trimtab.load.measures import RAM, Load
from trimtab.model.request import Request

NOISE = 5e-10  # Points. Rounding does not put a host over a limit.


class Limit(NamedTuple):
    """A host that receives a guest must end with at most this percentage of a load.

    A guest with no samples counts as fully busy.
    """

    load: Load
    percent: float
    exempt: Mask | None = None  # Guests that may go to a host which is over the limit.
    holds_in_swaps: bool = False  # It also holds between the two moves of a swap.

    @property
    def dimension(self) -> str:
        return self.load.metric

    @property
    def per_host(self) -> Floats:
        """What a host's guests may add up to. It is negative if the overhead alone is too much."""
        return (self.percent + NOISE) * self.load.size - self.load.overhead

    @property
    def leeway(self) -> float:
        """The points by which a host may pass it during a swap. Memory must not run out."""
        if self.holds_in_swaps:
            return 0.0
        return max(100 - self.percent, 0.0) if self.load.metric == RAM else math.inf


class Constraints(NamedTuple):
    """Everything that decides whether a move is allowed."""

    manager: FilterManager
    feasibility: FeasibilityIndex
    held_back: Callable[[Request], list[Refusal]]  # Why a guest may not move at all.
    open_hosts: Mask  # The hosts that may receive a guest.
    limits: Sequence[Limit] = ()
    max_moves: float = math.inf
    parking: bool = False  # Whether a guest may stop on a third host to break a cycle.
    may_displace: bool = True  # Whether a guest may move only to make room for another.
    unmeasured: Mask | None = None  # Guests that stay because their load is unknown.
    move_cold: Container[str] = ()  # The ids of running guests that must not move live.
    stop_policies: Sequence[Filter] = ()  # Further rules for a host that a guest parks on.
