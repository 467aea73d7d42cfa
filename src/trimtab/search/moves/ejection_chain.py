"""Put a guest on a host that has no room for it, by sending others away from there.

A guest that is sent away may need room in its turn, which makes a chain. If it goes to the host
that the first guest left, the chain is a swap.
"""

from collections.abc import Hashable
from itertools import takewhile
from random import Random

import numpy as np

from trimtab.filters.feasible_hosts import Indexes
from trimtab.filters.manager import judge
from trimtab.load.guest_table import Floats
from trimtab.search.moves.host_sampling import HOSTS_WEIGHED, MOST_EVICTIONS, HostSampler
from trimtab.search.moves.pruning import prune
from trimtab.search.moves.single import SingleMove
from trimtab.search.objective import TOLERANCE, Objective
from trimtab.search.sequencing import find_order
from trimtab.search.state import Assignment, Movable

_TRIES_FOR_EACH_EVICTION = 6
_DEPTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
_SHUFFLED_DEPTHS = (1, 1, 2, 1, 2, 3) * 3
_SPARE_STEPS = 8_000  # For all the wider and the shuffled tries of one search that find nothing.
_FEW_MOVES = 64  # A swap is checked against all other moves if there are no more.
_CHANCE_OF_A_CHAIN = 0.3  # That a sampled move makes room for an evicted guest too.


