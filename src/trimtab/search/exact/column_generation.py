"""Choose a pattern for each host, such that every guest that leaves has a place.

A linear program chooses among the patterns found so far, and its dual values are the prices for
finding more. Its solution is nearly whole; the rest is rounded a few hosts at a time (diving).
"""

import math
from collections import Counter, defaultdict

import numpy as np

from trimtab.load.guest_table import Floats
from trimtab.search.budget import Budget
from trimtab.search.exact.pricing import HostPattern, PricingProblem
from trimtab.search.state import Movable

_ROUNDS_AT_FIRST, _ROUNDS_AFTER_ROUNDING = 40, 3
_COST_OF_NO_PLACE = 30.0  # In moves. It also caps the prices.
_FIRST_PRICES = (0.01, 0.3, 1.0, 2.0, 4.0, 8.0)  # Of the largest guest.
_STEPS = (0.25, 1.0)
_CLOSE_ENOUGH = 0.003


class ColumnGeneration:
    """The master problem, solved by HiGHS. It knows of load only, and of no rule."""

    def __init__(self, pricing: PricingProblem, budget: Budget) -> None:
        import highspy

        self._pricing, self._budget = pricing, budget
        self._hosts, self._classes = len(pricing.hosts), len(pricing.class_size)
        self._solver = highspy.Highs()  # type: ignore[no-untyped-call]
        self._solver.setOptionValue("output_flag", False)
        self._solver.setOptionValue("simplex_strategy", 4)  # Primal, as columns are added.
        for lowest, highest in [(1.0, 1.0)] * self._hosts + [(0.0, math.inf)] * self._classes:
            self._solver.addRow(lowest, highest, 0, np.zeros(0, np.int32), np.zeros(0))
        for number in range(self._classes):
            self._add_column(_COST_OF_NO_PLACE, {self._hosts + number: 1})
        # A place for a guest will do for a smaller one. That also keeps the prices in order.
        for larger, smaller in pricing.steps_down():
            self._add_column(0.0, {self._hosts + larger: -1, self._hosts + smaller: 1})
        self._first_pattern = self._solver.getNumCol()
        self._patterns: list[HostPattern] = []
        self._known: set[HostPattern] = set()
        self._fixed: dict[int, HostPattern] = {}
        self._fixed_cost, self._fixed_places = 0.0, np.zeros(self._classes)
        self._add_patterns(pricing.empty_patterns())
        self._stable_prices: Floats = np.zeros(self._classes)  # The prices that proved most so far.
        self._proved = -math.inf
        relative = pricing.widths[pricing.class_size] / pricing.widths[-1]
        for dearest in _FIRST_PRICES:
            self._add_best_patterns(dearest * relative**2)

    def prices(self) -> Floats:
        """Those at which the hosts' best patterns come to most."""
        self._generate(_ROUNDS_AT_FIRST)
        return self._stable_prices

    def run(self) -> dict[Movable, int | None]:
        """Each guest that leaves, with its destination if it got one. Nothing, if time runs out."""
        shares = self._generate(_ROUNDS_AT_FIRST)
        while len(self._fixed) < self._hosts:
            if self._budget.expired():
                return {}
            self._round(shares)
            shares = self._generate(_ROUNDS_AFTER_ROUNDING)
        return self._matched()

    def _generate(self, rounds: int) -> Floats:
        self._solve()
        for _ in range(rounds):
            gap = self._solver.getObjectiveValue() - self._proved
            if gap < _CLOSE_ENOUGH * (100 + self._proved) or self._budget.expired():
                break
            prices = np.maximum(self._solver.getSolution().row_dual[self._hosts :], 0)
            # The duals swing wildly, so patterns are priced near the stable prices.
            if not any(
                self._add_best_patterns(self._stable_prices + step * (prices - self._stable_prices))
                for step in _STEPS
            ):
                break
            self._solve()
        return np.array(self._solver.getSolution().col_value)[self._first_pattern :]

    def _solve(self) -> None:
        if self._budget.timed:  # HiGHS counts the time of all its runs together.
            seconds = self._solver.getRunTime() + max(self._budget.seconds_left(), 0.01)
            self._solver.setOptionValue("time_limit", seconds)
        self._solver.run()

    def _add_best_patterns(self, prices: Floats) -> bool:
        """Says whether any host has a new one."""
        open_hosts = [host for host in range(self._hosts) if host not in self._fixed]
        patterns, proved = self._pricing.best_patterns(prices, open_hosts)
        proved += self._fixed_cost - float(self._fixed_places @ prices)
        if proved > self._proved:
            self._stable_prices, self._proved = prices, proved
        new = [pattern for pattern in patterns if pattern not in self._known]
        self._add_patterns(new)
        return bool(new)

    def _round(self, shares: Floats) -> None:
        """Fix a few of the hosts that are split between patterns, or all once none is."""
        taken = np.flatnonzero(shares > 1e-6).tolist()
        taken = [at for at in taken if self._patterns[at].host not in self._fixed]
        split = sorted((at for at in taken if shares[at] < 1 - 1e-6), key=lambda at: -shares[at])
        for at in split[: 1 + len(split) // 12] if split else taken:
            pattern = self._patterns[at]
            if self._fixed.setdefault(pattern.host, pattern) is pattern:
                self._solver.changeColBounds(self._first_pattern + at, 1.0, 1.0)
                self._fixed_cost += pattern.cost
                for number, count in self._places(pattern).items():
                    self._fixed_places[number] += count

    def _places(self, pattern: HostPattern) -> Counter[int]:
        """By class: those that it offers, less those that it needs."""
        places = Counter(pattern.arriving)
        class_of = self._pricing.class_of
        places.subtract(class_of[guest] for guest in pattern.leaving if guest in class_of)
        return places

    def _add_patterns(self, patterns: list[HostPattern]) -> None:
        for pattern in patterns:
            rows = {self._hosts + number: count for number, count in self._places(pattern).items()}
            self._add_column(pattern.cost, {pattern.host: 1, **rows})
        self._patterns += patterns
        self._known.update(patterns)

    def _add_column(self, cost: float, rows: dict[int, int]) -> None:
        indexes, weights = np.array(list(rows), np.int32), np.array(list(rows.values()), float)
        self._solver.addCol(cost, 0.0, math.inf, len(rows), indexes, weights)

    def _matched(self) -> dict[Movable, int | None]:
        pricing = self._pricing
        places: defaultdict[int, list[int]] = defaultdict(list)
        for pattern in self._fixed.values():
            for number in pattern.arriving:
                places[number].append(pricing.hosts.item(pattern.host))
        found: dict[Movable, int | None] = {}
        leaving = [guest for pattern in self._fixed.values() for guest in pattern.leaving]
        larger_than = {smaller: larger for larger, smaller in pricing.steps_down()}
        for guest in sorted(leaving, key=pricing.load_of, reverse=True):
            number = pricing.class_of[guest]
            while not set(places[number]) - {guest.source} and number in larger_than:
                number = larger_than[number]
            free = places[number]
            found[guest] = host = next((each for each in free if each != guest.source), None)
            if host is not None:
                free.remove(host)
        return found
