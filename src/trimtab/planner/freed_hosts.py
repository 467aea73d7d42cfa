"""Which hosts a consolidation plan frees."""

from collections.abc import Sequence
from typing import NamedTuple

from trimtab.model.plan import Plan
from trimtab.planner.effects import host_of, net_moves


class FreedHosts(NamedTuple):
    """The names of the hosts that `released_compute_nodes_count` counts."""

    emptied: Sequence[str] = ()
    already_empty: Sequence[str] = ()  # The plan only disables them.

    @property
    def names(self) -> list[str]:
        return sorted([*self.emptied, *self.already_empty])


def freed_hosts(plan: Plan) -> FreedHosts | None:
    """None for any other plan. A consolidation empties every host that loses a guest of its own."""
    if "released_compute_nodes_count" not in plan.efficacy:
        return None
    emptied = {move.source for move in net_moves(plan.moves)}
    disabled = {
        host
        for action in plan.actions
        if (host := host_of(action)) and action.input_parameters.get("state") == "disabled"
    }
    return FreedHosts(sorted(emptied), sorted(disabled - emptied))
