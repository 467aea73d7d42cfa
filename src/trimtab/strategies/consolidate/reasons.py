"""Say why the hosts that stay in use do. Being needed is no fault; being held by a guest is."""

from collections.abc import Callable

import numpy as np

from trimtab.filters.base import Refusal
from trimtab.filters.feasible_hosts import HostSet
from trimtab.load.guest_table import Floats
from trimtab.model.host_state import HostState
from trimtab.model.plan import Unresolved
from trimtab.model.request import Request
from trimtab.search.goals.hosts_in_use import HostsInUse
from trimtab.search.state import Movable
from trimtab.strategies.wording.causes import cannot_move
from trimtab.strategies.wording.in_flight import why_held
from trimtab.strategies.wording.refusals import identified, worded
from trimtab.text import counted, listed

_CAUSES_EXPLAINED = 3
_GUESTS_SAMPLED = 6  # To learn which hosts are like a host.


class KeptReasons:
    """Sorts the hosts that are kept by why they are."""

    def __init__(
        self,
        goal: HostsInUse,
        refusals: Callable[[Request, HostState], list[Refusal]],
        *,
        cut_short: bool,
    ) -> None:
        self._goal, self._state, self._refusals = goal, goal.state, refusals
        self._spare: dict[HostSet, Floats] = {}
        self._for_failover = sorted(goal.kept_for_failover)
        self._needed: list[int] = []
        self._past_the_cap: list[int] = []
        self.unresolved: list[Unresolved] = []
        for host in [] if cut_short else np.flatnonzero(goal.state.open).tolist():
            if host in goal.kept_for_failover:
                continue
            name = goal.state.hosts[host].name
            if not goal.can_empty(host) and self._could_be_spared(host):
                reason = f"{name} is not needed, but it cannot be emptied. {self._holders(host)}"
                self.unresolved.append(Unresolved(host=name, reason=reason))
            elif self._is_past_the_cap(host):
                self._past_the_cap.append(host)
            else:
                self._needed.append(host)
        self._held = len(self.unresolved)
        if self._past_the_cap:
            name, guests = self._cheapest(self._past_the_cap)
            reason = (
                f"{name} might be freed too, but its {counted(guests, 'guest')} would take the "
                f"plan past max_migrations={goal.state.constraints.max_moves}."
            )
            self.unresolved.append(Unresolved(host=name, reason=reason))

    def in_brief(self) -> str:
        def stay(count: int, why: str) -> str:
            return f"{counted(count, 'host stays', 'hosts stay')} in use {why}." if count else ""

        names = listed((self._state.hosts[host].name for host in self._for_failover), 3)
        sentences = [
            stay(len(self._needed), "because no room was found elsewhere for the guests"),
            self._example() if self._needed else "",
            stay(len(self._for_failover), f"because of keep_failover ({names})"),
            stay(self._held, "because some guests cannot move"),
            stay(len(self._past_the_cap), "because of max_migrations"),
        ]
        return " ".join(filter(None, sentences))

    def _is_past_the_cap(self, host: int) -> bool:
        fits = self._state.may_add_move(self._goal.guests_at_first[host])
        return not fits and self._could_be_spared(host)

    def _cheapest(self, hosts: list[int]) -> tuple[str, int]:
        host = min(hosts, key=self._goal.guests_at_first.item)
        return self._state.hosts[host].name, self._goal.guests_at_first.item(host)

    def _could_be_spared(self, host: int) -> bool:
        """Whether the hosts like it have room, in sum, for what it holds."""
        state, room = self._state, np.maximum(self._state.free[host], 0)
        if not len(rows := state.table.rows_on(host)):
            return True
        feasible_sets = (
            state.constraints.feasibility.feasible_hosts(state.request_for(row)).hosts
            for row in rows[:_GUESTS_SAMPLED].tolist()
        )
        hosts = max(feasible_sets, key=lambda hosts: len(hosts.indexes))
        if hosts not in self._spare:
            peers = np.flatnonzero(hosts.mask & state.open)
            self._spare[hosts] = np.maximum(state.free[peers], 0).sum(axis=0)
        held = state.dimensions.capacity[host] - state.free[host]
        spare = self._spare[hosts] - room * hosts.mask[host]
        # To lose another host as well takes about as much room again.
        return bool((spare >= held * (1 + self._goal.keep_failover)).all())

    def _holders(self, host: int) -> str:
        state, by_cause = self._state, dict[str, list[str]]()
        for row in self._goal.holders(host):
            if (guest := state.movable(row)) is None:
                cause = worded(state.why_fixed(row)[0])
            else:
                cause = f"no other host is allowed{self._near_miss(guest)}"
            by_cause.setdefault(cause, []).append(identified(state.table.guests[row]))
        causes = list(by_cause.items())
        shown = dict(causes[:_CAUSES_EXPLAINED])
        if others := [label for _, labels in causes[_CAUSES_EXPLAINED:] for label in labels]:
            shown["`trimtab explain` gives the cause"] = others
        return " ".join([*why_held(state.cluster, state.hosts[host]), *cannot_move(shown)])

    def _example(self) -> str:
        """What stops the largest guest that has nowhere to go, on the emptiest of the hosts."""
        state = self._state
        host = min(self._needed, key=lambda host: len(state.hosts[host].guests))
        for guest in sorted(
            state.movable_from(host), key=lambda guest: -guest.request.flavor.ram_mb
        ):
            hosts = state.with_room(guest, state.candidates(guest))
            if not any(state.confirms(guest, other) for other in hosts.tolist()):
                miss = self._near_miss(guest)
                label = f"{guest.request.instance.label} on {guest.request.source.name}"
                return f"For example, {label} fits nowhere else{miss}." if miss else ""
        return ""

    def _near_miss(self, guest: Movable) -> str:
        """A sentence to append, on the host that has most free RAM."""
        state, others = self._state, self._state.open.copy()
        others[guest.source] = False
        if (others & guest.feasible.hosts.mask).any():
            others &= guest.feasible.hosts.mask
        if not len(hosts := np.flatnonzero(others)):
            return ""
        host = int(hosts[state.free[hosts, state.dimensions.column["MEMORY_MB"]].argmax()])
        name = state.hosts[host].name
        if refusals := self._refusals(guest.request, state.hosts[host]):
            return f". On {name}, {worded(refusals[0])}"
        for limit in state.constraints.limits:
            column = state.dimensions.column[limit.dimension]
            if state.free[host, column] < guest.required[column]:
                use = f"The {limit.load.label} use of {name}"
                return f". {use} would pass ceiling={limit.percent:g}"
        return ""
