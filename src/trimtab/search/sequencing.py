"""Find an order in which the chosen moves are legal one after another."""

from collections import defaultdict, deque
from collections.abc import Collection, Container, Iterable
from itertools import islice
from typing import NamedTuple

from trimtab.filters.manager import judge
from trimtab.model.request import Request
from trimtab.search.parking import ParkingFinder
from trimtab.search.state import Assignment, Movable

_MANY_MOVES, _FIRST_CHOSEN = 300, 16


class Step(NamedTuple):
    """One migration. A guest that parks on a third host has two."""

    guest: Movable
    request: Request  # Its source is the host that this step leaves.
    destination: int

    @property
    def parks(self) -> bool:
        return self.destination != self.guest.host

    @property
    def leaves_parking(self) -> bool:
        return self.request.source.index != self.guest.source


class Order(NamedTuple):
    """The steps that can be made, and the guests for which no turn was found."""

    steps: list[Step]
    stuck: list[Movable]


def find_order(state: Assignment, only: Collection[Movable] | None = None) -> Order:
    """Guests leave a host before others arrive there, except to start a swap.

    With `only`, all other moves count as made. The state is left unchanged.
    """
    guests = list(state.moved if only is None else only)
    dependent = _dependent(state, guests)
    order = _Walk(state, dependent).run()
    if order.stuck and _is_legal_as_chosen(state, dependent):
        order = Order([Step(guest, guest.request, guest.host) for guest in dependent], [])
    # The other moves are legal at any time, so they keep their place in the order of choosing.
    position = {guest: number for number, guest in enumerate(guests)}
    skipped, steps = set(dependent), []
    others = deque(guest for guest in guests if guest not in skipped)
    for step in order.steps:
        while others and position[others[0]] < position[step.guest]:
            guest = others.popleft()
            steps.append(Step(guest, guest.request, guest.host))
        steps.append(step)
    return Order(steps + [Step(guest, guest.request, guest.host) for guest in others], order.stuck)


def _dependent(state: Assignment, guests: list[Movable]) -> list[Movable]:
    """The moves that may have to wait for another, or that another may have to wait for."""
    busy = {guest.source for guest in guests} & {guest.host for guest in guests}
    busy.update(guest.host for guest in guests if guest.order_sensitive)
    return [guest for guest in guests if guest.source in busy or guest.host in busy]


def _is_legal_as_chosen(state: Assignment, guests: list[Movable]) -> bool:
    legal, pending = True, set(guests)
    for guest in guests:
        state.cluster.move(guest.request.instance, state.hosts[guest.source])
    for guest in guests:
        leaving = (other for other in state.departures[guest.host] if other in pending)
        legal = legal and state.confirms(guest, guest.host)
        legal = legal and _is_within_leeway(state, guest, leaving, pending)
        state.cluster.move(guest.request.instance, state.hosts[guest.host])
        pending.remove(guest)
    return legal


def _is_within_leeway(
    state: Assignment, guest: Movable, leaving: Iterable[Movable], pending: Container[Movable]
) -> bool:
    """Whether the limits let the guest arrive before these others have left its destination."""
    host, leeway = guest.host, state.dimensions.leeway
    if not (leeway and (still_there := [other.demand for other in leaving])):
        return True
    not_yet_there = (other.demand for other in state.arrivals[host] if other in pending)
    free = state.free[host] - sum(still_there) + sum(not_yet_there)
    return all(free[c] + more[host] >= guest.required[c] for c, more in leeway.items())


class _Walk:
    """Makes the moves in the cluster one at a time, starting with every guest on its source."""

    def __init__(self, state: Assignment, guests: list[Movable]) -> None:
        self._state = state
        self._steps: list[Step] = []
        self._pending = {guest: guest.request for guest in guests}
        self._leaving: defaultdict[int, list[Movable]] = defaultdict(list)
        for guest in guests:
            state.cluster.move(guest.request.instance, state.hosts[guest.source])
            self._leaving[guest.source].append(guest)
        self._ready = deque(guest for guest in guests if not self._leaving[guest.host])
        self._parked = 0

    def run(self) -> Order:
        state = self._state
        while self._pending and (self._advance() or self._park()):
            pass
        for guest in self._pending:
            state.cluster.move(guest.request.instance, state.hosts[guest.host])
        return Order(self._steps, list(self._pending))

    def _advance(self) -> bool:
        while self._ready:
            if self._finish(self._ready.popleft()):
                return True
        if not self._pending:
            return False
        # Looking for a cycle at every step of a long plan would take quadratic time.
        is_long = len(self._pending) > _MANY_MOVES
        if is_long and any(map(self._finish, list(islice(self._pending, _FIRST_CHOSEN)))):
            return True
        return any(map(self._finish, self._cycle())) or any(map(self._finish, list(self._pending)))

    def _finish(self, guest: Movable) -> bool:
        """Move the guest to its destination, if the chain and the limits accept that now."""
        state, request = self._state, self._pending.get(guest)
        if request is None:
            return False
        state.work += 1
        rules = guest.feasible.dynamic_filters
        if request is not guest.request:
            rules = state.constraints.feasibility.feasible_hosts(request).dynamic_filters
        if judge(rules, request, state.hosts[guest.host]):
            return False
        if not _is_within_leeway(state, guest, self._leaving[guest.host], self._pending):
            return False
        self._step(guest, guest.host)
        del self._pending[guest]
        return True

    def _park(self) -> bool:
        state = self._state
        if not (state.constraints.parking and state.may_add_move(self._parked + 1)):
            return False
        if (found := ParkingFinder(state, self._pending).best()) is None:
            return False
        guest, host = found
        self._step(guest, host)
        self._pending[guest] = state.cluster.request(
            guest.request.instance, guest.request.migration_type
        )
        self._leaving[host].append(guest)
        self._parked += 1
        return True

    def _step(self, guest: Movable, host: int) -> None:
        state, request = self._state, self._pending[guest]
        state.cluster.move(request.instance, state.hosts[host])
        self._steps.append(Step(guest, request, host))
        left = request.source.index
        self._leaving[left].remove(guest)
        if not self._leaving[left]:
            self._ready.extend(state.arrivals[left])

    def _cycle(self) -> list[Movable]:
        """Moves that each wait for the next. The one that loads its destination least is first."""
        path: dict[Movable, int] = {}
        guest = next(iter(self._pending))
        while guest not in path:
            path[guest] = len(path)
            if not (ahead := self._leaving[guest.host]):
                return []
            guest = ahead[0]
        return sorted(list(path)[path[guest] :], key=lambda each: each.demand[::-1].tolist())
