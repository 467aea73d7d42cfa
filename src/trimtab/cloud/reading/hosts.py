"""Turn a service, a hypervisor and its providers into a Host. Makes no call."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from trimtab.cloud.client.api import Json
from trimtab.model.snapshot import Capabilities, ChildProvider, Host, Inventory, Reserved

Resources = dict[str, int]
STANDARD_CLASSES = ("VCPU", "MEMORY_MB", "DISK_GB")
# What each driver calls itself in `supported_instances`, by the type that the API shows.
DRIVER_NAMES = {
    "qemu": (("kvm", "hvm"), ("qemu", "hvm")),
    "lxc": (("lxc", "exe"),),
    "vmware vcenter server": (("vmware", "hvm"),),
}


class Service(Struct, frozen=True):
    """A host's nova-compute service."""

    host: str
    zone: str
    enabled: bool
    up: bool
    disabled_reason: str | None
    updated_at: str | None = None
    forced_down: bool = False


class Node(Struct, frozen=True):
    """A hypervisor. Its id is also that of its root provider in Placement."""

    id: str
    name: str
    host: str
    sizes: tuple[int, int, int]  # vCPUs, MB and GB, for when Placement has none.
    capabilities: Capabilities

    @property
    def bare_metal(self) -> bool:
        return self.capabilities.hypervisor_type == "ironic"


class Provider(Struct, frozen=True):
    """A resource provider in Placement, with its inventories and allocations."""

    id: str
    inventories: dict[str, Inventory]
    allocations: dict[str, Resources]  # By consumer: a server or a migration.
    traits: tuple[str, ...] = ()


def service_from(reply: Json) -> Service:
    return Service(
        host=reply["host"],
        zone=reply["zone"],
        enabled=reply["status"] == "enabled",
        up=reply["state"] == "up" and not reply.get("forced_down"),
        disabled_reason=reply.get("disabled_reason"),
        updated_at=reply.get("updated_at"),
        forced_down=bool(reply.get("forced_down")),
    )


def node_from(reply: Json) -> Node:
    name, host = reply["hypervisor_hostname"], reply["service"]["host"]
    cpu_info = dict(reply.get("cpu_info") or {})
    if isinstance(cpu_info.get("features"), list):  # libvirt's driver lists a set.
        cpu_info["features"] = sorted(cpu_info["features"])
    capabilities = Capabilities(
        hypervisor_type=reply["hypervisor_type"],
        hypervisor_version=int(reply["hypervisor_version"]),
        cpu_info=cpu_info,
        host_ip=reply.get("host_ip"),
        hypervisor_hostname=None if name == host else name,
    )
    vcpus, memory, disk = (int(reply.get(key) or 0) for key in ("vcpus", "memory_mb", "local_gb"))
    return Node(reply["id"], name, host, (vcpus, memory, disk), capabilities)


def inventories_from(reply: Json) -> dict[str, Inventory]:
    return msgspec.convert(reply, dict[str, Inventory])


def host_from(service: Service, node: Node, tree: Sequence[Provider]) -> Host:
    """`tree` has the root first. With no tree the host has its size, and room for nothing."""
    inventories = _pooled(tree) or {
        name: Inventory(total, allocation_ratio=0.0)
        for name, total in zip(STANDARD_CLASSES, node.sizes, strict=True)
    }
    cpu, memory, disk = (inventories.get(name, Inventory(0)) for name in STANDARD_CLASSES)
    allocated: Counter[str] = Counter()
    for provider in tree:
        for resources in provider.allocations.values():
            allocated.update(resources)
    traits = tree[0].traits if tree else ()
    usable = {name: _as_mysql_counts(inventory) for name, inventory in inventories.items()}
    supported = supported_instances(node.capabilities, traits)
    return Host(
        name=service.host,
        vcpus=cpu.total,
        memory_mb=memory.total,
        disk_gb=disk.total,
        cpu_allocation_ratio=cpu.allocation_ratio,
        ram_allocation_ratio=memory.allocation_ratio,
        disk_allocation_ratio=disk.allocation_ratio,
        reserved=Reserved(cpu.reserved, memory.reserved, disk.reserved),
        status="enabled" if service.enabled else "disabled",
        state="up" if service.up else "down",
        disabled_reason=service.disabled_reason,
        forced_down=service.forced_down,
        traits=traits,
        child_providers=_children(tree[1:]),
        inventories={
            name: inventory
            for name, inventory in usable.items()
            if name not in STANDARD_CLASSES
            or _has_unit_limits(inventory)
            or inventory != inventories[name]
        },
        allocated=dict(sorted(allocated.items())),
        capabilities=replace(node.capabilities, supported_instances=supported),
    )


