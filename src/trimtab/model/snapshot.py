"""A cloud at one moment. docs/formats.md describes the file."""

from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from msgspec import field
from msgspec.structs import replace

from trimtab.model.record import Count, Load, Name, Positive, Ratio, Record
from trimtab.model.scheduler_settings import UNSTATED, SchedulerSettings
from trimtab.model.tenants import Spread, TenantTerms

SNAPSHOT_VERSION = 1

Policy = Literal["affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"]
MigrationType = Literal["live", "cold"]
ProfiledMetric = Literal["instance_cpu_usage", "instance_ram_usage"]
TenantField = Literal["scheduler_hints", "metadata"]

POST_COPY = "running (post-copy)"  # The guest runs on the destination, which fetches its RAM.
FAILED_STATUSES = frozenset({"error", "failed", "cancelled"})
ENDED_STATUSES = FAILED_STATUSES | {"completed", "confirmed", "reverted", "done"}


def in_utc(moment: datetime) -> datetime:
    """Nova's times carry no offset, and are UTC."""
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class CloudIdentity(Record, frozen=True):
    """The id, name and region of a cloud."""

    id: str | None = None  # Tells one cloud and region from another.
    name: str | None = None
    region: str | None = None


class Reserved(Record, frozen=True):
    """The resources that a host keeps for itself."""

    vcpus: Count = 0
    memory_mb: Count = 0
    disk_gb: Count = 0


class Inventory(Record, frozen=True):
    """A host's inventory of one resource class, as in Placement."""

    total: Count
    reserved: Count = 0
    allocation_ratio: Ratio = 1.0
    max_unit: Count | None = None  # The total, if absent.
    min_unit: Positive = 1
    step_size: Positive = 1


class ChildProvider(Record, frozen=True):
    """A kind of provider below a host's own in Placement, such as a GPU."""

    resource_classes: tuple[str, ...]
    traits: tuple[str, ...] = ()


class Capabilities(Record, frozen=True):
    """What a host reports of its hypervisor and CPU."""

    hypervisor_type: str = "QEMU"
    hypervisor_version: Count = 8002000
    cpu_info: dict[str, Any] | str = {}
    supported_instances: tuple[tuple[str, str, str], ...] = (("x86_64", "kvm", "hvm"),)
    host_ip: str | None = None
    hypervisor_hostname: str | None = None  # The host's name, if absent.
    stats: dict[str, Any] = {}


class LowestLoad(Record, frozen=True):
    """The least that a host's guests have added up to of late, in percent of the host."""

    seconds: Count
    cpu_percent: Load = 0.0
    ram_percent: Load = 0.0


class HugePages(Record, frozen=True):
    """A pool of huge pages of one size: a whole host's, or one NUMA node's."""

    size_kb: Positive
    total: Count  # Pages.
    free: Count
    node: Count | None = None  # Absent for the whole host.


class HostNode(Record, frozen=True):
    """One NUMA node of a host."""

    node: Count
    memory_mb: Count  # With its huge pages.


class HostUsage(Record, frozen=True):
    """A host's own readings. None is unknown, which is not zero."""

    cpu_percent: Load | None = None  # Of all its CPUs, with its guests.
    ram_mb: Load | None = None  # What is not available, so with its guests and huge pages.
    overhead_cpus: Load | None = None  # The busy CPUs that no guest accounts for.
    overhead_ram_mb: Load | None = None  # The same for RAM, without the huge pages.
    cpu_pressure_percent: Load | None = None  # Of the time, some task waited for a CPU.
    ram_pressure_percent: Load | None = None  # Of the time, all tasks waited for memory.
    io_pressure_percent: Load | None = None  # Of the time, all tasks waited for a disk.
    huge_pages: tuple[HugePages, ...] = ()  # Empty is unknown. A host with none has a pool of 0.
    other_huge_pages_mb: Load | None = None  # In pools of sizes that `huge_pages` does not list.
    numa_nodes: tuple[HostNode, ...] = ()


