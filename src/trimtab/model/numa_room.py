"""Bounds on what each NUMA node of a host has free, over all layouts that the facts allow.

No API says how a host's CPUs are divided among its nodes, or which node Nova will choose for a
guest that a plan moves. So each resource has bounds for each node, and a total for the host.
"""

from collections.abc import Callable, Iterable, Sequence
from math import ceil
from typing import NamedTuple

from trimtab.model.host_state import HostState
from trimtab.model.numa_facts import NumaFacts, Topology
from trimtab.model.numa_request import ORDINARY, NumaRequest, shared_vcpus
from trimtab.model.snapshot import GuestNode, Instance, PagePool

CPU_DIVISION = "how its CPUs are divided among its NUMA nodes"
NODE_MEMORY = "the memory of each of its NUMA nodes (node_exporter's meminfo_numa collector)"


class Room(NamedTuple):
    """What the nodes have free of one resource, and how much a guest's node needs."""

    need: int
    least: list[int]  # For each node.
    most: list[int]
    total: int  # The nodes have at least this together.
    unknown: str | None = None  # The fact that would narrow the bounds.

    def costs(self) -> dict[int, int]:
        """For each node that may be short: how far below its `most` it must then be."""
        bounds = enumerate(zip(self.least, self.most, strict=True))
        return {
            at: max(most - self.need + 1, 0) for at, (least, most) in bounds if least < self.need
        }

    def most_short(self, apart_from: set[int]) -> int:
        """The most nodes that can be short at once, given the total."""
        spare, count = sum(self.most) - self.total, 0
        for cost in sorted(cost for at, cost in self.costs().items() if at not in apart_from):
            spare -= cost
            count += spare >= 0
        return count


def most_nodes_short(rooms: Sequence[Room]) -> int:
    """An upper bound on the number of nodes that lack room in some resource."""
    costs = [room.costs() for room in rooms]
    certain = {at for each in costs for at, cost in each.items() if not cost}
    possible = {at for each in costs for at in each}
    return min(len(certain) + sum(room.most_short(certain) for room in rooms), len(possible))


class _Use(NamedTuple):
    """What the guests hold of one resource."""

    placed: list[int]  # On each node.
    floating: int  # By guests whose nodes are unknown.
    floating_on_one: int  # The most of that which one node can hold.


