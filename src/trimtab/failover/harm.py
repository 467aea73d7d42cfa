"""Whether moves have made a host less safe, and which of them are to blame."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from trimtab.failover.restarts import Failover, Restart
from trimtab.model.snapshot import Instance

Arrival = TypeVar("Arrival")


def newly_stranded(after: Failover, before: Callable[[int], Restart], host: int) -> list[Instance]:
    """The guests that could no longer restart if the host failed.

    It is empty unless the host has more stranded guests than it had.
    """
    if not (stranded := after.stranded(host)):
        return []
    known = {guest.id for guest in before(host).stranded}
    return [g for g in stranded if g.id not in known] if len(stranded) > len(known) else []


def suspects(
    host: int,
    stranded: list[Instance],
    before: Restart,
    arrivals: Mapping[int, Sequence[Arrival]],
    guest_of: Callable[[Arrival], Instance],
) -> Sequence[Arrival]:
    """The moves that most likely stranded these guests of a host. `arrivals` has them by host.

    That is a move that brought one of the guests, or that took its place. Failing that, it is any
    move to the host, or to one on which its guests would have restarted.
    """
    ids, own = {guest.id for guest in stranded}, arrivals.get(host, ())
    places = [at for guest, at in before.placed if guest.id in ids]
    return (
        [move for move in own if guest_of(move).id in ids]
        or [move for at in places for move in arrivals.get(at, ())]
        or own
        or [move for _, at in before.placed for move in arrivals.get(at, ())]
    )
