"""A guest with pinned CPUs, huge pages or NUMA nodes must fit the destination's NUMA nodes."""

from collections.abc import Hashable

from trimtab.filters.base import Filter, Refusal
from trimtab.filters.request_keys import DEMAND, decided_by
from trimtab.model.cluster import Cluster
from trimtab.model.demand import Demand
from trimtab.model.host_state import HostState
from trimtab.model.numa_facts import Topology, topology_of
from trimtab.model.numa_request import ORDINARY, NumaRequest
from trimtab.model.numa_room import HostRoom, Room, most_nodes_short
from trimtab.model.request import Request
from trimtab.text import counted, listed

_MOST_KEPT = 20_000  # Verdicts.


def numa_need(cluster: Cluster, demand: Demand) -> str | None:
    """What a guest of this demand needs, if no host of the cluster can be shown to have it."""
    if not demand.needs_numa:
        return None
    if need := cluster.numa.request(demand).unverifiable:
        return need
    missing = cluster.numa.missing_everywhere
    return missing and f"a NUMA fit ({missing})"


class NumaFit(Filter):
    """The guest must fit however the host is laid out, within what is known of it.

    The code is `numa` if it fits no such layout, and `unverified` if it may not fit one.
    """

    code = "numa"
    moves_only = True

    def __init__(self, cluster: Cluster, allow_unverified: bool = False) -> None:
        super().__init__(cluster)
        self._facts, self._allow_unverified = cluster.numa, allow_unverified
        self._known: dict[Hashable, list[Refusal]] = {}

    @decided_by(DEMAND)
    def request_key(self, request: Request) -> Hashable | None:
        return request.demand if request.demand.needs_numa else None

    def refuses(self, request: Request, host: HostState) -> str | None:
        found = self.refusals(request, host)
        return found[0].reason if found else None

    def refusals(self, request: Request, host: HostState) -> list[Refusal]:
        if not request.demand.needs_numa:
            return []
        # A search asks about the same host, with the same guests, many times.
        facts = self._facts
        mover = facts.request(request.demand), facts.pages(request.instance), request.migration_type
        guests = frozenset((each.id, each.host, each.flavor) for each in host.guests.values())
        migrated = frozenset(self.cluster.migrated.intersection(host.guests))
        key = mover, host.index, guests, host.unsettled, migrated
        if key not in self._known:
            if len(self._known) >= _MOST_KEPT:
                self._known.clear()
            self._known[key] = self._judge(request, host)
        return list(self._known[key])

    def _judge(self, request: Request, host: HostState) -> list[Refusal]:
        asked, topology = self._facts.request(request.demand), topology_of(host)
        doubt: str | None = "the host's cpu_info does not count its NUMA nodes"
        if topology:
            room = HostRoom(self._facts, host, topology, self.cluster.migrated)
            doubt = "the host's guests and metrics name more NUMA nodes than its cpu_info counts"
            if room.is_consistent and not asked.unverifiable:
                if reason := self._misfit(asked, host, topology, room):
                    return [Refusal(self.name, reason)]
                if not self._allow_unverified:
                    doubt = self._doubt(request, host, topology, room)
        if not doubt or self._allow_unverified or numa_need(self.cluster, request.demand):
            return []  # With such a need, the guest is held back as a whole.
        return [Refusal("unverified", f"its NUMA fit is not certain: {doubt}")]

    def _misfit(
        self, asked: NumaRequest, host: HostState, topology: Topology, room: HostRoom
    ) -> str | None:
        """Why it fits no layout that the host can have."""
        if asked.nodes > topology.nodes:
            return f"it needs {asked.nodes} NUMA nodes, and the host has {topology.nodes}"
        needs: dict[str, Room] = {}
        if asked.pinned and asked.is_even and "PCPU" in host.inventories.by_class:
            cpus = asked.pinned + (asked.emulator if asked.nodes == 1 else 0)
            needs[counted(cpus, "dedicated CPU")] = room.dedicated(cpus)
        if asked.pages not in (ORDINARY, "any") and (sizes := self._huge_sizes(host)) is not None:
            if not (usable := [size for size in sizes if asked.may_use(size)]):
                of_size = "" if asked.pages == "large" else f" of {asked.pages:,} KiB"
                return f"it needs huge pages{of_size}, and the host has none"
            if len(usable) == 1:
                least = min(asked.ram_mb)
                needs[f"{least:,} MB of huge pages"] = room.pages(usable[0], least, at_best=True)
        possible = sum(
            all(each.most[at] >= each.need for each in needs.values())
            for at in range(topology.nodes)
        )
        if possible >= asked.nodes:
            return None
        have = f"only {possible}" if possible else "none"
        nodes = counted(asked.nodes, "NUMA node")
        return f"it needs {nodes} with {' and '.join(needs)} free, and the host has {have}"

    def _doubt(
        self, request: Request, host: HostState, topology: Topology, room: HostRoom
    ) -> str | None:
        """Why it may not fit some layout that the host can have."""
        asked = self._facts.request(request.demand)
        if asked.wants_no_threads and topology.threads != 1:
            return "it must not share a core, and the host's cores may have several threads"
        if isinstance(size := self._page_size(request, host), str):
            return size
        ram = max(asked.ram_mb)
        pages = room.pages(size, ram)
        if asked.pages == "any" and size and most_nodes_short([pages]):
            return "Nova gives it ordinary pages on a NUMA node that lacks huge ones"
        rooms = {f"{ram:,} MB of {'huge' if size else 'ordinary'} pages": pages}
        if cpus := asked.pinned + asked.emulator:
            rooms[counted(cpus, "dedicated CPU")] = room.dedicated(cpus)
        if asked.shared:
            rooms[counted(asked.shared, "shared CPU")] = room.shared(asked.shared)
            if within_ratio := room.ram_within_ratio(size, ram):
                rooms[f"{ram:,} MB within ram_allocation_ratio"] = within_ratio
        if topology.nodes - most_nodes_short([*rooms.values()]) >= asked.nodes:
            return None
        short = {words: each for words, each in rooms.items() if most_nodes_short([each])}
        unknown = [*dict.fromkeys(each.unknown for each in short.values() if each.unknown)]
        if room.floating and topology.nodes > 1:
            unknown.append(f"the NUMA nodes of {listed((g.label for g in room.floating), 3)}")
        nodes = "a NUMA node" if asked.nodes == 1 else f"{asked.nodes} NUMA nodes"
        reason = f"the host may lack {nodes} with {' and '.join(short)} free"
        return f"{reason}, and nothing shows {' or '.join(unknown)}" if unknown else reason

    def _page_size(self, request: Request, host: HostState) -> int | str:
        """The size that Nova will choose there, or why that is in doubt."""
        asked, pools = self._facts.request(request.demand), self._facts.pools(host)
        if not pools:
            return "the host's huge-page pools are unknown; node_exporter reports them"
        sizes = self._huge_sizes(host)
        if isinstance(size := asked.pages, str):
            if sizes is None or len(sizes) > 1:
                return "the host has huge pages of several sizes, and Nova may choose any"
            size = sizes[0] if sizes else ORDINARY
            # The destination refuses a live migration that would change the size.
            if request.migration_type == "live":
                if isinstance(own := self._facts.pages(request.instance), str):
                    return "its present page size is unknown, and a live move must keep it"
                if own != size:
                    return "Nova may choose another page size there, and a live move must keep it"
        if not any(pool.size_kb == size for pool in pools):
            return f"the host's pool of {size:,} KiB pages is unknown"
        if size and any(mb * 1024 % size for mb in asked.ram_mb):
            return f"its memory is not a whole number of the host's {size:,} KiB pages"
        return size

    def _huge_sizes(self, host: HostState) -> list[int] | None:
        """The sizes of the host's huge pages. None unless all of them are known."""
        whole = [pool for pool in self._facts.pools(host) if pool.node is None]
        if not whole or any(pool.unavailable_mb for pool in whole if not pool.size_kb):
            return None
        return [pool.size_kb for pool in whole if pool.size_kb and pool.total_mb]
