"""Relieve a hot host where room is short: fill gaps tightly, and make room by moving others."""

from itertools import islice
from random import Random

import numpy as np

from trimtab.search.board import Piece
from trimtab.search.bound import Bound
from trimtab.search.destinations import Destinations
from trimtab.search.heat import LOAD, Heat, load_of

_HOSTS_WEIGHED = 12  # For each guest that needs room made.
_MOST_EVICTIONS = 10
_TRIES_FOR_EACH_EVICTION = 4
_CHANCE_OF_A_CHAIN = 0.3  # That room is made in turn for a guest that makes room.


class Packer:
    def __init__(self, heat: Heat, bound: Bound, destinations: Destinations, rng: Random) -> None:
        self._heat, self._bound, self._destinations, self._rng = heat, bound, destinations, rng
        self._noise = np.random.default_rng(rng.getrandbits(64))
        self._movable: dict[int, list[tuple[float, Piece]]] = {}

    def relieve(self, host: int, boldness: float) -> None:
        """`boldness` is the chance of making room for a guest before trying smaller ones."""
        heat, rng = self._heat, self._rng
        pool = [entry for entry in self.movable(host) if entry[0] > 0 and not entry[1].moved]
        failures = 0
        while pool and heat.over[host] > 0 and heat.may_add_move():
            enough = sum(load >= heat.over[host] for load, _ in pool)
            # The smallest guest that is enough, or else the busiest; now and then its neighbour.
            stray = rng.random() < 0.15
            at = max(0, enough - 1 - stray) if enough else min(len(pool) - 1, int(stray))
            load, piece = pool.pop(at)
            if piece.moved:
                continue
            hopeless = load + sum(entry[0] for entry in pool) < heat.over[host]
            if hopeless and not heat.is_worthwhile(load, host):
                break
            if (found := self._destinations.tightest(piece)) is not None:
                heat.shift(piece, found)
            elif failures < 2 and rng.random() < boldness:
                failures += not self.make_room(piece)
        heat.drop_needless_moves(host)

    def make_room(self, piece: Piece, depth: int = 1) -> bool:
        """Put it on a host that others then leave, perhaps for the one that it came from."""
        heat = self._heat
        if (host := self._host_to_empty(piece)) is None:
            return False
        mark = heat.mark()
        heat.shift(piece, host)
        for _ in range(_MOST_EVICTIONS):
            if heat.is_sound(host) or not self._evict_one(host, piece, depth):
                break
        if heat.is_sound(host) and len(heat.moved) <= heat.goal.most_moves:
            return True
        heat.undo(mark)
        return False

    def movable(self, host: int, most: int | None = None) -> list[tuple[float, Piece]]:
        """The busiest first."""
        if host not in self._movable:
            pieces = ((load, self._heat.piece(row)) for load, row in self._heat.ranked(host))
            found = ((load, p) for load, p in pieces if p and self._bound.could_go(p))
            if most is not None:
                return list(islice(found, most))
            self._movable[host] = list(found)
        return self._movable[host][:most]

    def adopt(self, wishes: dict[Piece, int | None]) -> None:
        """Make these moves, which know only of load, and mend whatever else they break."""
        heat = self._heat
        for piece, host in wishes.items():
            heat.shift(piece, piece.home if host is None else host)
        for piece, host in wishes.items():
            if host is None or not heat.is_sound(host):
                self._send_away(piece, piece.at, depth=1)
        for host in [*heat.arrivals]:
            while not heat.is_sound(host):
                heat.recall(heat.arrivals[host][-1])
        for host in [*heat.departures]:
            heat.drop_needless_moves(host)

    def _host_to_empty(self, piece: Piece) -> int | None:
        heat, load = self._heat, load_of(piece)
        hosts = heat.candidates(piece)
        hosts = hosts[(heat.limits[hosts] >= load) & (hosts != piece.home)]
        if not len(hosts):
            return None
        heat.work += 4
        spare = heat.spare[hosts]
        gap = max(float(spare.max()), heat.spare.item(piece.home) + load)
        if len(hosts) > _HOSTS_WEIGHED:
            promise = spare + load * self._noise.random(len(hosts))
            hosts = hosts[np.argpartition(-promise, _HOSTS_WEIGHED)[:_HOSTS_WEIGHED]]
        costs = [
            (self._evictions(host, load - heat.spare.item(host), gap) + self._rng.random(), host)
            for host in sorted(hosts.tolist())
        ]
        cost, host = min(costs)
        return host if cost <= _MOST_EVICTIONS + 1 else None

    def _evictions(self, host: int, lacking: float, gap: float) -> float:
        """About how many more moves it takes to free this load, with guests that fit the gap."""
        heat = self._heat
        lacking -= sum(load for load in map(load_of, heat.arrivals[host]) if load <= gap)
        gone = {piece.row for piece in heat.departures[host]}
        count = 0
        for load, row in heat.ranked(host):
            if lacking <= 0:
                return count
            if load <= gap and row not in gone:
                lacking, count = lacking - load, count + 1
        return count if lacking <= 0 else np.inf

    def _evict_one(self, host: int, newcomer: Piece, depth: int) -> bool:
        heat = self._heat
        others = [piece for piece in heat.arrivals[host] if piece is not newcomer]
        others += [piece for _, piece in self.movable(host) if not piece.moved]
        if not others:
            return False
        lacking = np.maximum(newcomer.needs - newcomer.takes - heat.room[host], 0)
        sizes = np.array([piece.takes for piece in others])
        if (short := lacking > 0).any():
            helps = np.minimum(sizes[:, short] / lacking[short], 1).sum(axis=1)
        else:  # There is room, so it is a rule about neighbours that refuses.
            helps = np.array([float(self._is_in_the_way(piece, newcomer)) for piece in others])
        # Sending an arrival elsewhere adds no move.
        helps *= [1.0 + piece.moved for piece in others]
        gap = heat.spare.max()
        order = [at for at in np.lexsort((sizes[:, LOAD], -helps)).tolist() if helps[at] > 0]
        if depth and order and self._rng.random() < _CHANCE_OF_A_CHAIN:
            best = others[order[0]]
            if load_of(best) < load_of(newcomer) and self._send_away(best, host, depth):
                return True
        fitting = [others[at] for at in order if sizes[at, LOAD] <= gap]
        return any(self._send_away(piece, host) for piece in fitting[:_TRIES_FOR_EACH_EVICTION])

    def _is_in_the_way(self, piece: Piece, newcomer: Piece) -> bool:
        rest = self._heat.hosts[newcomer.at].without([piece.request.instance.id])
        return not self._heat.lasting_refusals(newcomer, rest)

    def _send_away(self, piece: Piece, host: int, depth: int = 0) -> bool:
        heat = self._heat
        mark = heat.mark()
        heat.shift(piece, piece.home)
        found = self._destinations.tightest(piece)
        if found is not None and found != host:
            heat.shift(piece, found)
        elif not (depth and self.make_room(piece, depth - 1) and piece.at != host):
            heat.undo(mark)
            return False
        return True
