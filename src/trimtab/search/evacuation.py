"""Get these guests off their hosts: the hardest first, and making room if need be."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from trimtab.filters.affinity import SMALL_GROUP, ServerGroupAntiAffinityFilter
from trimtab.filters.reach import Indexes, Mask
from trimtab.model.snapshot import ServerGroup
from trimtab.search.backtracking import Backtracker
from trimtab.search.board import CLASSES, Board, Piece
from trimtab.search.census import Floats
from trimtab.search.ordering import find_order

Cost = Callable[[Piece, Indexes], Floats]
"""For each of these hosts, how unwelcome the guest is there. Lower is better."""

PATIENCE = 30_000  # Steps of work for each of the slow stages.
_SOFT_GROUP_COST = 1e6  # For each member: more than any difference in `Cost`.
_HOSTS_WEIGHED = 12  # For each guest that needs room made.
_MOST_EVICTIONS = 8
_TRIES_FOR_EACH_EVICTION = 6


class Evacuation:
    """No guest is sent to a host that is not `open`. The caller may change that mask at will."""

    def __init__(
        self,
        board: Board,
        cost: Cost,
        open_hosts: Mask,
        *,
        mind_soft_groups: bool = True,
        may_displace: bool = True,
        strained: Callable[[Piece, Indexes], Mask] | None = None,
    ) -> None:
        """`may_displace` lets guests that nobody asked about move, to make room.

        No soft group is a reason to choose a host that would be `strained`.
        """
        self.board, self.open = board, open_hosts.copy()
        self.cost, self._mind_soft_groups = cost, mind_soft_groups
        self._may_displace, self._strained = may_displace, strained
        self._scale = np.maximum(board.room.max(axis=0, initial=1.0), 1.0)
        self.made_room_for: dict[Piece, Piece] = {}  # By the guest that was displaced.

    def place(self, pieces: Sequence[Piece], patience: int = PATIENCE) -> list[Piece]:
        """Move as many as can be. Returns those that stay at home."""
        board = self.board
        for piece in pieces:
            board.shift(piece, piece.home)
        start, ordered = board.mark(), self.hardest_first(pieces)
        if not (stuck := self._each(ordered, self.send)):
            return []
        if not (hopeful := [piece for piece in stuck if self._has_hope(piece)]):
            return stuck
        hopeless = set(stuck) - set(hopeful)
        ordered = [*dict.fromkeys(p for p in (*hopeful, *ordered) if p not in hopeless)]
        attempts = [self._pack_tightly, self._make_room_for_the_stuck, self._try_every_way]
        spread = board.layout()
        best, best_score, best_reasons = spread, self._score(pieces), self.made_room_for
        for attempt in attempts if patience else ():
            board.undo(start)
            self.made_room_for = dict(best_reasons)
            attempt(ordered, board.work + patience)
            if (score := self._score(pieces)) < best_score:
                best, best_score, best_reasons = board.layout(), score, self.made_room_for
            if best_score <= (len(hopeless), len(spread) + len(hopeful)):
                break
        board.undo(start)
        board.restore(best)
        self.made_room_for = best_reasons
        if best is not spread:
            self._choose_again(ordered)
        return [piece for piece in pieces if not piece.moved]

    def place_all(self, pieces: Sequence[Piece], patience: int = PATIENCE // 10) -> bool:
        """Move every one, wherever it is now, or none. It gives up sooner than `place`."""
        board, start = self.board, self.board.mark()
        for piece in pieces:
            board.shift(piece, piece.home)
        deadline, waiting = board.work + patience, []
        for piece in self.hardest_first(pieces):
            if self.send(piece) or (board.work < deadline and self.make_room(piece)):
                continue
            waiting.append(piece)
            if not board.manager.minds_order(piece.request):
                break
        else:
            if not self._each(waiting, self.send):
                return True
        board.undo(start)
        return False

    def hardest_first(self, pieces: Sequence[Piece]) -> list[Piece]:
        """By the share that each would take of all the room that is open to it."""
        room, totals = self.board.room, {}
        for hosts in dict.fromkeys(piece.reach.hosts for piece in pieces):
            usable = hosts.indexes[self.open[hosts.indexes]]
            totals[hosts] = np.maximum(np.maximum(room[usable], 0).sum(axis=0), 1e-9)

        def hardness(piece: Piece) -> tuple[float, bool]:
            shares = piece.takes / totals[piece.reach.hosts]
            shares[len(CLASSES)] = 0  # Every guest counts as one, which tells none apart.
            return float(shares.max()), piece.request.group is not None

        return sorted(pieces, key=hardness, reverse=True)

    def destinations(
        self, piece: Piece, cost: Cost | None = None, but: int | None = None
    ) -> Iterator[int]:
        """The hosts that would take it now, the best first. The piece must be at home."""
        hosts = self.board.with_room(piece, self._candidates(piece))
        if but is not None:
            hosts = hosts[hosts != but]
        hosts = self._not_crowded(piece, hosts)
        costs = (cost or self.cost)(piece, hosts)
        group = piece.request.group
        if self._mind_soft_groups and group and group.policy.startswith("soft-"):
            each = _SOFT_GROUP_COST * (1 if group.policy == "soft-anti-affinity" else -1)
            harm = each * self._members_on(hosts, group)
            if self._strained:
                harm[self._strained(piece, hosts)] = harm.max(initial=0.0)
            costs = costs + harm
        return self.board.accepting(piece, hosts, costs)

    def send(self, piece: Piece, cost: Cost | None = None, but: int | None = None) -> bool:
        """To the best host that takes it as things are. It stays where it is if there is none."""
        board, mark = self.board, self.board.mark()
        board.shift(piece, piece.home)
        if (host := next(self.destinations(piece, cost, but), None)) is None:
            board.undo(mark)
            return False
        board.shift(piece, host)
        return True

    def make_room(self, piece: Piece) -> bool:
        """Send others away from some host until it fits there, with few extra moves."""
        board = self.board
        hosts = self._not_crowded(piece, self._candidates(piece), _MOST_EVICTIONS)
        lack = (np.maximum(piece.needs - board.room[hosts], 0) / self._scale).sum(axis=1)
        mark, moves = board.mark(), len(board.moved)
        best: tuple[int, int] | None = None
        for host in hosts[np.argsort(lack, kind="stable")[:_HOSTS_WEIGHED]].tolist():
            if self._clear_way(piece, host):
                found = len(board.moved) - moves, host
                best = min(best or found, found)
            board.undo(mark)
            if best and best[0] <= 1:
                break
        if best is None:
            return False
        self._clear_way(piece, best[1])
        self.made_room_for.update((other, piece) for other, _ in board.changes_since(mark))
        board.shift(piece, best[1])
        return True

    def sequence(self) -> list[Piece]:
        """The moves in an order that is legal. Any for which there is no turn is given up."""
        while not self._is_legal_as_chosen():
            if not (order := find_order(self.board)).stuck:
                return order.sequence
            self.board.recall(order.stuck[0])
        return list(self.board.moved)

    def _candidates(self, piece: Piece) -> Indexes:
        hosts = self.board.candidates(piece)
        usable: Indexes = hosts[self.open[hosts] & (hosts != piece.home)]
        return usable

    def _not_crowded(self, piece: Piece, hosts: Indexes, evictions: int = 0) -> Indexes:
        """A large anti-affinity group may fill most hosts, and the chain refuses one at a time."""
        group, rules = piece.request.group, map(type, piece.reach.changing)
        if group and len(group.members) > SMALL_GROUP and ServerGroupAntiAffinityFilter in rules:
            staying = self._members_on(hosts, group) - evictions
            hosts = hosts[staying < group.rules.max_server_per_host]
        return hosts

    def _members_on(self, hosts: Indexes, group: ServerGroup) -> Floats:
        headcount, counts = self.board.cluster.headcount(group), np.zeros(len(self.open))
        counts[[host.index for host in headcount]] = list(headcount.values())
        return counts[hosts]

    def _has_hope(self, piece: Piece) -> bool:
        hosts = piece.reach.hosts.indexes
        return bool((self.open[hosts] & (hosts != piece.home)).any())

    def _score(self, pieces: Sequence[Piece]) -> tuple[int, int]:
        return sum(not piece.moved for piece in pieces), len(self.board.moved)

    def _each(self, pieces: list[Piece], attempt: Callable[[Piece], bool]) -> list[Piece]:
        """Round and round, since one guest's move may open the way for another's."""
        while True:
            left = [piece for piece in pieces if not piece.moved and not attempt(piece)]
            if len(left) in (0, len(pieces)):
                return left
            pieces = left

    def _tightness(self, piece: Piece, hosts: Indexes) -> Floats:
        gaps: Floats = (self.board.room[hosts, :2] / self._scale[:2]).sum(axis=1)
        return gaps

    def _pack_tightly(self, pieces: list[Piece], _deadline: int) -> None:
        self._each(self.hardest_first(pieces), lambda p: self.send(p, self._tightness))

    def _make_room_for_the_stuck(self, pieces: list[Piece], deadline: int) -> None:
        board, spent = self.board, 0
        allowance = deadline - board.work

        def attempt(piece: Piece) -> bool:
            nonlocal spent
            if self.send(piece, self._tightness):
                return True
            began = board.work
            if spent < allowance and self.make_room(piece):
                return True
            spent += board.work - began  # Only failures count, so a large job is not cut short.
            return False

        self._each(self.hardest_first(pieces), attempt)

    def _try_every_way(self, pieces: list[Piece], deadline: int) -> None:
        search = Backtracker(self.board, self.open, self.destinations, deadline)
        if search.solve(pieces, may_displace=self._may_displace) and search.displaced:
            self.made_room_for[search.displaced[0]] = search.displaced[1]

    def _clear_way(self, piece: Piece, host: int) -> bool:
        board = self.board
        others = list(board.arrivals[host])
        if self._may_displace:
            others += [other for other in board.pieces_from(host) if not other.moved]
        if (group := piece.request.group) and group.policy == "affinity":
            others = [other for other in others if other.request.group is not group]
        for _ in range(_MOST_EVICTIONS):
            lack = np.maximum(piece.needs - board.room[host], 0)
            if not lack.any() and board.confirms(piece, host):
                return True
            for other in self._most_in_the_way(piece, host, others, lack):
                others.remove(other)
                if self.send(other, None if not other.moved else self._tightness, but=host):
                    break
            else:
                return False
        return bool((board.room[host] >= piece.needs).all()) and board.confirms(piece, host)

    def _most_in_the_way(
        self, piece: Piece, host: int, others: list[Piece], lack: Floats
    ) -> list[Piece]:
        """Only guests that there is room for somewhere. Redirecting an arrival adds no move."""
        board = self.board
        board.work += len(others) // 4
        largest_gap = board.room[self.open].max(axis=0, initial=0.0)
        others = [other for other in others if (other.needs <= largest_gap).all()]
        if not others:
            return []
        sizes = np.array([other.takes for other in others])
        if (short := lack > 0).any():
            if (sizes[:, short].sum(axis=0) < lack[short]).any():
                return []
            helps = np.minimum(sizes[:, short] / lack[short], 1).sum(axis=1)
        else:  # There is room, so it is a rule about neighbours that refuses.
            helps = np.array([self._relief(piece, host, other) for other in others])
        helps *= [1.0 + other.moved for other in others]
        order = np.lexsort((sizes[:, 1], -helps))[:_TRIES_FOR_EACH_EVICTION].tolist()
        return [others[at] for at in order if helps[at] > 0]

    def _relief(self, piece: Piece, host: int, other: Piece) -> float:
        board, state = self.board, self.board.hosts[host]
        board.work += 1
        rest = state.without([other.request.instance.id])
        return float(board.lasting_refusals(piece, rest) != board.lasting_refusals(piece, state))

    def _choose_again(self, pieces: list[Piece]) -> None:
        """Tight packing paid no heed to the cost. Mend that wherever there is slack."""
        board, layout = self.board, self.board.layout()
        if any(board.manager.minds_order(piece.request) for piece in layout):
            pieces = [p for p in pieces if not board.cluster.partners(p.request.instance)]
            pieces = [p for p in pieces if not board.manager.minds_order(p.request)]
        for piece in pieces:
            if piece.moved:
                self.send(piece)
        if not self._is_legal_as_chosen() and find_order(board).stuck:
            board.restore({})
            board.restore(layout)

    def _is_legal_as_chosen(self) -> bool:
        board, legal = self.board, True
        for piece in board.moved:
            board.cluster.move(piece.request.instance, board.hosts[piece.home])
        for piece in board.moved:
            legal = legal and board.confirms(piece, piece.at)
            board.cluster.move(piece.request.instance, board.hosts[piece.at])
        return legal
