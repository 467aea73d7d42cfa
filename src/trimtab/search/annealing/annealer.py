"""Anneal the plan for an `Overload` goal, where room is so short that greedy choices fail.

A host may pass its limits on the way, for a penalty that grows while it stays over them. The filter
chain and the sequencer then judge the result, as they do for every other stage.
"""

import numpy as np

from trimtab.filters.feasible_hosts import HostSet
from trimtab.search.annealing.kernel import FOR_BEING_OVER, Position, Problem, run_steps
from trimtab.search.budget import Budget
from trimtab.search.context import Search
from trimtab.search.goals.overload import Overload
from trimtab.search.moves.pruning import prune
from trimtab.search.objective import TOLERANCE, Score
from trimtab.search.sequencing import find_order
from trimtab.search.stages.greedy import relieve_hosts
from trimtab.search.state import Layout, Movable

_HOTTEST, _COLDEST = 0.25, 0.1  # Temperatures, in moves.
_FIRST_WEIGHT, _LAST_WEIGHT = 0.8, 5.0  # The moves that a point over a limit is worth.
_RISE, _FALL = 1.05, 0.97  # Of a host's own weight after each round, as it is over a limit or not.
_MOST_FOR_A_HOT_HOST, _MOST_FOR_A_DESTINATION = 8.0, 1e4  # Of that weight, at the end.
_ROUNDS, _STEPS_OF_A_TIMED_ROUND = 1500, 10_000
_WARM_START = 0.7  # The point of the schedule at which a good plan keeps its outline.
_LAST_PART = 0.85  # From this point on, a destination's limits count for ever more.
_REPAIRS, _REPAIR_SHARE = 6, 0.1  # For moves that the chain or the sequencer refuses.
_FEW_GUESTS = 20  # A limit binds if some host has room for no more of the largest.
_GUESTS_OF_COOL_HOSTS = 5_000  # At most so many may move to make room.


