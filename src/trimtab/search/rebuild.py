"""Improve a plan by taking back a few of its moves and choosing them again, many times over."""

from random import Random

from trimtab.search.board import Piece
from trimtab.search.bound import Bound
from trimtab.search.heat import Heat, Score, load_of
from trimtab.search.ordering import find_order
from trimtab.search.packing import Packer


class Rebuilder:
    """The board must be in a state that can be ordered, and `run` leaves it in one."""

    def __init__(self, heat: Heat, bound: Bound, packer: Packer, rng: Random) -> None:
        self._heat, self._bound, self._packer, self._rng = heat, bound, packer, rng
        self._batch = 4  # Tries between two checks that the moves can be ordered.

    def trouble(self) -> list[int]:
        """The hosts where the plan might still be bettered."""
        heat = self._heat
        hosts = dict.fromkeys([*heat.hot, *(piece.home for piece in heat.moved)])
        return [host for host in hosts if self._bound.falls_short(host)]

    def run(self) -> bool:
        """One batch of tries. Says whether the plan got better."""
        heat = self._heat
        if not (trouble := self.trouble()):
            return False
        heat.forget_history()
        before, moved = heat.score(), list(heat.moved)
        for _ in range(self._batch):
            self._try(self._rng.choice(trouble), moved)
        if heat.mark() and find_order(heat).stuck:
            heat.undo(0)
            self._batch = max(1, self._batch // 4)
            return False
        self._batch = min(2 * self._batch, 4 + len(heat.moved) // 2, 8 * len(trouble))
        return heat.score().beats(before)

    def _try(self, target: int, moved: list[Piece]) -> None:
        heat, rng = self._heat, self._rng
        mark, moves = heat.mark(), len(heat.moved)
        self._take_back(target, moved)
        hosts = [*dict.fromkeys([target, *self._touched(mark)])]
        hot = [host for host in hosts if heat.is_hot(host)]
        hot.sort(key=lambda host: -heat.over[host] * rng.uniform(0.3, 1) * (1 + (host == target)))
        for host in hot:
            self._packer.relieve(host, boldness=rng.choice((0.3, 1.0, 1.0)))
        for host in self._touched(mark):
            heat.drop_needless_moves(host)
        if not self._is_no_worse(mark, moves):
            heat.undo(mark)

    def _take_back(self, target: int, moved: list[Piece]) -> None:
        heat, rng = self._heat, self._rng
        chosen = [*heat.departures[target], *heat.arrivals[target]]
        wanted = next((p for _, p in self._packer.movable(target)), None)
        for _ in range(rng.randint(0, 2) if moved else 0):
            # Of a few moves, the one that holds the largest gap that the target could use.
            sample = [piece for piece in rng.choices(moved, k=6) if piece.moved]
            useful = [p for p in sample if wanted and wanted.reach.hosts.mask[p.at]] or sample
            if useful:
                other = max(useful[: rng.randint(1, 6)], key=self._gap_behind)
                chosen += [*heat.arrivals[other.at], *heat.departures[other.home]]
        for piece in chosen:
            if piece.moved:
                heat.recall(piece)

    def _gap_behind(self, piece: Piece) -> float:
        return self._heat.spare.item(piece.at) + sum(map(load_of, self._heat.arrivals[piece.at]))

    def _touched(self, mark: int) -> list[int]:
        changes = self._heat.changes_since(mark)
        return [*dict.fromkeys(host for piece, left in changes for host in (left, piece.at))]

    def _is_no_worse(self, mark: int, moves: int) -> bool:
        """Between equal plans, the one with larger gaps leaves more open to later tries."""
        heat = self._heat
        was_at = dict(reversed(heat.changes_since(mark)))
        gained: dict[int, float] = {}
        for piece, left in was_at.items():
            gained[piece.at] = gained.get(piece.at, 0.0) + load_of(piece)
            gained[left] = gained.get(left, 0.0) - load_of(piece)
        excess, gaps = 0.0, 0.0
        for host, load in gained.items():
            now, then = heat.over[host], heat.over[host] - load
            if host in self._bound.best:
                excess += (max(now, 0) - max(then, 0)) / heat.size[host]
            gaps += min(now, 0) ** 2 - min(then, 0) ** 2
        change, same = Score(excess, len(heat.moved) - moves), Score(0.0, 0)
        if change.beats(same) or same.beats(change):
            return change.beats(same)
        return gaps > 0 or (gaps < 0 and self._rng.random() < 0.1)
