"""Whether moves have made a host or a domain less safe, and which of them are to blame."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from trimtab.failover.restarts import Failover, Restart
from trimtab.model.snapshot import Instance

Arrival = TypeVar("Arrival")


def newly_stranded(after: Failover, before: Callable[[int], Restart], loss: int) -> list[Instance]:
    """The guests that could no longer restart after this loss of a host or a domain.

    It is empty unless the loss has more stranded guests than it had.
    """
    if not (stranded := after.stranded(loss)):
        return []
    known = {guest.id for guest in before(loss).stranded}
    return [g for g in stranded if g.id not in known] if len(stranded) > len(known) else []


def suspects(
    lost: Sequence[int],
    stranded: list[Instance],
    before: Restart,
    arrivals: Mapping[int, Sequence[Arrival]],
    guest_of: Callable[[Arrival], Instance],
) -> Sequence[Arrival]:
    """The moves that most likely stranded these guests of lost hosts. `arrivals` is by host.

    That is a move that brought one of the guests, or that took its place. Failing that, it is any
    move to those hosts, or to one on which their guests would have restarted.
    """
    ids, own = (
        {guest.id for guest in stranded},
        [move for at in lost for move in arrivals.get(at, ())],
    )
    places = dict.fromkeys(at for guest, at in before.placed if guest.id in ids)
    return (
        [move for move in own if guest_of(move).id in ids]
        or [move for at in places for move in arrivals.get(at, ())]
        or own
        or [
            move
            for at in dict.fromkeys(at for _, at in before.placed)
            for move in arrivals.get(at, ())
        ]
    )
