"""The search behind `workload_balance`: each stage runs only while the bound is not met."""

from random import Random
from typing import NamedTuple

import numpy as np

from trimtab.search.auction import Auction
from trimtab.search.board import Piece
from trimtab.search.bound import Bound
from trimtab.search.effort import Effort
from trimtab.search.exact import choices_among, solve_exactly
from trimtab.search.greedy import Greedy
from trimtab.search.heat import Heat
from trimtab.search.market import MOVES_FOR_A_POINT, Market
from trimtab.search.ordering import find_order
from trimtab.search.packing import Packer
from trimtab.search.rebuild import Rebuilder
from trimtab.text import Progress, counted, no_progress

# With no time limit. A step of work is a shift, a scan of hosts or a question to the chain.
_PATIENCE_FOR_EACH_HOST = 250  # Steps without a gain, for each host that falls short.
_LEAST_PATIENCE = 1500
_MOST_WORK = 400_000
_CHOICES_SOLVED_EXACTLY = 600
_MANY_HOSTS, _WIDESPREAD = 12, 0.07  # Room is priced if so many, or this share, fall short.

# With a time limit.
_CHOICES_GIVEN_TIME = 12_000
_SHARE_FOR_SEARCH = 0.93  # The rest is for the tie-breaks.
_SHARE_FOR_PRICES = 0.7
_NEIGHBOURS = 5


class Balanced(NamedTuple):
    sequence: list[Piece]
    lower_bound: int  # The best possible plan has at least this many moves.
    is_optimal: bool
    cut_short: bool


def balance(heat: Heat, effort: Effort, seed: int, progress: Progress = no_progress) -> Balanced:
    """Leaves the moves on the board."""
    return _Balancer(heat, effort, seed, progress).run()


