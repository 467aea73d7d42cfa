"""The fields of hand-made hosts and guests that have NUMA nodes."""

from tests.support.clouds import GIB

PINNED, HUGE = {"hw:cpu_policy": "dedicated"}, {"hw:mem_page_size": "1GB"}


def numa_host(nodes=2, dedicated=12, huge_gib=0, free_gib=None, by_node=True, gib=64):
    """Each node has 8 CPUs, and an equal part of the memory. `huge_gib=None` is no metrics."""
    topology = {"cells": nodes, "sockets": 1, "cores": 8, "threads": 1}
    fields = {
        "vcpus": 8 * nodes - dedicated,
        "gib": gib,
        "inventories": {"PCPU": {"total": dedicated}} if dedicated else {},
        "capabilities": {"cpu_info": {"arch": "x86_64", "topology": topology}},
    }
    if huge_gib is None:
        return fields
    free, each = huge_gib if free_gib is None else free_gib, range(nodes if by_node else 0)
    pools = [{"size_kb": 2**20, "total": huge_gib, "free": free}]
    pools += [
        pools[0] | {"total": huge_gib // nodes, "free": free // nodes, "node": n} for n in each
    ]
    sizes = [{"node": node, "memory_mb": gib * GIB // nodes} for node in each]
    return fields | {"usage": {"huge_pages": pools, "numa_nodes": sizes}}


def pinned(host, node, vcpus, gib=2):
    """A pinned guest, with the layout that Nova shows for it."""
    nodes = [{"host_node": node, "memory_mb": gib * GIB, "pinned_vcpus": vcpus}]
    return {"vcpus": vcpus, "gib": gib, "specs": PINNED, "numa": {"host": host, "nodes": nodes}}
