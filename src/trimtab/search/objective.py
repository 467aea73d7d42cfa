"""What a search minimises: terms, in tiers of strict priority.

docs/search-engine.md explains them, and shows how to add one.
"""

from collections.abc import Hashable, Iterator, Sequence
from random import Random
from typing import ClassVar, NamedTuple

import numpy as np

from trimtab.filters.feasible_hosts import Indexes, Mask
from trimtab.load.guest_table import Floats
from trimtab.search.state import Assignment, Movable

TOLERANCE = 1e-7  # Values that differ by less are equal.
ROUNDING = 1e-12  # The same, for two ways to work out one value.


class Term:
    """A number that depends on where the guests are. Lower is better."""

    ranks_destinations: ClassVar[bool] = True
    """False if `delta` is the same for every host that would take a guest."""

    selects_guests: ClassVar[bool] = False
    """True if it often prefers another guest than the one that the goal chose."""

    uses_history = False
    """True if it goes by the guests' peaks."""

    def __init__(self, state: Assignment, weight: float = 1.0) -> None:
        """It must be made before any move. `weight` counts among the terms of one tier."""
        self.state, self.weight = state, weight
        if type(self).apply is not Term.apply:
            state.observers.append(self.apply)

    def value(self) -> float:
        raise NotImplementedError

    def delta(self, guest: Movable, hosts: Indexes) -> Floats:
        """For each host, the change in `value` if the guest moved there from its source."""
        raise NotImplementedError

    def apply(self, guest: Movable, left: int) -> None:
        """Called after the guest has gone from the host `left` to `guest.host`."""

    def applies_to(self, guest: Movable) -> bool:
        """False if no move of this guest changes the value."""
        return True

    def least_deltas(self, host: int, rows: Indexes) -> Floats:
        """For each of these guests of a host, the `delta` that it might hope for at best."""
        return np.zeros(len(rows))

    def is_specific_to(self, guest: Movable) -> bool:
        """True if it ranks hosts differently for this guest than for others of its size."""
        return False


class Score(NamedTuple):
    """The first two tiers of an objective, by which plans are compared."""

    undone: float  # The goal's value.
    cost: float  # Of the migrations.

    def beats(self, other: "Score") -> bool:
        if abs(self.undone - other.undone) > TOLERANCE:
            return self.undone < other.undone
        return self.cost < other.cost - TOLERANCE


class Gathering(NamedTuple):
    """Guests that must all move to one host, or else all stay."""

    guests: list[Movable]
    host: int


class Goal(Term):
    """The term that a plan is made for. It is 0 when the goal is met.

    A new goal needs only `value`, `delta` and `worst_hosts`. The other methods let the search use
    further move types, or work faster.
    """

    slack: ClassVar[float] = 1.0
    """Destinations that gain this share of the best gain are equally good for the goal."""

    is_per_host: ClassVar[bool] = True
    """Whether hosts can be relieved one after another. If not, the best move goes first."""

    makes_room: ClassVar[bool] = True
    """Whether the greedy stage tries ejection chains for a host that single moves do not mend."""

    defers_history: ClassVar[bool] = False
    """Whether peaks wait until the moves are settled, so that they cannot change the score."""

    weighs_ram: ClassVar[bool] = False
    """Whether `departures` has already preferred the guests with little RAM to copy."""

    def worst_hosts(self) -> list[int]:
        """The hosts that guests should leave, the most urgent first."""
        return []

    def urgency(self, host: int) -> float:
        """How badly one host needs relief. 0 if it needs none."""
        return float(host in self.worst_hosts())

    def gains(self, guest: Movable, hosts: Indexes) -> Floats | None:
        """How much a move to each host helps. None if all that take the guest help alike."""
        return -self.delta(guest, hosts) - TOLERANCE

    def departures(self, host: int) -> Iterator[Movable]:
        """The guests to try to move off a host, the best first, until it needs no more relief.

        The search tries each one before it asks for the next.
        """
        state = self.state

        def gain(guest: Movable) -> float:
            return -float(self.delta(guest, state.candidates(guest)).min(initial=0.0))

        waiting = [guest for guest in state.movable_from(host) if not guest.moved]
        while waiting and self.urgency(host):
            best = max(waiting, key=lambda each: (gain(each), -each.request.flavor.ram_mb))
            if gain(best) <= TOLERANCE:
                return
            yield best
            waiting = [guest for guest in waiting if guest is not best and not guest.moved]

    def varied_departures(self, host: int, rng: Random) -> Iterator[Movable]:
        """`departures` for ruin and recreate, which gains from a different order each time."""
        return (guest for guest in self.departures(host) if rng.random() > 0.15)

    def required(self) -> list[list[Movable]]:
        """Guests that must move in any case, in batches. A capped plan takes the first batches."""
        return []

    def gatherings(self) -> Iterator[Gathering]:
        """Groups to move together. The search tries each one before it asks for the next."""
        return iter(())

    def hosts_to_empty(self) -> Iterator[int]:
        """Hosts to empty whole or not at all. The search closes each one that it empties."""
        return iter(())

    def hosts_to_clear(self) -> list[int]:
        """Hosts whose `departures` help only if all of them leave."""
        return []

    def clearing_price(self, host: int) -> float:
        """About the least cost for each unit of the goal that clearing this host could gain."""
        raise NotImplementedError

    def spare_room(self) -> Floats:
        """By host and dimension, the room that the goal has no use for. Tight packing fills it."""
        return self.state.free

    def useful_rows(self) -> Indexes | None:
        """The guests for `best_gains` to rank, or None if it cannot rank any."""
        return None

    def best_gains(self, rows: Indexes) -> Floats:
        """For each of these guests, about the most that its move could gain now."""
        raise NotImplementedError

    def pursued(self) -> Hashable:
        """A value that changes when all earlier gains are out of date."""
        return None

    def improvable_hosts(self) -> list[int]:
        """The hosts at which a plan might still be bettered."""
        return self.worst_hosts()

    def is_optimal(self, score: Score) -> bool:
        """Whether a lower bound shows that no plan has a better score."""
        return score.undone <= TOLERANCE and not score.cost

    def substitutes(self, guest: Movable) -> Indexes:
        """The rows of guests on its source that might do as well as this one, which has moved."""
        return np.empty(0, np.intp)

    def is_needless(self, guest: Movable) -> bool:
        """Whether the goal would be met just as well had this guest stayed."""
        state, mark, before = self.state, self.state.mark(), self.value()
        state.assign(guest, guest.source)
        after = self.value()
        state.undo(mark)
        return after <= before + ROUNDING

    def is_too_slight(self, guest: Movable) -> bool:
        """Whether its move gains too little to be allowed."""
        return False

    def wanted_order(self) -> list[Movable]:
        """Guests in the order in which they should move, as far as the rules allow."""
        return []

    def give_up(self, guest: Movable) -> None:
        """Take back a move for which there is no legal turn."""
        self.state.revert(guest)

    def scarce_columns(self) -> list[int]:
        """The dimensions in which room is short, which tight packing looks at."""
        return [self.state.dimensions.column[name] for name in ("VCPU", "MEMORY_MB")]


