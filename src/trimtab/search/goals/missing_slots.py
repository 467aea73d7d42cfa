"""Gather scattered room, so that more guests of some flavors fit."""

import math
from collections.abc import Iterator, Sequence
from random import Random

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.guest_table import Floats
from trimtab.search.objective import TOLERANCE, Goal, Score
from trimtab.search.slots import FlavorSlots
from trimtab.search.state import Assignment, Movable
from trimtab.search.terms.migration_cost import MigrationCost

_RIVALS = 40  # Hosts that the plan leaves alone, which ruin and recreate tries in place of others.
_REDIRECT = 0.01  # What it costs to send an arrival elsewhere, as a share of a move.


class MissingSlots(Goal):
    """The weighted number of new guests that are wanted and do not fit.

    Each flavor is counted as if the others were not booted.
    """

    makes_room = False

    def __init__(
        self, state: Assignment, cost: MigrationCost, flavors: Sequence[FlavorSlots]
    ) -> None:
        super().__init__(state)
        self.cost, self.flavors = cost, flavors
        self._least_cost = float(cost.amounts.min(initial=1.0 if cost.counts_moves else np.inf))
        self._spare = state.free.copy(order="F")
        self._set_aside(slice(None))
        cap = state.constraints.max_moves
        self.bounds = [flavor.most_after(cap) for flavor in flavors]
        self._least_value = sum(
            each.weight * max(each.wanted - most, 0)
            for each, most in zip(flavors, self.bounds, strict=True)
        )
        self._fewest: dict[tuple[float, ...], int] = {}
        self._by_price = sorted(self.hosts_to_clear(), key=self.clearing_price)

    def value(self) -> float:
        return sum(flavor.weight * flavor.missing for flavor in self.flavors)

    def delta(self, guest: Movable, hosts: Indexes) -> Floats:
        change = np.zeros(len(hosts))
        for flavor in self.flavors:
            total = flavor.total + self._won(flavor, guest) - self._lost(flavor, guest, hosts)
            change += flavor.weight * (np.maximum(flavor.wanted - total, 0) - flavor.missing)
        return change

    def apply(self, guest: Movable, left: int) -> None:
        for host in (left, guest.host):
            for flavor in self.flavors:
                flavor.recount(host)
            self._set_aside(host)

    def spare_room(self) -> Floats:
        return self._spare

    def gains(self, guest: Movable, hosts: Indexes) -> Floats:
        """A move that costs no slot counts as a gain, since the next one may complete a slot."""
        harmless = (self._spare.T.take(hosts, axis=1) >= guest.required[:, None]).all(axis=0)
        if harmless.any():
            return harmless.astype(float)
        gains = -self.delta(guest, hosts) - TOLERANCE
        return np.where(gains < gains.max(), 0.0, gains)

    def hosts_to_clear(self) -> list[int]:
        growing = np.logical_or.reduce([each.slots < each.most for each in self.flavors])
        hosts = np.flatnonzero(growing & self.state.open).tolist()
        return [host for host in hosts if self.clearing_price(host) < math.inf]

    def clearing_price(self, host: int) -> float:
        return self._least_cost * min(self._price(flavor, host) for flavor in self.flavors)

    def urgency(self, host: int) -> float:
        return 1 / self.clearing_price(host) if self.state.open[host] else 0.0

    def improvable_hosts(self) -> list[int]:
        """The hosts that guests leave, and the cheapest of the others."""
        sources = {guest.source: None for guest in self.state.moved}
        rivals = self._by_price[: len(sources) + max(_RIVALS, len(sources) // 2)]
        return [*{**sources, **dict.fromkeys(rivals)}]

    def departures(self, host: int) -> Iterator[Movable]:
        return self._for_one_more_slot(host, None)

    def varied_departures(self, host: int, rng: Random) -> Iterator[Movable]:
        return self._for_one_more_slot(host, rng)

    def fewest_moves(self) -> int:
        """A lower bound on the moves of a plan that gives each flavor as many slots as now."""
        reached = tuple(min(flavor.total, flavor.wanted) for flavor in self.flavors)
        if reached not in self._fewest:
            pairs = zip(self.flavors, reached, strict=True)
            self._fewest[reached] = max(flavor.fewest_moves_for(slots) for flavor, slots in pairs)
        return self._fewest[reached]

    def is_optimal(self, score: Score) -> bool:
        if score.undone > self._least_value + TOLERANCE:
            return False
        return score.cost <= (self.fewest_moves() if self.cost.counts_moves else 0)

    def _price(self, flavor: FlavorSlots, host: int) -> float:
        return flavor.moves_for_a_slot(host) / flavor.weight if flavor.missing else math.inf

    def _for_one_more_slot(self, host: int, rng: Random | None) -> Iterator[Movable]:
        """Each time the guest that frees most of what is lacking, for its cost."""
        state = self.state
        flavor = min(self.flavors, key=lambda each: self._price(each, host))
        guests = [guest for guest in state.movable_from(host) if not guest.moved]
        costs = [self.cost.amounts.item(guest.row) for guest in guests]
        costs += [_REDIRECT * self._least_cost] * len(state.arrivals[host])
        guests += state.arrivals[host]
        if not guests or self._price(flavor, host) == math.inf:
            return
        sizes = np.array([guest.released for guest in guests])[:, flavor.columns]
        worth = 1 / np.array(costs)
        worth *= 1 - 1e-6 * (sizes / flavor.needs).sum(axis=1)  # A small one finds room sooner.
        if rng:
            worth *= [rng.choice((1, 1, 1, 1, 0.4)) for _ in guests]
        slots = flavor.slots[host]
        while flavor.slots[host] <= slots and (lacking := flavor.shortfall(host)).any():
            short = lacking > 0
            shares = sizes[:, short] / lacking[short]
            if (shares[worth > 0].sum(axis=0) < 1).any():
                return
            best = int((np.minimum(shares, 1).sum(axis=1) * worth).argmax())
            guest, worth[best] = guests[best], 0
            yield guest
            if guest.host == host:
                if guest.source == host and not state.may_add_move():
                    return
                for at, other in enumerate(guests):  # These would find no room either.
                    if other.feasible is guest.feasible and _is_plain_twin(other, guest):
                        worth[at] = 0

    def _won(self, flavor: FlavorSlots, guest: Movable) -> Floats:
        source = guest.source
        after = flavor.within(self.state.free[source] + guest.released, source)
        return after - flavor.slots.item(source)

    def _lost(self, flavor: FlavorSlots, guest: Movable, hosts: Indexes) -> Floats:
        return flavor.slots[hosts] - flavor.within(self.state.free[hosts] - guest.demand, hosts)

    def _set_aside(self, hosts: slice | int) -> None:
        free = self.state.free[hosts]
        spare = free.copy()
        for flavor in self.flavors:
            left = free[..., flavor.columns] - flavor.slots[hosts][..., None] * flavor.needs
            spare[..., flavor.columns] = np.minimum(spare[..., flavor.columns], left)
        self._spare[hosts] = spare


def _is_plain_twin(one: Movable, other: Movable) -> bool:
    """Whether it needs all that the other does, and no group or hint tells the two apart."""
    related = other.order_sensitive or other.request.group is not None
    return not related and bool((one.required >= other.required).all())
