"""The moves that a search has chosen so far, and the room that they leave.

Arrays propose a destination, and the filter chain confirms it. The board holds only where each
guest ends up; `ordering.py` finds an order in which it can get there.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trimtab.filters.base import Refusal
from trimtab.filters.manager import FilterManager, judge
from trimtab.filters.reach import Indexes, Reach, ReachIndex
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.search.census import Census, Floats

CLASSES = ("VCPU", "MEMORY_MB", "DISK_GB")
FIRST_CEILING = len(CLASSES) + 1  # The column after the classes and the count of guests.
_PLENTY = 1e18


class Ceiling(NamedTuple):
    """No host that receives a guest may end with more than its limit."""

    amounts: Floats  # For each guest.
    limits: Floats  # For each host.


@dataclass(eq=False, slots=True)
class Piece:
    """A guest that may move."""

    row: int
    request: Request
    reach: Reach
    home: int
    at: int
    takes: Floats  # From each column of `Board.room`, at a destination.
    needs: Floats  # The same, but a class that it does not ask for may be overfull.
    frees: Floats  # At home.

    @property
    def moved(self) -> bool:
        return self.at != self.home


class Board:
    def __init__(
        self,
        census: Census,
        manager: FilterManager,
        index: ReachIndex,
        held_back: Callable[[Request], list[Refusal]],
        ceilings: Sequence[Ceiling] = (),
    ) -> None:
        """`held_back` says why a guest may not move at all."""
        self.census, self.manager, self.index = census, manager, index
        self.cluster, self.hosts = census.cluster, census.cluster.hosts
        self._held_back, self._ceilings = held_back, ceilings
        self.room = self._room_at_first()  # A row for each host.
        self.moved: dict[Piece, None] = {}  # In the order of choosing.
        self.arrivals: defaultdict[int, list[Piece]] = defaultdict(list)
        self.departures: defaultdict[int, list[Piece]] = defaultdict(list)
        self.work = 0  # Counts the steps of the search.
        self._pieces: dict[int, Piece | None] = {}
        self._journal: list[tuple[Piece, int]] = []

    def piece(self, row: int) -> Piece | None:
        """None if the guest can never move."""
        if row not in self._pieces:
            self._pieces[row] = self._new_piece(row)
        return self._pieces[row]

    def pieces_from(self, host: int) -> list[Piece]:
        """Those whose home it is, moved or not."""
        return [piece for row in self.census.rows_on(host).tolist() if (piece := self.piece(row))]

    def request_for(self, row: int) -> Request:
        return self.cluster.request(self.census.guests[row])

    def why_fixed(self, row: int) -> list[Refusal]:
        request = self.request_for(row)
        return self._held_back(request) or self.index.pins(request, self.index.reach(request))

    def held_on(self, host: int) -> Floats:
        """What its guests now take from each column of `room`."""
        state = self.hosts[host]
        loads = (
            min(ceiling.limits[host], _PLENTY) - self.room[host, column]
            for column, ceiling in enumerate(self._ceilings, FIRST_CEILING)
        )
        return np.array([*(state.used.get(c, 0) for c in CLASSES), len(state.guests), *loads])

    def touched(self) -> list[int]:
        """The hosts that give or take a guest, in order."""
        return sorted({host for piece in self.moved for host in (piece.home, piece.at)})

    def before_and_after(self, amounts: Floats) -> tuple[Floats, Floats]:
        """For each host, the sum of its guests' amounts without the moves, and with them."""
        before = self.census.per_host_once_landed(amounts)
        after = before.copy()
        for piece in self.moved:
            after[piece.home] -= amounts[piece.row]
            after[piece.at] += amounts[piece.row]
        return before, after

    def shift(self, piece: Piece, host: int) -> None:
        """Checks nothing. `undo` takes it back."""
        if host != piece.at:
            self._journal.append((piece, piece.at))
            self._shift(piece, host)

    def mark(self) -> int:
        return len(self._journal)

    def undo(self, mark: int) -> None:
        while len(self._journal) > mark:
            self._shift(*self._journal.pop())

    def changes_since(self, mark: int) -> list[tuple[Piece, int]]:
        """Each piece that was shifted, with the host that it left."""
        return self._journal[mark:]

    def forget_history(self) -> None:
        """Earlier marks are no longer valid."""
        self._journal.clear()

    def layout(self) -> dict[Piece, int]:
        return {piece: piece.at for piece in self.moved}

    def restore(self, layout: dict[Piece, int]) -> None:
        for piece in [piece for piece in self.moved if piece not in layout]:
            self.shift(piece, piece.home)
        for piece, host in layout.items():
            self.shift(piece, host)

    def candidates(self, piece: Piece) -> Indexes:
        """Hosts that include every one that would take it. Its home may be among them."""
        hosts = piece.reach.hosts
        for rule in piece.reach.changing:
            if (few := rule.only_hosts(piece.request)) is not None:
                named = sorted({host.index for host in few if hosts.mask[host.index]})
                return np.array(named, dtype=np.intp)
        return hosts.indexes

    def with_room(self, piece: Piece, hosts: Indexes) -> Indexes:
        self.work += 1
        fitting: Indexes = hosts[(self.room[hosts] >= piece.needs).all(axis=1)]
        return fitting

    def accepting(self, piece: Piece, hosts: Indexes, cost: Floats) -> Iterator[int]:
        """Those of the hosts that the chain confirms, cheapest first. The piece must be at home."""
        if not len(hosts):
            return
        best = int(hosts[cost.argmin()])  # It nearly always does, and then nothing is sorted.
        if self.confirms(piece, best):
            yield best
        for host in hosts[cost.argsort(kind="stable")][1:].tolist():
            if self.confirms(piece, host):
                yield host

    def confirms(self, piece: Piece, host: int) -> bool:
        """Whether the rules that moves can change let it arrive now."""
        self.work += 1
        return host != piece.home and not judge(
            piece.reach.changing, piece.request, self.hosts[host]
        )

    def is_sound(self, host: int) -> bool:
        """Whether every guest that has arrived there would be accepted among the rest."""
        arrivals = self.arrivals[host]
        if any((self.room[host] + piece.takes < piece.needs).any() for piece in arrivals):
            return False
        return not any(self.lasting_refusals(piece) for piece in arrivals)

    def lasting_refusals(self, piece: Piece, among: HostState | None = None) -> list[Refusal]:
        """By the rules that no order of arrival gets round."""
        rules = [rule for rule in piece.reach.changing if rule.monotone]
        host = (among or self.hosts[piece.at]).without([piece.request.instance.id])
        return judge(rules, piece.request, host)

    def recall(self, piece: Piece) -> None:
        """Send it home, and with it any guest that then no longer fits there."""
        waiting = [piece]
        while waiting:
            home = waiting[-1].home
            self.shift(waiting[-1], home)
            if self.is_sound(home):
                waiting.pop()
            else:
                waiting.append(self.arrivals[home][-1])

    def _shift(self, piece: Piece, host: int) -> None:
        self.work += 1
        if piece.moved:
            self.room[piece.at] += piece.takes
            self.arrivals[piece.at].remove(piece)
        else:
            self.room[piece.home] += piece.frees
            self.departures[piece.home].append(piece)
            self.moved[piece] = None
        if host != piece.home:
            self.room[host] -= piece.takes
            self.arrivals[host].append(piece)
        else:
            self.room[host] -= piece.frees
            self.departures[host].remove(piece)
            del self.moved[piece]
        piece.at = host
        self.cluster.move(piece.request.instance, self.hosts[host])

    def _new_piece(self, row: int) -> Piece | None:
        request = self.request_for(row)
        if self._held_back(request):
            return None
        reach = self.index.reach(request)
        if self.index.pins(request, reach):
            return None
        asked, held = request.demand.resources, request.source.held_by(request.demand)
        rest = [1.0, *(ceiling.amounts[row] for ceiling in self._ceilings)]
        takes, needs, frees = np.array(
            [
                [asked.get(name, 0) for name in CLASSES] + rest,
                [asked.get(name, -np.inf) for name in CLASSES] + rest,
                [held.get(name, 0) for name in CLASSES] + rest,
            ]
        )
        home = request.source.index
        return Piece(row, request, reach, home, home, takes, needs, frees)

    def _room_at_first(self) -> Floats:
        census, hosts = self.census, self.hosts
        stocks = {host.stock for host in hosts}
        capacity = {stock: [stock.capacity[name] for name in CLASSES] for stock in stocks}
        room = np.empty((len(hosts), FIRST_CEILING + len(self._ceilings)))
        room[:, : len(CLASSES)] = np.reshape([capacity[h.stock] for h in hosts], (-1, len(CLASSES)))
        for column, name in enumerate(CLASSES):
            room[:, column] -= census.per_host(_amounts(census, name))
        # Leaks, and pinned guests that hold VCPU, are rare enough to count one host at a time.
        pinned = census.column(lambda demand: demand.resources != demand.resources_unpinned)
        odd = np.flatnonzero(census.per_host(pinned)).tolist()
        for host in [hosts[index] for index in odd] + [h for h in hosts if h.unaccounted]:
            free = [host.stock.capacity[name] - host.used.get(name, 0) for name in CLASSES]
            room[host.index, : len(CLASSES)] = free
        room[:, len(CLASSES)] = guest_limits(self.manager) - [len(host.guests) for host in hosts]
        for column, ceiling in enumerate(self._ceilings, FIRST_CEILING):
            room[:, column] = np.minimum(ceiling.limits, _PLENTY) - census.per_host(ceiling.amounts)
        return room


def guest_limits(manager: FilterManager) -> Floats:
    """How many guests the filters let each host hold."""
    hosts = manager.cluster.hosts
    limits = np.full(len(hosts), _PLENTY)
    for rule in manager.filters:
        if hosts and rule.guest_limit(hosts[0]) is not None:
            limits = np.fmin(limits, np.array(list(map(rule.guest_limit, hosts)), float))
    return limits


def _amounts(census: Census, name: str) -> Floats:
    return census.column(lambda demand: demand.resources.get(name, 0))
