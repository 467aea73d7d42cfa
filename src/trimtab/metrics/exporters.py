"""The names and units of the series that each exporter gives."""

from typing import NamedTuple


class Exporter(NamedTuple):
    """The series of one value of `[prometheus] series`."""

    id_labels: tuple[str, ...]
    cpu: str
    cpu_per_second: float
    ram: tuple[str, ...]  # Resident. The first that a guest has counts.
    ram_per_mb: float
    ram_seen_by_guest: str | None = None  # For a guest that has none of `ram`.
    steal: str | None = None  # Seconds, for each vCPU.
    repeats: bool = False  # It shows its last reading at every scrape, until it has a new one.
    directories: tuple[str, ...] = ()  # Series that give the id of each libvirt domain.


EXPORTERS = {
    "ceilometer": Exporter(
        id_labels=("resource",),
        cpu="ceilometer_cpu",
        cpu_per_second=1e9,
        ram=("ceilometer_memory_resident",),
        ram_per_mb=1,
        ram_seen_by_guest="ceilometer_memory_usage",
        repeats=True,
    ),
    "pushgateway": Exporter(
        id_labels=("resource_id",),
        cpu="cpu",
        cpu_per_second=1e9,
        ram=("memory_resident",),
        ram_per_mb=1,
        ram_seen_by_guest="memory_usage",
        repeats=True,
    ),
    "libvirt": Exporter(
        id_labels=("instance_id", "uuid", "instanceId"),
        cpu="libvirt_domain_info_cpu_time_seconds_total",
        cpu_per_second=1,
        ram=("libvirt_domain_memory_stats_rss_bytes", "libvirt_domain_stat_memory_rss_bytes"),
        ram_per_mb=2**20,
        steal="libvirt_domain_vcpu_delay_seconds_total",
        directories=("libvirt_domain_openstack_info", "libvirt_domain_info_meta"),
    ),
    "libvirtd": Exporter(
        id_labels=("uuid",),
        cpu="libvirtd_domain_cpu_time",
        cpu_per_second=1e9,
        ram=("libvirtd_domain_balloon_rss",),
        ram_per_mb=2**10,
    ),
}
