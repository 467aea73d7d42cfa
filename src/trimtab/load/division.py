"""Keep dedicated cores and huge pages out of the load that guests compete for."""

from typing import NamedTuple

import numpy as np

from trimtab.load.guest_table import Floats, GuestTable
from trimtab.model.demand import Demand
from trimtab.model.host_state import HostState
from trimtab.model.numa_request import shared_vcpus


class Division(NamedTuple):
    """How a metric's readings and hosts' sizes change, where some of a host is set aside."""

    shares: Floats  # For each guest: how much of its reading is load on the rest of its host.
    readings: Floats  # For each guest: what stands in for its reading, or else NaN.
    set_aside: Floats  # For each host: what its size holds and other guests cannot use.

    def of_hosts(self, sizes: Floats, overheads: Floats) -> tuple[Floats, Floats]:
        """The sizes and overheads that are left."""
        sizes = np.maximum(sizes - self.set_aside, 0)
        return sizes, overheads * (sizes > 0)


def cpu_division(table: GuestTable) -> Division | None:
    """A host's size is its shared cores, so pinned vCPUs do not count. None if no host pins."""
    hosts = table.cluster.hosts
    pinning = {each for each in {host.inventories for host in hosts} if "PCPU" in each.capacity}
    if not pinning:
        return None
    pins = np.array([host.inventories in pinning for host in hosts])
    shares = np.where(pins[table.host], table.column(_shared_part), 1.0)
    return Division(shares, np.full(len(shares), np.nan), np.zeros(len(hosts)))


def ram_division(table: GuestTable) -> Division | None:
    """A host's huge pages are left out of its size, and the guests in them out of its load.

    Where the pools are unknown, such a guest counts at its flavor's RAM: Linux leaves huge pages
    out of a process's resident size. None if nothing shows any huge pages.
    """
    cluster, facts = table.cluster, table.cluster.numa
    if not (facts.is_needed or facts.huge_pools_mb):
        return None
    shares, readings = np.ones(len(table.guests)), np.full(len(table.guests), np.nan)
    for row in np.flatnonzero(table.column(lambda demand: demand.needs_numa)).tolist():
        if facts.has_huge_pages(guest := table.guests[row]):
            readings[row] = cluster.flavors[guest.flavor].ram_mb
            shares[row] = table.host.item(row) not in facts.huge_pools_mb
    pools = np.zeros(len(cluster.hosts))
    pools[[*facts.huge_pools_mb]] = [*facts.huge_pools_mb.values()]
    return Division(shares, readings, pools)


def dedicated_cpus(host: HostState) -> int:
    inventory = host.inventories.by_class.get("PCPU")
    return inventory.total if inventory else 0


def _shared_part(demand: Demand) -> float:
    return min(shared_vcpus(demand) / demand.flavor.vcpus, 1.0) if demand.flavor.vcpus else 1.0
