"""Move several guests that must all go: a list, a whole host, or a group to one host."""

from collections.abc import Callable, Sequence

import numpy as np

from trimtab.search.budget import Budget
from trimtab.search.dimensions import GUESTS
from trimtab.search.moves.backtracking import Backtracking
from trimtab.search.moves.ejection_chain import EjectionChain
from trimtab.search.moves.making_room import RoomMaker
from trimtab.search.moves.single import SingleMove
from trimtab.search.objective import TOLERANCE, Gathering, Objective, Score
from trimtab.search.state import Assignment, Movable

STEP_LIMIT = 30_000  # Steps of work for each of the slow attempts.
_MANY_STUCK = 4
_LEAST_BACKTRACKING = 1_500  # Steps. That is enough to try every way in a small cloud.
_STEPS_PAST_THE_TIME = 3_000  # So that even a very short time limit lets a few hosts be emptied.


class Placement:
    """Places the hardest guests first, and makes room where it must."""

    def __init__(
        self,
        state: Assignment,
        objective: Objective,
        single: SingleMove,
        chain: EjectionChain,
        budget: Budget,
    ) -> None:
        self._state, self._cost, self._budget = state, objective.cost, budget
        self._single, self._chain = single, chain
        self.packed: set[Movable] = set()  # Guests that were placed with no regard to preferences.
        self.cut_short = False
        self._overtime_from: int | None = None

    def place(self, guests: Sequence[Movable], step_limit: int = STEP_LIMIT) -> list[Movable]:
        """Move as many of the guests as possible. Returns those that stay on their source."""
        state = self._state
        for guest in guests:
            state.assign(guest, guest.source)
        start, ordered = state.mark(), self._hardest_first(guests)
        stuck = self._each(ordered, self._single.send)
        if not (hopeful := [guest for guest in stuck if self._has_hope(guest)]):
            return stuck
        hopeless = set(stuck) - set(hopeful)
        ordered = [*dict.fromkeys(g for g in (*hopeful, *ordered) if g not in hopeless)]
        best, best_score = state.layout(), self._score(guests)
        ideal = Score(len(hopeless), best_score.cost + self._cost_of(hopeful))
        self._chain.required = set(ordered)
        for attempt in (self._pack_tightly, self._pack_with_chains, self._backtrack):
            if self._out_of_time() or not ideal.beats(best_score):
                break
            if not step_limit and attempt != self._pack_with_chains:
                continue
            state.undo(start)
            if attempt == self._backtrack:
                # It places all or none, which is the less likely the more guests are still stuck.
                left = max(1, int(best_score.undone) - len(hopeless))
                step_limit = max(step_limit // (2 * left**2), min(step_limit, _LEAST_BACKTRACKING))
            attempt(ordered, step_limit)
            if (score := self._score(guests)).beats(best_score):
                best, best_score = state.layout(), score
                self.packed.update(ordered)
        self._chain.required = set()
        state.undo(start)
        state.restore(best)
        return [guest for guest in guests if not guest.moved]

    def place_all(self, guests: Sequence[Movable], step_limit: int = STEP_LIMIT // 10) -> bool:
        """Move every guest, wherever it is now, or none. It gives up sooner than `place`."""
        state, start = self._state, self._state.mark()
        if not state.may_add_move(sum(not guest.moved for guest in guests)):
            return False
        for guest in guests:
            state.assign(guest, guest.source)
        last_step, waiting = state.work + step_limit, []

        def by_chain(guest: Movable) -> bool:
            steps_left = last_step - state.work
            if 3 * steps_left > 2 * step_limit:  # Later guests need steps too.
                return self._chain.cheapest(guest)
            return steps_left > 0 and self._chain.first_found(guest)

        for guest in self._hardest_first(guests):
            if self._single.send(guest) or by_chain(guest):
                continue
            waiting.append(guest)
            if not guest.order_sensitive:
                break
        else:
            if not self._each(waiting, self._single.send):
                return True
        state.undo(start)
        return False

    def empty_host(self, host: int, step_limit: int, *, thorough: bool = False) -> bool:
        """Close the host and move all its guests, or change nothing. They must all be movable."""
        state, mark = self._state, self._state.mark()
        guests = [guest for guest in state.movable_from(host) if not guest.moved]
        guests += state.arrivals[host]
        was_open, state.open[host] = state.open[host], False
        if self._has_room_for(guests):
            if self.place_all(guests, step_limit):
                return True
            if thorough and not self.place(guests):
                return True
        state.undo(mark)
        state.open[host] = was_open
        return False

    def gather(self, gathering: Gathering) -> bool:
        """Move all the guests to the one host, or none."""
        state, (guests, host) = self._state, gathering
        wanted = np.sum([guest.demand for guest in guests], axis=0)
        if (wanted > state.dimensions.capacity[host]).any():
            return False
        feasible_sets = [guest.feasible for guest in guests]
        state.confine(guests, np.arange(len(state.hosts)) == host)
        if self.place_all(guests):
            return True
        for guest, feasible in zip(guests, feasible_sets, strict=True):
            guest.feasible = feasible
        return False

    def _hardest_first(self, guests: Sequence[Movable]) -> list[Movable]:
        """By the share that each would take of all the room that is open to it."""
        if len(guests) < 2:
            return list(guests)
        state, totals = self._state, {}
        for hosts in dict.fromkeys(guest.feasible.hosts for guest in guests):
            free = state.free[hosts.indexes[state.open[hosts.indexes]]]
            totals[hosts] = np.maximum(np.maximum(free, 0).sum(axis=0), 1e-9)
        shares = np.array([guest.demand / totals[guest.feasible.hosts] for guest in guests])
        shares[:, state.dimensions.column[GUESTS]] = 0  # Every guest counts as one.
        ungrouped = [guest.request.group is None for guest in guests]
        return [guests[at] for at in np.lexsort((ungrouped, -shares.max(axis=1))).tolist()]

    def _has_room_for(self, guests: list[Movable]) -> bool:
        """In sum, on the open hosts that any of them may go to."""
        if not guests:
            return True
        state = self._state
        usable = state.open.copy()
        if not state.constraints.may_displace:
            usable &= np.logical_or.reduce(
                [each.mask for each in {g.feasible.hosts for g in guests}]
            )
            usable &= (state.free >= np.min([guest.required for guest in guests], axis=0)).all(1)
        wanted = np.sum([guest.demand for guest in guests], axis=0)
        return bool((np.maximum(state.free[usable], 0).sum(axis=0) >= wanted).all())

    def _has_hope(self, guest: Movable) -> bool:
        hosts = guest.feasible.hosts.indexes
        return bool((self._state.open[hosts] & (hosts != guest.source)).any())

    def _cost_of(self, guests: list[Movable]) -> float:
        return float(self._cost.amounts[[guest.row for guest in guests]].sum())

    def _score(self, guests: Sequence[Movable]) -> Score:
        return Score(sum(not guest.moved for guest in guests), self._cost.value())

    def _each(
        self,
        guests: list[Movable],
        attempt: Callable[[Movable], bool],
        maker: RoomMaker | None = None,
    ) -> list[Movable]:
        """Try them round and round, since one guest's move may open the way for another's."""
        while True:
            if maker:
                maker.forget_failures()
            for guest in guests:
                if not (guest.moved or self._out_of_time()):
                    attempt(guest)
            left = [guest for guest in guests if not guest.moved]
            if len(left) in (0, len(guests)):
                return left
            guests = left

    def _out_of_time(self) -> bool:
        if self._overtime_from is None and self._budget.expired(0.7):
            self._overtime_from = self._state.work
        if self._overtime_from is not None:
            self.cut_short |= self._state.work > self._overtime_from + _STEPS_PAST_THE_TIME
        return self.cut_short

    def _pack_tightly(self, guests: list[Movable], _step_limit: int) -> None:
        for batch in self._by_prospect(guests):
            self._each(batch, self._single.send_tightly)

    def _pack_with_chains(self, guests: list[Movable], step_limit: int) -> None:
        """Short chains for all the guests come first, and then longer ones for the rest."""
        maker, send = RoomMaker(self._state, self._chain, step_limit), self._single.send_tightly
        for batch in self._by_prospect(guests):
            self._each(batch, lambda g: send(g) or maker.by_short_chain(g), maker)
        if step_limit and (left := [guest for guest in guests if not guest.moved]):
            # The more guests are stuck, the likelier it is that there is no room for them at all.
            maker = RoomMaker(self._state, self._chain, step_limit // min(len(left), _MANY_STUCK))
            for batch in self._by_prospect(left):
                self._each(batch, lambda g: send(g) or maker.by_any_chain(g), maker)

    def _by_prospect(self, guests: list[Movable]) -> list[list[Movable]]:
        """The most guests for which there is room in sum, hardest first; then the rest."""
        state = self._state
        if not guests or state.open[[guest.source for guest in guests]].any():
            return [self._hardest_first(guests)]
        room = np.maximum(np.maximum(state.free[state.open], 0).sum(axis=0), 1e-9)
        shares = np.maximum([guest.required for guest in guests], 0) / room
        order = np.argsort(shares[:, shares.sum(axis=0).argmax()], kind="stable")
        count = int((shares[order].cumsum(axis=0) <= 1 + TOLERANCE).all(axis=1).sum())
        fitting = [guests[at] for at in sorted(order[:count].tolist())]
        return [self._hardest_first(fitting), [guests[at] for at in order[count:].tolist()]]

    def _backtrack(self, guests: list[Movable], step_limit: int) -> None:
        state, mark = self._state, self._state.mark()
        if Backtracking(state, self._single, state.work + step_limit).solve(guests):
            self.packed.update(state.changes_since(mark))