class Annealer:
    """Holds the arrays for one search, so that it can anneal several times."""

    def __init__(self, search: Search, goal: Overload) -> None:
        self._search, self._goal, self._state = search, goal, search.state
        self._guests = self._free_guests()
        self._number = {guest: number for number, guest in enumerate(self._guests)}
        self._banned = np.full(len(self._guests) + 1, -1)
        self._columns = self._binding_columns()
        self._groups: dict[str, int] = {}
        self._problem = self._arrays()
        if self._guests:  # Compile now, so that this does not take a run's time.
            nobody, weights = np.zeros(1, np.int64), np.ones((len(self._state.hosts), 2))
            run_steps(self._problem, self._position(search.layout), nobody, weights, 0.0, 0)

    def run(self, budget: Budget, steps: int, *, warm: bool) -> None:
        """Use the budget's time if it has a limit, and otherwise the steps.

        A warm start refines the best plan so far. A cold one soon forgets it.
        """
        search, seconds = self._search, budget.seconds_left()
        if not self._guests:
            return
        layout = self._anneal(search.layout, budget, steps, _WARM_START if warm else 0.0)
        for _ in range(_REPAIRS):
            if not (refused := self._adopt(layout)) or search.is_over:
                return
            for guest in refused:
                if guest in self._number:
                    self._banned[self._number[guest]] = layout[guest]
            part = Budget(_REPAIR_SHARE * seconds if budget.timed else None)
            kept = {guest: host for guest, host in layout.items() if guest not in refused}
            layout = self._anneal(kept, part, int(_REPAIR_SHARE * steps), _WARM_START)
        self._adopt(layout)

    def _adopt(self, layout: Layout) -> list[Movable]:
        """Offer it as a plan. Returns the moves to avoid, if it could be better without them."""
        search, state = self._search, self._state
        state.restore(layout)
        hoped, refused = search.objective.score(), []
        for host in [*state.arrivals]:
            while not state.is_feasible(host):
                arrivals = state.arrivals[host]
                refused.append(next(filter(state.lasting_refusals, arrivals), arrivals[-1]))
                state.revert(refused[-1])
        prune(state, search.objective)
        order = find_order(state)
        refused += order.stuck[:1] + [step.guest for step in order.steps if step.parks]
        if search.goal.value() > TOLERANCE:
            search.sequence()
            relieve_hosts(search, search.goal)
        search.offer()
        return refused if hoped.beats(search.score) else []

    def _anneal(self, start: Layout, budget: Budget, steps: int, progress: float) -> Layout:
        """From this point of the cooling schedule, which runs from 0 to 1."""
        problem, position = self._problem, self._position(start)
        fixed = {guest: host for guest, host in start.items() if guest not in self._number}
        own = np.ones((len(position.penalty), 2))
        first, seconds, rounds = progress, budget.seconds_left(), 0
        each = _STEPS_OF_A_TIMED_ROUND if budget.timed else steps // _ROUNDS
        each = max(each, 4 * len(self._guests))  # Or the work between rounds would dominate.
        while progress < 1 and not self._is_at_bound(position, fixed):
            over = position.penalty > 0
            caps = np.array([_MOST_FOR_A_HOT_HOST**progress, _MOST_FOR_A_DESTINATION])
            own = np.where(over[:, None], np.minimum(own * _RISE, caps), np.maximum(own * _FALL, 1))
            weights = own * _FIRST_WEIGHT * (_LAST_WEIGHT / _FIRST_WEIGHT) ** progress
            weights[:, 1] *= 1e3 ** max(0.0, (progress - _LAST_PART) / (1 - _LAST_PART))
            focus = np.flatnonzero(over[position.host[:-1]])
            temperature = _HOTTEST * (_COLDEST / _HOTTEST) ** progress
            focus = focus if len(focus) else np.zeros(1, np.int64)
            run_steps(problem, position, focus, weights, temperature, each)
            rounds += 1
            done = rounds * each / max(steps, 1)
            if budget.timed:
                done = 1 - budget.seconds_left() / seconds if seconds > 0 else 1
            progress = first + (1 - first) * done
        pairs = position.best[: position.counters[2]].tolist()
        if position.best_score[0] == np.inf:
            pairs = [(g, position.host.item(g)) for g in position.moved[: position.counters[1]]]
        return fixed | {self._guests[number]: host for number, host in sorted(pairs)}

    def _is_at_bound(self, position: Position, fixed: Layout) -> bool:
        if position.best_score[0] > 1e-6:
            return False
        cost = self._goal.cost.amounts[[guest.row for guest in fixed]].sum()
        return self._goal.is_optimal(Score(0.0, cost + position.best_score[1] * self._unit))

    def _free_guests(self) -> list[Movable]:
        """The guests to work with, by source. Those with hints or affinity stay as they are."""
        state, hosts = self._state, {*self._goal.hot_at_first, *self._state.touched()}
        others = np.flatnonzero(self._goal.counted).tolist()
        self._search.rng.shuffle(others)
        wanted = _GUESTS_OF_COOL_HOSTS
        for host in others:
            if wanted > 0 and host not in hosts:
                hosts.add(host)
                wanted -= len(state.table.rows_on(host))
        guests = (guest for host in sorted(hosts) for guest in state.movable_from(host))
        return [guest for guest in guests if not guest.order_sensitive and self._may_move(guest)]

    def _may_move(self, guest: Movable) -> bool:
        goal = self._goal
        bound = goal.bounds.of_host.get(guest.source)
        if bound and bound.excess and not goal.is_worthwhile(guest.row, guest.source):
            return False
        return guest.moved or goal.bounds.could_go(guest)

    def _slight_points(self, guest: Movable) -> float:
        if self._goal.is_worthwhile(guest.row, guest.source):
            return 0.0
        return max(each.points(guest.row, guest.source) for each in self._goal.thresholds)

    def _binding_columns(self) -> list[int]:
        """The limits that may stop a guest, other than those that the thresholds stand for."""
        state, thresholds = self._state, self._goal.thresholds
        largest = np.max([guest.demand for guest in self._guests], axis=0, initial=0)
        binding = (state.free[state.open] < _FEW_GUESTS * largest).any(axis=0) & (largest > 0)
        for each in thresholds:
            binding[each.column] = not np.allclose(each.free, np.negative(each.over))
        columns: list[int] = np.flatnonzero(binding).tolist()
        return columns

    def _arrays(self) -> Problem:
        state, guests, thresholds = self._state, self._guests, self._goal.thresholds
        sets: dict[HostSet, int] = {}
        kinds = [sets.setdefault(guest.feasible.hosts, len(sets)) for guest in guests]
        allowed = np.reshape([each.mask & state.open for each in sets], (-1, len(state.hosts)))
        groups = [
            self._groups.setdefault(group.id, len(self._groups) + 1) if group else 0
            for group in map(state.kept_apart, guests)
        ]
        sources = np.array([guest.source for guest in guests], dtype=np.int64)
        costs = self._goal.cost.amounts[[guest.row for guest in guests]]
        moved = [self._number[guest] for guest in state.moved if guest in self._number]
        self._unit = float(np.mean(costs[moved] if moved else costs)) if guests else 1.0
        demand = np.reshape([guest.demand for guest in guests], (-1, state.free.shape[1]))
        demand = demand[:, [each.column for each in thresholds] + self._columns]
        capacity = np.maximum(state.dimensions.capacity[:, self._columns], 1e-9)
        points = np.column_stack([*(1 / each.sizes for each in thresholds), 100 / capacity])
        slight = [self._slight_points(guest) for guest in guests]
        return Problem(
            demand=np.ascontiguousarray(np.vstack([demand, np.zeros(demand.shape[1])])),
            source=np.append(sources, -1),
            cost=np.append(costs / self._unit, 0.0),
            slight=np.array([*slight, 0.0]),
            group=np.array([*groups, 0]),
            kind=np.array([*kinds, 0]),
            allowed=allowed,
            hosts_of_kinds=np.append(np.nonzero(allowed)[1], 0),
            first_of_kind=np.append(0, allowed.sum(axis=1).cumsum()),
            first_of_host=np.searchsorted(sources, np.arange(len(state.hosts) + 1)),
            points=np.ascontiguousarray(points),
            is_goal=np.arange(demand.shape[1]) < len(thresholds),
        )

    def _position(self, layout: Layout) -> Position:
        state, problem, count = self._state, self._problem, len(self._guests)
        state.restore(layout)
        under = [np.where(t.counted, np.negative(t.over), np.inf) for t in self._goal.thresholds]
        free = np.ascontiguousarray(np.column_stack([*under, state.free[:, self._columns]]))
        arrivals = np.array([len(state.arrivals[host]) for host in range(len(state.hosts))])
        binds = problem.is_goal | (arrivals > 0)[:, None]
        places = np.full((len(self._groups) + 1, len(state.hosts)), 2**30, np.int32)
        for group in state.cluster.snapshot.server_groups:
            if number := self._groups.get(group.id):
                places[number] = group.rules.max_server_per_host - state.members(group)
        away = [self._number[guest] for guest in state.moved if guest in self._number]
        forfeit = np.zeros(len(state.hosts))
        np.add.at(forfeit, problem.source[away], problem.slight[away])
        over = FOR_BEING_OVER + forfeit[:, None] - free * problem.points
        moved, slot = np.zeros(count + 1, np.int64), np.zeros(count + 1, np.int64)
        moved[: len(away)], slot[away] = away, range(len(away))
        return Position(
            host=np.array([*(guest.host for guest in self._guests), -1]),
            banned=self._banned,
            free=free,
            places=places,
            arrivals=arrivals,
            forfeit=forfeit,
            penalty=np.where((free < 0) & binds, over, 0).sum(axis=1),
            moved=moved,
            slot=slot,
            best=np.zeros((count, 2), np.int64),
            best_score=np.full(2, np.inf),
            counters=np.array([self._search.rng.getrandbits(63), len(away), 0]),
        )
