"""The best moves among a few hosts, from HiGHS.

The model holds only where guests end up. Rules about neighbours join it as cuts when a solution
breaks one, so that no rule is written twice.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from trimtab.search.board import Piece
from trimtab.search.effort import Effort
from trimtab.search.heat import SAME_EXCESS, Heat, load_of
from trimtab.search.ordering import find_order
from trimtab.search.program import Program, Terms

_MOST_ROUNDS = 30
_NODES = 200  # For each solve, when there is no time limit.
_PIVOTS = 4000  # After these, and with no time limit, no further round starts.


def choices_among(heat: Heat, hosts: Sequence[int]) -> int:
    """At most how many pairs of guest and destination the model would have."""
    return sum(len(heat.census.rows_on(host)) for host in hosts) * (len(hosts) - 1)


def solve_exactly(heat: Heat, hosts: Sequence[int], effort: Effort, share: float) -> bool:
    """Better the moves among these hosts, within a share of the time. True if none can be."""
    before, layout = heat.score(), heat.layout()
    inside = set(hosts)
    pieces = [p for host in hosts for p in heat.pieces_from(host) if p.at in inside]
    for piece in pieces:
        heat.shift(piece, piece.home)
    model, start = _Model(heat, hosts, pieces), heat.mark()
    for _ in range(_MOST_ROUNDS):
        if effort.expired(share) or (chosen := model.solve(effort, share)) is None:
            break
        for piece, host in chosen:
            heat.shift(piece, host)
        if not heat.score().beats(before):
            heat.restore(layout)
            return model.is_proof
        faulty = find_order(heat).stuck or [
            piece for piece, host in chosen if (heat.room[host] + piece.takes < piece.needs).any()
        ]
        if not faulty:
            return model.is_proof
        model.rule_out(faulty)
        heat.undo(start)
    heat.restore(layout)
    return False


class _Model:
    """Built while the pieces are at home."""

    def __init__(self, heat: Heat, hosts: Sequence[int], pieces: list[Piece]) -> None:
        self._heat, self._program = heat, Program()
        self.is_proof = True  # Until something is left out that a legal plan could use.
        self._goes: dict[tuple[Piece, int], int] = {}
        self._leaves: defaultdict[Piece, list[int]] = defaultdict(list)
        self._piece_of = {piece.request.instance.id: piece for piece in pieces}
        for piece in pieces:
            for host in self._destinations(piece, hosts):
                self._goes[piece, host] = self._program.binary()
                self._leaves[piece].append(self._goes[piece, host])
            self._program.at_most(dict.fromkeys(self._leaves[piece], 1.0), 1)
        self._excess: Terms = {}
        for host in hosts:
            own = [piece for piece in pieces if piece.home == host]
            self._limit_room(host, own, [piece for piece in pieces if (piece, host) in self._goes])
            if heat.is_hot(host):
                self._count_excess(host, own)
        self._moves: Terms = dict.fromkeys(self._goes.values(), 1.0)
        if heat.goal.most_moves < math.inf:
            self._program.at_most(self._moves, heat.goal.most_moves - len(heat.moved))

    def solve(self, effort: Effort, share: float) -> list[tuple[Piece, int]] | None:
        """Least excess, and then fewest moves."""
        if not effort.timed and self._program.pivots > _PIVOTS:
            return None
        nodes = None if effort.timed else _NODES
        least = self._program.minimise(self._excess, effort.seconds_left(share) / 2, nodes)
        if least is None:
            return None
        keep = (self._excess, least.objective + 10 * SAME_EXCESS)
        fewest = self._program.minimise(self._moves, effort.seconds_left(share), nodes, keep)
        if fewest is None:
            return None
        self.is_proof &= least.is_optimal and fewest.is_optimal
        return [pair for pair, variable in self._goes.items() if fewest.values[variable] > 0.5]

    def rule_out(self, faulty: list[Piece]) -> None:
        """The board holds a solution in which these moves cannot be made."""
        own = [piece for piece in faulty if (piece, piece.at) in self._goes]
        clashing = [piece for piece in own if self._heat.lasting_refusals(piece)]
        for piece in clashing:
            self._rule_out_clash(piece)
        if not clashing:  # A deadlock. Another order, or a detour, might have resolved it.
            self.is_proof = False
            own = own or [piece for piece, host in self._goes if piece.at == host]
            self._program.at_most({self._goes[p, p.at]: 1.0 for p in own}, len(own) - 1)

    def _rule_out_clash(self, piece: Piece) -> None:
        heat, host = self._heat, piece.at
        among = heat.hosts[host]
        for ident in list(among.guests):  # Down to the fewest neighbours that still keep it out.
            if self._piece_of.get(ident) not in (None, piece):
                fewer = among.without([ident])
                among = fewer if heat.lasting_refusals(piece, fewer) else among
        terms, most = {self._goes[piece, host]: 1.0}, 0
        for other in filter(None, map(self._piece_of.get, among.guests)):
            if other.home == host:
                terms |= dict.fromkeys(self._leaves[other], -1.0)
            elif other is not piece:
                terms[self._goes[other, host]], most = 1.0, most + 1
                # A one-way hint lets both arrive, if the right one comes last.
                self.is_proof &= bool(heat.lasting_refusals(other, among))
        self._program.at_most(terms, most)

    def _destinations(self, piece: Piece, hosts: Sequence[int]) -> list[int]:
        heat = self._heat
        found = [
            host
            for host in hosts
            if host != piece.home
            and piece.reach.hosts.mask[host]
            and load_of(piece) <= heat.limits[host]
        ]
        if all(rule.monotone for rule in piece.reach.changing):
            return found
        accepted = [host for host in found if heat.confirms(piece, host)]
        self.is_proof &= accepted == found
        return accepted

    def _limit_room(self, host: int, own: list[Piece], incoming: list[Piece]) -> None:
        heat, program = self._heat, self._program
        for column, room in enumerate(heat.room[host].tolist()):
            asking = [piece for piece in incoming if piece.needs[column] > -np.inf]
            if sum(piece.takes[column] for piece in asking) <= room:
                continue
            terms = {self._goes[piece, host]: piece.takes[column] for piece in asking}
            for piece in own:
                terms |= dict.fromkeys(self._leaves[piece], -piece.frees[column])
            if room >= 0 or heat.arrivals[host]:
                program.at_most(terms, room)
                continue
            receives = program.binary()  # The limit binds only a host that takes a guest.
            program.at_most(terms | {receives: -room}, 0)
            for piece in asking:
                program.at_most({self._goes[piece, host]: 1.0, receives: -1.0}, 0)

    def _count_excess(self, host: int, own: list[Piece]) -> None:
        heat, program = self._heat, self._program
        size, excess = heat.size[host], heat.excess(host)
        shed = {go: -load_of(piece) / size for piece in own for go in self._leaves[piece]}
        left, cleared = program.continuous(), program.binary()
        self._excess[left] = 1.0
        program.at_most(shed | {left: -1.0}, -excess)
        program.at_most(shed | {cleared: excess}, 0)
        for piece in own:
            if not heat.is_worthwhile(load_of(piece), host):
                program.at_most(dict.fromkeys(self._leaves[piece], 1.0) | {cleared: -1.0}, 0)