class EjectionChain:
    """Finds a cheap chain by trying several, or draws one at random for ruin and recreate."""

    def __init__(
        self, state: Assignment, objective: Objective, single: SingleMove, rng: Random
    ) -> None:
        self._state, self._objective, self._single, self._rng = state, objective, single, rng
        self._sampler = HostSampler(state, rng)
        self._scarce = objective.goal.scarce_columns()
        self._least_capacity = state.dimensions.capacity.min(axis=0, initial=np.inf)
        self.required: set[Movable] = set()
        """Guests that must move anyway, so that evicting one costs nothing."""
        self._clearing: list[int] = []  # The hosts along the present chain.
        self._failed: dict[Hashable, int] = {}  # The depth at which a kind of guest found no chain.
        self._swaps = self._sampled = self._shuffled = self._hit_depth = self._hit_width = False
        self._packs = False  # Whether to evict the smallest guests, and place them by best fit.
        self._redirects = True  # Whether a guest that has moved may be evicted again.
        self._step_limit, self._width, self._spare_steps = 0, HOSTS_WEIGHED, _SPARE_STEPS

    def cheapest(self, guest: Movable, step_limit: int = 0) -> bool:
        """Move the guest, for which evicted guests must find room as it is.

        With a `step_limit`, ever longer chains are tried until `state.work` reaches it.
        """
        state, self._sampled, self._step_limit = self._state, False, step_limit
        if self._deepen(guest, HOSTS_WEIGHED):
            return True
        began = state.work
        self._step_limit = min(step_limit, began + self._spare_steps)
        found = self._widen(guest) if self._hit_width else self._shuffle(guest)
        if not found:
            self._spare_steps -= state.work - began
        return found

    def first_found(self, guest: Movable, *, redirects: bool = True) -> bool:
        """`cheapest` with no longer chain, no comparing of hosts, and best fit for the evicted.

        Without `redirects`, no earlier move changes, so the moves are legal in the order chosen.
        """
        self._sampled = self._swaps = False
        self._width, self._packs, self._redirects = HOSTS_WEIGHED, True, redirects
        found = any(self._place_on(guest, host, 0) for host in self._nearest_hosts(guest).tolist())
        self._packs, self._redirects = False, True
        return found

    def sampled(self, guest: Movable) -> bool:
        """Try one promising host. The caller must check that the moves can be ordered."""
        self._sampled = self._swaps = True
        self._width = HOSTS_WEIGHED
        return self._place(guest, 1)

    def _deepen(self, guest: Movable, width: int) -> bool:
        """Iterative deepening, in which each guest tries so many hosts."""
        self._width, self._hit_width = width, False
        for depth in (0, *_DEPTHS):
            self._hit_depth = False
            # A swap between two full hosts needs a third one to park on.
            for swaps in (False, True) if self._state.constraints.parking else (False,):
                self._swaps = swaps
                if self._best_of_hosts(guest, depth):
                    return True
            if not self._hit_depth or self._state.work >= self._step_limit:
                break
        return False

    def _widen(self, guest: Movable) -> bool:
        """The hosts with most room may all lead nowhere."""
        while self._hit_width and self._state.work < self._step_limit:
            if self._deepen(guest, 8 * self._width):
                return True
        return False

    def _shuffle(self, guest: Movable) -> bool:
        """Evict in random orders, since the best first eviction may take room that is needed."""
        self._swaps = self._shuffled = True
        depths = takewhile(lambda _: self._state.work < self._step_limit, _SHUFFLED_DEPTHS)
        found = any(self._best_of_hosts(guest, depth) for depth in depths)
        self._shuffled = False
        return found

    def _best_of_hosts(self, guest: Movable, depth: int) -> bool:
        state, costs = self._state, self._objective.cost.tie_broken
        mark, best = state.mark(), (np.inf, dict[Movable, int]())
        is_bounded = depth or self._width > HOSTS_WEIGHED
        self._failed.clear()
        for host in self._nearest_hosts(guest).tolist():
            if self._shuffled:
                self._failed.clear()
            if self._place_on(guest, host, depth):
                prune(
                    state, self._objective, {*state.changes_since(mark).values()} - {guest.source}
                )
                changes = state.changes_since(mark)
                cost = sum(
                    costs[other.row] * (other.moved - (was_on != other.source))
                    for other, was_on in changes.items()
                    if other is not guest and other not in self.required
                )
                ends = {other: other.host for other in state.moved if other in changes}
                to_order = ends if len(state.moved) > _FEW_MOVES else None
                if cost < best[0] and not (self._swaps and find_order(state, to_order).stuck):
                    best = cost, {other: other.source for other in changes} | ends
                    order = list(ends)
            state.undo(mark)
            is_spent = is_bounded and state.work >= self._step_limit
            if best[0] <= TOLERANCE or (depth and best[1]) or is_spent:
                break
        for other, host in best[1].items():
            state.assign(other, host)
        if best[1]:
            state.reorder(order)
        return bool(best[1])

    def _place(self, guest: Movable, depth: int) -> bool:
        """On the first host that can be cleared for it."""
        if self._sampled:
            host = self._sampler.choose(guest, self._possible_hosts(guest), self._column(guest))
            return host is not None and self._place_on(guest, host, depth)
        kind = self._kind(guest)
        if self._failed.get(kind, -1) >= depth:
            return False
        self._failed[kind] = depth
        for host in self._nearest_hosts(guest).tolist():
            if self._state.work >= self._step_limit:
                break
            if self._place_on(guest, host, depth):
                del self._failed[kind]
                return True
        return False

    def _place_on(self, guest: Movable, host: int, depth: int) -> bool:
        state, mark = self._state, self._state.mark()
        if self._swaps:  # Its own room is then open to the guests that it evicts.
            state.assign(guest, host)
        self._clearing.append(host)
        for _ in range(MOST_EVICTIONS):
            if self._fits(guest, host) or not self._evict_one(guest, host, depth):
                break
        self._clearing.pop()
        if self._fits(guest, host):
            state.assign(guest, host)
            state.reorder([guest])
            if state.may_add_move(0):
                return True
        state.undo(mark)
        return False

    def _lack(self, guest: Movable, host: int) -> Floats:
        free = self._state.free[host] + guest.demand if self._swaps else self._state.free[host]
        lack: Floats = np.maximum(guest.required - free, 0)
        return lack

    def _fits(self, guest: Movable, host: int) -> bool:
        return not self._lack(guest, host).any() and not self._refusals(guest, host)

    def _refusals(self, guest: Movable, host: int, *gone: Movable) -> object:
        self._state.work += 1
        rest = self._state.hosts[host].without(g.request.instance.id for g in (guest, *gone))
        return judge(guest.feasible.dynamic_filters, guest.request, rest)

    def _evict_one(self, guest: Movable, host: int, depth: int) -> bool:
        state, single = self._state, self._single
        others = self._most_in_the_way(guest, host)
        if not others:
            return False
        if self._sampled and depth and self._rng.random() < _CHANCE_OF_A_CHAIN:
            column = self._column(guest)
            if others[0].demand[column] < guest.demand[column] and self._push(others[0], depth):
                return True
        if self._shuffled:
            self._rng.shuffle(others)
            if depth and self._rng.random() < _CHANCE_OF_A_CHAIN and self._push(others[0], depth):
                return True
        largest_gap = state.free.max(axis=0, where=state.open[:, None], initial=0.0)
        fitting = (other for other in others if (other.required <= largest_gap).all())
        avoid = [host] if self._swaps else self._clearing
        for other, _ in zip(fitting, range(_TRIES_FOR_EACH_EVICTION), strict=False):
            send = (
                single.send_tightly if self._sampled or self._packs or other.moved else single.send
            )
            if send(other, avoid=avoid):
                return True
        if self._sampled:
            return False
        self._hit_depth |= not depth
        return depth > 0 and any(self._push(o, depth) for o in others[:_TRIES_FOR_EACH_EVICTION])

    def _push(self, guest: Movable, depth: int) -> bool:
        """Move an evicted guest by making room for it in turn."""
        state, mark = self._state, self._state.mark()
        state.assign(guest, guest.source)
        if self._place(guest, depth - 1):
            return True
        state.undo(mark)
        return False

    def _most_in_the_way(self, guest: Movable, host: int) -> list[Movable]:
        """The guests whose leaving would help, by the help that each gives for its cost."""
        state, costs = self._state, self._objective.cost.amounts
        others = [other for other in state.arrivals[host] if other is not guest and self._redirects]
        if state.constraints.may_displace or self.required:
            own = (other for other in state.movable_from(host) if not other.moved)
            others += [o for o in own if state.constraints.may_displace or o in self.required]
        if (group := guest.request.group) and group.policy == "affinity":
            others = [other for other in others if other.request.group is not group]
        state.work += len(others) // 4 + (self._width > HOSTS_WEIGHED)
        if not others:
            return []
        sizes, lack = np.array([other.demand for other in others]), self._lack(guest, host)
        if (short := lack > 0).any():
            if (sizes[:, short].sum(axis=0) < lack[short]).any():
                return []
            helps = np.minimum(sizes[:, short] / lack[short], 1).sum(axis=1)
        else:  # There is room, so it is a rule about neighbours that refuses.
            refused = self._refusals(guest, host)
            helps = np.array([self._refusals(guest, host, o) != refused for o in others], float)
        prices = costs[[other.row for other in others]]
        # Redirecting a guest that moves anyway adds no migration.
        prices[[other.moved or other in self.required for other in others]] = prices.min() / 2
        is_tight = self._sampled or self._packs
        column = self._column(guest) if is_tight else state.dimensions.column["MEMORY_MB"]
        order = np.lexsort((sizes[:, column], -helps / prices)).tolist()
        return [others[at] for at in order if helps[at] > 0]

    def _possible_hosts(self, guest: Movable) -> Indexes:
        state = self._state
        hosts = state.candidates(guest, MOST_EVICTIONS)
        for host in self._clearing:
            hosts = hosts[hosts != host]
        for column in np.flatnonzero(guest.required > self._least_capacity).tolist():
            hosts = hosts[state.dimensions.capacity[hosts, column] >= guest.required[column]]
        return hosts

    def _nearest_hosts(self, guest: Movable) -> Indexes:
        """The hosts that lack least room for it."""
        state, hosts = self._state, self._possible_hosts(guest)
        state.work += 1 + len(hosts) // 500
        lacks = np.maximum(guest.required[:, None] - state.free.T, 0)
        lack = (lacks / state.dimensions.scale[:, None]).sum(axis=0)[hosts]
        if len(hosts) > self._width:
            self._hit_width = True
            near = lack <= np.partition(lack, self._width - 1)[self._width - 1]
            hosts, lack = hosts[near], lack[near]
        return hosts[np.argsort(lack, kind="stable")[: self._width]]

    def _column(self, guest: Movable) -> int:
        """The scarce dimension in which the guest is largest."""
        scale = self._state.dimensions.scale
        return max(self._scarce, key=lambda column: guest.demand[column] / scale[column])

    def _kind(self, guest: Movable) -> Hashable:
        """Equal for guests that about the same hosts would take."""
        if guest.order_sensitive:
            return guest
        group, classes = guest.request.group, len(self._state.dimensions.classes)
        return guest.required[:classes].tobytes(), guest.feasible, group.id if group else None
