"""Turn moves that are legal one after another into moves that run side by side."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from trimtab.filters.manager import FilterManager
from trimtab.model.host_state import HostState
from trimtab.model.plan import Limits, Move
from trimtab.model.request import Request
from trimtab.model.snapshot import Instance

SharedLimits = Callable[[Instance], Mapping[Any, int]]
"""For a guest, each set of guests that it is in, with the most of them that may move at once."""


class Relocation(NamedTuple):
    """A move that a strategy wants."""

    request: Request
    destination: HostState
    reason: str
    after: tuple[str, ...] = ()  # The ids of actions that must succeed first.


def schedule(
    manager: FilterManager,
    sequence: Sequence[Relocation],
    limits: Limits,
    most_at_once: int | None = None,
    shared: SharedLimits = lambda _: {},
) -> list[Move]:
    """Each move gets the parents that keep it legal, and the first step that the limits allow."""
    parents = _parents(manager, sequence)
    steps: list[int] = []
    leaving = defaultdict[HostState, _Slots](lambda: _Slots(limits.leaving))
    arriving = defaultdict[HostState, _Slots](lambda: _Slots(limits.arriving))
    anywhere = _Slots(most_at_once or len(sequence))
    of_sets: dict[Hashable, _Slots] = {}
    for relocation, own in zip(sequence, parents, strict=True):
        source, destination = leaving[relocation.request.source], arriving[relocation.destination]
        step = max(map(steps.__getitem__, own)) + 1 if own else 0
        limited = [source, destination, anywhere]
        for key, most in shared(relocation.request.instance).items():
            limited.append(of_sets.setdefault(key, _Slots(most)))
        step = max(step, *(slots.first_free for slots in limited))
        while any(step in slots.full for slots in limited):
            step += 1
        for slots in limited:
            slots.take(step)
        steps.append(step)
    order = sorted(range(len(sequence)), key=steps.__getitem__)
    numbers = [0] * len(order)
    for number, position in enumerate(order):
        numbers[position] = number
    ids, moves = [f"move-{number + 1}" for number in range(len(order))], []
    for at, relocation in enumerate(sequence):
        waits_for = relocation.after
        if parents[at]:
            waits_for = (*waits_for, *(ids[n] for n in sorted(numbers[p] for p in parents[at])))
        moves.append(_move(relocation, steps[at], ids[numbers[at]], waits_for))
    return [moves[at] for at in order]


class _Slots:
    """The steps in which a limit on moves at once is reached."""

    def __init__(self, most: int) -> None:
        self._most, self._taken = most, dict[int, int]()
        self.full: set[int] = set()
        self.first_free = 0  # Every step before this one is full.

    def take(self, step: int) -> None:
        taken = self._taken[step] = self._taken.get(step, 0) + 1
        if taken >= self._most:
            self.full.add(step)
            while self.first_free in self.full:
                self.first_free += 1


def _move(relocation: Relocation, step: int, ident: str, parents: tuple[str, ...]) -> Move:
    request = relocation.request
    return Move(
        instance=request.instance.id,
        source=request.source.name,
        destination=relocation.destination.name,
        migration_type=request.migration_type,
        step=step,
        id=ident,
        parents=tuple(dict.fromkeys(parents)),
        instance_name=request.instance.name,
        instance_state=request.instance.state,
        reason=relocation.reason,
    )


def _parents(manager: FilterManager, sequence: Sequence[Relocation]) -> list[set[int]]:
    last_of_guest: dict[str, int] = {}
    last_of_group: dict[Hashable, int] = {}
    left: defaultdict[HostState, list[int]] = defaultdict(list)
    came: defaultdict[HostState, list[int]] = defaultdict(list)
    exclusive: dict[HostState, int] = {}  # The last arrival that needed the host to itself.
    found = []
    for position, (request, destination, _, _) in enumerate(sequence):
        guest, source = request.instance, request.source
        # An arrival may need the room that departures free, or would add load to a hot host.
        own = set(left[destination])
        for host in (source, destination):
            if host in exclusive:
                own.add(exclusive[host])
        for ident in (guest.id, *manager.cluster.partners(guest)):
            if ident in last_of_guest:
                own.add(last_of_guest[ident])
        groups: list[Hashable] = [request.group.id] if request.group else []
        if manager.spread:
            groups += manager.spread.crossing(request, destination)
        for group in groups:
            if group in last_of_group:
                own.add(last_of_group[group])
            last_of_group[group] = position
        if request.migration_type == "cold":  # It is an I/O operation on its source.
            own.update(came[source])
        if manager.minds_order(request):
            own.update(came[destination])
            exclusive[destination] = position
        last_of_guest[guest.id] = position
        left[source].append(position)
        came[destination].append(position)
        found.append(own)
    return found
