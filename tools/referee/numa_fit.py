"""Hosts' NUMA nodes as Nova's objects, and the claims that guests have on them."""

from nova_setup import exception, hardware, objects
from records import BadInput, get


def host_topology(cells):
    """From a host's `numa_cells`, with no guest on it."""
    return objects.NUMATopology(cells=[_host_cell(cell) for cell in cells])


def _host_cell(cell):
    shared, dedicated = set(get(cell, "shared", [])), set(get(cell, "dedicated", []))
    siblings = get(cell, "siblings", [[cpu] for cpu in sorted(shared | dedicated)])
    huge = get(cell, "huge_pages", [])
    ordinary_kb = cell["memory_mb"] * 1024 - sum(p["size_kb"] * p["total"] for p in huge)
    return objects.NUMACell(
        id=cell["id"],
        socket=0,
        cpuset=shared,
        pcpuset=dedicated,
        pinned_cpus=set(),
        siblings=[set(each) for each in siblings],
        memory=cell["memory_mb"],
        cpu_usage=0,
        memory_usage=0,
        mempages=[
            objects.NUMAPagesTopology(
                size_kb=p["size_kb"], total=p["total"], used=0, reserved=get(p, "reserved", 0)
            )
            for p in [{"size_kb": 4, "total": ordinary_kb // 4}, *huge]
        ],
    )


def with_claims(topology, claims):
    for claim in claims:
        topology = hardware.numa_usage_from_instance_numa(topology, claim)
    return topology


def claim_as_stated(id_, topology, wanted, stated):
    """The claim of a guest on the nodes that its `numa_cells` names. Nova chooses the CPUs."""
    cells, size = {cell.id: cell for cell in topology.cells}, stated.get("page_size_kb")
    if len(stated["host_nodes"]) != len(wanted.cells):
        raise BadInput(f"instance {id_}: numa_cells does not match its flavor")
    for at, (node, cell) in enumerate(zip(stated["host_nodes"], wanted.cells, strict=True)):
        cell.id, cell.pagesize = node, size
        if cell.pcpuset:
            emulator = int(wanted.emulator_threads_isolated and at == 0)
            if not hardware._pack_instance_onto_cores(cells[node], cell, emulator):
                raise BadInput(f"instance {id_}: node {node} has too few dedicated CPUs")
    return wanted


def claim(topology, wanted, host, present=None):
    """What the destination would claim, or None. `present` is the claim that a live move leaves."""
    limits = objects.NUMATopologyLimits(
        cpu_allocation_ratio=get(host, "cpu_allocation_ratio", 4.0),
        ram_allocation_ratio=get(host, "ram_allocation_ratio", 1.0),
    )
    try:
        found = hardware.numa_fit_instance_to_host(topology, wanted, None, limits=limits)
        with_claims(topology, [found])
    except exception.NovaException:
        return None
    if found and present and found.cells[0].pagesize != present.cells[0].pagesize:
        return None  # As in MoveClaim.
    return found
