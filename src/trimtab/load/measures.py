"""The metrics that a plan can go by: how much each guest uses, and how much each host has.

Everything else follows the table `METRICS`. docs/metrics.md says how to add to `_BUILT_IN`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

import numpy as np

from trimtab.filters.feasible_hosts import Mask
from trimtab.load.division import Division, cpu_division, dedicated_cpus, ram_division
from trimtab.load.guest_table import Floats, GuestTable
from trimtab.model.custom_metrics import PREFIX, is_custom
from trimtab.model.plausible import most_cpu_percent, most_ram_mb, ram_in_wrong_unit
from trimtab.model.snapshot import Flavor, Host, Snapshot

CPU, RAM = "instance_cpu_usage", "instance_ram_usage"
ALLOCATED_VCPUS, ALLOCATED_RAM = "allocated_vcpus", "allocated_ram"
STRAINED = 90.0  # Percent of a measured metric, over which a host is overloaded by any standard.

ReadingName = str  # What a source calls a measured metric: "cpu", "ram" or a custom one's name.

_USES_NOTHING = frozenset({"stopped", "suspended", "shelved", "shelved_offloaded"})


@dataclass(frozen=True)
class Load:
    """One metric of a cloud. A host's percentage is its guests and `overhead`, over its `size`."""

    metric: str
    low: Floats  # For each guest, with an unknown one idle: what a source is sure to carry.
    high: Floats  # With an unknown one fully busy: what a destination may have to carry.
    full: Floats  # With every one fully busy.
    size: Floats  # For each host.
    overhead: Floats  # For each host: what no guest accounts for, so no move takes it away.
    unknown: Mask
    impossible: Mask  # Those of the unknown that have a reading which cannot be true.
    field: str | None = None  # Of `Usage`, if it is measured.
    scale: Floats | float = 1.0  # From that field's unit to a load.
    set_apart: Mask | None = None  # Guests on dedicated cores, or in huge pages, add nothing.

    @property
    def label(self) -> str:
        return METRICS[self.metric].label

    @property
    def unit(self) -> str:
        """Of the readings of a measured metric, in words."""
        return MEASURED[self.metric].unit

    def percents(self, guest_sums: Floats) -> Floats:
        """Each host's percentage, from the sum over its guests."""
        return (guest_sums + self.overhead) / np.maximum(self.size, 1e-9)

    @property
    def is_mostly_known(self) -> bool:
        return bool(self.low.any() and 2 * self.unknown.sum() < len(self.unknown))


class Measured(NamedTuple):
    """A metric that comes from samples."""

    label: str
    others: tuple[str, ...]  # What `other_threshold` limits while this one is balanced.
    reading: ReadingName
    field: str  # Of `Usage`, which also has FIELD_peak and FIELD_deviation.
    unit: str  # Of a reading, in words.
    guest_size: Callable[[Flavor], float]  # What a fully busy guest uses.
    host_size: Callable[[Host], float]  # In the same unit.
    most: Callable[[Floats], Floats | float]  # The highest possible readings, by the guests' sizes.
    is_percent: bool = False  # A reading is a percentage of the guest's size, not in its unit.
    digits: int = 2  # To which usage is rounded.
    in_wrong_unit: Callable[[Floats, Floats], Mask] | None = None  # By the readings and the sizes.
    idle_guests_to_doubt: int | None = None  # If at least so many all read under 1%, units are off.
    is_optional: bool = True  # Most clouds lack it, so only a plan that names it limits it.
    overhead_field: str | None = None  # Of `HostUsage`, in the unit of a host's size.
    division: Callable[[GuestTable], Division | None] = lambda _table: None

    @property
    def lowest_field(self) -> str:
        """Its field of `LowestLoad`."""
        return f"{self.reading}_percent"

    def overheads(self, hosts: Iterable[Host]) -> Floats:
        """Each host's own load. Where the snapshot states none, only the guests count."""
        field = self.overhead_field
        stated = (field and host.usage and getattr(host.usage, field) for host in hosts)
        return np.array([100 * (each or 0.0) for each in stated], float)

    def weights(self, guest_sizes: Floats) -> Floats | float:
        """What turns readings into loads, whose sum over a host's size is a percentage."""
        return guest_sizes if self.is_percent else 100.0


