"""How much of one resource each guest uses, and how much each host has."""

from dataclasses import dataclass, replace

import numpy as np

from trimtab.filters.reach import Mask
from trimtab.model.plausible import MOST_CPU_PERCENT, most_ram_mb, ram_in_wrong_unit
from trimtab.search.census import Census, Floats

_USES_NOTHING = frozenset({"stopped", "suspended", "shelved", "shelved_offloaded"})


@dataclass(frozen=True)
class Load:
    """A host's percentage is the sum over its guests, divided by its `size`."""

    label: str
    low: Floats  # For each guest, with an unknown one idle: what a source is sure to carry.
    high: Floats  # With an unknown one fully busy: what a destination may have to carry.
    full: Floats  # With every one fully busy.
    size: Floats  # For each host.
    unknown: Mask
    impossible: Mask  # Those of the unknown that have a reading which cannot be true.
    field: str | None = None  # Of `Usage`, if it is measured.
    scale: Floats | float = 1.0  # From that field's unit to a load.


def measured_cpu(census: Census, *, peaks: bool = False) -> Load:
    vcpus = census.column(lambda demand: demand.flavor.vcpus)
    readings = _readings(census, "cpu_percent", peaks) * vcpus
    sizes = [host.record.vcpus for host in census.cluster.hosts]
    load = _measured(census, "CPU", readings, 100 * vcpus, MOST_CPU_PERCENT * vcpus, sizes)
    return replace(load, field="cpu_percent", scale=vcpus)


def measured_ram(census: Census, *, peaks: bool = False) -> Load:
    ram = census.column(lambda demand: demand.flavor.ram_mb)
    readings = 100 * _readings(census, "ram_mb", peaks)
    # No reading in the wrong unit is possible, however small.
    most = np.where(ram_in_wrong_unit(census.usage("ram_mb"), ram), -1, 100 * most_ram_mb(ram))
    sizes = [host.record.memory_mb for host in census.cluster.hosts]
    load = _measured(census, "RAM", readings, 100 * ram, most, sizes)
    return replace(load, field="ram_mb", scale=100.0)


def allocated_vcpus(census: Census) -> Load:
    return _allocated(census, "allocated vCPUs", ("VCPU", "PCPU"))


def allocated_ram(census: Census) -> Load:
    return _allocated(census, "allocated RAM", ("MEMORY_MB",))


def _readings(census: Census, field: str, peaks: bool) -> Floats:
    values = census.usage(field)
    if peaks:
        values = np.fmax(values, census.usage(f"{field}_peak"))
    return np.clip(values, -1e30, 1e30)


def _measured(
    census: Census, label: str, readings: Floats, full: Floats, most: Floats, sizes: list[int]
) -> Load:
    impossible = (readings < 0) | (readings > most)
    unknown = impossible | np.isnan(readings)
    low = np.where(unknown, 0.0, readings)
    for row in np.flatnonzero(unknown).tolist():
        if census.guests[row].state in _USES_NOTHING:  # It has no samples since it does not run.
            unknown[row] = impossible[row] = False
    high = np.where(unknown, full, low)
    return Load(label, low, high, full, np.array(sizes, dtype=float), unknown, impossible)


def _allocated(census: Census, label: str, classes: tuple[str, ...]) -> Load:
    """In percent of what Placement may hand out, so after the reserve and the ratio."""
    amounts = 100 * census.column(lambda demand: sum(demand.resources.get(c, 0) for c in classes))
    sizes = [sum(host.stock.capacity.get(c, 0) for c in classes) for host in census.cluster.hosts]
    nobody = np.zeros(len(amounts), dtype=bool)
    return Load(label, amounts, amounts, amounts, np.array(sizes, dtype=float), nobody, nobody)
