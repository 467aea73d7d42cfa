"""What a flavor and an image ask of a host's NUMA nodes."""

import re
from typing import Literal, NamedTuple

from trimtab.model.demand import Demand, count_cpus

ORDINARY = 0  # In place of a page size, since that of ordinary pages depends on the CPU.
Pages = int | Literal["large", "any"]  # A size in KiB, or what the flavor leaves to Nova.

_THREADS_TRAIT = "HW_CPU_HYPERTHREADING"
_KIB = {None: 1, "K": 1, "M": 2**10, "G": 2**20}
_MOST_NODES = 128


class NumaRequest(NamedTuple):
    """A guest's NUMA nodes. Where they differ, the CPUs are those of the largest."""

    ram_mb: tuple[int, ...]  # Of each node.
    pinned: int
    shared: int
    pages: Pages = ORDINARY
    emulator: int = 0  # A further dedicated CPU, on the first node.
    is_even: bool = True  # All its nodes are alike.
    overcommits: bool = False  # Nova places it without asking whether its memory is free.
    wants_no_threads: bool = False
    unverifiable: str | None = None  # A need that no fact about a host can confirm.

    @property
    def nodes(self) -> int:
        return len(self.ram_mb)

    def may_use(self, size_kb: int) -> bool:
        """Whether Nova may give it pages of this size."""
        return self.pages in ("any", size_kb) or (self.pages == "large" and size_kb != ORDINARY)


def numa_request(demand: Demand) -> NumaRequest:
    """For a demand that `needs_numa`."""
    flavor, specs = demand.flavor, demand.flavor.extra_specs
    dedicated = demand.resources.get("PCPU", 0)
    emulator = int(dedicated > 0 and specs.get("hw:emulator_threads_policy") == "isolate")
    pinned, shared = dedicated - emulator, shared_vcpus(demand)
    try:
        pages, nodes = page_size(demand), _nodes(demand)
    except ValueError:
        need = "a NUMA fit for a layout or page size that trimtab cannot read"
        return NumaRequest((flavor.ram_mb,), pinned, shared, "any", emulator, unverifiable=need)
    largest, is_mixed = max(vcpus for vcpus, _ in nodes), bool(pinned and shared)
    unverifiable = None
    if demand.setting("pmem"):
        unverifiable = "a NUMA fit with persistent memory"
    elif pinned and _THREADS_TRAIT in demand.required_traits:
        unverifiable = "a NUMA fit on sibling threads"
    elif is_mixed and emulator and len(nodes) > 1:
        unverifiable = "a NUMA fit for mixed CPUs with an isolated emulator thread"
    return NumaRequest(
        tuple(ram for _, ram in nodes),
        min(pinned, largest),
        min(shared, largest),
        pages,
        emulator,
        is_even=len(nodes) == 1 or (len(set(nodes)) == 1 and not is_mixed),
        overcommits=not pinned and not specs.get("hw:mem_page_size"),
        wants_no_threads=bool(pinned) and _THREADS_TRAIT in demand.forbidden_traits,
        unverifiable=unverifiable,
    )


def shared_vcpus(demand: Demand) -> int:
    """Those of its vCPUs that are not pinned."""
    return demand.resources.get("VCPU", 0) if "PCPU" in demand.resources else demand.flavor.vcpus


def page_size(demand: Demand) -> Pages:
    """An image may narrow a flavor's `large` or `any`. Raises ValueError."""
    text = demand.flavor.extra_specs.get("hw:mem_page_size") or "small"
    if text in ("large", "any"):
        text = str(demand.properties.get("hw_mem_page_size") or text)
    if text == "small":
        return ORDINARY
    if text in ("large", "any"):
        return "large" if text == "large" else "any"
    if not (size := re.fullmatch(r"([1-9]\d{0,9})(?:([KMG])i?B)?", text, re.ASCII)):
        raise ValueError(f"{text!r} is not a page size")
    size_kb = int(size[1]) * _KIB[size[2]]
    return ORDINARY if size_kb == 4 else size_kb


def _nodes(demand: Demand) -> list[tuple[int, int]]:
    """The vCPUs and the MB of each. Raises ValueError."""
    flavor, count = demand.flavor, int(demand.setting("numa_nodes") or 1)
    if not 1 <= count <= _MOST_NODES:
        raise ValueError(f"{count} is not a number of NUMA nodes")
    properties = demand.image.properties if demand.image else {}

    def stated(name: str) -> str:
        return flavor.extra_specs.get(f"hw:{name}") or properties.get(f"hw_{name}", "")

    nodes = [(flavor.vcpus // count, flavor.ram_mb // count)] * count
    if stated("numa_cpus.0") or stated("numa_mem.0"):
        nodes = [
            (count_cpus(stated(f"numa_cpus.{at}"), flavor.vcpus), int(stated(f"numa_mem.{at}")))
            for at in range(count)
        ]
    if tuple(map(sum, zip(*nodes, strict=True))) != (flavor.vcpus, flavor.ram_mb):
        raise ValueError("its NUMA nodes do not add up to the flavor")
    return nodes