class HostRoom:
    """The NUMA nodes of a host whose topology is known, with the guests that are on it now."""

    def __init__(
        self, facts: NumaFacts, host: HostState, topology: Topology, moved: Iterable[str] = ()
    ) -> None:
        """The guests in `moved` have been migrated since their layouts were read."""
        self._facts, self._host, self._topology = facts, host, topology
        self._pools = {(pool.size_kb, pool.node): pool for pool in facts.pools(host)}
        self._placed: list[Instance] = []
        self.floating: list[Instance] = []
        for guest in host.guests.values():
            if host.demand_of(guest).needs_numa:
                is_known = guest.id not in host.unsettled and guest.id not in moved
                is_known = is_known and self._is_placed(guest)
                (self._placed if is_known else self.floating).append(guest)
        named = {node for _, node in self._pools if node is not None}
        named.update(node.host_node for guest in self._placed for node in _nodes(guest))
        self._ids = sorted(named) + [-1 - at for at in range(topology.nodes - len(named))]
        self.is_consistent = len(self._ids) == topology.nodes

    def dedicated(self, need: int) -> Room:
        least, most, use = self._dedicated_bounds()
        return _room(need, least, most, self._inventory("PCPU"), use, CPU_DIVISION)

    def shared(self, need: int) -> Room:
        """A node must have as many shared CPUs as the guest's node, and stay within the ratio."""
        total, ratio = self._inventory("VCPU"), self._host.record.cpu_allocation_ratio
        dedicated = self._dedicated_bounds()[0]
        most = [self._most_cpus(dedicated) - taken for taken in dedicated]
        least, most = _narrowed([0] * len(most), most, total)
        use = self._use(
            lambda guest, at: _nodes(guest)[at].shared_vcpus,
            lambda guest: (shared_vcpus(self._host.demand_of(guest)), self._asked(guest).shared),
            self._host.unaccounted.get("VCPU", 0),
        )
        taken = [
            max(ceil((used + use.floating_on_one + need) / max(ratio, 1e-9)) - need, 0)
            for used in use.placed
        ]
        return _room(need, least, most, total, _Use(taken, 0, 0), CPU_DIVISION)

    def pages(self, size_kb: int, need_mb: int, *, at_best: bool = False) -> Room:
        """In huge pages, or in MB of ordinary ones. `at_best` takes all to be available."""
        unit_kb = size_kb or 1024

        def units(mb: int) -> int:
            return -(-mb * 1024 // unit_kb)

        def usable(pool: PagePool) -> int:
            return max(pool.total_mb - (0 if at_best else pool.unavailable_mb), 0) * 1024 // unit_kb

        def placed(guest: Instance, at: int) -> int:
            pages = self._facts.pages(guest)
            is_in = pages == size_kb or (isinstance(pages, str) and not at_best)
            return units(_nodes(guest)[at].memory_mb) * is_in

        def floating(guest: Instance) -> tuple[int, int]:
            asked = self._asked(guest)
            sizes = [units(mb) * asked.may_use(size_kb) for mb in asked.ram_mb]
            return sum(sizes), max(sizes)

        use = self._use(placed, floating, units(self._host.unaccounted.get("MEMORY_MB", 0)))
        own = [pool for node in self._ids if (pool := self._pools.get((size_kb, node)))]
        if len(own) == len(self._ids):
            sizes = list(map(usable, own))
            return _room(units(need_mb), sizes, sizes, sum(sizes), use, None)
        total = usable(self._pools[size_kb, None])
        if not size_kb:  # Each node's size is rounded down to whole MB.
            total -= len(self._ids)
        least, most = _narrowed([0] * len(self._ids), [total] * len(self._ids), total)
        return _room(units(need_mb), least, most, total, use, NODE_MEMORY)

    def ram_within_ratio(self, size_kb: int, need_mb: int) -> Room | None:
        """Nova's limit on all the memory of a node. None if free pages of this size imply it."""
        ratio, leaked = self._host.record.ram_allocation_ratio, self._host.unaccounted
        others = (self._asked(guest) for guest in (*self._placed, *self.floating))
        overcommitted = leaked.get("MEMORY_MB") or any(each.overcommits for each in others)
        if ratio >= 1 and not (size_kb and overcommitted):
            return None
        use = self._use(
            lambda guest, at: _nodes(guest)[at].memory_mb,
            lambda guest: (sum(ram := self._asked(guest).ram_mb), max(ram)),
            leaked.get("MEMORY_MB", 0),
        )
        if all((ORDINARY, node) in self._pools for node in self._ids):
            sizes = [
                int(
                    ratio * sum(pool.total_mb for pool in self._pools.values() if pool.node == node)
                )
                for node in self._ids
            ]
            return _room(need_mb, sizes, sizes, sum(sizes), use, None)
        count = len(self._ids)
        total = int(ratio * (self._host.record.memory_mb - count)) - count
        least, most = _narrowed([0] * count, [total] * count, total)
        return _room(need_mb, least, most, total, use, NODE_MEMORY)

    def _use(
        self,
        placed: Callable[[Instance, int], int],
        floating: Callable[[Instance], tuple[int, int]],
        leaked: int,
    ) -> _Use:
        """`placed` is asked for each node of a guest. `floating` gives a sum and a node's most."""
        on_node = dict.fromkeys(self._ids, 0)
        for guest in self._placed:
            for at, node in enumerate(_nodes(guest)):
                on_node[node.host_node] += placed(guest, at)
        amounts = [(leaked, leaked), *map(floating, self.floating)]
        return _Use([*on_node.values()], sum(a[0] for a in amounts), sum(a[1] for a in amounts))

    def _dedicated_bounds(self) -> tuple[list[int], list[int], _Use]:
        """A node has at least the dedicated CPUs that its guests hold."""
        total, leaked = self._inventory("PCPU"), self._host.unaccounted.get("PCPU", 0)
        use = self._use(self._pinned_on, self._floating_pinned, leaked)
        seen = use.placed if sum(use.placed) <= total else [0] * len(self._ids)
        return *_narrowed(seen, [self._most_cpus(seen)] * len(seen), total), use

    def _most_cpus(self, dedicated: list[int]) -> int:
        """Of one node. A count that the other facts contradict is not used."""
        each, total = self._topology.cpus or 0, self._inventory("VCPU") + self._inventory("PCPU")
        return each if each * len(self._ids) >= total and each >= max(dedicated) else total

    def _pinned_on(self, guest: Instance, at: int) -> int:
        return _nodes(guest)[at].pinned_vcpus + (0 if at else self._asked(guest).emulator)

    def _floating_pinned(self, guest: Instance) -> tuple[int, int]:
        asked = self._asked(guest)
        return self._host.demand_of(guest).resources.get("PCPU", 0), asked.pinned + asked.emulator

    def _is_placed(self, guest: Instance) -> bool:
        """Whether it has a layout that is of this host and of its present flavor."""
        flavor, nodes = self._host.demand_of(guest).flavor, _nodes(guest)
        return (
            guest.numa is not None
            and guest.numa.host == guest.host == self._host.name
            and sum(node.memory_mb for node in nodes) == flavor.ram_mb
            and sum(node.shared_vcpus + node.pinned_vcpus for node in nodes) == flavor.vcpus
        )

    def _asked(self, guest: Instance) -> NumaRequest:
        return self._facts.request(self._host.demand_of(guest))

    def _inventory(self, name: str) -> int:
        inventory = self._host.inventories.by_class.get(name)
        return inventory.total if inventory else 0


def _nodes(guest: Instance) -> tuple[GuestNode, ...]:
    return guest.numa.nodes if guest.numa else ()


def _narrowed(least: list[int], most: list[int], total: int) -> tuple[list[int], list[int]]:
    """A node has what the others cannot have, and lacks what they must have."""
    below, above = sum(most) - total, total - sum(least)
    pairs = list(zip(least, most, strict=True))
    return (
        [max(low, high - below) for low, high in pairs],
        [min(high, low + above) for low, high in pairs],
    )


def _room(
    need: int, least: list[int], most: list[int], total: int, use: _Use, unknown: str | None
) -> Room:
    """From the bounds on the nodes' sizes."""
    return Room(
        need,
        [size - used - use.floating_on_one for size, used in zip(least, use.placed, strict=True)],
        [size - used for size, used in zip(most, use.placed, strict=True)],
        total - sum(use.placed) - use.floating,
        unknown if least != most else None,
    )
