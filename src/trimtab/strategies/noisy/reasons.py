"""Say why each noisy neighbor moves, and why guests that still suffer do."""

from collections.abc import Callable, Mapping

import numpy as np

from trimtab.filters.base import Refusal
from trimtab.load.guest_table import Floats
from trimtab.model.host_state import HostState
from trimtab.model.priority import PRIORITY_KEY
from trimtab.model.request import Request
from trimtab.search.goals.steal import Steal
from trimtab.search.state import Movable
from trimtab.strategies.noisy.parameters import NoisyParameters
from trimtab.strategies.wording.causes import cannot_move
from trimtab.strategies.wording.refusals import identified, worded
from trimtab.text import counted, listed

_GUESTS_EXPLAINED = 3


class Reasons:
    """The sentences of one plan. The goal's state must hold its moves."""

    def __init__(
        self,
        goal: Steal,
        given: NoisyParameters,
        cpu_after: Floats,
        refusals: Callable[[Request, HostState], list[Refusal]],
    ) -> None:
        self._goal, self._state, self._given = goal, goal.state, given
        self._cpu_after, self._refusals = cpu_after, refusals

    def why_moved(self, guest: Movable) -> str:
        goal, hosts, found = self._goal, self._state.hosts, self._goal.contention
        after = goal.steal_after(guest.source)
        worst = min(after, key=lambda row: (goal.priority(row), -found.steal[row]))
        label, has = self._state.table.guests[worst].label, "has" if len(after) == 1 else "have"
        return (
            f"Wants {found.amounts[guest.row] / 100:.1f} CPUs of {hosts[guest.source].name}, where "
            f"{counted(len(after), 'other guest')} {has} over {goal.threshold:g}% steal. "
            f"The whole plan should lower the steal of {label} from {found.steal[worst]:.1f}% "
            f"to {after[worst]:.1f}%. "
            f"It leaves {hosts[guest.host].name} at {self._cpu_after[guest.host]:.1f}% CPU."
        )

    def why_unrelieved(self, host: int, steal: Mapping[int, float]) -> str:
        """`steal` has the guests that still suffer there, by row."""
        state, guests = self._state, self._state.table.guests
        rows = sorted(steal, key=steal.__getitem__, reverse=True)
        names = listed((f"{guests[row].label} ({steal[row]:.1f}%)" for row in rows), 3)
        opening = f"On {state.hosts[host].name}, steal stays high for {names}."
        busy = self._goal.contention.busy_percents[host]
        if state.hosts[host].unsettled:
            return f"{opening} A migration is under way there, so its load is about to change."
        if busy < self._given.ceiling:
            return (
                f"{opening} Only {busy:.1f}% of its CPU is known to be in use, and ceiling is "
                f"{self._given.ceiling:g}, so no guest counts as noisy. A noisy guest may have "
                "just left, or these guests may be confined to a few busy cores."
            )
        if not (noisy := self._goal.noisy(host)):
            return (
                f"{opening} No other guest's move would gain min_gain={self._given.min_gain:g}, "
                f"unless that guest is more important ({PRIORITY_KEY})."
            )
        by_cause: dict[str, list[str]] = {}
        for row in noisy[:_GUESTS_EXPLAINED]:
            by_cause.setdefault(self._stays(row), []).append(identified(guests[row]))
        causes = cannot_move(by_cause)
        if (rest := len(noisy) - _GUESTS_EXPLAINED) > 0:
            causes.append(f"Cannot move {counted(rest, 'other guest')} either.")
        return " ".join([opening, *causes])

    def _stays(self, row: int) -> str:
        state, given = self._state, self._given
        if (guest := state.movable(row)) is None:
            return worded(state.why_fixed(row)[0])
        if not state.may_add_move():
            return f"max_migrations={given.max_migrations} is reached"
        if not len(hosts := state.candidates(guest)):
            return "the rules allow no other host, or guests suffer on every allowed host"
        for limit, name in zip(state.constraints.limits, ("ceiling", "ram_ceiling"), strict=False):
            column = state.dimensions.column[limit.dimension]
            if not len(hosts := hosts[state.free[hosts, column] >= guest.required[column]]):
                level = f"{limit.percent:g}% {limit.load.label}"
                return f"it would put each allowed host over {level} ({name})"
        coolest = state.hosts[hosts.item(np.argmin(self._cpu_after[hosts]))]
        if refusals := self._refusals(guest.request, coolest):
            return f"{coolest.name} has enough spare CPU, but {worded(refusals[0])}"
        return "the search stopped before it found a host"
