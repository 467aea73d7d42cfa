"""A host under the names that extra specs and JSON queries use for Nova's host state."""

import ipaddress
from collections import Counter
from collections.abc import Callable, Iterable
from types import MappingProxyType
from typing import Any

from trimtab.model.host_state import HostState

# Each has the attribute of `HostState` that decides it, and the way to read it.
_FIXED: dict[str, tuple[str, Callable[[HostState], Any]]] = {
    "host": ("name", lambda host: host.name),
    "nodename": ("name", lambda host: _node_name(host)),
    "hypervisor_hostname": ("name", lambda host: _node_name(host)),
    "host_ip": ("name", lambda host: _address(host)),
    "hypervisor_type": (
        "record.capabilities.hypervisor_type",
        lambda host: host.record.capabilities.hypervisor_type,
    ),
    "hypervisor_version": (
        "record.capabilities.hypervisor_version",
        lambda host: host.record.capabilities.hypervisor_version,
    ),
    "supported_instances": (
        "record.capabilities.supported_instances",
        lambda host: [list(each) for each in host.record.capabilities.supported_instances],
    ),
    "cpu_info": ("cpu", lambda host: host.cpu.text),
    "vcpus_total": ("inventories", lambda host: host.record.vcpus),
    "total_usable_ram_mb": ("inventories", lambda host: host.record.memory_mb),
    "total_usable_disk_gb": ("inventories", lambda host: host.record.disk_gb),
    "cpu_allocation_ratio": ("inventories", lambda host: float(host.record.cpu_allocation_ratio)),
    "ram_allocation_ratio": ("inventories", lambda host: float(host.record.ram_allocation_ratio)),
    "disk_allocation_ratio": ("inventories", lambda host: float(host.record.disk_allocation_ratio)),
    "failed_builds": (
        "name",
        lambda host: int(host.record.capabilities.stats.get("failed_builds", 0)),
    ),
    "service": ("name", lambda host: _service(host)),
}
_CHANGING: dict[str, Callable[[HostState], Any]] = {
    "vcpus_used": lambda host: host.claimed()[0],
    "free_ram_mb": lambda host: host.record.memory_mb - host.claimed()[1],
    "free_disk_mb": lambda host: 1024 * (host.record.disk_gb - host.claimed()[2]),
    "disk_mb_used": lambda host: 1024 * host.claimed()[2],
    "num_instances": lambda host: len(host.guests),
    "num_io_ops": lambda host: host.io_operations,
    "stats": lambda host: statistics(host),
}
_HIDDEN = frozenset(
    {"aggregates", "cell_uuid", "instances", "limits", "metrics", "numa_topology", "pci_stats"}
    | {"allocation_candidates", "updated", "uuid", "update", "consume_from_request"}
)


def is_attribute(name: str) -> bool:
    """Whether Nova's host state has it. Its methods and private names count."""
    return name in _FIXED or name in _CHANGING or name in _HIDDEN or name.startswith("_")


def attribute(host: HostState, name: str) -> Any:
    """None if Nova's host state lacks it. Raises ValueError if Nova has it and no API shows it."""
    if name in _HIDDEN or name.startswith("_"):
        raise ValueError(f"no API shows the host's {name}")
    if name in _FIXED:
        return _FIXED[name][1](host)
    return _CHANGING[name](host) if name in _CHANGING else None


def is_counted(name: str) -> bool:
    """Whether a statistic of this name comes from the guests."""
    return name == "io_workload" or name.startswith("num_")


def facts_behind(names: Iterable[str]) -> tuple[str, ...] | None:
    """What these attributes or statistics read of a host. None if a move can change one."""
    facts = set()
    for name in names:
        if name in _CHANGING or is_counted(name):
            return None
        facts.add(_FIXED[name][0] if name in _FIXED else "name")
    return tuple(sorted(facts))


def statistics(host: HostState) -> dict[str, str]:
    counts: Counter[str] = Counter()
    for guest in host.guests.values():
        counts.update(
            (
                f"num_vm_{guest.state}",
                f"num_task_{guest.task_state}",
                f"num_proj_{guest.project_id}",
                f"num_os_type_{host.demand_of(guest).properties.get('os_type')}",
            )
        )
    if leaving := host.cold_departures:
        counts += Counter(num_task_None=-leaving, num_task_resize_migrating=leaving)
    if host.guests:
        counts.update(num_instances=len(host.guests), io_workload=host.io_operations)
    return {key: str(value) for key, value in {**host.record.capabilities.stats, **counts}.items()}


def _address(host: HostState) -> object:
    """No text in Nova either, so a query never finds it equal to one."""
    text = host.record.capabilities.host_ip
    return ipaddress.ip_address(text) if text else None


def _service(host: HostState) -> object:
    """No dict in Nova either: a query can look inside, and an extra spec cannot."""
    disabled, down = host.record.status == "disabled", host.record.state == "down"
    fields = {"host": host.name, "binary": "nova-compute", "disabled": disabled}
    return MappingProxyType(fields | {"forced_down": down})


def _node_name(host: HostState) -> str:
    return host.record.capabilities.hypervisor_hostname or host.name