class Allocated(NamedTuple):
    """A metric in percent of what Placement may hand out, so after the reserve and the ratio."""

    label: str
    others: tuple[str, ...]
    classes: tuple[str, ...]


Kind = TypeVar("Kind", bound=Measured | Allocated)


class MetricTable(Mapping[str, Kind | Measured]):
    """Metrics by name. It lists the built-in ones, and also finds any custom metric."""

    def __init__(self, built_in: dict[str, Kind]) -> None:
        self._built_in = built_in

    def __getitem__(self, name: str) -> Kind | Measured:
        return self._built_in.get(name) or _custom(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._built_in)

    def __len__(self) -> int:
        return len(self._built_in)


def _custom(name: str) -> Measured:
    """Its name is all that a plan needs, since the snapshot has the readings and capacities."""
    if not is_custom(name):
        raise KeyError(name)
    return Measured(
        label=name.removeprefix(PREFIX),
        others=(CPU, RAM),
        reading=name,
        field=name,
        unit="the unit of [metric_capacities]",
        guest_size=lambda _flavor: 0,
        host_size=lambda host: (host.capacities or {}).get(name, 0),
        most=lambda _sizes: 2**40,
        digits=6,
    )


_BUILT_IN: dict[str, Measured | Allocated] = {
    CPU: Measured(
        label="CPU",
        others=(RAM,),
        reading="cpu",
        field="cpu_percent",
        unit="percent of the guest's own vCPUs",
        guest_size=lambda flavor: flavor.vcpus,
        host_size=lambda host: host.vcpus,
        most=most_cpu_percent,
        is_percent=True,
        idle_guests_to_doubt=10,
        division=cpu_division,
        is_optional=False,
        overhead_field="overhead_cpus",
    ),
    RAM: Measured(
        label="RAM",
        others=(CPU,),
        reading="ram",
        field="ram_mb",
        unit="MB",
        guest_size=lambda flavor: flavor.ram_mb,
        host_size=lambda host: host.memory_mb,
        most=most_ram_mb,
        digits=0,
        in_wrong_unit=ram_in_wrong_unit,
        division=ram_division,
        idle_guests_to_doubt=1,  # A running guest always holds some memory.
        is_optional=False,
        overhead_field="overhead_ram_mb",
    ),
    ALLOCATED_VCPUS: Allocated("allocated vCPUs", (ALLOCATED_RAM,), ("VCPU", "PCPU")),
    ALLOCATED_RAM: Allocated("allocated RAM", (ALLOCATED_VCPUS,), ("MEMORY_MB",)),
}
METRICS = MetricTable(_BUILT_IN)
MEASURED = MetricTable({name: it for name, it in _BUILT_IN.items() if isinstance(it, Measured)})
BY_READING = MetricTable({kind.reading: kind for kind in MEASURED.values()})

if TYPE_CHECKING:
    MetricName = str
else:
    MetricName = Literal[tuple(METRICS)]  # So that a parameter takes these names only.


def measured_with(chosen: Iterable[str] = ()) -> list[str]:
    """The measured metrics to limit in a plan that names these: all but other optional ones."""
    usual = (name for name, kind in MEASURED.items() if not kind.is_optional)
    return [name for name in dict.fromkeys((*usual, *chosen)) if name in MEASURED]


def measured_in(snapshot: Snapshot) -> list[str]:
    """The built-in measured metrics, and the custom ones for which a host has a capacity."""
    named = {name for host in snapshot.hosts for name in host.capacities or ()}
    return [*MEASURED, *sorted(filter(is_custom, named))]


