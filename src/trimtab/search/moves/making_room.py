"""Decide how much work the ejection chains of many guests may take."""

from collections.abc import Hashable

from trimtab.load.guest_table import Floats
from trimtab.search.moves.ejection_chain import EjectionChain
from trimtab.search.state import Assignment, Movable

_SHARE_FOR_A_LONG_CHAIN = 0.2  # Of the step limit, until one has failed.


class RoomMaker:
    """Tries chains for one guest after another, and spends less after each failure.

    Only failures use up `step_limit`, so that a large job is not cut short.
    """

    def __init__(self, state: Assignment, chain: EjectionChain, step_limit: int) -> None:
        self._state, self._chain, self._step_limit = state, chain, step_limit
        self._compares_until = state.work + step_limit
        self._wasted = self._long_failures = 0
        self._failed: dict[Hashable, list[Floats]] = {}  # By their rules, what they required.

    def forget_failures(self) -> None:
        """Call it when other moves may have opened a way."""
        self._failed.clear()

    def by_short_chain(self, guest: Movable) -> bool:
        """Move the guest, if the guests that it evicts find room without a chain of their own."""
        if self._wasted > self._step_limit or self._is_bound_to_fail(guest):
            return False
        began, chain = self._state.work, self._chain
        if chain.cheapest(guest) if began <= self._compares_until else chain.first_found(guest):
            return True
        self._note_failure(guest, began)
        return False

    def by_any_chain(self, guest: Movable) -> bool:
        """Move the guest by the shortest chain that is found."""
        if self._wasted > self._step_limit // 2 or self._is_bound_to_fail(guest):
            return False
        steps = int(_SHARE_FOR_A_LONG_CHAIN * self._step_limit / (1 + self._long_failures) ** 2)
        began = self._state.work
        if self._chain.cheapest(guest, began + steps):
            return True
        self._note_failure(guest, began)
        if 4 * (self._state.work - began) > steps:  # A search that soon ends by itself is cheap.
            self._long_failures += 1
        return False

    def _note_failure(self, guest: Movable, began: int) -> None:
        self._wasted += self._state.work - began
        self._failed.setdefault(self._rules(guest), []).append(guest.required)

    def _is_bound_to_fail(self, guest: Movable) -> bool:
        """Whether a guest with the same rules, which required no more, has found no chain."""
        failed = self._failed.get(self._rules(guest))
        return failed is not None and bool((guest.required >= failed).all(axis=1).any())

    def _rules(self, guest: Movable) -> Hashable:
        if guest.order_sensitive:
            return guest
        group, source = self._state.kept_apart(guest), guest.source
        return guest.feasible, group and group.id, source if self._state.open[source] else None
