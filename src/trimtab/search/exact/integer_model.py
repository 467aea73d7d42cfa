"""The best moves among a few hosts, as an integer program.

The model holds only where guests end up. Rules about neighbours join it as cuts when a solution
breaks one, so that no rule is written twice.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from trimtab.search.budget import Budget
from trimtab.search.context import Search
from trimtab.search.exact.program import Program, Weights
from trimtab.search.goals.missing_slots import MissingSlots
from trimtab.search.goals.overload import Overload
from trimtab.search.objective import TOLERANCE
from trimtab.search.sequencing import find_order
from trimtab.search.state import Assignment, Movable

Modelled = Overload | MissingSlots

_MOST_ROUNDS = 30
_NODES = 200  # For each solve, when there is no time limit.
_PIVOTS = 4000  # After these, and with no time limit, no further round starts.


def choices_among(state: Assignment, hosts: Sequence[int]) -> int:
    """At most how many pairs of guest and destination the model would have."""
    return sum(len(state.table.rows_on(host)) for host in hosts) * (len(hosts) - 1)


def solve_exactly(search: Search, goal: Modelled, hosts: Sequence[int], budget: Budget) -> bool:
    """Improve the moves among these hosts. True if it has proved that none are better."""
    state, inside = search.state, set(hosts)
    guests = [g for host in hosts for g in state.movable_from(host) if g.host in inside]
    for guest in guests:
        state.assign(guest, guest.source)
    model, others, is_proved = _Model(goal, hosts, guests), state.layout(), False
    for _ in range(_MOST_ROUNDS):
        if budget.expired() or (chosen := model.solve(budget)) is None:
            break
        state.restore({**others, **chosen})
        if not search.objective.score().beats(search.score):
            is_proved = model.is_proof
            break
        order = find_order(state)
        faulty = order.stuck + [guest for guest in chosen if _is_refused(state, guest)]
        parked = [step.guest for step in order.steps if step.parks]
        if not (faulty or parked):
            search.offer(order.steps)
            return model.is_proof
        model.rule_out([*dict.fromkeys(faulty or parked)])
        if not faulty:  # It may be the best plan, though another may do as well with no stop.
            search.offer(order.steps)
    state.restore(search.layout)
    return is_proved


def _is_refused(state: Assignment, guest: Movable) -> bool:
    """In any order. A one-way hint may let two guests arrive, so the sequencer judges those."""
    if (state.free[guest.host] + guest.demand < guest.required).any():
        return True
    return not guest.order_sensitive and bool(state.lasting_refusals(guest))


class _Model:
    """It must be built while the guests are on their sources."""

    def __init__(self, goal: Modelled, hosts: Sequence[int], guests: list[Movable]) -> None:
        self._state, self._program = goal.state, Program()
        self.is_proof = True  # Until something is left out that a legal plan could use.
        self._goes: dict[tuple[Movable, int], int] = {}
        self._leaves: defaultdict[Movable, list[int]] = defaultdict(list)
        self._by_id = {guest.request.instance.id: guest for guest in guests}
        for guest in guests:
            for host in self._destinations(guest, hosts):
                self._goes[guest, host] = self._program.binary()
                self._leaves[guest].append(self._goes[guest, host])
            self._program.at_most(dict.fromkeys(self._leaves[guest], 1.0), 1)
        excess: Weights = {}
        for host in hosts:
            own = [guest for guest in guests if guest.source == host]
            self._limit_room(host, own, [guest for guest in guests if (guest, host) in self._goes])
            if isinstance(goal, Overload) and goal.excess(host):
                excess |= self._count_excess(goal, host, own)
        if isinstance(goal, MissingSlots):
            excess = self._count_missing_slots(goal, hosts, guests)
        moves: Weights = dict.fromkeys(self._goes.values(), 1.0)
        if (most := self._state.constraints.max_moves) < math.inf:
            self._program.at_most(moves, most - len(self._state.moved))
        # What to minimise in turn, each with how much it may rise in the later solves.
        self._objectives = [(excess, 10 * TOLERANCE), (moves, 0.5)]
        if not goal.cost.counts_moves:
            sizes = {go: goal.cost.megabytes.item(g.row) for (g, _), go in self._goes.items()}
            self._objectives.insert(1, (sizes, 0.5))

    def solve(self, budget: Budget) -> dict[Movable, int] | None:
        """The least excess, and then the least cost."""
        if not budget.timed and self._program.pivots > _PIVOTS:
            return None
        nodes, kept = None if budget.timed else _NODES, list[tuple[Weights, float]]()
        for left, (weights, slack) in zip((2, 1, 1), self._objectives, strict=False):
            found = self._program.minimise(weights, budget.seconds_left() / left, nodes, *kept)
            if found is None:
                return None
            self.is_proof &= found.is_optimal
            kept.append((weights, found.objective + slack))
            values = found.values
        return dict(pair for pair, variable in self._goes.items() if values[variable] > 0.5)

    def rule_out(self, faulty: list[Movable]) -> None:
        """The state holds a solution in which these moves cannot be made directly."""
        own = [guest for guest in faulty if (guest, guest.host) in self._goes]
        clashing = [guest for guest in own if self._state.lasting_refusals(guest)]
        for guest in clashing:
            self._rule_out_clash(guest)
        if not clashing:  # A deadlock. Another order, or a detour, might have resolved it.
            self.is_proof = False
            if self._state.constraints.parking or not own:  # Rule out no more than this solution.
                own = [guest for guest, host in self._goes if guest.host == host]
            self._program.at_most({self._goes[g, g.host]: 1.0 for g in own}, len(own) - 1)

    def _rule_out_clash(self, guest: Movable) -> None:
        state, host = self._state, guest.host
        among = state.hosts[host]
        for ident in list(among.guests):  # Down to the fewest neighbours that still keep it out.
            if self._by_id.get(ident) not in (None, guest):
                fewer = among.without([ident])
                among = fewer if state.lasting_refusals(guest, fewer) else among
        row, most = {self._goes[guest, host]: 1.0}, 0
        for other in filter(None, map(self._by_id.get, among.guests)):
            if other.source == host:
                row |= dict.fromkeys(self._leaves[other], -1.0)
            elif other is not guest:
                row[self._goes[other, host]], most = 1.0, most + 1
                # A one-way hint lets both arrive, if the right one comes last.
                self.is_proof &= bool(state.lasting_refusals(other, among))
        self._program.at_most(row, most)

    def _destinations(self, guest: Movable, hosts: Sequence[int]) -> list[int]:
        state = self._state
        found = [
            host
            for host in hosts
            if host != guest.source
            and guest.feasible.hosts.mask[host]
            and state.open[host]
            and (guest.required <= state.dimensions.capacity[host]).all()
        ]
        if all(rule.monotone for rule in guest.feasible.dynamic_filters):
            return found
        accepted = [host for host in found if state.confirms(guest, host)]
        self.is_proof &= accepted == found
        return accepted

    def _limit_room(self, host: int, own: list[Movable], incoming: list[Movable]) -> None:
        state, program = self._state, self._program
        for column, free in enumerate(state.free[host].tolist()):
            asking = [guest for guest in incoming if guest.required[column] > -np.inf]
            if not asking or sum(guest.demand[column] for guest in asking) <= free:
                continue
            row = {self._goes[guest, host]: guest.demand[column] for guest in asking}
            for guest in own:
                row |= dict.fromkeys(self._leaves[guest], -guest.released[column])
            if free >= 0 or state.arrivals[host]:
                program.at_most(row, free)
                continue
            receives = program.binary()  # The limit binds only a host that takes a guest.
            program.at_most(row | {receives: -free}, 0)
            for guest in asking:
                program.at_most({self._goes[guest, host]: 1.0, receives: -1.0}, 0)

    def _count_excess(self, goal: Overload, host: int, own: list[Movable]) -> Weights:
        """Returns a variable for what is left of the host's excess in each metric."""
        program, cleared, left = self._program, self._program.binary(), {}
        for threshold in goal.thresholds:
            if excess := threshold.excess(host):
                shed = {go: -threshold.points(g.row, host) for g in own for go in self._leaves[g]}
                left[variable := program.continuous()] = 1.0
                program.at_most(shed | {variable: -1.0}, -excess)
                program.at_most(shed | {cleared: excess}, 0)
        for guest in own:
            if not goal.is_worthwhile(guest.row, host):
                program.at_most(dict.fromkeys(self._leaves[guest], 1.0) | {cleared: -1.0}, 0)
        return left

    def _count_missing_slots(
        self, goal: MissingSlots, hosts: Sequence[int], guests: list[Movable]
    ) -> Weights:
        """Returns a variable for the slots of each flavor that are still missing."""
        program, free, left = self._program, self._state.free, {}
        for flavor in goal.flavors:
            counted: Weights = {}
            for host in (host for host in hosts if flavor.most[host]):
                counted[slots := program.integer(flavor.most[host])] = -1.0
                is_used = program.binary()  # An overfull host has no slot, and may stay overfull.
                program.at_most({slots: 1.0, is_used: -flavor.most[host]}, 0)
                for column, need in zip(flavor.columns, flavor.needs, strict=True):
                    row = {slots: need, is_used: max(-free[host, column], 0)}
                    for guest in guests:
                        if guest.source == host:
                            row |= dict.fromkeys(self._leaves[guest], -guest.released[column])
                        elif (guest, host) in self._goes:
                            row[self._goes[guest, host]] = guest.demand[column]
                    program.at_most(row, max(free[host, column], 0))
            elsewhere = flavor.total - flavor.slots[list(hosts)].sum()
            left[missing := program.continuous()] = flavor.weight
            program.at_most(counted | {missing: -1.0}, elsewhere - flavor.wanted)
        return left
