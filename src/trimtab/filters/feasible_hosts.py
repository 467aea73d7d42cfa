"""Where a guest could go, for a search. A rule that no move changes is asked once per class."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.filters.base import Filter, Refusal
from trimtab.filters.manager import FilterManager, judge
from trimtab.filters.request_keys import RELATIONS, deciding_attributes
from trimtab.model.request import Request

Mask = NDArray[np.bool_]
Indexes = NDArray[np.intp]


class HostSet:
    """Some hosts. All the guests that may go to them share it, so it compares by identity."""

    def __init__(self, mask: Mask) -> None:
        self.mask = mask
        self.indexes: Indexes = np.flatnonzero(mask)


class FeasibleHosts(NamedTuple):
    """Where one guest could go, and the rules that must still confirm each move."""

    hosts: HostSet  # Those that the unchanging rules allow. It may hold the source.
    dynamic_filters: tuple[Filter, ...]  # The other rules that apply, to be asked about each move.


_Outcome = tuple[int, ...]
"""What some rules say of a request: a mask's number, or `~position` for a rule that is dynamic."""


class FeasibilityIndex:
    """Finds each guest's `FeasibleHosts`, and shares the work between guests that are alike."""

    def __init__(self, manager: FilterManager, allowed: Mask, extra: Sequence[Filter] = ()) -> None:
        self._cluster, self._hosts, self._allowed = manager.cluster, manager.cluster.hosts, allowed
        self.rules = [*manager.filters, *manager.policies, *extra]
        positions: defaultdict[tuple[str, ...] | None, list[int]] = defaultdict(list)
        for position, rule in enumerate(self.rules):
            positions[deciding_attributes(rule.request_key)].append(position)
        self._always_asked = positions.pop(None, [])
        self._asked_if_related = self._always_asked + positions.pop(RELATIONS, [])
        self._groups = [
            (attrgetter(*attributes), dict[Hashable, _Outcome](), own)
            for attributes, own in positions.items()
            if attributes
        ]
        self._by_outcome: dict[_Outcome, FeasibleHosts] = {}
        self._classes: dict[tuple[str, ...], tuple[list[int], Indexes]] = {}
        # For each rule, by request key: a number in `_masks`, or None if moves change the verdict.
        self._known: list[dict[Hashable, int | None]] = [{} for _ in self.rules]
        self._masks: list[Mask] = [allowed]
        self._numbers = {allowed.tobytes(): 0}
        self._sets: dict[frozenset[int], HostSet] = {}
        self._distinct_sets: dict[bytes, HostSet] = {}

    def feasible_hosts(self, request: Request) -> FeasibleHosts:
        outcome: _Outcome = ()
        if request.group or self._cluster.is_hinted(request.instance):
            outcome = self._outcome(self._asked_if_related, request)
        elif self._always_asked:
            outcome = self._outcome(self._always_asked, request)
        for read, known, positions in self._groups:
            if (part := known.get(attributes := read(request))) is None:
                part = known[attributes] = self._outcome(positions, request)
            outcome += part
        if (found := self._by_outcome.get(outcome)) is None:
            hosts = self._host_set(frozenset(each for each in (0, *outcome) if each >= 0))
            dynamic = sorted(~each for each in outcome if each < 0)
            found = FeasibleHosts(hosts, tuple(self.rules[position] for position in dynamic))
            self._by_outcome[outcome] = found
        return found

    def fixed_verdicts(self, request: Request) -> list[tuple[Filter, Mask]]:
        """Each rule that no move changes and that refuses some host, with the hosts it allows."""
        numbers = ((rule, self._outcome([at], request)) for at, rule in enumerate(self.rules))
        return [(rule, self._masks[found[0]]) for rule, found in numbers if found and found[0] > 0]

    def pins(self, request: Request, feasible: FeasibleHosts) -> list[Refusal]:
        found = []
        for rule in feasible.dynamic_filters:
            if reason := rule.pins(request):
                found.append(Refusal(rule.name, reason))
        return found

    def _outcome(self, positions: list[int], request: Request) -> _Outcome:
        found = []
        for position in positions:
            rule = self.rules[position]
            if (key := rule.request_key(request)) is None:
                continue
            if (number := self._known[position].get(key, -1)) == -1:
                number = self._known[position][key] = self._mask_number(rule, request)
            if number != 0:
                found.append(~position if number is None else number)
        return tuple(found)

    def _mask_number(self, rule: Filter, request: Request) -> int | None:
        if (facts := rule.host_facts(request)) is None:
            return None
        examples, class_of = self._host_classes(facts)
        verdicts = [not judge([rule], request, self._hosts[index]) for index in examples]
        if all(verdicts):
            return 0
        mask = np.array(verdicts)[class_of] & self._allowed
        number = self._numbers.setdefault(mask.tobytes(), len(self._masks))
        if number == len(self._masks):
            self._masks.append(mask)
        return number

    def _host_classes(self, facts: tuple[str, ...]) -> tuple[list[int], Indexes]:
        """One host of each kind, and each host's kind."""
        if facts not in self._classes:
            keys = map(attrgetter(*facts), self._hosts) if facts else [()] * len(self._hosts)
            first: dict[Hashable, int] = {}
            like = [first.setdefault(key, index) for index, key in enumerate(keys)]
            examples = list(first.values())
            self._classes[facts] = examples, np.searchsorted(examples, like)
        return self._classes[facts]

    def _host_set(self, numbers: frozenset[int]) -> HostSet:
        if numbers not in self._sets:
            mask = np.logical_and.reduce([self._masks[number] for number in numbers])
            if (packed := np.packbits(mask).tobytes()) not in self._distinct_sets:
                self._distinct_sets[packed] = HostSet(mask)
            self._sets[numbers] = self._distinct_sets[packed]
        return self._sets[numbers]
