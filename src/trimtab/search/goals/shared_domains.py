"""Spread groups and projects over failure domains."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.filters.policies.spreading import KeepSpread, SpreadSet
from trimtab.load.guest_table import Floats
from trimtab.search.constraints import Limit
from trimtab.search.goals.gentle_limits import GentleLimits
from trimtab.search.objective import Goal
from trimtab.search.state import Assignment, Movable


class SharedDomains(Goal):
    """The pairs of a set's members that share a domain. A group's pair outweighs a project's.

    It is a later goal, whose moves keep to limits of their own. It can also be a preference.
    """

    makes_room = False
    selects_guests = True

    def __init__(self, state: Assignment, spread: KeepSpread, limits: Sequence[Limit] = ()) -> None:
        super().__init__(state)
        self._spread, self._limits = spread, GentleLimits(state, limits)
        of_host, self._none = spread.domains.of_host, len(spread.domains.names)
        width = max(map(len, of_host), default=1)
        self._domains = np.array([own + (self._none,) * (width - len(own)) for own in of_host])
        largest = max((len(s.members) for s in spread.sets if s.kind == "project"), default=0)
        self._weights = {"group": 1.0 + width * largest, "project": 1.0}
        self._turns: defaultdict[int, list[tuple[Movable, SpreadSet]]] = defaultdict(list)
        self.reasons: dict[Movable, SpreadSet] = {}  # For each move, the set that it spreads.

    def value(self) -> float:
        return sum(
            self._weights[each.kind] * math.comb(count, 2)
            for each in self._spread.sets
            for count in each.counts.values()
        )

    def applies_to(self, guest: Movable) -> bool:
        return guest.request.instance.id in self._spread.sets_of

    is_specific_to = applies_to

    def delta(self, guest: Movable, hosts: Indexes) -> Floats:
        others, instance = np.zeros(self._none + 1), guest.request.instance
        for each in self._spread.sets_of.get(instance.id, ()):
            weight = self._weights[each.kind]
            others[list(each.counts)] += weight * np.array(list(each.counts.values()))
            others[list(self._spread.domains_of(instance))] -= weight
        joined: Floats = others[self._domains[hosts]].sum(axis=1)
        joined -= others[self._domains[guest.source]].sum()
        return joined

    def least_deltas(self, host: int, rows: Indexes) -> Floats:
        spread, guests = self._spread, self.state.table.guests
        shares = (
            sum(
                self._weights[each.kind] * (each.counts[domain] - 1)
                for each in spread.sets_of.get(guests[row].id, ())
                for domain in spread.domains.of_host[host]
            )
            for row in rows.tolist()
        )
        return -np.fromiter(shares, float, len(rows))

    def gains(self, guest: Movable, hosts: Indexes) -> Floats:
        gains: Floats = -self.delta(guest, hosts) * self._limits.allow(guest, hosts)
        return gains

    def worst_hosts(self) -> list[int]:
        """A host for each member that might leave, so that the fullest domain always gives next.

        Within a domain, the guests with least RAM are first.
        """
        state, spread, turns = self.state, self._spread, []
        for each in spread.sets:
            crowded = (g for g in each.members if max(self._counts(each, spread.domains_of(g))) > 1)
            guests = filter(None, (state.movable(state.table.row_of[g.id]) for g in crowded))
            left = Counter(each.counts)
            for guest in sorted(guests, key=lambda guest: guest.request.flavor.ram_mb):
                if not guest.moved:
                    own = spread.domains.of_host[guest.source]
                    turns.append(
                        ((each.kind != "group", -sum(left[at] for at in own)), guest, each)
                    )
                    left.subtract(own)
        turns.sort(key=lambda turn: turn[0])
        self._turns.clear()
        for _, guest, each in reversed(turns):
            self._turns[guest.source].append((guest, each))
        return [guest.source for _, guest, _ in turns]

    def departures(self, host: int) -> Iterator[Movable]:
        """The one guest whose turn `worst_hosts` meant."""
        if self._turns[host]:
            guest, among = self._turns[host].pop()
            if not guest.moved:
                yield guest
                if guest.moved:
                    self.reasons[guest] = among

    @staticmethod
    def _counts(among: SpreadSet, domains: tuple[int, ...]) -> Iterator[int]:
        return (among.counts[domain] for domain in domains)
