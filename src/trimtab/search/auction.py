"""Settle a `Market`: one trade for each host, such that every guest that leaves has a place.

A linear program chooses among the trades offered so far, and its duals are the prices for the next
round of offers (column generation). It comes out nearly whole; the rest is rounded a few at a time.
"""

import math
from collections import Counter, defaultdict

import numpy as np

from trimtab.search.board import Piece
from trimtab.search.census import Floats
from trimtab.search.effort import Effort
from trimtab.search.heat import load_of
from trimtab.search.market import Market, Trade

_ROUNDS_AT_FIRST, _ROUNDS_AFTER_ROUNDING = 40, 3
_COST_OF_NO_PLACE = 30.0  # In moves. It also caps the prices.
_FIRST_PRICES = (0.01, 0.3, 1.0, 2.0, 4.0, 8.0)  # Of the largest guest.
_STEPS = (0.25, 1.0)
_CLOSE_ENOUGH = 0.003


class Auction:
    def __init__(self, market: Market, effort: Effort, share: float) -> None:
        import highspy

        self._market, self._effort, self._share = market, effort, share
        self._hosts, self._classes = len(market.hosts), len(market.class_size)
        self._solver = highspy.Highs()  # type: ignore[no-untyped-call]
        self._solver.setOptionValue("output_flag", False)
        self._solver.setOptionValue("simplex_strategy", 4)  # Primal, as columns are added.
        for lowest, highest in [(1.0, 1.0)] * self._hosts + [(0.0, math.inf)] * self._classes:
            self._solver.addRow(lowest, highest, 0, np.zeros(0, np.int32), np.zeros(0))
        for number in range(self._classes):
            self._add_column(_COST_OF_NO_PLACE, {self._hosts + number: 1})
        # A place for a guest will do for a smaller one. That also keeps the prices in order.
        for larger, smaller in market.steps_down():
            self._add_column(0.0, {self._hosts + larger: -1, self._hosts + smaller: 1})
        self._first_trade = self._solver.getNumCol()
        self._trades: list[Trade] = []
        self._known: set[Trade] = set()
        self._settled: dict[int, Trade] = {}
        self._settled_cost, self._settled_places = 0.0, np.zeros(self._classes)
        self._offer(market.standing_still())
        self._steady: Floats = np.zeros(self._classes)  # The prices that proved most so far.
        self._proved = -math.inf
        relative = market.widths[market.class_size] / market.widths[-1]
        for dearest in _FIRST_PRICES:
            self._ask(dearest * relative**2)

    def prices(self) -> Floats:
        """Those at which the hosts' best trades come to most."""
        self._bargain(_ROUNDS_AT_FIRST)
        return self._steady

    def run(self) -> dict[Piece, int | None]:
        """Each guest that leaves, with its destination if it got one. Nothing, if time runs out."""
        shares = self._bargain(_ROUNDS_AT_FIRST)
        while len(self._settled) < self._hosts:
            if self._effort.expired(self._share):
                return {}
            self._round(shares)
            shares = self._bargain(_ROUNDS_AFTER_ROUNDING)
        return self._matched()

    def _bargain(self, rounds: int) -> Floats:
        self._solver.run()
        for _ in range(rounds):
            gap = self._solver.getObjectiveValue() - self._proved
            if gap < _CLOSE_ENOUGH * (100 + self._proved) or self._effort.expired(self._share):
                break
            prices = np.maximum(self._solver.getSolution().row_dual[self._hosts :], 0)
            # The duals swing wildly, so the offers are asked for at prices near the steady ones.
            if not any(self._ask(self._steady + step * (prices - self._steady)) for step in _STEPS):
                break
            self._solver.run()
        return np.array(self._solver.getSolution().col_value)[self._first_trade :]

    def _ask(self, prices: Floats) -> bool:
        """Says whether any host offered something new."""
        open_hosts = [host for host in range(self._hosts) if host not in self._settled]
        trades, proved = self._market.best_trades(prices, open_hosts)
        proved += self._settled_cost - float(self._settled_places @ prices)
        if proved > self._proved:
            self._steady, self._proved = prices, proved
        new = [trade for trade in trades if trade not in self._known]
        self._offer(new)
        return bool(new)

    def _round(self, shares: Floats) -> None:
        """Settle a few of the hosts that are split between trades, or all once none is."""
        taken = np.flatnonzero(shares > 1e-6).tolist()
        taken = [at for at in taken if self._trades[at].host not in self._settled]
        split = sorted((at for at in taken if shares[at] < 1 - 1e-6), key=lambda at: -shares[at])
        for at in split[: 1 + len(split) // 12] if split else taken:
            trade = self._trades[at]
            if self._settled.setdefault(trade.host, trade) is trade:
                self._solver.changeColBounds(self._first_trade + at, 1.0, 1.0)
                self._settled_cost += trade.cost
                for number, count in self._places(trade).items():
                    self._settled_places[number] += count

    def _places(self, trade: Trade) -> Counter[int]:
        """By class: those that it offers, less those that it needs."""
        places = Counter(trade.arriving)
        class_of = self._market.class_of
        places.subtract(class_of[piece] for piece in trade.leaving if piece in class_of)
        return places

    def _offer(self, trades: list[Trade]) -> None:
        for trade in trades:
            rows = {self._hosts + number: count for number, count in self._places(trade).items()}
            self._add_column(trade.cost, {trade.host: 1, **rows})
        self._trades += trades
        self._known.update(trades)

    def _add_column(self, cost: float, rows: dict[int, int]) -> None:
        indexes, weights = np.array(list(rows), np.int32), np.array(list(rows.values()), float)
        self._solver.addCol(cost, 0.0, math.inf, len(rows), indexes, weights)

    def _matched(self) -> dict[Piece, int | None]:
        market = self._market
        places: defaultdict[int, list[int]] = defaultdict(list)
        for trade in self._settled.values():
            for number in trade.arriving:
                places[number].append(market.hosts.item(trade.host))
        found: dict[Piece, int | None] = {}
        leaving = [piece for trade in self._settled.values() for piece in trade.leaving]
        larger_than = {smaller: larger for larger, smaller in market.steps_down()}
        for piece in sorted(leaving, key=load_of, reverse=True):
            number = market.class_of[piece]
            while not set(places[number]) - {piece.home} and number in larger_than:
                number = larger_than[number]
            free = places[number]
            found[piece] = host = next((each for each in free if each != piece.home), None)
            if host is not None:
                free.remove(host)
        return found
