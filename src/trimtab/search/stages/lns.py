"""Improve a plan by taking back a few of its moves and choosing them again, many times over.

This is a large neighbourhood search of the kind called ruin and recreate.
"""

import math

from trimtab.search.context import SHARE_FOR_SEARCH, Search
from trimtab.search.moves.pruning import prune
from trimtab.search.sequencing import find_order
from trimtab.search.state import Movable
from trimtab.text import counted

_STEPS_FOR_EACH_HOST = 250  # Without a gain, for each host at which the plan might be bettered.
_LEAST_STEPS, _MOST_STEPS = 1500, 400_000


class RuinAndRecreate:
    """Recreates by best fit and by ejection chains, so that tight clouds can be cleared."""

    def __init__(self, search: Search) -> None:
        self._search, self._state, self._goal = search, search.state, search.goal
        self._rng, self._column = search.rng, search.goal.scarce_columns()[-1]
        self._batch = 4  # Tries between two checks that the moves can be ordered.
        self._largest: dict[int, Movable | None] = {}

    def run(self, most_steps: float = math.inf) -> bool:
        """Goes on until it has gained nothing for a while. Says whether the plan got better."""
        search, state = self._search, self._state
        began = last_gain = state.work
        while not search.is_over and (hosts := self._goal.improvable_hosts()):
            step_limit = max(_LEAST_STEPS, _STEPS_FOR_EACH_HOST * len(hosts))
            if state.work - last_gain > step_limit or state.work - began > min(
                most_steps, _MOST_STEPS
            ):
                break
            state.work += 1 + (len(state.moved) + len(hosts)) // 8  # A batch's bookkeeping.
            if self._run_batch(hosts):
                last_gain = state.work
                search.progress(f"searching: {counted(len(search.steps), 'move')}")
        return last_gain > began

    def _run_batch(self, hosts: list[int]) -> bool:
        state = self._state
        state.clear_undo_log()
        moved = list(state.moved)
        for _ in range(self._batch):
            if not self._search.budget.expired(SHARE_FOR_SEARCH):
                self._try(self._rng.choice(hosts), moved)
        if state.mark() and (order := find_order(state)).stuck:
            state.undo(0)
            self._batch = max(1, self._batch // 4)
            return False
        self._batch = min(2 * self._batch, 4 + len(state.moved) // 2, 8 * len(hosts))
        return bool(state.mark()) and self._search.offer(order.steps)

    def _try(self, target: int, moved: list[Movable]) -> None:
        state, objective, rng = self._state, self._search.objective, self._rng
        mark, before = state.mark(), objective.score()
        self._ruin(target, moved)
        urgencies = {host: self._goal.urgency(host) for host in (target, *self._touched(mark))}
        urgencies[target] *= 2
        waiting = [host for host, urgency in urgencies.items() if urgency]
        for host in sorted(waiting, key=lambda host: -urgencies[host] * rng.uniform(0.3, 1)):
            self.recreate(host, boldness=rng.choice((0.3, 1.0, 1.0)))
        prune(state, objective, self._touched(mark))
        after = objective.score()
        if before.beats(after) or not (after.beats(before) or self._widens_gaps(mark)):
            state.undo(mark)

    def _ruin(self, target: int, moved: list[Movable]) -> None:
        state, rng = self._state, self._rng
        chosen = [*state.departures[target], *state.arrivals[target]]
        wanted = self._largest_guest(target)
        for _ in range(rng.randint(0, 2) if moved else 0):
            # Of a few moves, the one that holds the largest gap that the target could use.
            sample = [guest for guest in rng.choices(moved, k=6) if guest.moved]
            useful = [g for g in sample if wanted and wanted.feasible.hosts.mask[g.host]] or sample
            if useful:
                other = max(useful[: rng.randint(1, 6)], key=self._gap_behind)
                chosen += [*state.arrivals[other.host], *state.departures[other.source]]
        for guest in chosen:
            if guest.moved:
                state.revert(guest)

    def recreate(self, host: int, boldness: float) -> None:
        """`boldness` is the chance of making room for a guest before trying smaller ones."""
        search, failures = self._search, 0
        for guest in self._goal.varied_departures(host, self._rng):
            if not self._state.may_add_move():
                break
            if search.single.send_tightly(guest, self._goal):
                continue
            if failures < 2 and self._rng.random() < boldness:
                failures += not search.chain.sampled(guest)
        prune(self._state, search.objective, [host])

    def _largest_guest(self, host: int) -> Movable | None:
        if host not in self._largest:
            guests = self._state.movable_from(host)
            self._largest[host] = max(guests, key=lambda g: g.demand[self._column], default=None)
        return self._largest[host]

    def _gap_behind(self, guest: Movable) -> float:
        state, column = self._state, self._column
        arrived = sum([other.demand.item(column) for other in state.arrivals[guest.host]])
        return float(state.free.item(guest.host, column) + arrived)

    def _touched(self, mark: int) -> list[int]:
        changes = self._state.changes_since(mark).items()
        return [*dict.fromkeys(host for guest, left in changes for host in (left, guest.host))]

    def _widens_gaps(self, mark: int) -> bool:
        """Between equal plans, the one with larger gaps leaves more open to later tries."""
        gained: dict[int, float] = {}
        for guest, left in self._state.changes_since(mark).items():
            size = guest.demand.item(self._column)
            gained[guest.host] = gained.get(guest.host, 0.0) + size
            gained[left] = gained.get(left, 0.0) - size
        free = self._state.free[:, self._column]
        change = sum(
            max(free.item(host), 0) ** 2 - max(free.item(host) + size, 0) ** 2
            for host, size in gained.items()
        )
        return change > 0 or (change < 0 and self._rng.random() < 0.1)
