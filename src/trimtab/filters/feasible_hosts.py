"""Where a guest could go, for a search. A rule that no move changes is asked once per class."""

from collections.abc import Hashable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.filters.base import Filter, Refusal
from trimtab.filters.manager import FilterManager, judge
from trimtab.model.request import Request

Mask = NDArray[np.bool_]
Indexes = NDArray[np.intp]


class HostSet:
    """Shared by all the guests that may go to these hosts, so it compares by identity."""

    def __init__(self, mask: Mask) -> None:
        self.mask = mask
        self.indexes: Indexes = np.flatnonzero(mask)


class FeasibleHosts(NamedTuple):
    hosts: HostSet  # Those that the unchanging rules allow. It may hold the source.
    dynamic_filters: tuple[Filter, ...]  # The other rules that apply, to be asked about each move.


class FeasibilityIndex:
    def __init__(self, manager: FilterManager, allowed: Mask, extra: Sequence[Filter] = ()) -> None:
        self._hosts, self._allowed = manager.cluster.hosts, allowed
        self.rules = [*manager.filters, *manager.policies, *extra]
        self._keys_of = [rule.request_key for rule in self.rules]
        self._by_keys: dict[tuple[Hashable, ...], FeasibleHosts] = {}
        self._classes: dict[tuple[str, ...], tuple[list[int], Indexes]] = {}
        # For each rule, by request key: a number in `_masks`, or None if moves change the verdict.
        self._known: list[dict[Hashable, int | None]] = [{} for _ in self.rules]
        self._masks: list[Mask] = [allowed]
        self._numbers = {allowed.tobytes(): 0}
        self._sets: dict[frozenset[int], HostSet] = {}
        self._distinct_sets: dict[bytes, HostSet] = {}

    def feasible_hosts(self, request: Request) -> FeasibleHosts:
        try:
            keys = tuple([key_of(request) for key_of in self._keys_of])
            found = self._by_keys.get(keys)
        except Exception:  # A plug-in's shortcut broke.
            return self._rule_by_rule(request)
        if found is None:
            found = self._rule_by_rule(request)
            if request.instance.id not in keys:  # Else no other guest has these keys.
                self._by_keys[keys] = found
        return found

    def _rule_by_rule(self, request: Request) -> FeasibleHosts:
        numbers, dynamic_filters = {0}, []
        for rule, known in zip(self.rules, self._known, strict=True):
            try:
                if (key := rule.request_key(request)) is None:
                    continue
                number = known.get(key, -1)
                if number == -1:
                    number = known[key] = self._mask_number(rule, request)
            except Exception:  # A plug-in's shortcut broke. Its verdict still counts.
                number = None
            if number is None:
                dynamic_filters.append(rule)
            else:
                numbers.add(number)
        return FeasibleHosts(self._host_set(frozenset(numbers)), tuple(dynamic_filters))

    def pins(self, request: Request, feasible: FeasibleHosts) -> list[Refusal]:
        reasons = ((rule.name, rule.pins(request)) for rule in feasible.dynamic_filters)
        return [Refusal(name, reason) for name, reason in reasons if reason]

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
