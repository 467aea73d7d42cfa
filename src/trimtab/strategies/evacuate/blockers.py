"""Say why a guest that has to move stays where it is."""

from collections.abc import Callable, Hashable
from functools import cached_property

import numpy as np

from trimtab.filters.base import Refusal
from trimtab.filters.feasible_hosts import Indexes, Mask
from trimtab.filters.manager import judge
from trimtab.model.host_state import HostState
from trimtab.model.plan import Unresolved
from trimtab.model.request import Request
from trimtab.search.budget import Budget
from trimtab.search.state import Assignment, Movable
from trimtab.strategies.wording.refusals import ALSO, clauses, worded
from trimtab.text import listed

_NEAR_MISSES_WEIGHED = 6
_GUESTS_EXPLAINED_PAST_THE_TIME = 300
_OVERRIDES = {"locked": "move_locked", "optimize": "move_opted_out"}


class Blockers:
    """Explains each guest by the host that comes closest to taking it, once the moves are made."""

    def __init__(
        self,
        state: Assignment,
        refusals: Callable[[Request, HostState], list[Refusal]],
        budget: Budget,
    ) -> None:
        self._state, self._refusals, self._budget = state, refusals, budget
        self._nearest: dict[Hashable, int] = {}  # For guests that are alike.
        self._explained = 0

    def left_behind(self, row: int, destinations: Mask) -> Unresolved:
        guest = self._state.table.guests[row]
        reason = f"{guest.label} stays on {guest.host}: {self.why_it_stays(row, destinations)}."
        return Unresolved(host=guest.host, instance=guest.id, reason=reason)

    def why_it_stays(self, row: int, destinations: Mask) -> str:
        state = self._state
        if (guest := state.movable(row)) is None:
            return ALSO.join(map(_worded, state.why_fixed(row)))
        self._explained += 1
        if self._explained > _GUESTS_EXPLAINED_PAST_THE_TIME and self._budget.expired():
            return "the time limit ended the search before it found a place"
        hosts = np.flatnonzero(destinations)
        if not len(hosts := hosts[hosts != guest.source]):
            return "no other host is in service to take it"
        allowed = hosts[guest.feasible.hosts.mask[hosts]]
        host = state.hosts[self._nearest_host(guest, hosts, allowed)]
        if not (fault := clauses(self._refusals(guest.request, host))):
            if not state.may_add_move():
                return f"max_migrations={state.constraints.max_moves} is reached"
            fault = "no order of moves was found that leads there"
        wait = self._worth_waiting(guest, allowed.tolist()) if self._leaving else ""
        if len(hosts) == 1 or len(allowed) == 1:
            return f"it cannot go to {host.name}, because {fault}{wait}"
        opening = f"none of the {len(allowed):,} allowed hosts can take it"
        if not len(allowed):
            opening = f"the rules allow none of the other {len(hosts):,} hosts"
        return f"{opening}. The closest fit is {host.name}, but {fault}{wait}"

    def _nearest_host(self, guest: Movable, hosts: Indexes, allowed: Indexes) -> int:
        state, request = self._state, guest.request
        kind = (request.demand, guest.feasible, request.source.membership, hash(hosts.tobytes()))
        is_usual = request.group is None and not guest.order_sensitive
        if is_usual and kind in self._nearest:
            return self._nearest[kind]
        if len(allowed):
            lack = np.maximum(guest.required[:, None] - state.free.T.take(allowed, axis=1), 0)
            lack = (lack / np.maximum(guest.demand, 1)[:, None]).sum(axis=0)
            near = allowed[np.argsort(lack, kind="stable")[:_NEAR_MISSES_WEIGHED]]
        else:
            near = hosts[self._most_alike(request.source, hosts.tolist())]
        found: int = min(
            near.tolist(), key=lambda at: len(self._refusals(request, state.hosts[at]))
        )
        if is_usual:
            self._nearest[kind] = found
        return found

    def _worth_waiting(self, guest: Movable, allowed: list[int]) -> str:
        """A sentence to append, if a host will take it once the moves in flight have ended."""
        request, rules = guest.request, guest.feasible.dynamic_filters
        for at in sorted(self._leaving.keys() & allowed):
            host, leaving = self._state.cluster.hosts[at], self._leaving[at]
            if judge(rules, request, host) and not judge(rules, request, host.without(leaving)):
                guests = [self._state.cluster.instances[each] for each in leaving]
                if unconfirmed := [each.label for each in guests if each.state == "resized"]:
                    return (
                        f". {host.name} holds room for {listed(unconfirmed, 3)} until someone "
                        "confirms the move, so plan again after that"
                    )
                labels = listed((each.label for each in guests), 3)
                return (
                    f". Waiting would help: {labels} {'is' if len(leaving) == 1 else 'are'} "
                    f"already leaving {host.name}, so plan again after that"
                )
        return ""

    @cached_property
    def _leaving(self) -> dict[int, list[str]]:
        """By host, the guests that someone is moving away from it."""
        found: dict[int, list[str]] = {}
        for ident, migration in self._state.cluster.in_flight.items():
            source = migration.source or self._state.cluster.instances[ident].host
            if source != migration.destination and (
                host := self._state.cluster.host_named.get(source)
            ):
                found.setdefault(host.index, []).append(ident)
        return found

    def _most_alike(self, source: HostState, hosts: list[int]) -> list[int]:
        """The positions of a few hosts of different kinds, those most like the source first."""
        states = self._state.cluster.hosts
        kinds = {(states[h].membership, states[h].inventories): at for at, h in enumerate(hosts)}
        own = {each.name for each in source.membership.aggregates}
        ranked = sorted(kinds, key=lambda k: len(own ^ {each.name for each in k[0].aggregates}))
        return [kinds[kind] for kind in ranked[:_NEAR_MISSES_WEIGHED]]


def _worded(refusal: Refusal) -> str:
    name = _OVERRIDES.get(refusal.rule)
    return f"{refusal.reason} ({name}=true would allow it)" if name else worded(refusal)