def metrics_of(readings: Iterable[ReadingName]) -> list[str]:
    """The metrics that a source calls by these names."""
    built_in = {kind.reading: name for name, kind in MEASURED.items()}
    return [built_in.get(reading, reading) for reading in readings]


def measure(table: GuestTable, metric: str, *, peaks: bool = False) -> Load:
    """With `peaks`, each guest counts at its recent peak, or at its mean if it has none."""
    kind = METRICS[metric]
    if isinstance(kind, Allocated):
        return table.cached(metric, lambda: _allocated(table, metric, kind))
    return table.cached((metric, peaks), lambda: _divided(table, metric, kind, peaks))


def dedicated_load(table: GuestTable) -> Load | None:
    """The load of the pinned vCPUs on the hosts' dedicated cores. None if no host has any."""
    if (division := cpu_division(table)) is None:
        return None
    sizes = np.array([dedicated_cpus(host) for host in table.cluster.hosts], float)
    whole = _measured(table, CPU, MEASURED[CPU], peaks=False)
    return _part(whole, 1 - division.shares, sizes, np.zeros_like(sizes))


def _divided(table: GuestTable, metric: str, kind: Measured, peaks: bool) -> Load:
    if (division := kind.division(table)) is None:
        return _measured(table, metric, kind, peaks)
    whole = _measured(table, metric, kind, peaks, division.readings)
    return _part(whole, division.shares, *division.of_hosts(whole.size, whole.overhead))


def _part(whole: Load, shares: Floats, sizes: Floats, overheads: Floats) -> Load:
    counts = shares > 0
    return replace(
        whole,
        low=whole.low * shares,
        high=whole.high * shares,
        full=whole.full * shares,
        size=sizes,
        overhead=overheads,
        unknown=whole.unknown & counts,
        impossible=whole.impossible & counts,
        scale=whole.scale * shares,
        set_apart=None if counts.all() else ~counts,
    )


def _measured(
    table: GuestTable, metric: str, kind: Measured, peaks: bool, stated: Floats | None = None
) -> Load:
    guest_sizes = table.column(lambda demand: kind.guest_size(demand.flavor))
    values = table.usage(kind.field)
    if peaks:
        values = np.fmax(values, table.usage(f"{kind.field}_peak"))
    if is_custom(metric):  # No flavor says what a fully busy guest uses, so the busiest does.
        highest = np.fmax(values, table.usage(f"{metric}_peak"))
        guest_sizes = np.full(len(values), np.fmax.reduce(highest, initial=0.0))
    if stated is not None:
        values = np.where(np.isnan(stated), values, stated)
    missing = np.isnan(values)
    impossible = (values < 0) | (values > kind.most(guest_sizes))
    if kind.in_wrong_unit:
        impossible |= kind.in_wrong_unit(values, guest_sizes)
    unknown = impossible | missing
    scale = kind.weights(guest_sizes)
    low, full = np.where(unknown, 0.0, values) * scale, 100 * guest_sizes
    for row in np.flatnonzero(unknown).tolist():
        if table.guests[row].state in _USES_NOTHING:  # It has no samples since it does not run.
            unknown[row] = impossible[row] = False
    sizes = np.array([kind.host_size(host.record) for host in table.cluster.hosts], float)
    high = np.where(unknown, full, low)
    overhead = kind.overheads(host.record for host in table.cluster.hosts)
    return Load(metric, low, high, full, sizes, overhead, unknown, impossible, kind.field, scale)


def _allocated(table: GuestTable, metric: str, kind: Allocated) -> Load:
    classes = kind.classes
    amounts = 100 * table.column(lambda demand: sum(demand.resources.get(c, 0) for c in classes))
    sizes = [
        sum(host.inventories.capacity.get(c, 0) for c in classes) for host in table.cluster.hosts
    ]
    nobody = np.zeros(len(amounts), dtype=bool)
    size = np.array(sizes, dtype=float)
    return Load(metric, amounts, amounts, amounts, size, np.zeros_like(size), nobody, nobody)
