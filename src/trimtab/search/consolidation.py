"""Free hosts: choose the ones to keep, and pack the guests of all the others onto them.

A closed host has lost every guest and gained none, so it can always be opened again by sending
its guests home. That is how each setback is mended.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from trimtab.filters.reach import HostSet, Indexes, Mask
from trimtab.search.board import Board, Piece
from trimtab.search.census import Floats
from trimtab.search.effort import Effort
from trimtab.search.evacuation import Evacuation
from trimtab.search.ordering import find_order

_HOST_SETS_WEIGHED = 400  # The rarer ones get their hosts when a guest finds no room.
_SHARE_OF_A_RANKING = 8  # One ranking of hosts serves until one in so many has had a guest.
_WASTED_WORK = 40_000  # Steps that may go into each kind of attempt that fails.
_WORK_FOR_ONE_HOST = 1_500


class Consolidation:
    def __init__(
        self, board: Board, usable: Mask, effort: Effort, *, mind_soft_groups: bool = True
    ) -> None:
        """Only `usable` hosts are freed or filled."""
        self.board, self.usable, self.effort = board, usable, effort
        self._mover = Evacuation(
            board, self._misfit, usable, mind_soft_groups=mind_soft_groups, may_displace=False
        )
        self.open = self._mover.open
        self.first_room = board.room.copy()
        self.guests = np.array([len(host.guests) for host in board.hosts])
        self.cut_short = False
        self._related = set(board.cluster.group_of)  # The ids of guests in groups or hints.
        for (_, named), naming in board.cluster.hinted_by.items():
            self._related.update([named, *(guest.id for guest in naming)])
        self._own: dict[int, list[Piece]] = {}  # For each host that could be emptied.
        for host in np.flatnonzero(usable).tolist():
            if not self._out_of_time(0.3) and (pieces := self._all_pieces(host)) is not None:
                self._own[host] = pieces
        self._pieces = [piece for pieces in self._own.values() for piece in pieces]
        columns = board.room.shape[1]
        self._takes = np.reshape([piece.takes for piece in self._pieces], (-1, columns))
        self._homes = np.array([piece.home for piece in self._pieces], dtype=np.intp)
        self.worth = np.zeros(len(usable))  # Of keeping each host.
        self._weights = np.ones(columns)
        self._wasted = 0

    @property
    def closed(self) -> Mask:
        return self.usable & ~self.open

    def may_close(self, host: int) -> bool:
        return host in self._own

    def choose(self, thrift: float) -> None:
        """Start again, and open only as many hosts as the sums of room call for.

        With no `thrift` the largest hosts are kept; with much, those that save the most moves.
        """
        self.board.restore({})
        self.board.forget_history()
        self.open[:] = self.usable
        self.open[list(self._own)] = False
        if not self._pieces:
            return
        usual = np.maximum(self._takes.mean(axis=0), 1e-9)
        whole = np.maximum(self.first_room, 0) + self._sums(np.ones(len(self._pieces), dtype=bool))
        self.worth = (whole / usual).min(axis=1) + (thrift + 1e-4) * self.guests
        # Where the count of guests binds, hosts of several sizes hold as many. Take the roomier.
        self.worth += 0.05 * np.minimum(whole / usual, 4 * self.worth[:, None]).mean(axis=1)
        numbers: dict[HostSet, int] = {}
        kinds = np.array([numbers.setdefault(p.reach.hosts, len(numbers)) for p in self._pieces])
        common = np.argsort(-np.bincount(kinds), kind="stable")[:_HOST_SETS_WEIGHED].tolist()
        sets = list(numbers)
        packed = np.packbits([hosts.mask for hosts in sets], axis=1)
        for number in sorted(common, key=lambda number: len(sets[number].indexes)):
            within = ~(packed & ~packed[number]).any(axis=1)
            self._open_enough(sets[number], within[kinds])

    def keep_those_in_use(self) -> None:
        """Start again, with no move at all."""
        self.board.restore({})
        self.open[:] = self.usable & (self.guests > 0)

    def pack(self) -> None:
        """Empty each closed host or open it, and then try to close some more."""
        homeless = [piece for piece in self._pieces if not self.open[piece.home]]
        self._weigh_columns()
        self._wasted, followers = 0, []
        for batch in self._batches(homeless):
            for piece in self._deal(batch):
                if self.board.manager.minds_order(piece.request):
                    followers.append(piece)
                else:
                    self._insist(piece)
            self.board.forget_history()
        for piece in followers:
            self._insist(piece)
        self._wasted = 0
        for host in sorted(self._own, key=self.worth.__getitem__):
            if self.open[host] and self._wasted < _WASTED_WORK and not self._out_of_time(0.6):
                self._try_to_close(host)

    def reopen(self, host: int) -> list[int]:
        """Its guests come home. Returns the hosts that changed."""
        self.open[host] = True
        away = list(self.board.departures[host])
        changed = [host, *(piece.at for piece in away)]
        for piece in away:
            self.board.shift(piece, host)
        return changed

    def best_of(self, hosts: Mask) -> int | None:
        """The closed one among them that is most worth keeping."""
        found = np.flatnonzero(hosts & self.closed)
        return int(found[self.worth[found].argmax()]) if len(found) else None

    def legal_order(self) -> list[Piece]:
        """A host with a guest for which there is no turn is opened again."""
        while True:
            # No guest leaves a destination, so the order matters only to guests that are tied.
            tied = dict.fromkeys(filter(self._is_tied, self.board.moved))
            if not (order := find_order(self.board, tied)).stuck:
                return [piece for piece in self.board.moved if piece not in tied] + order.sequence
            for piece in order.stuck:
                self.reopen(piece.home)

    def holders(self, host: int) -> list[int]:
        """The rows of guests that can go to no other host. It looks at the likely ones first."""
        board, found = self.board, list[int]()
        rows = board.census.rows_on(host).tolist()
        guests = ((row, board.census.guests[row]) for row in rows)
        likely = [row for row, g in guests if g.locked or g.metadata or g.id in self._related]
        for some in (likely, rows):
            found = found or [row for row in some if not _has_elsewhere(board.piece(row))]
        return found

    def _is_tied(self, piece: Piece) -> bool:
        related = piece.request.instance.id in self._related
        return related or not all(rule.monotone for rule in piece.reach.changing)

    def _all_pieces(self, host: int) -> list[Piece] | None:
        held = self.board.hosts[host].unsettled or self.holders(host)
        return None if held else self.board.pieces_from(host)

    def _sums(self, which: Mask) -> Floats:
        """For each host, what these of its pieces take."""
        homes, hosts = self._homes[which], len(self.usable)
        return np.column_stack([np.bincount(homes, each, hosts) for each in self._takes[which].T])

    def _open_enough(self, hosts: HostSet, confined: Mask) -> None:
        """Until these hosts have room, in sum, for the pieces that can go nowhere else."""
        own, room = self._sums(confined), np.maximum(self.first_room, 0)
        lacking = own[self.closed].sum(axis=0) - room[hosts.mask & self.open].sum(axis=0)
        if (lacking <= 0).all():
            return
        closed = np.flatnonzero(hosts.mask & self.closed)
        closed = closed[np.argsort(-self.worth[closed], kind="stable")]
        short = ((room[closed] + own[closed]).cumsum(axis=0) < lacking).any(axis=1)
        self.open[closed[: short.sum() + 1]] = True

    def _weigh_columns(self) -> None:
        """A resource counts as much as it is scarce."""
        room = np.maximum(np.maximum(self.board.room[self.open], 0).sum(axis=0), 1e-9)
        wanted = self._takes[~self.open[self._homes]].sum(axis=0)
        self._weights = (np.minimum(wanted / room, 1) + 0.01) ** 2 / room

    def _misfit(self, piece: Piece, hosts: Indexes) -> Floats:
        """Least where the room has the guest's own shape, so that no resource runs out alone."""
        room = np.maximum(self.board.room[hosts], 0) * self._weights
        misfit: Floats = -(room @ (piece.takes * self._weights))
        misfit /= np.sqrt(np.einsum("ij,ij->i", room, room)) + 1e-300
        # Filling a host that is empty now would only trade it for another.
        misfit += (self.guests[hosts] == 0) * np.abs(misfit).max(initial=0)
        return misfit

    def _batches(self, pieces: list[Piece]) -> Iterator[list[Piece]]:
        """Guests that are alike: those with few hosts first, and then the large ones."""
        alike: defaultdict[tuple[HostSet, object], list[Piece]] = defaultdict(list)
        for piece in pieces:
            alike[piece.reach.hosts, piece.request.demand].append(piece)
        choices = {hosts: int((hosts.mask & self.open).sum()) for hosts, _ in alike}

        def size(piece: Piece) -> float:
            return float(piece.takes @ self._weights)

        def urgency(batch: list[Piece]) -> tuple[int, float]:
            return choices[batch[0].reach.hosts].bit_length(), -size(batch[0])

        for batch in sorted(alike.values(), key=urgency):
            for _, run in groupby(sorted(batch, key=_is_plain), key=_is_plain):
                ranked = list(run)
                step = 1 + choices[ranked[0].reach.hosts] // _SHARE_OF_A_RANKING
                step = step if _is_plain(ranked[0]) else 1
                for start in range(0, len(ranked), step):
                    yield ranked[start : start + step]

    def _deal(self, batch: list[Piece]) -> Iterator[Piece]:
        """One to each of the best hosts. Yields those that this did not place."""
        board, ranking = self.board, list[int]()
        batch = [piece for piece in batch if not self.open[piece.home]]
        if len(batch) > 1 and not self._out_of_time(0.6):
            hosts = batch[0].reach.hosts.indexes
            hosts = board.with_room(batch[0], hosts[self.open[hosts]])
            best = np.argsort(self._misfit(batch[0], hosts), kind="stable")[: len(batch)]
            ranking = hosts[best].tolist()
        for piece, host in zip(batch, ranking, strict=False):
            if (board.room[host] >= piece.needs).all() and board.confirms(piece, host):
                board.shift(piece, host)
        yield from (piece for piece in batch if not piece.moved)

    def _insist(self, piece: Piece) -> None:
        """Place it, with one more host if need be. Failing that, its own host stays in use."""
        if self.open[piece.home]:
            return
        if self._out_of_time(0.6):
            self.reopen(piece.home)
            return
        if self._mover.send(piece):
            return
        began = self.board.work
        if self._wasted < _WASTED_WORK and self._mover.make_room(piece):
            return
        self._wasted += self.board.work - began
        able = np.zeros(len(self.usable), dtype=bool)
        able[self.board.candidates(piece)] = True
        able &= (self.first_room >= piece.needs).all(axis=1)
        if (host := self.best_of(able)) is not None and self.worth[host] > self.worth[piece.home]:
            mark = self.board.mark()
            self.reopen(host)
            if self._mover.send(piece):
                return
            self.board.undo(mark)
            self.open[host] = False
        self.reopen(piece.home)

    def _try_to_close(self, host: int) -> None:
        board = self.board
        pieces = [*self._own[host], *board.arrivals[host]]
        self.open[host] = False
        began = board.work
        if not (self._has_room_for(pieces) and self._mover.place_all(pieces, _WORK_FOR_ONE_HOST)):
            self.open[host] = True
            self._wasted += board.work - began
        board.forget_history()

    def _has_room_for(self, pieces: list[Piece]) -> bool:
        """In sum, on the open hosts that any of them may go to."""
        if not pieces:
            return True
        reached = np.logical_or.reduce([hosts.mask for hosts in {p.reach.hosts for p in pieces}])
        takes = np.array([piece.takes for piece in pieces])
        room = self.board.room[reached & self.open]
        room = room[(room >= np.min([piece.needs for piece in pieces], axis=0)).all(axis=1)]
        return bool((np.maximum(room, 0).sum(axis=0) >= takes.sum(axis=0)).all())

    def _out_of_time(self, share: float) -> bool:
        expired = self.effort.expired(share)
        self.cut_short |= expired
        return expired


def _has_elsewhere(piece: Piece | None) -> bool:
    if piece is None:
        return False
    hosts = piece.reach.hosts
    return len(hosts.indexes) > int(hosts.mask[piece.home])


def _is_plain(piece: Piece) -> bool:
    return piece.request.group is None
