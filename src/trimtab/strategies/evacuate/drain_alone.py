"""Find what blocks each host when it is the only one to be drained."""

from collections.abc import Container

from trimtab.model.host_state import HostState
from trimtab.model.plan import Unresolved
from trimtab.search.goals.must_leave import MustLeave
from trimtab.search.objective import Objective
from trimtab.search.solver import solve
from trimtab.strategies.base import Proposal
from trimtab.strategies.evacuate.host_maintenance import HostMaintenance

_FULL_SEARCHES = 20  # After so many have failed, a host gets a shorter search.


class DrainAlone(HostMaintenance):
    """Tries a drain of each host, and makes no move.

    Drained together, the hosts would take each other's room.
    """

    def move_cold(self) -> Container[str]:
        if not self.parameters.disable_live_migration:
            return ()
        hosts = (self.cluster.host_named[name] for name in self.parameters.hosts)
        return {ident for host in hosts for ident in host.guests}

    def propose(self) -> Proposal:
        hosts, proposal, failures = list(self.draining), Proposal(""), 0
        self.draining.clear()
        state = self.relocating_state(may_displace=True)
        cost, preferences = self.cost(state), self.relocating_preferences(state)
        for host in hosts:
            self.draining[host], state.open[host.index] = None, False
            goal = MustLeave(state, [state.movable_from(host.index)])
            budget = self.budget if failures < _FULL_SEARCHES else self.budget.for_first_solution()
            failures += bool(solve(state, Objective(goal, cost, preferences), budget).score.undone)
            left = self.guests_left(state)
            state.restore({})
            proposal.unresolved += left or self._over_a_daily_limit(host)
            state.open[:] = self.in_service
            self.draining.clear()
        return proposal

    def _over_a_daily_limit(self, host: HostState) -> list[Unresolved]:
        step = "Drain it alone, with one plan each day. Or raise max_per_day in trimtab.conf."
        return [
            Unresolved(host=host.name, reason=f"{refusal}.", next_step=step)
            for refusal in self.tenant_terms.too_many_on(host)
        ]
