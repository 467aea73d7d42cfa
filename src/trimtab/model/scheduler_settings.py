"""What a snapshot keeps of the cloud's nova.conf files."""

from trimtab.model.record import Count, Multiplier, Record

NOVA_DEFAULT_FILTERS = (
    "ComputeFilter",
    "ComputeCapabilitiesFilter",
    "ImagePropertiesFilter",
    "ServerGroupAntiAffinityFilter",
    "ServerGroupAffinityFilter",
)


class ComputeOptions(Record, frozen=True):
    """What the nova.conf of some compute hosts says. An absent option is not stated."""

    hosts: tuple[str, ...] = ()
    cpu_mode: str | None = None
    cpu_models: tuple[str, ...] = ()
    cpu_model_extra_flags: tuple[str, ...] = ()
    cpu_shared_set: str | None = None
    skip_cpu_compare_on_dest: bool | None = None
    live_migration_tunnelled: bool | None = None
    images_type: str | None = None


class SchedulerSettings(Record, frozen=True):
    """What the cloud's nova.conf says. Names are Nova's unless a comment says otherwise."""

    enabled_filters: tuple[str, ...] = NOVA_DEFAULT_FILTERS
    default_availability_zone: str = "nova"
    max_instances_per_host: Count = 50
    max_io_ops_per_host: Count = 8
    isolated_hosts: tuple[str, ...] = ()
    isolated_images: tuple[str, ...] = ()
    restrict_isolated_hosts_to_isolated_images: bool = True
    enable_isolated_aggregate_filtering: bool = False
    limit_tenants_to_placement_aggregate: bool = False
    placement_aggregate_required_for_tenants: bool = False
    image_metadata_prefilter: bool = False
    query_placement_for_image_type_support: bool = False
    query_placement_for_routed_network_aggregates: bool = False
    skip_hypervisor_version_check_on_lm: bool = False
    skip_cpu_compare_on_dest: bool = False
    cpu_mode: str | None = None  # [libvirt]; with "custom", guests do not get the host's CPU.
    image_properties_default_architecture: str | None = None
    aggregate_image_properties_isolation_namespace: str | None = None
    aggregate_image_properties_isolation_separator: str = "."
    weight_classes: tuple[str, ...] = ("nova.scheduler.weights.all_weighers",)
    metrics_weight_setting: tuple[str, ...] = ()  # [metrics] weight_setting
    ignored_filters: tuple[str, ...] = ()  # trimtab's: enabled in Nova, knowingly not checked.
    aggregate_hint_keys: tuple[str, ...] = ("brand",)  # The hints that AggregateHintFilter reads.
    ram_weight_multiplier: Multiplier = 1.0
    cpu_weight_multiplier: Multiplier = 1.0
    disk_weight_multiplier: Multiplier = 1.0
    io_ops_weight_multiplier: Multiplier = -1.0
    num_instances_weight_multiplier: Multiplier = 0.0
    hypervisor_version_weight_multiplier: Multiplier = 1.0
    soft_affinity_weight_multiplier: Multiplier = 1.0
    soft_anti_affinity_weight_multiplier: Multiplier = 1.0
    build_failure_weight_multiplier: Multiplier = 1_000_000.0
    live_migration_tunnelled: bool = False  # [libvirt]
    images_type: str | None = None  # [libvirt]
    cross_az_attach: bool | None = None  # [cinder]
    compute_hosts: tuple[ComputeOptions, ...] = ()  # trimtab's. These win over the options above.


UNSTATED = SchedulerSettings()
"""A snapshot that says nothing of the scheduler has this very object. An equal one was stated."""
