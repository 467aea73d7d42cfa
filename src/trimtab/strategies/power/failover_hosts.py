"""Which empty hosts must be in service, so that guests can restart when a host fails."""

from bisect import bisect_left

import numpy as np

from trimtab.failover.check import cluster_after
from trimtab.failover.restarts import Failover
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.planner.power import into_service


def needed_for_failover(
    cluster: Cluster, reserve: list[HostState], domain: str | None = None
) -> list[HostState]:
    """Some of the reserve, with which every host and domain is as safe as with all of it.

    Hosts that are earlier in `reserve` are preferred.
    """
    actions = [action for host in reserve for action in into_service(host.record)]
    failover = Failover(cluster_after(cluster.snapshot, actions), domain=domain)
    busy = [loss for loss in range(len(failover.losses)) if failover.guests_of(loss)]

    def open_only(hosts: list[HostState]) -> None:
        closed = np.zeros(len(cluster.hosts), dtype=bool)
        closed[[host.index for host in reserve]] = True
        closed[[host.index for host in hosts]] = False
        failover.undo_evacuations()
        failover.look((), closed=closed)
        failover.evacuate_all()

    open_only(reserve)
    least = {host: len(failover.stranded(host)) for host in busy}

    def exposed(hosts: list[HostState], among: list[int]) -> list[int]:
        open_only(hosts)
        return [host for host in among if len(failover.stranded(host)) > least[host]]

    if not (at_risk := exposed([], busy)):
        return []

    def last_needed(chosen: list[HostState], rest: list[HostState], among: list[int]) -> int:
        """The position in `rest` up to which its hosts are needed beside the chosen ones."""
        ends = range(1, len(rest))
        return bisect_left(ends, True, key=lambda end: not exposed(chosen + rest[:end], among))

    def fewest(among: list[int]) -> list[HostState]:
        chosen: list[HostState] = []
        rest = reserve
        while rest and exposed(chosen, among):
            at = last_needed(chosen, rest, among)
            chosen, rest = [*chosen, rest[at]], rest[:at]
        return chosen

    chosen = fewest(at_risk)
    # More room changes where a dead host's guests go, which can expose a host that was safe.
    return fewest(busy) if exposed(chosen, busy) else chosen