class PagePool(Record, frozen=True):
    """The memory in pages of one size, on a whole host or on one NUMA node."""

    size_kb: Count  # 0 for ordinary pages.
    total_mb: Count
    unavailable_mb: Count = 0  # What may be kept from guests.
    node: Count | None = None  # Absent for the whole host.


class Host(Record, frozen=True):
    """A compute host, with its size and the state of its service."""

    name: Name  # The compute service's host.
    vcpus: Count
    memory_mb: Count
    disk_gb: Count
    cpu_allocation_ratio: Ratio = 4.0
    ram_allocation_ratio: Ratio = 1.0
    disk_allocation_ratio: Ratio = 1.0
    reserved: Reserved = Reserved()
    status: Literal["enabled", "disabled"] = "enabled"
    state: Literal["up", "down"] = "up"
    disabled_reason: str | None = None
    traits: tuple[str, ...] = ()
    inventories: dict[str, Inventory] = {}  # An entry for VCPU, MEMORY_MB or DISK_GB wins.
    allocated: dict[str, Count] = {}  # Placement's usage, by resource class.
    capabilities: Capabilities = field(default_factory=Capabilities)
    cell: str | None = None
    storage_domain: str | None = None
    lowest_load: LowestLoad | None = None  # Only if an audit asked for it.
    usage: HostUsage | None = None
    forced_down: bool = False  # The operator's word that the host is fenced.
    page_pools: tuple[PagePool, ...] = ()  # If absent, they are worked out from `usage`.
    child_providers: tuple[ChildProvider, ...] = ()  # Only if one of them has a trait.
    capacities: dict[str, Load] | None = None  # By custom metric.

    @property
    def in_service(self) -> bool:
        return self.status == "enabled" and self.state == "up"


class Aggregate(Record, frozen=True):
    """A host aggregate: a named set of hosts with metadata."""

    name: Name
    hosts: tuple[str, ...] = ()
    metadata: dict[str, str] = {}
    id: int | None = None


class Flavor(Record, frozen=True):
    """The size and extra specs of a guest."""

    name: Name
    vcpus: Count
    ram_mb: Count
    disk_gb: Count
    ephemeral_gb: Count = 0
    swap_mb: Count = 0
    extra_specs: dict[str, str] = {}
    original_name: str | None = None  # Nova's name, where `name` was changed to be unique.


class Image(Record, frozen=True):
    """An image, with the properties that affect scheduling."""

    id: Name
    properties: dict[str, str] = {}
    disk_format: str | None = None
    original_id: str | None = None  # Glance's id, where `id` was changed to be unique.
    confirmed: bool = False  # Its properties look like libvirt's defaults, and Glance has them.


class GroupRules(Record, frozen=True):
    """The rules of an anti-affinity server group."""

    max_server_per_host: Positive = 1


class ServerGroup(Record, frozen=True):
    """A set of guests with a policy that keeps them together or apart."""

    id: Name
    policy: Policy
    name: str | None = None
    members: tuple[str, ...] = ()
    rules: GroupRules = GroupRules()


class Usage(Record, frozen=True):
    """Measured load. None is unknown, which is not zero."""

    cpu_percent: Load | None = None  # Of the guest's own vCPUs.
    ram_mb: Load | None = None  # Resident.
    cpu_percent_peak: Load | None = None
    ram_mb_peak: Load | None = None
    cpu_percent_deviation: Load | None = None  # Standard, of the samples that the peak is of.
    ram_mb_deviation: Load | None = None
    cpu_steal_percent: Load | None = None  # The part of `cpu_percent` spent waiting for a CPU.
    custom: dict[str, Load] | None = None  # By custom metric, and by NAME_peak and NAME_deviation.

    def figure(self, name: str) -> float | None:
        """A field, or a key of `custom`."""
        return getattr(self, name, (self.custom or {}).get(name))


class Profile(Record, frozen=True):
    """A guest's mean load in each hour of the last weeks, in one metric."""

    metric: ProfiledMetric
    size: Count  # The guest's vCPUs, or its MB.
    until: datetime  # When the last hour ends.
    hours: bytes  # Oldest first, each in 200ths of `size`. 255 is an hour with no sample.


