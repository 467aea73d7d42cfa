"""Get given guests off their hosts."""

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.guest_table import Floats
from trimtab.search.objective import Goal
from trimtab.search.state import Assignment, Movable


class MustLeave(Goal):
    """The number of given guests that are still on their source.

    They come in batches, the most useful first. A capped plan takes whole batches where it can.
    """

    ranks_destinations = False

    def __init__(
        self, state: Assignment, batches: list[list[Movable]], *, in_order: bool = False
    ) -> None:
        """With `in_order`, the moves are also made in the order of the batches, where they can."""
        super().__init__(state)
        self._batches, self._in_order = batches, in_order
        self._guests = {guest for batch in batches for guest in batch}

    def value(self) -> float:
        return sum(not guest.moved for guest in self._guests)

    def delta(self, guest: Movable, hosts: Indexes) -> Floats:
        return np.full(len(hosts), -1.0 if guest in self._guests else 0.0)

    def required(self) -> list[list[Movable]]:
        return self._batches

    def wanted_order(self) -> list[Movable]:
        return [guest for batch in self._batches for guest in batch] if self._in_order else []

    def is_needless(self, guest: Movable) -> bool:
        # A guest with a hint or an affinity group may have moved to lead the way for another.
        return guest not in self._guests and not guest.order_sensitive
