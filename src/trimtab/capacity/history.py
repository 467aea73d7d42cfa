"""The few figures of a day that a trend needs: what each group of hosts has allocated and free."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from trimtab.capacity.groups import Group, GroupKind
from trimtab.filters.counts import NumInstancesFilter, guest_limits
from trimtab.filters.manager import FilterManager
from trimtab.model.cluster import Cluster
from trimtab.model.disk_stores import disk_stores
from trimtab.model.plan import Rules

GUESTS = "instances"  # Beside the resource classes, if a filter limits the guests of a host.


class Allocation(Struct, frozen=True):
    """What one group of hosts has handed out and has left, by resource class."""

    kind: GroupKind
    name: str
    used: dict[str, int]  # On all its hosts.
    free: dict[str, int]  # On those in service. A shared store counts once.


class Day(Struct, frozen=True):
    """The allocations of a cloud's groups at one moment, which stands for its day."""

    taken_at: datetime
    groups: list[Allocation]


def allocations(cluster: Cluster, groups: Sequence[Group]) -> list[Allocation]:
    """Raises InputError if a filter is unknown."""
    rules = [
        f for f in FilterManager(cluster, Rules()).filters if isinstance(f, NumInstancesFilter)
    ]
    limits, stores = guest_limits(rules, cluster.hosts), disk_stores(cluster.hosts)
    found = []
    for group in groups:
        used, free = Counter[str](), Counter[str]()
        for host in group.hosts:
            amounts = {n: (c, host.used.get(n, 0)) for n, c in host.inventories.capacity.items()}
            if rules:
                amounts[GUESTS] = limits[host.index], host.guest_count
            for name, (capacity, held) in amounts.items():
                if capacity or held:
                    used[name] += held
                    free[name] += max(int(capacity - held), 0) * host.record.in_service
        if "DISK_GB" in used:
            # Guests of other groups fill a shared store too.
            own = {stores[host] for host in group.hosts}
            used["DISK_GB"] = sum(h.used.get("DISK_GB", 0) for store in own for h in store.hosts)
            usable = {stores[host] for host in group.hosts if host.record.in_service}
            free["DISK_GB"] = sum(store.free_gb for store in usable)
        found.append(Allocation(group.kind, group.name, dict(used), dict(free)))
    return found
