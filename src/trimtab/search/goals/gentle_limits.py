"""The limits of a goal that is only a preference, and so takes no host near its capacity."""

from collections.abc import Sequence

import numpy as np

from trimtab.filters.feasible_hosts import Indexes, Mask
from trimtab.search.constraints import Limit
from trimtab.search.state import Assignment, Movable


class GentleLimits:
    """Limits on load that hold for the moves of one later goal alone."""

    def __init__(self, state: Assignment, limits: Sequence[Limit]) -> None:
        self._state = state
        self._limits = [(f"{each.dimension} if unknown", each, each.per_host) for each in limits]
        for name, limit, _ in self._limits:
            state.track(name, limit.load.high)

    def allow(self, guest: Movable, hosts: Indexes) -> Mask:
        """For each host, whether it stays within them with this guest."""
        allowed = np.ones(len(hosts), dtype=bool)
        if guest.request.instance.state != "stopped":
            for name, limit, per_host in self._limits:
                used = self._state.used(name)[hosts]
                allowed &= used + limit.load.high[guest.row] <= per_host[hosts]
        return allowed
