"""Take back moves that serve no purpose."""

from collections.abc import Iterable

from trimtab.search.objective import Objective
from trimtab.search.state import Assignment


def prune(state: Assignment, objective: Objective, hosts: Iterable[int] | None = None) -> None:
    """Return the needless departures to these hosts, or to all. The costliest is tried first."""
    goal, costs = objective.goal, objective.cost.tie_broken
    if hosts is None:
        hosts = [*dict.fromkeys(guest.source for guest in state.moved)]
    for host in hosts:
        if not state.departures[host]:
            continue
        # Only the sequencer could tell whether such an arrival needs a departure.
        is_delicate = any(guest.order_sensitive for guest in state.arrivals[host])
        for guest in sorted(state.departures[host], key=lambda guest: -costs[guest.row]):
            if not guest.moved:
                continue
            if goal.is_too_slight(guest):
                state.revert(guest)
            elif not is_delicate and goal.is_needless(guest):
                mark = state.mark()
                state.assign(guest, host)
                if not state.is_feasible(host):
                    state.undo(mark)
