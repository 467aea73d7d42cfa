"""Free hosts: choose the ones to keep, and pack the guests of all the others onto them.

A closed host has lost every guest and gained none, so it can always be opened again by sending
its guests back. That is the way out whenever a guest finds no place.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from trimtab.filters.feasible_hosts import HostSet, Indexes, Mask
from trimtab.load.guest_table import Floats
from trimtab.search.context import Search
from trimtab.search.goals.hosts_in_use import HostsInUse
from trimtab.search.state import Movable

_HOST_SETS_WEIGHED = 400  # The rarer ones get their hosts when a guest finds no room.
_SHARE_OF_A_RANKING = 8  # One ranking of hosts serves until one in so many has had a guest.
_WASTED_WORK = 40_000  # Steps that may go into each kind of attempt that fails.
_WORK_FOR_ONE_HOST = 1_500
# Of a time limit. Failover must be checked afterwards, and such a plan takes long to write.
# A packing that is cut short may free nothing, so some time is kept for emptying hosts one by one.
_SHARE_FOR_READING, _SHARE_FOR_PACKING, _SHARE_FOR_EMPTYING = 0.4, 0.65, 0.9


class BinPacking:
    """Packs guests in decreasing size, each where the free room has most nearly its own shape."""

    def __init__(self, search: Search, goal: HostsInUse) -> None:
        self._search, self._goal, self._state = search, goal, search.state
        state = search.state
        self.free_at_first = state.free.copy()
        demands, self._required = state.dimensions.of_every_guest()
        self._own: dict[int, list[Movable]] = {}  # For each host that could be emptied.
        for host in np.flatnonzero(goal.usable).tolist():
            if not self._out_of_time(_SHARE_FOR_READING) and goal.can_empty(host):
                self._own[host] = state.movable_from(host)
        self._guests = [guest for guests in self._own.values() for guest in guests]
        columns = state.free.shape[1]
        self._demands = demands[[guest.row for guest in self._guests]]
        self._sources = np.array([guest.source for guest in self._guests], dtype=np.intp)
        self._worth = np.zeros(len(state.hosts))  # Of keeping each host.
        self._weights = np.ones(columns)
        self._wasted = 0
        search.single.tie_break = self._misfit

    def choose(self, move_weight: float) -> None:
        """Start again, and open only as many hosts as the sums of room call for.

        `move_weight` favours keeping hosts that cost much to empty. At 0, capacity decides.
        """
        state, goal = self._state, self._goal
        state.restore({})
        state.clear_undo_log()
        state.open[:] = goal.usable
        state.open[list(self._own)] = False
        if not self._guests:
            return
        usual = np.maximum(self._demands.mean(axis=0), 1e-9)
        whole = np.maximum(self.free_at_first, 0) + self._sums(np.ones(len(self._guests), bool))
        costs = self._search.objective.cost.tie_broken
        to_empty = state.table.per_host(costs / costs.mean())
        self._worth = (whole / usual).min(axis=1) + (move_weight + 1e-4) * to_empty
        # Where the count of guests binds, hosts of several sizes hold as many. Take the roomier.
        self._worth += 0.05 * np.minimum(whole / usual, 4 * self._worth[:, None]).mean(axis=1)
        numbers: dict[HostSet, int] = {}
        kinds = np.array([numbers.setdefault(g.feasible.hosts, len(numbers)) for g in self._guests])
        common = np.argsort(-np.bincount(kinds), kind="stable")[:_HOST_SETS_WEIGHED].tolist()
        sets = list(numbers)
        packed = np.packbits([hosts.mask for hosts in sets], axis=1)
        for number in sorted(common, key=lambda number: len(sets[number].indexes)):
            within = ~(packed & ~packed[number]).any(axis=1)
            self._open_enough(sets[number], within[kinds])
        closed = np.flatnonzero(goal.closed)
        closed = closed[np.argsort(goal.guests_at_first[closed], kind="stable")]
        state.open[closed[goal.guests_at_first[closed].cumsum() > state.constraints.max_moves]] = 1

    def pack(self) -> None:
        """Empty each closed host or open it, and then try to close some more."""
        state = self._state
        displaced = [guest for guest in self._guests if not state.open[guest.source]]
        self._weigh_columns()
        self._wasted, placed_last = 0, []
        for batch in self._batches(displaced):
            for guest in self._place_batch(batch):
                if guest.order_sensitive and state.constraints.manager.minds_order(guest.request):
                    placed_last.append(guest)
                else:
                    self._place_or_reopen(guest)
            state.clear_undo_log()
        for guest in placed_last:
            self._place_or_reopen(guest)
        self._wasted = 0
        for host in sorted(self._own, key=self._worth.__getitem__):
            if state.open[host] and self._wasted < _WASTED_WORK:
                if self._out_of_time(_SHARE_FOR_EMPTYING):
                    break
                began = state.work
                if not self._search.placement.empty_host(host, _WORK_FOR_ONE_HOST):
                    self._wasted += state.work - began
                state.clear_undo_log()

    def best_of(self, hosts: Mask) -> int | None:
        """The closed one among them that is most worth keeping."""
        found = np.flatnonzero(hosts & self._goal.closed)
        return int(found[self._worth[found].argmax()]) if len(found) else None

    def _sums(self, which: Mask) -> Floats:
        """For each host, what these of its guests use."""
        sources, hosts = self._sources[which], len(self._worth)
        return np.column_stack([np.bincount(sources, x, hosts) for x in self._demands[which].T])

    def _open_enough(self, hosts: HostSet, confined: Mask) -> None:
        """Until these hosts have room, in sum, for the guests that can go nowhere else."""
        state, closed = self._state, self._goal.closed
        own, free = self._sums(confined), np.maximum(self.free_at_first, 0)
        lacking = own[closed].sum(axis=0) - free[hosts.mask & state.open].sum(axis=0)
        if (lacking <= 0).all():
            return
        ranked = np.flatnonzero(hosts.mask & closed)
        ranked = ranked[np.argsort(-self._worth[ranked], kind="stable")]
        short = ((free[ranked] + own[ranked]).cumsum(axis=0) < lacking).any(axis=1)
        state.open[ranked[: short.sum() + 1]] = True

    def _weigh_columns(self) -> None:
        """A resource counts as much as it is scarce."""
        state = self._state
        free = np.maximum(np.maximum(state.free[state.open], 0).sum(axis=0), 1e-9)
        wanted = self._demands[~state.open[self._sources]].sum(axis=0)
        self._weights = (np.minimum(wanted / free, 1) + 0.01) ** 2 / free

    def _misfit(self, guest: Movable, hosts: Indexes) -> Floats:
        """Least where the room has the guest's own shape, so that no resource runs out alone."""
        free = np.maximum(self._state.free.T.take(hosts, axis=1), 0) * self._weights[:, None]
        misfit: Floats = -((guest.demand * self._weights) @ free)
        misfit /= np.sqrt(np.einsum("ij,ij->j", free, free)) + 1e-300
        # Filling a host that is empty now would only trade it for another.
        misfit += (self._goal.guests_at_first[hosts] == 0) * np.abs(misfit).max(initial=0)
        return misfit

    def _batches(self, guests: list[Movable]) -> Iterator[list[Movable]]:
        """Guests that are alike: those with few hosts first, and then the large ones."""
        alike: defaultdict[tuple[HostSet, bytes], list[Movable]] = defaultdict(list)
        classes = len(self._state.dimensions.classes)
        for guest in guests:
            alike[guest.feasible.hosts, guest.required[:classes].tobytes()].append(guest)
        choices = {hosts: int((hosts.mask & self._state.open).sum()) for hosts, _ in alike}

        def urgency(batch: list[Movable]) -> tuple[int, float]:
            size = float(batch[0].demand @ self._weights)
            return choices[batch[0].feasible.hosts].bit_length(), -size

        for batch in sorted(alike.values(), key=urgency):
            for is_plain, run in groupby(sorted(batch, key=_is_plain), key=_is_plain):
                ranked = list(run)
                step = (
                    1 + choices[batch[0].feasible.hosts] // _SHARE_OF_A_RANKING if is_plain else 1
                )
                for start in range(0, len(ranked), step):
                    yield ranked[start : start + step]

    def _place_batch(self, batch: list[Movable]) -> Iterator[Movable]:
        """One to each of the best hosts. Yields those that this did not place."""
        state = self._state
        batch = [guest for guest in batch if not state.open[guest.source]]
        if len(batch) > 1 and not self._out_of_time():
            hosts = batch[0].feasible.hosts.indexes
            ranking = self._search.single.ranked(batch[0], hosts[state.open[hosts]])[: len(batch)]
            required = self._required[[guest.row for guest in batch[: len(ranking)]]]
            have_room = np.all(state.free[ranking] >= required, axis=1)
            for guest, host, has_room in zip(batch, ranking.tolist(), have_room, strict=False):
                if has_room and state.confirms(guest, host):
                    state.assign(guest, host)
        yield from (guest for guest in batch if not guest.moved)

    def _place_or_reopen(self, guest: Movable) -> None:
        """Place it, with one more host if need be. Failing that, its own host stays in use."""
        search, state, goal = self._search, self._state, self._goal
        if state.open[guest.source]:
            return
        if self._out_of_time():
            goal.reopen(guest.source)
            return
        if search.single.send(guest):
            return
        began = state.work
        if self._wasted < _WASTED_WORK and search.chain.cheapest(guest):
            return
        self._wasted += state.work - began
        able = guest.feasible.hosts.mask & (self.free_at_first >= guest.required).all(axis=1)
        host = self.best_of(able)
        if host is not None and self._worth[host] > self._worth[guest.source]:
            mark = state.mark()
            goal.reopen(host)
            if search.single.send(guest):
                return
            state.undo(mark)
            state.open[host] = False
        goal.reopen(guest.source)

    def _out_of_time(self, share: float = _SHARE_FOR_PACKING) -> bool:
        expired = self._search.budget.expired(share)
        self._search.cut_short |= expired
        return expired


def _is_plain(guest: Movable) -> bool:
    return guest.request.group is None
