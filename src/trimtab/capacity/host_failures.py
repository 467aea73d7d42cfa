"""How much room is left after the worst failure of one host, once its guests have restarted."""

from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from trimtab.capacity.room_table import FlavorRoom, RoomTable
from trimtab.failover.prospects import NeverRestarts
from trimtab.failover.restarts import Failover
from trimtab.filters.feasible_hosts import Mask
from trimtab.model.cluster import Cluster


class HostFailures:
    """Where the guests of each host would restart, if that host alone failed."""

    def __init__(self, cluster: Cluster, table: RoomTable) -> None:
        """The guests of hosts that are down restart first, in a copy of the cluster."""
        failover = Failover(cluster := Cluster(cluster.snapshot)).evacuate_all()
        self._own_table = RoomTable(cluster) if failover.down else None
        self.exposed = np.zeros(len(cluster.hosts), dtype=bool)  # Some of their guests lack room.
        taken: defaultdict[tuple[int, int], Counter[str]] = defaultdict(Counter)
        arrivals: Counter[tuple[int, int]] = Counter()
        for host in cluster.hosts:
            placed, stranded = failover.restart(host.index)
            reasons = map(failover.why_stranded, stranded)
            self.exposed[host.index] = not all(isinstance(why, NeverRestarts) for why in reasons)
            if host.record.state == "up":
                alike = Counter((at, cluster.demand(guest)) for guest, at in placed)
                for (at, demand), count in alike.items():
                    arrivals[host.index, at] += count
                    for name, amount in cluster.hosts[at].held_by(demand).items():
                        taken[host.index, at][name] += count * amount
        self._failed, self._taking = np.array(list(arrivals), dtype=np.intp).reshape(-1, 2).T
        self._guests = np.array(list(arrivals.values()), dtype=np.int64)
        self._amounts = table.rows(taken[pair] for pair in arrivals)

    def fit_after_the_worst(self, room: FlavorRoom) -> Callable[[Mask], int]:
        """Gives for a group of hosts how many new guests fit, whichever host has failed."""
        if self._own_table:
            room = FlavorRoom(self._own_table, room.request)
        lost = room.lost_to(self._taking, self._amounts, self._guests)

        def fit(group: Mask) -> int:
            losses = np.zeros(len(group))
            for hosts, excess in room.shares(group):
                to_restarts = np.bincount(self._failed, lost * hosts[self._taking], len(group))
                losses += np.maximum(room.counts * hosts + to_restarts - excess, 0)
            return max(room.fit(group) - int(losses.max(initial=0)), 0)

        return fit
