"""Placement counts a host's huge pages as RAM, but a guest with ordinary pages cannot use them."""

from collections.abc import Hashable

from trimtab.filters.base import Filter
from trimtab.filters.request_keys import DEMAND, decided_by
from trimtab.model.host_state import HostState
from trimtab.model.request import Request


class OrdinaryMemory(Filter):
    """The guests with ordinary pages must fit the host's memory outside its huge-page pools."""

    code = "huge_pages"
    monotone = True
    moves_only = True

    @decided_by(DEMAND)
    def request_key(self, request: Request) -> Hashable:
        return request.demand

    def refuses(self, request: Request, host: HostState) -> str | None:
        facts = self.cluster.numa
        pool = facts.huge_pools_mb.get(host.index)
        if not pool or facts.has_huge_pages(request.instance):
            return None
        inventory = host.inventories.by_class["MEMORY_MB"]
        capacity = (inventory.total - inventory.reserved - pool) * inventory.allocation_ratio
        huge = filter(facts.has_huge_pages, host.guests.values()) if facts.is_needed else ()
        in_pool = sum(host.demand_of(guest).resources.get("MEMORY_MB", 0) for guest in huge)
        free = int(capacity - host.used.get("MEMORY_MB", 0) + in_pool)
        if (amount := request.demand.resources.get("MEMORY_MB", 0)) <= max(free, 0):
            return None
        return (
            f"it needs {amount:,} MB of ordinary pages, and {max(free, 0):,} is free beside the "
            f"host's {pool:,} MB of huge pages"
        )
