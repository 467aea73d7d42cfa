"""Find the best plan for a tiny cloud by trying every one. It shares only the filter chain."""

import itertools
import math
from typing import NamedTuple

from trimtab.filters.manager import FilterManager
from trimtab.model.cluster import Cluster


class Result(NamedTuple):
    """Results compare as plans do. `cost` is the moves, or the MB copied."""

    undone: float
    cost: int
    moves: int


class BruteForce:
    """Every end state that some legal order reaches.

    A guest moves once. With `parking`, it may stop on one other host on its way.
    """

    def __init__(self, snapshot, plan):
        self.cluster = Cluster(snapshot)
        self.manager = FilterManager(self.cluster, plan.rules)
        self.guests, self.hosts = snapshot.instances, self.cluster.host_named
        self.given, self.closed = plan.parameters, set()
        self.cap = self.given["max_migrations"] or math.inf

    def undone(self, ends):
        """What is left to do with the guests on these hosts. None if that is not allowed."""
        raise NotImplementedError

    def may_move(self, guest):
        return not guest.locked

    def flavor(self, guest):
        return self.cluster.flavors[guest.flavor]

    def cost(self, guest):
        return self.flavor(guest).ram_mb if self.given["minimize"] == "ram" else 1

    def result_of(self, plan):
        ends = {move.instance: move.destination for move in plan.moves}
        undone = self.undone([ends.get(guest.id, guest.host) for guest in self.guests])
        assert undone is not None, "the plan breaks the strategy's conditions"
        cost = sum(self.cost(self.cluster.instances[move.instance]) for move in plan.moves)
        return Result(round(undone, 6), cost, len(plan.moves))

    def best(self):
        hosts = [name for name in self.hosts if name not in self.closed]
        choices = [sorted({g.host, *hosts}) if self.may_move(g) else [g.host] for g in self.guests]
        ranked = []
        for ends in itertools.product(*choices):
            moves = {g.id: end for g, end in zip(self.guests, ends, strict=True) if end != g.host}
            if len(moves) <= self.cap and (undone := self.undone(ends)) is not None:
                cost = sum(self.cost(self.cluster.instances[ident]) for ident in moves)
                ranked.append((Result(round(undone, 6), cost, len(moves)), moves))
        best = Result(math.inf, 0, 0)
        for direct, moves in sorted(ranked, key=lambda entry: entry[0]):
            if direct >= best:
                break
            most = min(self.cap - len(moves), len(moves)) if self.given["parking"] else 0
            if (stops := self._cheapest_stops(moves, most, {})) is not None:
                best = min(
                    best, Result(direct.undone, direct.cost + stops[0], len(moves) + stops[1])
                )
        return best

    def _cheapest_stops(self, moves, most_stops, known):
        """The cost and number of the stops that these moves need. None if no order is legal."""
        cluster = self.cluster
        guests = [cluster.instances[ident] for ident in moves]
        key = most_stops, *((guest.id, cluster.host_of(guest).name) for guest in guests)
        if not moves or key in known:
            return known.get(key, (0, 0))
        found = []
        for guest in guests:
            request, end = cluster.request(guest), moves[guest.id]
            may_stop = most_stops and request.source.name == guest.host
            for name in sorted(self.hosts, key=end.__ne__) if may_stop else [end]:
                host, stops = self.hosts[name], name != end
                if (0, 0) in found or name in self.closed or self.manager.verdict(request, host):
                    continue
                rest = {ident: to for ident, to in moves.items() if stops or ident != guest.id}
                cluster.move(guest, host)
                if (later := self._cheapest_stops(rest, most_stops - stops, known)) is not None:
                    found.append((later[0] + stops * self.cost(guest), later[1] + stops))
                cluster.move(guest, request.source)
        known[key] = min(found, default=None)
        return known[key]
