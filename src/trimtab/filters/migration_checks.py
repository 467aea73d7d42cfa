"""What the conductor and the hypervisors check between a source and a destination."""

from collections.abc import Hashable

from trimtab.filters.base import Filter
from trimtab.filters.cpu_comparison import difference_in, live_obstacle
from trimtab.filters.request_keys import DEMAND_AND_POOL, SOURCE, decided_by
from trimtab.model.host_state import HostState
from trimtab.model.request import Request


def dotted_version(host: HostState) -> str:
    """8002000 is 8.2.0."""
    number, parts = host.record.capabilities.hypervisor_version, []
    while number:
        number, part = divmod(number, 1000)
        parts.append(str(part))
    return ".".join(reversed(parts)) or "0"


def has_local_disk(request: Request) -> bool:
    """Whether it has a disk in its host's store. A config drive is one."""
    flavor, guest = request.flavor, request.instance
    extras = flavor.ephemeral_gb or flavor.swap_mb or guest.config_drive
    return bool(extras) or not request.demand.volume_backed


class MigrationCheck(Filter):
    """A rule that compares a move's destination with its source."""

    moves_only = True


class SameCell(MigrationCheck):
    """The destination must be in the source's cell."""

    code = "cell"
    reads = ("record.cell",)

    @decided_by(SOURCE)
    def request_key(self, request: Request) -> Hashable:
        return (request.source.record.cell,)

    def refuses(self, request: Request, host: HostState) -> str | None:
        if host.record.cell == request.source.record.cell:
            return None
        return f"the host is in another cell ({host.record.cell or 'the unnamed one'})"


class SameStorage(MigrationCheck):
    """The destination must be in the source's storage domain, unless the guest has only volumes."""

    code = "storage_domain"
    reads = ("record.storage_domain",)

    @decided_by(DEMAND_AND_POOL)
    def request_key(self, request: Request) -> Hashable | None:
        return (request.source.record.storage_domain,) if has_local_disk(request) else None

    def refuses(self, request: Request, host: HostState) -> str | None:
        own, other = request.source.record.storage_domain, host.record.storage_domain
        if own == other or not has_local_disk(request):
            return None
        return f"its storage is {own or 'local'}, and the host's is {other or 'local'}"


class SameHypervisor(MigrationCheck):
    """A live migration's destination must run the source's type of hypervisor."""

    code = "hypervisor_type"
    reads = ("record.capabilities.hypervisor_type",)

    @decided_by(SOURCE)
    def request_key(self, request: Request) -> str | None:
        live = request.migration_type == "live"
        return request.source.record.capabilities.hypervisor_type if live else None

    def refuses(self, request: Request, host: HostState) -> str | None:
        own, other = self.request_key(request), host.record.capabilities.hypervisor_type
        return None if own in (None, other) else f"it runs on {own}, and the host runs {other}"


class NoOlderHypervisor(MigrationCheck):
    """A live migration's destination must not run an older hypervisor than the source."""

    code = "hypervisor_version"
    reads = ("record.capabilities.hypervisor_type", "record.capabilities.hypervisor_version")

    @decided_by(SOURCE)
    def request_key(self, request: Request) -> tuple[str, int] | None:
        if request.migration_type == "cold" or self.settings.skip_hypervisor_version_check_on_lm:
            return None
        source = request.source.record.capabilities
        return source.hypervisor_type, source.hypervisor_version

    def refuses(self, request: Request, host: HostState) -> str | None:
        if (key := self.request_key(request)) is None:
            return None
        (kind, version), offered = key, host.record.capabilities
        # The versions of two kinds of hypervisor do not compare.
        if offered.hypervisor_type != kind or offered.hypervisor_version >= version:
            return None
        own = dotted_version(request.source)
        return f"the host's hypervisor, {dotted_version(host)}, is older than its own, {own}"


class CompatibleCpu(MigrationCheck):
    """The destination must have the source's architecture and, for a live move, the guest's CPU."""

    code = "cpu_model"
    reads = ("cpu",)

    @decided_by(SOURCE)
    def request_key(self, request: Request) -> Hashable:
        return request.source.cpu, request.migration_type

    def refuses(self, request: Request, host: HostState) -> str | None:
        if request.migration_type == "cold":
            return difference_in("arch", request.source.cpu, host.cpu)
        return live_obstacle(request.source.cpu, host.cpu)
