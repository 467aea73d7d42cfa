"""What a snapshot shows of its hosts' NUMA nodes and memory pages. No move changes it."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from trimtab.model.demand import Demand
from trimtab.model.guest_index import GuestIndex
from trimtab.model.host_state import HostState
from trimtab.model.numa_request import ORDINARY, NumaRequest, Pages, numa_request
from trimtab.model.snapshot import Host, HostUsage, Instance, PagePool

_MOST_NODES = 256
_NUMA_ARCHITECTURES = ("x86_64", "i686", "aarch64", "ppc64", "ppc64le")
_LARGEST_ORDINARY_KB = 4


class Topology(NamedTuple):
    """A host's NUMA nodes, as its `cpu_info` counts them."""

    nodes: int
    cpus: int | None  # No node has more.
    threads: int | None  # Of a core.


class NumaFacts:
    """The guests' NUMA requests and the hosts' page pools, each worked out on first use."""

    def __init__(
        self, hosts: Sequence[HostState], index: GuestIndex, demand: Callable[[Instance], Demand]
    ) -> None:
        self._hosts, self._index, self._demand = hosts, index, demand
        self._requests: dict[Demand, NumaRequest] = {}
        self._pools: dict[str, tuple[PagePool, ...]] = {}

    @cached_property
    def is_needed(self) -> bool:
        """Whether any guest needs a NUMA fit."""
        rows = self._index.first_of_shape.values()
        return any(self._demand(self._index.guests[row]).needs_numa for row in rows)

    @cached_property
    def missing_everywhere(self) -> str | None:
        """A fact without which no host can be shown to fit any guest."""
        if not (counted := [host for host in self._hosts if topology_of(host)]):
            return "no host's cpu_info counts its NUMA nodes"
        if not any(map(self.pools, counted)):
            return "no host's huge-page pools are known; node_exporter reports them"
        return None

    @cached_property
    def huge_pools_mb(self) -> dict[int, int]:
        """By a host's index, where it is known to have any."""
        told = (host for host in self._hosts if _may_have_huge_pages(host.record))
        found = {host.index: _in_huge_pages(self.pools(host)) for host in told}
        return {index: mb for index, mb in found.items() if mb}

    def request(self, demand: Demand) -> NumaRequest:
        if demand not in self._requests:
            self._requests[demand] = numa_request(demand)
        return self._requests[demand]

    def pages(self, guest: Instance) -> Pages:
        """The size that it has, or else the one that it asks for."""
        if not (demand := self._demand(guest)).needs_numa:
            return ORDINARY
        if size := guest.numa and guest.numa.page_size_kb:
            return ORDINARY if size <= _LARGEST_ORDINARY_KB else size
        return self.request(demand).pages

    def has_huge_pages(self, guest: Instance) -> bool:
        """False if it may have ordinary ones."""
        return self.pages(guest) not in (ORDINARY, "any")

    def first_guests(self, host: HostState) -> list[Instance]:
        """Those that need a NUMA fit, and that the snapshot has on this host."""
        own = (self._index.guests[row] for row in self._index.rows_on.get(host.name, ()))
        return [guest for guest in own if self._demand(guest).needs_numa] if self.is_needed else []

    def pools(self, host: HostState) -> tuple[PagePool, ...]:
        """Empty if unknown. Otherwise the whole host has one of each size, and each node may."""
        if host.name not in self._pools:
            record = host.record
            pools = record.page_pools
            if not pools and record.usage and record.usage.huge_pages:
                pools = _pools_from(record, record.usage, self._held(host))
            self._pools[host.name] = pools if self._is_complete(pools, host) else ()
        return self._pools[host.name]

    def _held(self, host: HostState) -> Counter[tuple[int, int | None]]:
        """The MB that running guests are known to hold, by page size and node."""
        held = Counter[tuple[int, int | None]]()
        for guest in self.first_guests(host):
            layout = guest.numa
            if layout and layout.host == host.name and guest.state in ("active", "paused"):
                for node in layout.nodes:
                    for where in (None, node.host_node):
                        held[layout.page_size_kb or ORDINARY, where] += node.memory_mb
        return held

    def _is_complete(self, pools: Sequence[PagePool], host: HostState) -> bool:
        """A guest with pages of another size shows that there is a pool that nobody counted."""
        whole = {pool.size_kb: pool for pool in pools if pool.node is None}
        if ORDINARY not in whole or not {pool.size_kb for pool in pools} <= whole.keys():
            return False
        sizes: set[Pages] = {size for size, pool in whole.items() if pool.total_mb}
        sizes |= {ORDINARY, "any", "large"} if sizes - {ORDINARY} else {ORDINARY, "any"}
        used = map(self.pages, self.first_guests(host))
        return whole[ORDINARY].unavailable_mb > 0 or sizes.issuperset(used)


def topology_of(host: HostState) -> Topology | None:
    """None if the host does not report it, or if Nova makes no NUMA fit on such a host."""
    info, kind = host.cpu.info, host.record.capabilities.hypervisor_type
    stated = info.get("topology")
    if kind != "QEMU" or info.get("arch") not in _NUMA_ARCHITECTURES or type(stated) is not dict:
        return None
    nodes, sockets, cores, threads = (
        value if type(value := stated.get(name)) is int and value > 0 else None
        for name in ("cells", "sockets", "cores", "threads")
    )
    if not nodes or nodes > _MOST_NODES:
        return None
    # libvirt counts the sockets of one node.
    return Topology(nodes, sockets and cores and threads and sockets * cores * threads, threads)


def _may_have_huge_pages(host: Host) -> bool:
    if host.page_pools or not (usage := host.usage):
        return bool(host.page_pools)
    return bool(usage.other_huge_pages_mb) or any(pool.total for pool in usage.huge_pages)


def _in_huge_pages(pools: Sequence[PagePool]) -> int:
    whole = (pool for pool in pools if pool.node is None)
    return sum(pool.total_mb if pool.size_kb else pool.unavailable_mb for pool in whole)


def _pools_from(
    host: Host, usage: HostUsage, held: Counter[tuple[int, int | None]]
) -> tuple[PagePool, ...]:
    """Pages that are in use, and not by a guest, are unavailable. Open vSwitch takes some."""
    counts = {(each.size_kb, each.node): (each.total, each.free) for each in usage.huge_pages}
    for size in sorted({size for size, _ in counts}):
        if (size, None) not in counts:
            own = [pages for (other, _), pages in counts.items() if other == size]
            counts[size, None] = sum(each[0] for each in own), sum(each[1] for each in own)
    pools = []
    for (size, node), (total, free) in counts.items():
        in_use = max(total - free, 0) * size // 1024
        pools.append(PagePool(size, total * size // 1024, max(in_use - held[size, node], 0), node))
    sizes = {pool.size_kb for pool in pools if pool.total_mb}
    memory: dict[int | None, int] = {each.node: each.memory_mb for each in usage.numa_nodes}
    memory[None] = host.memory_mb
    unlisted = round(usage.other_huge_pages_mb or 0)
    for node, size_mb in memory.items():
        if all((size, node) in counts for size in sizes):
            huge = sum(pool.total_mb for pool in pools if pool.node == node)
            pools.append(PagePool(ORDINARY, max(size_mb - huge, 0), unlisted, node))
    return tuple(pools)
