"""What no move can change about a host.

Hosts that are alike share one of each of these, so they compare by identity, and a rule that reads
one is asked once for all its hosts.
"""

import json
from functools import cached_property
from typing import Any

from trimtab.model.ports import SEGMENT_AGGREGATE
from trimtab.model.scheduler_settings import ComputeOptions
from trimtab.model.snapshot import Aggregate, Host, Inventory

_NO_OPTIONS = ComputeOptions()


class Membership:
    """The aggregates that a host is in."""

    def __init__(self, aggregates: tuple[Aggregate, ...], default_zone: str) -> None:
        self.aggregates = aggregates
        zones = (each.metadata.get("availability_zone") for each in aggregates)
        self.named_zones = tuple(zone for zone in zones if zone)
        self.zone = self.named_zones[0] if self.named_zones else default_zone

    @cached_property
    def metadata(self) -> dict[str, set[str]]:
        """For each key, the values of all the aggregates, split at commas."""
        merged: dict[str, set[str]] = {}
        for aggregate in self.aggregates:
            for key, value in aggregate.metadata.items():
                merged.setdefault(key, set()).update(word.strip() for word in value.split(","))
        return merged

    @cached_property
    def segments(self) -> frozenset[str]:
        """The ids of the routed network segments that the host reaches."""
        names = (each.name for each in self.aggregates if each.name.startswith(SEGMENT_AGGREGATE))
        return frozenset(name.removeprefix(SEGMENT_AGGREGATE) for name in names)

    def whole_values(self, key: str) -> list[str]:
        return [each.metadata[key] for each in self.aggregates if key in each.metadata]

    def naming(self, key_prefix: str) -> str:
        """`aggregate a`, or `aggregates a, b`: those with such a key."""
        names = [
            each.name
            for each in self.aggregates
            if any(key.startswith(key_prefix) for key in each.metadata)
        ]
        return f"aggregate{'s' if len(names) > 1 else ''} {', '.join(names)}"


class Inventories:
    """A host's inventories in Placement."""

    def __init__(self, host: Host) -> None:
        reserved = host.reserved
        self.by_class = {
            "VCPU": Inventory(host.vcpus, reserved.vcpus, host.cpu_allocation_ratio),
            "MEMORY_MB": Inventory(host.memory_mb, reserved.memory_mb, host.ram_allocation_ratio),
            "DISK_GB": Inventory(host.disk_gb, reserved.disk_gb, host.disk_allocation_ratio),
            **host.inventories,
        }
        self.capacity = {
            name: (each.total - each.reserved) * each.allocation_ratio
            for name, each in self.by_class.items()
        }

    @staticmethod
    def key(host: Host) -> tuple[object, ...]:
        return (
            host.vcpus,
            host.memory_mb,
            host.disk_gb,
            host.cpu_allocation_ratio,
            host.ram_allocation_ratio,
            host.disk_allocation_ratio,
            host.reserved,
            *host.inventories.items(),
        )


class Cpu:
    """A hypervisor's `cpu_info`, with the options and traits that say what its guests get."""

    def __init__(
        self,
        info: dict[str, Any] | str,
        options: ComputeOptions = _NO_OPTIONS,
        traits: frozenset[str] = frozenset(),
    ) -> None:
        self.options, self.traits = options, traits
        self.text = info if isinstance(info, str) else json.dumps(info)  # As Nova holds it.
        try:
            parsed = json.loads(self.text)
        except (ValueError, RecursionError):
            parsed = None
        self.info: dict[str, Any] = parsed if isinstance(parsed, dict) else {}
        features = self.info.get("features")
        # An empty list is a driver that does not report them, not a CPU with none.
        known = isinstance(features, list) and features
        self.features = frozenset(map(str, features or ())) if known else None
