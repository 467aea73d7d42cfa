"""The filters that counted vCPUs, RAM and disk before Placement did. They can only tighten it."""

from typing import ClassVar, NamedTuple

from trimtab.filters.base import Filter
from trimtab.filters.counts import least_in_aggregates
from trimtab.model.host_state import HostState
from trimtab.model.request import Request


class _Resource(NamedTuple):
    unit: str
    total: str  # A field of the host's record, like the next.
    ratio: str
    position: int  # In `HostState.claimed`.


_CORE = _Resource("vCPUs", "vcpus", "cpu_allocation_ratio", 0)
_RAM = _Resource("MB of RAM", "memory_mb", "ram_allocation_ratio", 1)
_DISK = _Resource("GB of disk", "disk_gb", "disk_allocation_ratio", 2)


class _ResourceFilter(Filter):
    resource: ClassVar[_Resource]

    def _amounts(self, request: Request, host: HostState) -> tuple[int, int, int]:
        """Wanted, total and used."""
        flavor, position = request.flavor, self.resource.position
        wanted = (flavor.vcpus, flavor.ram_mb, request.demand.local_disk_gb)[position]
        return wanted, getattr(host.record, self.resource.total), host.claimed()[position]


class _ByRatio(_ResourceFilter):
    monotone = True
    from_aggregates: ClassVar[bool] = False

    def refuses(self, request: Request, host: HostState) -> str | None:
        wanted, total, used = self._amounts(request, host)
        ratio: float = getattr(host.record, self.resource.ratio)
        if self.from_aggregates:
            ratio = least_in_aggregates(host, self.resource.ratio, float, ratio)
        free = min(total * ratio - used, total)
        if wanted <= free:
            return None
        unit = self.resource.unit
        return f"it needs {wanted:,} {unit}, and {max(free, 0):,.0f} is free at ratio {ratio:g}"


class _Exact(_ResourceFilter):
    def refuses(self, request: Request, host: HostState) -> str | None:
        wanted, total, used = self._amounts(request, host)
        if wanted == total - used:
            return None
        return f"it needs exactly {wanted:,} {self.resource.unit}, and {total - used:,} is free"


class CoreFilter(_ByRatio):
    """The flavor's vCPUs must fit under the host's allocation ratio."""

    resource = _CORE


class RamFilter(_ByRatio):
    """The flavor's RAM must fit under the host's allocation ratio."""

    resource = _RAM


class DiskFilter(_ByRatio):
    """The flavor's disk must fit under the host's allocation ratio."""

    resource = _DISK


class AggregateCoreFilter(CoreFilter):
    """The flavor's vCPUs must fit under the least ratio of the host's aggregates."""

    from_aggregates = True
    metadata_keys = (_CORE.ratio,)


class AggregateRamFilter(RamFilter):
    """The flavor's RAM must fit under the least ratio of the host's aggregates."""

    from_aggregates = True
    metadata_keys = (_RAM.ratio,)


class AggregateDiskFilter(DiskFilter):
    """The flavor's disk must fit under the least ratio of the host's aggregates."""

    from_aggregates = True
    metadata_keys = (_DISK.ratio,)


class ExactCoreFilter(_Exact):
    """The flavor must take exactly the host's free vCPUs."""

    resource = _CORE


class ExactRamFilter(_Exact):
    """The flavor must take exactly the host's free RAM."""

    resource = _RAM


class ExactDiskFilter(_Exact):
    """The flavor must take exactly the host's free disk."""

    resource = _DISK
