"""Move one guest straight to a host that takes it."""

from collections.abc import Callable, Collection, Iterator

import numpy as np

from trimtab.filters.feasible_hosts import HostSet, Indexes, Mask
from trimtab.load.guest_table import Floats
from trimtab.search.objective import TOLERANCE, Goal, Objective
from trimtab.search.state import Assignment, Movable

# In a very large cloud, looking at a shortlist first keeps the cost of a move the same.
_MANY_HOSTS, _SHORTLIST, _USES_OF_A_SHORTLIST = 2048, 256, 48
_MANY_MOVES = 500  # After these, a goal for groups uses the shortlist in a smaller cloud too.

Keys = list[Floats | Mask]


class SingleMove:
    """Ranks a guest's destinations by the objective, or by how tightly it fits there."""

    def __init__(self, state: Assignment, objective: Objective) -> None:
        self._state, self._objective = state, objective
        self._shortlists: dict[HostSet, tuple[Indexes, int]] = {}
        self._scarce = objective.goal.scarce_columns()
        self.tie_break: Callable[[Movable, Indexes], Floats] | None = None
        """A packing rule for hosts that the objective finds equal. Lower is better."""

    def send(self, guest: Movable, goal: Goal | None = None, avoid: Collection[int] = ()) -> bool:
        """Move it to the best of `destinations`. It stays where it is if there is none."""
        return self._send(guest, lambda: next(self.destinations(guest, goal, avoid), None))

    def send_tightly(
        self, guest: Movable, goal: Goal | None = None, avoid: Collection[int] = ()
    ) -> bool:
        """Move it where it leaves least room (best fit). That keeps large gaps for others."""
        return self._send(guest, lambda: next(self.tightest_first(guest, goal, avoid), None))

    def destinations(
        self, guest: Movable, goal: Goal | None = None, avoid: Collection[int] = ()
    ) -> Iterator[int]:
        """The hosts that would take the guest now, the best first. It must be on its source.

        With a goal, only those on which the move helps that goal.
        """
        wanted = None if avoid else self._gain_wanted_of_a_shortlist(guest, goal)
        if wanted is not None:
            shortlist = self._shortlist(guest)
            shortlist = shortlist[self._state.open[shortlist] & (shortlist != guest.source)]
            hosts, gains = self._useful(guest, goal, shortlist)
            if gains is not None:
                hosts, gains = hosts[gains >= wanted], gains[gains >= wanted]
            if (host := next(self._best_first(guest, goal, hosts, gains), None)) is not None:
                yield host
        hosts, gains = self._useful(guest, goal, self._candidates(guest, avoid))
        yield from self._best_first(guest, goal, hosts, gains)

    def tightest_first(
        self, guest: Movable, goal: Goal | None = None, avoid: Collection[int] = ()
    ) -> Iterator[int]:
        """`destinations` in the order of best fit. No preference is worked out."""
        state = self._state
        hosts, _ = self._useful(guest, goal, self._candidates(guest, avoid))
        if not len(hosts):
            return iter(())
        gaps, room = np.zeros(len(hosts)), self._objective.goal.spare_room()
        for column in self._scarce:
            gaps += room[:, column][hosts] / state.dimensions.scale[column]
        return self._confirmed(guest, hosts, [gaps])

    def ranked(self, guest: Movable, hosts: Indexes) -> Indexes:
        """Those of the hosts that have room, the best first. The chain is not asked."""
        hosts = self._state.with_room(guest, hosts)
        return _sorted(hosts, self._keys(guest, hosts))

    def _send(self, guest: Movable, choose: Callable[[], int | None]) -> bool:
        state, mark = self._state, self._state.mark()
        state.assign(guest, guest.source)
        if not state.may_add_move() or (host := choose()) is None:
            state.undo(mark)
            return False
        state.assign(guest, host)
        return True

    def _candidates(self, guest: Movable, avoid: Collection[int]) -> Indexes:
        hosts = self._state.candidates(guest)
        for host in avoid:
            hosts = hosts[hosts != host]
        return hosts

    def _useful(
        self, guest: Movable, goal: Goal | None, hosts: Indexes
    ) -> tuple[Indexes, Floats | None]:
        hosts = self._state.with_room(guest, hosts)
        if goal is None or not len(hosts) or (gains := goal.gains(guest, hosts)) is None:
            return hosts, None
        return hosts[gains > 0], gains[gains > 0]

    def _best_first(
        self, guest: Movable, goal: Goal | None, hosts: Indexes, gains: Floats | None
    ) -> Iterator[int]:
        if len(hosts) < 2:
            return (host for host in hosts.tolist() if self._state.confirms(guest, host))
        keys = self._keys(guest, hosts)
        if goal and gains is not None:
            first = -np.minimum(gains, goal.slack * gains.max())
            keys = [first, *keys, -gains]
        return self._confirmed(guest, hosts, keys)

    def _keys(self, guest: Movable, hosts: Indexes) -> Keys:
        keys = self._objective.ranking(guest, hosts)
        return [*keys, self.tie_break(guest, hosts)] if self.tie_break else keys

    def _confirmed(self, guest: Movable, hosts: Indexes, keys: Keys) -> Iterator[int]:
        """The chain nearly always confirms the best host, and then nothing is sorted."""
        state, best = self._state, hosts.item(_first(keys))
        if state.confirms(guest, best):
            yield best
        for host in _sorted(hosts, keys).tolist():
            if host != best and state.confirms(guest, host):
                yield host

    def _gain_wanted_of_a_shortlist(self, guest: Movable, goal: Goal | None) -> float | None:
        """What a host of the shortlist must gain to be taken. None if there is no shortlist."""
        hosts = guest.feasible.hosts.indexes
        if self.tie_break or guest.order_sensitive or len(hosts) <= 2 * _SHORTLIST:
            return None
        if goal and goal.ranks_destinations:
            if goal.is_specific_to(guest) and len(self._state.moved) > _MANY_MOVES:
                return -float(goal.delta(guest, hosts).min()) - 2 * TOLERANCE
            return None
        return (
            0.0 if len(hosts) > _MANY_HOSTS and not self._objective.is_specific_to(guest) else None
        )

    def _shortlist(self, guest: Movable) -> Indexes:
        """The hosts that were best for a recent guest with the same choice of hosts."""
        allowed = guest.feasible.hosts
        shortlist, uses = self._shortlists.get(allowed, (allowed.indexes, 0))
        if not uses:
            hosts = self._state.with_room(guest, allowed.indexes[self._state.open[allowed.indexes]])
            shortlist = _sorted(hosts, self._keys(guest, hosts))[:_SHORTLIST]
            uses = _USES_OF_A_SHORTLIST
        self._shortlists[allowed] = shortlist, uses - 1
        return shortlist


def _first(keys: Keys) -> int:
    """The position that sorts first. A key is read only where all the keys before it tie."""
    if len(keys) < 2:
        return int(keys[0].argmin()) if keys else 0
    tied = np.flatnonzero(keys[0] == keys[0].min())
    for key in keys[1:]:
        if len(tied) == 1:
            break
        values = key[tied]
        tied = tied[values == values.min()]
    return tied.item(0)


def _sorted(hosts: Indexes, keys: Keys) -> Indexes:
    return hosts[np.lexsort(keys[::-1])] if keys else hosts
