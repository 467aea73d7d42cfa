"""The drains of one batch of `maintain`. `maintenance/batches.py` gives them their parameters."""

from collections import Counter
from collections.abc import Callable, Hashable

import numpy as np

from trimtab.filters.base import Refusal
from trimtab.load.guest_table import Floats
from trimtab.model.host_state import HostState
from trimtab.model.power import FREED, SWITCHED_OFF
from trimtab.model.request import Request
from trimtab.search.objective import Tier
from trimtab.search.state import Assignment
from trimtab.search.terms.host_preferences import PreferredHosts
from trimtab.strategies.evacuate.host_maintenance import HostMaintenance
from trimtab.strategies.evacuate.wave import Wave, WaveParameters


class BatchParameters(WaveParameters, frozen=True, kw_only=True):
    """The parameters of one batch. `maintenance_node` has the hosts that may be in it."""

    pending: tuple[str, ...] = ()  # All hosts that have their turn to come.
    staying: tuple[str, ...] = ()  # The ids of guests that are off during the hook, and not moved.

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.disabled_reason in (FREED, SWITCHED_OFF):
            raise ValueError(
                "disabled_reason: automation may enable a host that has the reason "
                f"{self.disabled_reason}, or switch it off. Give another reason"
            )


class BatchWave(Wave):
    """Chooses the hosts of a batch, and empties them."""

    parameters_type = BatchParameters
    parameters: BatchParameters

    def in_turn(self, hosts: list[HostState]) -> list[HostState]:
        """Each zone and each aggregate gives its share of a batch.

        Guests stay in their zone. If it gave more, they would find too few finished hosts there.
        """
        finished = [host for host in self.cluster.hosts if host.name in self._finished]
        hosts = _interleaved(super().in_turn(hosts), finished, lambda host: host.membership)
        hosts = _interleaved(hosts, finished, lambda host: (host.zone, host.record.cell))
        return sorted(hosts, key=lambda host: host.record.in_service)

    def host_ranks(self, state: Assignment, waiting: list[HostState], size: int) -> Floats:
        return np.maximum(
            super().host_ranks(state, waiting, size), _pending(state, self.parameters)
        )


class BatchDrain(HostMaintenance):
    """Empties the given hosts of all guests but those that stay."""

    parameters_type = BatchParameters
    parameters: BatchParameters

    def held_back(self, request: Request) -> list[Refusal]:
        if request.instance.id in self.parameters.staying:
            return [Refusal("staying", "it stays on its host, switched off")]
        return super().held_back(request)

    def drain_preferences(self, state: Assignment) -> list[Tier]:
        finished_first = PreferredHosts(state, _pending(state, self.parameters))
        return [[finished_first], *super().drain_preferences(state)]


def _interleaved(
    hosts: list[HostState], finished: list[HostState], pool_of: Callable[[HostState], Hashable]
) -> list[HostState]:
    """The hosts in an order in which all pools advance at the same pace."""
    done, sizes = Counter(map(pool_of, finished)), Counter(map(pool_of, [*finished, *hosts]))
    share = {}
    for host in hosts:
        done[pool := pool_of(host)] += 1
        share[host] = (done[pool] - 0.5) / sizes[pool]
    return sorted(hosts, key=share.__getitem__)


def _pending(state: Assignment, parameters: BatchParameters) -> Floats:
    names = set(parameters.pending)
    return np.array([host.name in names for host in state.hosts], dtype=float)
