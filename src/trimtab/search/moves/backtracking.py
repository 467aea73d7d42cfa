"""Try every way to place a few guests, with at most one move by another guest."""

import numpy as np

from trimtab.search.moves.single import SingleMove
from trimtab.search.state import Assignment, Movable

_MOST_GUESTS = 60  # With more, no budget would get past the first few choices.
_PAIRS_FOR_A_STEP = 100  # Of a guest and a host, compared as arrays.


class Backtracking:
    """A depth-first search over destinations. It gives up when `state.work` reaches `last_step`."""

    def __init__(self, state: Assignment, single: SingleMove, last_step: int) -> None:
        self._state, self._destinations, self._last_step = state, single.tightest_first, last_step
        self._open = np.flatnonzero(state.open)
        self._own: set[Movable] = set()
        self._frees_room = False  # Whether one of them may take the room that another leaves.
        self._following: set[Movable] = set()  # Those whose verdict may depend on who went first.

    def solve(self, guests: list[Movable]) -> bool:
        """Leaves the moves in the state if it finds a way for all of the guests."""
        state, last_step = self._state, self._last_step
        if len(guests) > _MOST_GUESTS or not state.may_add_move(len(guests)):
            return False
        may_displace = state.constraints.may_displace and state.may_add_move(len(guests) + 1)
        minds_order = state.constraints.manager.minds_order
        self._own = set(guests)
        self._frees_room = bool(state.open[[guest.source for guest in guests]].any())
        self._following = {guest for guest in guests if minds_order(guest.request)}
        if any(self._is_hopeless(guest, may_displace) for guest in guests):
            return False
        self._last_step = (state.work + last_step) // 2 if may_displace else last_step
        if self._place(guests, spare_move=False):
            return True
        self._last_step = last_step
        return may_displace and (
            self._place(guests, spare_move=True) or self._move_a_partner(guests)
        )

    def _place(self, guests: list[Movable], *, spare_move: bool) -> bool:
        state = self._state
        if not guests:
            return True
        if state.work >= self._last_step:
            return False
        for guest in self._next(guests, spare_move):
            rest, mark = [other for other in guests if other is not guest], state.mark()
            direct = []
            for host in self._destinations(guest):
                direct.append(host)
                state.assign(guest, host)
                if self._place(rest, spare_move=spare_move):
                    return True
                state.undo(mark)
                if state.work >= self._last_step:
                    return False
            if spare_move and self._displace_for(guest, rest, set(direct)):
                return True
        return False

    def _next(self, guests: list[Movable], spare_move: bool) -> list[Movable]:
        """The guest with the fewest hosts left, or none at a dead end. Followers take turns."""
        state, hosts = self._state, self._open
        state.work += 1 + len(guests) * len(hosts) // _PAIRS_FOR_A_STEP
        needs, room = np.array([guest.required for guest in guests]), state.free[hosts]
        fits = (room >= needs[:, None]).all(axis=2)
        fits &= np.array([guest.feasible.hosts.mask[hosts] for guest in guests])
        counts = fits.sum(axis=1)
        frees_room = self._frees_room and state.open[[guest.source for guest in guests]].any()
        if not spare_move and not frees_room:
            usable = np.maximum(room[fits.any(axis=0)], 0).sum(axis=0)
            if not counts.all() or (np.maximum(needs, 0).sum(axis=0) > usable).any():
                return []
        ranked = [guests[at] for at in np.argsort(counts, kind="stable").tolist()]
        if frees_room:
            return ranked
        first = next((guest for guest in ranked if guest not in self._following), None)
        return [guest for guest in ranked if guest is first or guest in self._following]

    def _is_hopeless(self, guest: Movable, may_displace: bool) -> bool:
        """Even with the cloud to itself. Finding that out here saves trying all the others."""
        state, mark = self._state, self._state.mark()
        if guest in self._following or self._frees_room:
            return False
        found = self._place([guest], spare_move=may_displace)
        state.undo(mark)
        return not found

    def _displace_for(self, guest: Movable, rest: list[Movable], direct: set[int]) -> bool:
        state, mark = self._state, self._state.mark()
        for host in self._open[guest.feasible.hosts.mask[self._open]].tolist():
            if host in direct or host == guest.source:
                continue
            for other in state.movable_from(host):
                state.work += 1
                if other.moved or other in self._own:
                    continue
                if (state.free[host] + other.released < guest.required).any():
                    continue
                for elsewhere in self._destinations(other):
                    state.assign(other, elsewhere)
                    if not state.confirms(guest, host):
                        state.undo(mark)
                        break
                    state.assign(guest, host)
                    if self._place(rest, spare_move=False):
                        return True
                    state.undo(mark)
                    if state.work >= self._last_step:
                        return False
            if state.work >= self._last_step:
                return False
        return False

    def _move_a_partner(self, guests: list[Movable]) -> bool:
        """A guest that must join another may need that one to move first."""
        state, mark = self._state, self._state.mark()
        for guest in (guest for guest in guests if guest in self._following):
            group = guest.request.group
            tied = state.cluster.partners(guest.request.instance) | {
                *(group.members if group else ())
            }
            for host in sorted({each.index for each in state.cluster.hosts_of(list(tied))}):
                for other in state.movable_from(host):
                    if other.moved or other in self._own or other.request.instance.id not in tied:
                        continue
                    for elsewhere in self._destinations(other):
                        state.assign(other, elsewhere)
                        if self._place(guests, spare_move=False):
                            return True
                        state.undo(mark)
                        if state.work >= self._last_step:
                            return False
        return False
