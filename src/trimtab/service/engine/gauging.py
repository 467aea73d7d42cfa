"""Each host's load, by the arithmetic that plans use."""

from msgspec import Struct

from trimtab.search import loads
from trimtab.search.census import Census

MEASURED = {"instance_cpu_usage": loads.measured_cpu, "instance_ram_usage": loads.measured_ram}
METRICS = MEASURED | {
    "allocated_vcpus": loads.allocated_vcpus,
    "allocated_ram": loads.allocated_ram,
}


class Gauge(Struct, frozen=True, array_like=True):
    percent: float | None  # None if nothing is known.
    unmeasured: int = 0  # Guests. With any, the true load may be higher.


def gauges(census: Census, metric: str) -> list[Gauge]:
    """In the order of the snapshot's hosts."""
    load = METRICS[metric](census)
    sums = census.per_host(load.low).tolist()
    unknown = census.per_host(load.unknown.astype(float)).astype(int).tolist()
    return [
        Gauge(round(total / size, 2) if size and (total or not missing) else None, missing)
        for total, size, missing in zip(sums, load.size.tolist(), unknown, strict=True)
    ]