class GuestNode(Record, frozen=True):
    """One NUMA node of a guest, and the host's node that holds it."""

    host_node: Count
    memory_mb: Count
    shared_vcpus: Count = 0
    pinned_vcpus: Count = 0


class NumaLayout(Record, frozen=True):
    """Where Nova has put a guest's NUMA nodes. They mean nothing once it has left `host`."""

    host: str
    nodes: tuple[GuestNode, ...] = ()
    page_size_kb: Positive | None = None


class Instance(Record, frozen=True):
    """A guest: a Nova server on a host."""

    id: Name
    host: str
    flavor: str
    name: str | None = None
    image: str | None = None
    project_id: str | None = None
    state: str = "active"
    task_state: str | None = None
    locked: bool = False
    volume_backed: bool = False
    pinned_availability_zone: str | None = None
    scheduler_hints: dict[str, list[str] | str] = {}
    metadata: dict[str, str] = {}
    usage: Usage = Usage()
    last_moved_at: datetime | None = None
    unverified: tuple[str, ...] = ()  # What it needs that no API can confirm, such as "a vGPU".
    unreadable: tuple[TenantField, ...] = ()  # Part of these was absurd, and is left out.
    allocated_on: tuple[str, ...] = ()  # The hosts where Placement has it, unless just its own.
    config_drive: bool = False
    last_move_seconds: Load | None = None  # How long its last live migration took.
    numa: NumaLayout | None = None
    power_state: str | None = None  # Only if it is active or paused, yet its hypervisor disagrees.
    # For these four, None is unknown.
    sriov_ports: tuple[str, ...] | None = None  # Their values of `binding:vnic_type`.
    segments: tuple[str, ...] | None = None  # The ids of the routed segments that its ports are on.
    has_volumes: bool | None = None
    has_encrypted_volume: bool | None = None
    profiles: tuple[Profile, ...] = ()  # Only if they were asked for.
    earlier_moves: tuple[datetime, ...] = ()  # Those of the last day before `last_moved_at`.

    @property
    def label(self) -> str:
        return self.name or self.id

    @property
    def is_kept_in_place(self) -> bool:
        return self.metadata.get("optimize", "").strip().lower() == "false"

    def with_move_at(self, at: datetime) -> "Instance":
        """The guest with one more move in its history of a day."""
        times = (*self.earlier_moves, self.last_moved_at) if self.last_moved_at else ()
        earlier = tuple(each for each in times if in_utc(at) - in_utc(each) < timedelta(days=1))
        return replace(self, last_moved_at=at, earlier_moves=earlier)

    def hint(self, name: str) -> list[str]:
        values = self.scheduler_hints.get(name, [])
        return [values] if isinstance(values, str) else values


class Migration(Record, frozen=True):
    """One that is in flight, or that failed recently."""

    instance: str
    source: str | None = None
    destination: str | None = None  # Unknown until Nova's scheduler has chosen.
    status: str = "running"
    at: datetime | None = None
    migration_type: MigrationType = "live"

    @property
    def in_flight(self) -> bool:
        return self.status not in ENDED_STATUSES


class Snapshot(Record, frozen=True, kw_only=True):
    """A cloud's hosts, guests and scheduler settings at one moment."""

    version: int
    taken_at: datetime | None = None
    cloud: CloudIdentity | None = None
    microversion: str | None = None  # Nova's, when it was read. A refresh needs the same.
    scheduler: SchedulerSettings = UNSTATED
    spread: Spread | None = None
    terms: tuple[TenantTerms, ...] = ()
    warnings: list[str] = []
    hosts: list[Host]
    unread_hosts: tuple[str, ...] = ()  # Left out with their guests, because a cell was down.
    aggregates: list[Aggregate] = []
    flavors: list[Flavor]
    images: list[Image] = []
    server_groups: list[ServerGroup] = []
    migrations: list[Migration] = []
    instances: list[Instance]

    @property
    def predates_attachments(self) -> bool:
        """Whether it was read from a cloud by a trimtab that looked at no ports or volumes."""
        return bool(self.microversion and self.instances and self.instances[0].has_volumes is None)