class _Balancer:
    def __init__(self, heat: Heat, effort: Effort, seed: int, progress: Progress) -> None:
        self._heat, self._effort, self._progress = heat, effort, progress
        self._rng, self._bound = Random(seed), Bound(heat)
        self._greedy = Greedy(heat, self._bound)

    def run(self) -> Balanced:
        heat, bound = self._heat, self._bound
        finished = self._start()
        sequence = self._ordered()
        proved = bound.is_met(heat.score())
        if not proved and not self._effort.hasty and not self._effort.expired():
            comfortable = heat.layout()
            proved = self._search()
            self._break_ties(comfortable)
            sequence = self._ordered()
        score = heat.score()
        proved = proved or bound.is_met(score)
        fewest = score.moves if proved else bound.fewest_moves(score.excess)
        return Balanced(sequence, fewest, proved, cut_short=not finished)

    def _start(self) -> bool:
        heat = self._heat
        finished = self._greedy.relieve_all(self._effort)
        if heat.may_add_move() or self._bound.is_met(heat.score()):
            return finished
        host_by_host, score = heat.layout(), heat.score()
        heat.restore({})
        self._greedy.take_most_useful(self._effort)
        finished &= self._greedy.relieve_all(self._effort)
        if score.beats(heat.score()):
            heat.restore(host_by_host)
        return finished

    def _search(self) -> bool:
        """Says whether the plan is proved to be the best."""
        heat, effort = self._heat, self._effort
        packer = Packer(heat, self._bound, self._greedy.destinations, self._rng)
        rebuilder = Rebuilder(heat, self._bound, packer, self._rng)
        hosts = np.flatnonzero(heat.goal.counted).tolist()
        choices = choices_among(heat, hosts)
        is_tight = self._is_tight(len(rebuilder.trouble()), len(hosts))
        if is_tight and choices > _CHOICES_SOLVED_EXACTLY and not self._bound.is_capped:
            self._start_again_tightly(packer)
        self._rebuild_while_it_helps(rebuilder)
        if self._bound.is_met(heat.score()):
            return True
        most = _CHOICES_GIVEN_TIME if effort.timed else _CHOICES_SOLVED_EXACTLY
        if choices <= most and solve_exactly(heat, hosts, effort, 0.6):
            return True
        while effort.timed and not effort.expired(_SHARE_FOR_SEARCH):
            if self._bound.is_met(heat.score()):
                return True
            if not self._rebuild_while_it_helps(rebuilder):
                self._solve_a_hard_part(rebuilder, packer)
        return False

    def _is_tight(self, troubled: int, hosts: int) -> bool:
        """Pricing looks at every host, so for one full corner it costs much and gains little."""
        is_widespread = troubled >= min(_MANY_HOSTS, hosts * _WIDESPREAD)
        return 5 * troubled > len(self._heat.hot) and (is_widespread or self._effort.timed)

    def _start_again_tightly(self, packer: Packer) -> None:
        """Spreading guests over cool hosts has left no large gap anywhere."""
        heat = self._heat
        layout, score = heat.layout(), heat.score()
        heat.restore({})
        self._progress("pricing the room that is left")
        if (market := Market(heat, packer, round_up=True)).is_workable:
            wishes = Auction(market, self._effort, _SHARE_FOR_PRICES).run()
            self._tighten_bound(packer)
            packer.adopt(wishes)
        for host in sorted(heat.hot, key=lambda host: -heat.over[host]):
            if not self._effort.expired(_SHARE_FOR_SEARCH):
                packer.relieve(host, boldness=1.0)
        self._ordered()
        if not heat.score().beats(score) or len(heat.moved) > heat.goal.most_moves:
            heat.restore(layout)

    def _tighten_bound(self, packer: Packer) -> None:
        if self._effort.expired(_SHARE_FOR_PRICES):
            return
        if (market := Market(self._heat, packer, round_up=False)).is_workable:
            prices = Auction(market, self._effort, _SHARE_FOR_PRICES).prices()
            self._bound.tighten(market.least_cost(prices), MOVES_FOR_A_POINT)

    def _rebuild_while_it_helps(self, rebuilder: Rebuilder) -> bool:
        heat = self._heat
        began = last_gain = heat.work
        while not self._effort.expired(_SHARE_FOR_SEARCH) and not self._bound.is_met(heat.score()):
            patience = max(_LEAST_PATIENCE, _PATIENCE_FOR_EACH_HOST * len(rebuilder.trouble()))
            if heat.work - last_gain > patience or heat.work - began > _MOST_WORK:
                break
            heat.work += 1 + len(heat.hot) // 8  # What the bookkeeping of a batch is worth.
            if rebuilder.run():
                last_gain = heat.work
                hot = counted(sum(map(heat.is_hot, heat.hot)), "host")
                self._progress(f"searching: {counted(len(heat.moved), 'move')}, {hot} left hot")
        return last_gain > began

    def _solve_a_hard_part(self, rebuilder: Rebuilder, packer: Packer) -> None:
        """A host that is hotter than it need be, with some that have most room for its guests."""
        heat = self._heat
        hard = [host for host in rebuilder.trouble() if heat.is_hot(host) and packer.movable(host)]
        if not hard:
            return
        host = self._rng.choice(hard)
        others = self._rng.choice(packer.movable(host)[:3])[1].reach.hosts.indexes
        roomy = others[np.argsort(-heat.spare[others])[: 3 * _NEIGHBOURS]].tolist()
        hosts = sorted({host, *self._rng.sample(roomy, min(_NEIGHBOURS, len(roomy)))})
        seconds = min(1.0, self._effort.seconds_left(_SHARE_FOR_SEARCH))
        solve_exactly(heat, hosts, Effort(seconds), 1.0)

    def _break_ties(self, comfortable: dict[Piece, int]) -> None:
        """Tight packing chose warm destinations. Choose again wherever that costs nothing."""
        heat = self._heat
        layout, score = heat.layout(), heat.score()
        changed = [piece for piece, host in layout.items() if comfortable.get(piece) != host]
        for host in dict.fromkeys(piece.home for piece in changed):
            if host in self._bound.best and not heat.arrivals[host] and not self._effort.expired():
                self._relieve_again(host)
        for piece in changed:
            if piece.moved and not self._effort.expired():
                was_at = piece.at
                heat.shift(piece, piece.home)
                found = self._greedy.destinations.coolest(piece)
                heat.shift(piece, was_at if found is None else found)
        self._greedy.relieve_all(Effort())
        for host in [*dict.fromkeys(piece.home for piece in heat.moved)]:
            heat.drop_needless_moves(host)
        if score.beats(heat.score()) or find_order(heat).stuck:
            heat.restore(layout)

    def _relieve_again(self, host: int) -> None:
        heat = self._heat
        mark, before = heat.mark(), heat.standing(host)
        for piece in list(heat.departures[host]):
            heat.shift(piece, host)
        self._greedy.relieve(host)
        if before.beats(heat.standing(host)):
            heat.undo(mark)

    def _ordered(self) -> list[Piece]:
        """Gives up any move for which there is no legal turn."""
        heat = self._heat
        while (order := find_order(heat)).stuck:
            heat.recall(order.stuck[0])
            for host in [*dict.fromkeys(piece.home for piece in heat.moved)]:
                heat.drop_needless_moves(host)
        return order.sequence
