"""Relieve hot hosts by direct moves to cool ones. In most clouds this alone meets the bound."""

import heapq
from collections.abc import Iterator

from trimtab.search.board import Piece
from trimtab.search.bound import Bound
from trimtab.search.destinations import Destinations
from trimtab.search.effort import Effort
from trimtab.search.heat import Heat, load_of

_COST_OF_A_GIB = 0.25  # In squared points, as the spread of load is.
_OVERSHOOT = 5  # How much more it counts if the destination ends above the mean.


class Greedy:
    def __init__(self, heat: Heat, bound: Bound) -> None:
        self._heat, self._bound = heat, bound
        self.destinations = Destinations(heat)
        self._ram_gib = heat.census.column(lambda demand: demand.flavor.ram_mb / 1024)
        counted = heat.before[heat.goal.counted]
        self._cool = float(counted.min()) if len(counted) else 0.0
        self._passed_over_soft_group = False

    def relieve_all(self, effort: Effort) -> bool:
        """Until no direct move helps. False if the time ran out first."""
        heat = self._heat
        while True:
            before = heat.score()
            for host in sorted(filter(heat.is_hot, heat.hot), key=self._urgency):
                if effort.expired():
                    return False
                self.relieve(host)
            if not heat.score().beats(before):
                return True

    def relieve(self, host: int) -> None:
        """With as few moves as it can. A soft group is harmed only if that is better."""
        heat = self._heat
        mark, self._passed_over_soft_group = heat.mark(), False
        self._shed(host, harmless=True)
        if self._passed_over_soft_group and self._bound.falls_short(host):
            gentle = heat.standing(host)
            heat.undo(mark)
            self._shed(host, harmless=False)
            if not heat.standing(host).beats(gentle):
                heat.undo(mark)
                self._shed(host, harmless=True)

    def take_most_useful(self, effort: Effort) -> None:
        """For a capped plan: always the move that takes most off the excess."""
        heat = self._heat
        queue = [(-heat.excess(host), host) for host in heat.hot]
        heapq.heapify(queue)
        while queue and heat.may_add_move() and not effort.expired():
            _, host = heapq.heappop(queue)
            if (found := self._most_useful(host)) is None:
                continue
            gain = min(load_of(found[0]), heat.over[host]) / heat.size[host]
            if not queue or gain >= -queue[0][0]:
                heat.shift(*found)
            if heat.is_hot(host):
                heapq.heappush(queue, (-min(gain, heat.excess(host)), host))

    def _most_useful(self, host: int) -> tuple[Piece, int] | None:
        heat = self._heat
        pool = heat.ranked(host)
        clearing = [row for load, row in pool if load >= heat.over[host]]
        others = [row for load, row in pool[len(clearing) :] if heat.is_worthwhile(load, host)]
        for rows in (self._preferred(host, pool[: len(clearing)]), *([row] for row in others)):
            for harmless in (True, False):
                for piece in self._at_home(rows):
                    if (found := self.destinations.coolest(piece, harmless=harmless)) is not None:
                        return piece, found
        return None

    def _shed(self, host: int, *, harmless: bool) -> None:
        heat = self._heat
        pool = [entry for entry in heat.ranked(host) if entry[0] > 0]
        while pool and heat.over[host] > 0 and heat.may_add_move():
            if pool[0][0] >= heat.over[host]:  # The last move: any guest that is enough will do.
                count = sum(load >= heat.over[host] for load, _ in pool)
            elif heat.is_worthwhile(pool[0][0], host) or self._could_clear(host, pool):
                count = 1
            else:
                break
            rows, pool = self._preferred(host, pool[:count]), pool[count:]
            for piece in self._at_home(rows):
                if (found := self.destinations.coolest(piece, harmless=harmless)) is not None:
                    heat.shift(piece, found)
                    break
                self._passed_over_soft_group |= piece.request.group is not None
        heat.drop_needless_moves(host)

    def _could_clear(self, host: int, pool: list[tuple[float, int]]) -> bool:
        is_stuck = self._bound.best[host].excess > 0
        return not is_stuck and sum(load for load, _ in pool) >= self._heat.over[host]

    def _at_home(self, rows: list[int]) -> Iterator[Piece]:
        for row in rows:
            if (piece := self._heat.piece(row)) and not piece.moved:
                yield piece

    def _preferred(self, host: int, entries: list[tuple[float, int]]) -> list[int]:
        """First the guest that leaves the load most even, for the least RAM to copy."""
        heat = self._heat
        size, above_mean = heat.size[host], heat.percent(host) - heat.mean

        def cost(entry: tuple[float, int]) -> float:
            points = entry[0] / size
            warmth = self._cool + points - heat.mean  # Of a cool destination, afterwards.
            spread = (above_mean - points) ** 2 + warmth**2 * (_OVERSHOOT if warmth > 0 else 1)
            return spread + _COST_OF_A_GIB * self._ram_gib.item(entry[1])

        return [row for _, row in (sorted(entries, key=cost) if len(entries) > 1 else entries)]

    def _urgency(self, host: int) -> tuple[bool, float]:
        """Large guests need the large gaps, and a host that cannot be cleared can wait."""
        best = self._bound.best[host]
        return best.excess > 0, -self._heat.over[host] / max(best.moves, 1)
