"""The first plan for `HostsInUse`: pack in a few ways, keep failover, and take the best."""

from functools import cache, partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from trimtab.failover.harm import newly_stranded, suspects
from trimtab.failover.restarts import Failover
from trimtab.filters.feasible_hosts import Mask
from trimtab.model.cluster import Cluster
from trimtab.model.demand import COMMON_CLASSES
from trimtab.model.snapshot import Instance
from trimtab.search.context import Search
from trimtab.search.goals.hosts_in_use import HostsInUse
from trimtab.search.sequencing import Step
from trimtab.search.stages.bin_packing import BinPacking
from trimtab.search.state import Layout
from trimtab.text import counted

_FAILOVER_HOSTS_TRIED = 2
_MOVE_WEIGHTS = (0.0, 0.3, 1.0, 1000.0)
_GUESTS_FOR_ALL_WEIGHTS = 6_000  # In a larger cloud, one more packing would save little.
# An unfinished failover check loses the whole plan, so it may run a little past the time limit.
_SECONDS_OF_GRACE_PER_GUEST, _LEAST_GRACE = 2e-5, 0.5


class _Packed(NamedTuple):
    rank: tuple[int, float]  # The hosts that are kept, and the cost of the moves.
    open_hosts: Mask
    layout: Layout
    steps: list[Step]
    kept_for_failover: set[int]


def free_hosts(search: Search, goal: HostsInUse) -> None:
    """Leaves closed the hosts that the plan frees."""
    state, packing = search.state, BinPacking(search, goal)
    spares = _SpareHosts(search, goal, packing) if goal.keep_failover else None
    weights: tuple[float, ...] = _MOVE_WEIGHTS
    if len(state.table.guests) > _GUESTS_FOR_ALL_WEIGHTS or search.budget.first_solution:
        weights = weights[:1] if state.may_add_move(len(state.table.guests)) else weights[-1:]
    results, tried = list[_Packed](), set()
    for weight in weights:
        if results and search.cut_short:
            break
        packing.choose(weight)
        if (choice := state.open.tobytes()) not in tried:
            tried.add(choice)
            search.progress(f"packing onto {counted(int(state.open.sum()), 'host')}")
            packing.pack()
            results.append(_finished(search, spares))
    in_use = goal.usable & (goal.guests_at_first > 0)
    if min(result.rank for result in results) > (int(in_use.sum()), 0):
        state.restore({})
        state.open[:] = in_use
        results.append(_finished(search, spares))
    best = min(results, key=lambda result: result.rank)
    state.restore(best.layout)
    state.open[:], goal.kept_for_failover = best.open_hosts, best.kept_for_failover
    search.offer(best.steps)


def _finished(search: Search, spares: "_SpareHosts | None") -> _Packed:
    state, for_failover = search.state, set[int]()
    while True:
        if spares:
            for_failover |= spares.reopen()
        moves = len(state.moved)
        if len(steps := search.sequence()) == moves:
            cost = search.objective.cost.tie_broken[[guest.row for guest in state.moved]].sum()
            rank = int(state.open.sum()), float(cost)
            return _Packed(rank, state.open.copy(), state.layout(), steps, for_failover)


class _SpareHosts:
    """Opens hosts again until none is less safe than it was. A freed host takes no restart."""

    def __init__(self, search: Search, goal: HostsInUse, packing: BinPacking) -> None:
        self._search, self._state, self._goal, self._packing = search, search.state, goal, packing
        cluster, common = search.state.cluster, slice(len(COMMON_CLASSES))
        made = partial(Failover, domain=goal.failover_domain)
        self._failover = made(cluster, free=search.state.free[:, common])
        at_first = made(Cluster(cluster.snapshot), free=packing.free_at_first[:, common])
        self._before = cache(at_first.evacuate_all().restart)

    def reopen(self) -> set[int]:
        """The hosts that it opened. Afterwards, every host is as safe as before."""
        goal, failover, reopened = self._goal, self._failover, set[int]()
        if not goal.closed.any():
            return reopened
        self._search.progress("checking failover")
        failover.look(closed=goal.closed)
        while True:
            failover.evacuate_all()
            opened = self._open_until_safe()
            failover.undo_evacuations()
            if opened is None:
                return self._give_up()
            reopened |= opened
            # With other hosts open, the guests of a host that is down may restart elsewhere.
            if not (opened and failover.down):
                return reopened

    def _open_until_safe(self) -> set[int] | None:
        """The hosts that it opened, or None if the time ran out."""
        goal, failover, opened = self._goal, self._failover, set[int]()
        losses = range(len(failover.losses))
        unchecked = len(losses)
        for loss in cycle(losses):
            if not unchecked:
                break
            if self._is_too_late():
                return None
            counts: list[int] = []
            while stranded := newly_stranded(failover, self._before, loss):
                if self._is_too_late():
                    return None
                counts.append(len(stranded))
                finders = [self._with_room_for, self._source_of_a_suspect]
                # If more room has not helped, the guests need some host in particular.
                if counts.count(len(stranded)) > _FAILOVER_HOSTS_TRIED:
                    finders.reverse()
                found = (each for find in finders if (each := find(loss, stranded)) is not None)
                if (chosen := next(found, self._packing.best_of(goal.usable))) is None:
                    return opened  # With every host open, the cloud is as it was.
                opened.add(chosen)
                failover.look(goal.reopen(chosen), closed=goal.closed)
                if loss in failover.down:
                    failover.evacuate_all()
                unchecked = len(losses)  # The guests that went back change every other trial.
            unchecked -= 1
        return opened

    def _is_too_late(self) -> bool:
        grace = _SECONDS_OF_GRACE_PER_GUEST * len(self._state.table.guests)
        return self._search.budget.seconds_left() < -max(grace, _LEAST_GRACE)

    def _give_up(self) -> set[int]:
        """No host may be freed unless every host has been checked."""
        self._search.cut_short = True
        for host in np.flatnonzero(self._goal.closed).tolist():
            self._goal.reopen(host)
        return set()

    def _with_room_for(self, loss: int, stranded: list[Instance]) -> int | None:
        """A closed host that could restart the first of the guests."""
        if (allowed := self._failover.allowed_hosts(stranded[0], loss)) is None:
            return None
        flavor = self._state.cluster.flavors[stranded[0].flavor]
        columns = [self._state.dimensions.column[name] for name in ("VCPU", "MEMORY_MB")]
        free = self._packing.free_at_first[:, columns]
        return self._packing.best_of(allowed & np.all(free >= (flavor.vcpus, flavor.ram_mb), 1))

    def _source_of_a_suspect(self, loss: int, stranded: list[Instance]) -> int | None:
        arrivals, lost = self._state.arrivals, self._failover.losses[loss]
        found = suspects(lost, stranded, self._before(loss), arrivals, lambda g: g.request.instance)
        guest = max(found, key=lambda guest: guest.request.flavor.ram_mb, default=None)
        return guest.source if guest else None
