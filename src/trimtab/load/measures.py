"""The metrics that a plan can go by: how much each guest uses, and how much each host has."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from trimtab.filters.feasible_hosts import Mask
from trimtab.load.guest_table import Floats, GuestTable
from trimtab.model.plausible import MOST_CPU_PERCENT, most_ram_mb, ram_in_wrong_unit

CPU, RAM = "instance_cpu_usage", "instance_ram_usage"
ALLOCATED_VCPUS, ALLOCATED_RAM = "allocated_vcpus", "allocated_ram"
STRAINED = 90.0  # Percent of a measured metric, over which a host is overloaded by any standard.

_USES_NOTHING = frozenset({"stopped", "suspended", "shelved", "shelved_offloaded"})


@dataclass(frozen=True)
class Load:
    """One metric of a cloud. A host's percentage is the sum over its guests, over its `size`."""

    metric: str
    low: Floats  # For each guest, with an unknown one idle: what a source is sure to carry.
    high: Floats  # With an unknown one fully busy: what a destination may have to carry.
    full: Floats  # With every one fully busy.
    size: Floats  # For each host.
    unknown: Mask
    impossible: Mask  # Those of the unknown that have a reading which cannot be true.
    field: str | None = None  # Of `Usage`, if it is measured.
    scale: Floats | float = 1.0  # From that field's unit to a load.

    @property
    def label(self) -> str:
        return METRICS[self.metric].label

    @property
    def is_mostly_known(self) -> bool:
        return bool(self.low.any() and 2 * self.unknown.sum() < len(self.unknown))


class Measured(NamedTuple):
    """A metric that comes from samples."""

    label: str
    other: str  # The metric that `other_threshold` limits while this one is balanced.
    reading: Literal["cpu", "ram"]  # Its name among a source's readings.
    field: str  # Of a guest's `usage`.
    of_flavor: str  # The field that gives a guest's size.
    of_host: str  # The field that gives a host's size, in the same unit.
    is_percent: bool  # Whether a reading is a percentage of the guest's size, or in that unit.
    is_possible: Callable[[Floats, Floats], Mask]  # Of the readings, given the guests' sizes.


class Allocated(NamedTuple):
    """A metric in percent of what Placement may hand out, so after the reserve and the ratio."""

    label: str
    other: str
    classes: tuple[str, ...]


def _is_possible_cpu(percents: Floats, _vcpus: Floats) -> Mask:
    return percents <= MOST_CPU_PERCENT


def _is_possible_ram(ram_mb: Floats, flavor_ram_mb: Floats) -> Mask:
    return (ram_mb <= most_ram_mb(flavor_ram_mb)) & ~ram_in_wrong_unit(ram_mb, flavor_ram_mb)


METRICS: dict[str, Measured | Allocated] = {
    CPU: Measured("CPU", RAM, "cpu", "cpu_percent", "vcpus", "vcpus", True, _is_possible_cpu),
    RAM: Measured("RAM", CPU, "ram", "ram_mb", "ram_mb", "memory_mb", False, _is_possible_ram),
    ALLOCATED_VCPUS: Allocated("allocated vCPUs", ALLOCATED_RAM, ("VCPU", "PCPU")),
    ALLOCATED_RAM: Allocated("allocated RAM", ALLOCATED_VCPUS, ("MEMORY_MB",)),
}
MEASURED = {name: kind for name, kind in METRICS.items() if isinstance(kind, Measured)}

if TYPE_CHECKING:
    MetricName = str
else:
    MetricName = Literal[tuple(METRICS)]  # So that a parameter takes these names only.


def measure(table: GuestTable, metric: str, *, peaks: bool = False) -> Load:
    """With `peaks`, each guest counts at its recent peak, or at its mean if it has none."""
    kind = METRICS[metric]
    if isinstance(kind, Allocated):
        return table.cached(metric, lambda: _allocated(table, metric, kind))
    return table.cached((metric, peaks), lambda: _measured(table, metric, kind, peaks))


def _measured(table: GuestTable, metric: str, kind: Measured, peaks: bool) -> Load:
    guest_sizes = table.column(lambda demand: getattr(demand.flavor, kind.of_flavor))
    values = table.usage(kind.field)
    if peaks:
        values = np.fmax(values, table.usage(f"{kind.field}_peak"))
    missing = np.isnan(values)
    impossible = ~missing & ((values < 0) | ~kind.is_possible(values, guest_sizes))
    unknown = impossible | missing
    scale = guest_sizes if kind.is_percent else 100.0
    low, full = np.where(unknown, 0.0, values) * scale, 100 * guest_sizes
    for row in np.flatnonzero(unknown).tolist():
        if table.guests[row].state in _USES_NOTHING:  # It has no samples since it does not run.
            unknown[row] = impossible[row] = False
    sizes = np.array([getattr(host.record, kind.of_host) for host in table.cluster.hosts], float)
    high = np.where(unknown, full, low)
    return Load(metric, low, high, full, sizes, unknown, impossible, kind.field, scale)


def _allocated(table: GuestTable, metric: str, kind: Allocated) -> Load:
    classes = kind.classes
    amounts = 100 * table.column(lambda demand: sum(demand.resources.get(c, 0) for c in classes))
    sizes = [
        sum(host.inventories.capacity.get(c, 0) for c in classes) for host in table.cluster.hosts
    ]
    nobody = np.zeros(len(amounts), dtype=bool)
    return Load(metric, amounts, amounts, amounts, np.array(sizes, dtype=float), nobody, nobody)