def supported_instances(
    capabilities: Capabilities, traits: Iterable[str]
) -> tuple[tuple[str, str, str], ...]:
    """No API shows this list, so it is what the host's driver reports on such a CPU."""
    kind, cpu = capabilities.hypervisor_type.lower(), capabilities.cpu_info
    native = _architectures(traits, "HW_ARCH_")
    if isinstance(cpu, dict) and cpu.get("arch"):
        native.add(str(cpu["arch"]))
    if "x86_64" in native and kind in DRIVER_NAMES:
        native.add("i686")
    names = DRIVER_NAMES.get(kind, ((kind, "hvm"),))
    triples = {(arch, driver, mode) for arch in native for driver, mode in names}
    if kind == "qemu":
        triples |= {(arch, "qemu", "hvm") for arch in _architectures(traits, "COMPUTE_ARCH_")}
    return tuple(sorted(triples))


def _children(providers: Sequence[Provider]) -> tuple[ChildProvider, ...]:
    """Each kind once. They are kept only where one has a trait."""
    kinds = {
        (tuple(sorted(each.inventories)), each.traits) for each in providers if each.inventories
    }
    if not any(traits for _, traits in kinds):
        return ()
    return tuple(ChildProvider(*kind) for kind in sorted(kinds))


def _architectures(traits: Iterable[str], prefix: str) -> set[str]:
    return {trait.removeprefix(prefix).lower() for trait in traits if trait.startswith(prefix)}


def _pooled(tree: Sequence[Provider]) -> dict[str, Inventory]:
    """One inventory for each class, whichever providers of the tree have it."""
    parts: dict[str, list[Inventory]] = defaultdict(list)
    for provider in tree:
        for name, inventory in provider.inventories.items():
            parts[name].append(inventory)
    return {name: _sum(parts[name]) for name in sorted(parts)}


def _sum(parts: Sequence[Inventory]) -> Inventory:
    total = sum(part.total for part in parts)
    largest = max(min(part.max_unit or part.total, _most(part)) for part in parts)
    return Inventory(
        total=total,
        reserved=sum(part.reserved for part in parts),
        allocation_ratio=min(part.allocation_ratio for part in parts),
        max_unit=None if largest == total else largest,
        min_unit=max(part.min_unit for part in parts),
        step_size=max(part.step_size for part in parts),
    )


def _most(inventory: Inventory) -> int:
    """Placement's default `max_unit` is 2**31 - 1, which says nothing about one device."""
    return max(inventory.total, int(inventory.total * inventory.allocation_ratio))


def _as_mysql_counts(inventory: Inventory) -> Inventory:
    """MySQL keeps a ratio in single precision, so Placement offers 51 of 40 vCPUs at 1.3."""
    size, shown = inventory.total - inventory.reserved, inventory.allocation_ratio
    stored = array("f", [shown])[0]
    loses_a_unit = size * stored // 1 < size * shown // 1
    return replace(inventory, allocation_ratio=stored) if loses_a_unit else inventory


def _has_unit_limits(inventory: Inventory) -> bool:
    return (inventory.max_unit, inventory.min_unit, inventory.step_size) != (None, 1, 1)