class Cost(Term):
    """A term that is the sum of a figure for each guest that moves."""

    ranks_destinations = False
    amounts: Floats  # For each guest.
    tie_broken: Floats  # The same, but a trifle more for each MB to copy.


Tier = Sequence[Term]
"""Terms whose weighted sum is minimised."""


class Objective:
    """The goal comes first, then the cost of the moves, then each tier of preferences in turn.

    The `later` goals get single moves that are added once the first goal's plan is complete.
    """

    def __init__(
        self, goal: Goal, cost: Cost, preferences: Sequence[Tier], later: Sequence[Goal] = ()
    ) -> None:
        self.goal, self.cost, self.later = goal, cost, later
        self.preferences = [list(tier) for tier in preferences if tier]
        self._below_the_goal: list[Tier] = [[cost], *self.preferences]

    def without_history(self) -> "Objective":
        """The objective itself, if none of its terms goes by peaks."""
        tiers = [[term for term in tier if not term.uses_history] for tier in self.preferences]
        return self if tiers == self.preferences else Objective(self.goal, self.cost, tiers)

    def score(self) -> Score:
        return Score(self.goal.value(), self.cost.value())

    def ranking(self, guest: Movable, hosts: Indexes) -> list[Floats | Mask]:
        """For each tier of preferences that tells these hosts apart, a sort key for each host."""
        keys: list[Floats | Mask] = []
        for tier in self.preferences:
            terms = [term for term in tier if term.ranks_destinations and term.applies_to(guest)]
            if terms:
                keys.append(_weighted(terms, [term.delta(guest, hosts) for term in terms]))
        return keys

    def is_specific_to(self, guest: Movable) -> bool:
        return any(term.is_specific_to(guest) for tier in self.preferences for term in tier)

    def deltas(self, guest: Movable, host: int) -> list[float]:
        """What one move changes in the cost and in each tier of preferences."""
        hosts = np.array([host])
        return [
            sum(t.weight * t.delta(guest, hosts).item() for t in tier if t.applies_to(guest))
            for tier in self._below_the_goal
        ]

    def least_deltas(self, host: int, rows: Indexes) -> list[list[float]]:
        """For each of these guests of a host, the `deltas` that it might hope for at best."""
        tiers = self._below_the_goal
        columns = [_weighted(tier, [t.least_deltas(host, rows) for t in tier]) for tier in tiers]
        return list(np.column_stack(columns).tolist())


def _weighted(terms: Tier, arrays: list[Floats]) -> Floats:
    total = terms[0].weight * arrays[0]
    for term, array in zip(terms[1:], arrays[1:], strict=True):
        total += term.weight * array
    return total
