"""Turn moves that are legal one after another into moves that run side by side."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from trimtab.filters.manager import FilterManager
from trimtab.model.host_state import HostState
from trimtab.model.plan import Limits, Move
from trimtab.model.request import Request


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
) -> list[Move]:
    """Each move gets the parents that keep it legal, and the first step that the limits allow."""
    parents = _parents(manager, sequence)
    steps: list[int] = []
    busy: Counter[tuple[str, str, int]] = Counter()
    first_free: Counter[tuple[str, str]] = Counter()  # Every step before this one is full.
    for relocation, own in zip(sequence, parents, strict=True):
        places = {
            ("leaving", relocation.request.source.name): limits.leaving,
            ("arriving", relocation.destination.name): limits.arriving,
            ("anywhere", ""): most_at_once or len(sequence),
        }
        step = max([steps[parent] + 1 for parent in own] + [first_free[place] for place in places])
        while any(busy[*place, step] >= most for place, most in places.items()):
            step += 1
        for place, most in places.items():
            busy[*place, step] += 1
            while busy[*place, first_free[place]] >= most:
                first_free[place] += 1
        steps.append(step)
    order = sorted(range(len(sequence)), key=steps.__getitem__)
    numbers = {position: number for number, position in enumerate(order, 1)}
    return [
        _move(sequence[at], steps[at], numbers[at], sorted(numbers[one] for one in parents[at]))
        for at in order
    ]


def _move(relocation: Relocation, step: int, number: int, parents: list[int]) -> Move:
    request = relocation.request
    return Move(
        instance=request.instance.id,
        source=request.source.name,
        destination=relocation.destination.name,
        migration_type=request.migration_type,
        step=step,
        id=f"move-{number}",
        parents=tuple(dict.fromkeys([*relocation.after, *(f"move-{one}" for one in parents)])),
        instance_name=request.instance.name,
        instance_state=request.instance.state,
        reason=relocation.reason,
    )


def _parents(manager: FilterManager, sequence: Sequence[Relocation]) -> list[set[int]]:
    last_of_guest: dict[str, int] = {}
    last_of_group: dict[str, int] = {}
    left: defaultdict[HostState, list[int]] = defaultdict(list)
    came: defaultdict[HostState, list[int]] = defaultdict(list)
    exclusive: dict[HostState, int] = {}  # The last arrival that needed the host to itself.
    found = []
    for position, (request, destination, *_) in enumerate(sequence):
        guest, source = request.instance, request.source
        # An arrival may need the room that departures free, or would heat a host that is hot.
        own = set(left[destination])
        own.update(exclusive[host] for host in (source, destination) if host in exclusive)
        related = (guest.id, *manager.cluster.partners(guest))
        own.update(last_of_guest[ident] for ident in related if ident in last_of_guest)
        if request.group:
            if request.group.id in last_of_group:
                own.add(last_of_group[request.group.id])
            last_of_group[request.group.id] = position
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
