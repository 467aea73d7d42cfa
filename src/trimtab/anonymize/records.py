"""What becomes of each field of a snapshot."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from msgspec.structs import replace

from trimtab.anonymize import vocabulary
from trimtab.anonymize.conditions import Conditions
from trimtab.anonymize.names import Rename, Renamer
from trimtab.config.overlay import ASSUMED_FILTERS_WARNING
from trimtab.config.tenant_terms import checked_terms
from trimtab.filters.catalogue import BUILT_IN
from trimtab.model.cluster import Cluster
from trimtab.model.custom_metrics import metric_of
from trimtab.model.domains import ZONE_KEYS
from trimtab.model.image_properties import parse_properties
from trimtab.model.ports import SEGMENT_AGGREGATE, SRIOV_TYPES
from trimtab.model.priority import PRIORITY_KEY, is_priority
from trimtab.model.record import Record
from trimtab.model.scheduler_settings import ComputeOptions, SchedulerSettings
from trimtab.model.snapshot import (
    Aggregate,
    Capabilities,
    ChildProvider,
    CloudIdentity,
    Flavor,
    Host,
    Image,
    Instance,
    Migration,
    NumaLayout,
    ServerGroup,
    Snapshot,
)
from trimtab.model.tenants import Spread, TenantTerms

Kind = TypeVar("Kind", bound=Record)

_KEPT: dict[type[Record], str] = {
    Snapshot: "version taken_at",
    CloudIdentity: "",
    SchedulerSettings: """
        max_instances_per_host max_io_ops_per_host restrict_isolated_hosts_to_isolated_images
        enable_isolated_aggregate_filtering limit_tenants_to_placement_aggregate
        placement_aggregate_required_for_tenants image_metadata_prefilter
        query_placement_for_image_type_support query_placement_for_routed_network_aggregates
        skip_hypervisor_version_check_on_lm skip_cpu_compare_on_dest ram_weight_multiplier
        cpu_weight_multiplier disk_weight_multiplier io_ops_weight_multiplier
        num_instances_weight_multiplier hypervisor_version_weight_multiplier
        soft_affinity_weight_multiplier soft_anti_affinity_weight_multiplier
        build_failure_weight_multiplier cross_az_attach live_migration_tunnelled
    """,
    ComputeOptions: "skip_cpu_compare_on_dest live_migration_tunnelled",
    Host: """
        vcpus memory_mb disk_gb cpu_allocation_ratio ram_allocation_ratio disk_allocation_ratio
        reserved status state forced_down lowest_load usage page_pools
    """,
    Capabilities: "hypervisor_version",
    ChildProvider: "",
    Aggregate: "",
    Flavor: "vcpus ram_mb disk_gb ephemeral_gb swap_mb",
    Image: "confirmed",
    ServerGroup: "policy rules",
    NumaLayout: "nodes page_size_kb",
    Migration: "at migration_type",
    Instance: """
        locked config_drive volume_backed last_moved_at last_move_seconds unreadable
        has_volumes has_encrypted_volume profiles earlier_moves
    """,
}
KEPT: dict[type[Record], frozenset[str]] = {
    kind: frozenset(names.split()) for kind, names in _KEPT.items()
}
"""The fields that are copied. None of them may hold free text; every other one is replaced."""


def renamed(snapshot: Snapshot, names: Renamer) -> Snapshot:
    """Lists keep their order, which searches follow."""
    scheduler = _scheduler(snapshot, names)
    hosts = [_host(each, names) for each in snapshot.hosts]
    aggregates = [_aggregate(each, at, names) for at, each in enumerate(snapshot.aggregates, 1)]
    bare = replace(snapshot, instances=[], migrations=[])
    conditions = Conditions(
        names, Cluster(bare), Cluster(replace(bare, hosts=hosts, aggregates=aggregates))
    )
    version = snapshot.microversion
    return _rebuilt(
        snapshot,
        cloud=snapshot.cloud and _cloud(snapshot.cloud, names),
        microversion=version if re.fullmatch(r"2\.\d{1,3}", version or "") else None,
        # Audits warn of a scheduler that was never stated, which they know by its identity.
        scheduler=snapshot.scheduler if scheduler == snapshot.scheduler else scheduler,
        warnings=[each for each in snapshot.warnings if each == ASSUMED_FILTERS_WARNING],
        spread=snapshot.spread and _spread(snapshot.spread, names),
        terms=tuple(_terms(snapshot.terms, names)),
        hosts=hosts,
        unread_hosts=_all(names.host, snapshot.unread_hosts),
        aggregates=aggregates,
        flavors=[_flavor(each, names, conditions) for each in snapshot.flavors],
        images=[_image(each, names) for each in snapshot.images],
        server_groups=[_group(each, names) for each in snapshot.server_groups],
        migrations=[_migration(each, names) for each in snapshot.migrations],
        instances=[_guest(each, names, conditions) for each in snapshot.instances],
    )


def plugin_filters(settings: SchedulerSettings) -> list[str]:
    """The names of the enabled filters that are neither built in nor ignored."""
    known = {*BUILT_IN, *settings.ignored_filters}
    return [name for name in settings.enabled_filters if name not in known]


def _rebuilt(record: Kind, **replaced: Any) -> Kind:
    kind = type(record)
    if undecided := set(kind.__struct_fields__).difference(KEPT[kind], replaced):
        raise NotImplementedError(f"say in {__name__} what becomes of {kind.__name__}: {undecided}")
    return replace(record, **replaced)


def _optional(rename: Rename, text: str | None) -> str | None:
    return text and rename(text)


def _all(rename: Rename, texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(rename, texts))


def _spread(old: Spread, names: Renamer) -> Spread:
    domain = old.domain if old.domain in ZONE_KEYS else names.key(old.domain)
    return Spread(domain, _all(names.project, old.projects), old.soft_groups)


def _terms(terms: Iterable[TenantTerms], names: Renamer) -> Iterator[TenantTerms]:
    """The hours, the time zone and the limits are kept."""
    for number, old in enumerate(terms, 1):
        try:
            pairs = [each.split("=") for each in checked_terms(old).metadata]
        except ValueError:  # Then its hours may be any text.
            continue
        metadata = (f"{names.key(k.strip())}={names.word(v.strip().lower())}" for k, v in pairs)
        projects = _all(names.project, old.projects)
        yield replace(old, name=f"terms-{number}", projects=projects, metadata=tuple(metadata))


def _cloud(cloud: CloudIdentity, names: Renamer) -> CloudIdentity:
    """With an id of its own, no plan for it is applied to the real cloud."""
    return _rebuilt(
        cloud,
        id=_optional(names.cloud, cloud.id),
        name=_optional(names.cloud, cloud.name),
        region=_optional(names.cloud, cloud.region),
    )


def _scheduler(snapshot: Snapshot, names: Renamer) -> SchedulerSettings:
    def filter_name(name: str) -> str:
        return name if name in BUILT_IN else names.plugin(name)

    def weigher(path: str) -> str:
        name = path.rpartition(".")[2]
        known = name in vocabulary.WEIGHER_CLASSES
        return f"nova.scheduler.weights.{name}" if known else names.plugin(path)

    old = snapshot.scheduler
    namespace, separator = _namespace(snapshot, names)
    architecture = old.image_properties_default_architecture
    return _rebuilt(
        old,
        enabled_filters=_all(filter_name, old.enabled_filters),
        ignored_filters=_all(filter_name, (*old.ignored_filters, *plugin_filters(old))),
        weight_classes=_all(weigher, old.weight_classes),
        default_availability_zone=names.zone(old.default_availability_zone),
        isolated_hosts=_all(names.host, old.isolated_hosts),
        isolated_images=_all(names.image, old.isolated_images),
        cpu_mode=_optional(names.word, old.cpu_mode),
        image_properties_default_architecture=(
            architecture and names.image_property("hw_architecture", architecture)
        ),
        aggregate_image_properties_isolation_namespace=namespace,
        aggregate_image_properties_isolation_separator=separator,
        metrics_weight_setting=_all(names.word, old.metrics_weight_setting),
        aggregate_hint_keys=_all(names.key, old.aggregate_hint_keys),
        images_type=_images_type(old.images_type, names),
        compute_hosts=tuple(_compute_options(each, names) for each in old.compute_hosts),
    )


def _images_type(kind: str | None, names: Renamer) -> str | None:
    return kind and names.word.keeping("rbd".__eq__, kind)


def _compute_options(old: ComputeOptions, names: Renamer) -> ComputeOptions:
    return _rebuilt(
        old,
        images_type=_images_type(old.images_type, names),
        hosts=_all(names.host, old.hosts),
        cpu_mode=_optional(names.word, old.cpu_mode),
        cpu_models=_all(names.word, old.cpu_models),
        cpu_model_extra_flags=_all(names.word, old.cpu_model_extra_flags),
        cpu_shared_set=_optional(names.word, old.cpu_shared_set),
    )


def _namespace(snapshot: Snapshot, names: Renamer) -> tuple[str | None, str]:
    """It matters only as the start of a standard property's name."""
    namespace = snapshot.scheduler.aggregate_image_properties_isolation_namespace
    separator = snapshot.scheduler.aggregate_image_properties_isolation_separator
    if not namespace:
        return None, "."
    keys = {key for image in snapshot.images for key in image.properties}
    standard = [name for key in keys for name in parse_properties({key: "1"})]
    standard += ["traits_required", "hw_numa_mem", "hw_numa_cpus"]
    if any(name.startswith(namespace + separator) for name in standard):
        return namespace, separator
    return names.word(f"namespace {namespace}"), "."


def _host(host: Host, names: Renamer) -> Host:
    return _rebuilt(
        host,
        name=names.host(host.name),
        disabled_reason=_optional(names.word, host.disabled_reason),
        traits=_all(names.trait, host.traits),
        child_providers=tuple(_child_provider(each, names) for each in host.child_providers),
        inventories={names.resource_class(key): each for key, each in host.inventories.items()},
        allocated={names.resource_class(key): each for key, each in host.allocated.items()},
        capabilities=_capabilities(host.capabilities, names),
        cell=_optional(names.cell, host.cell),
        storage_domain=_optional(names.storage, host.storage_domain),
        capacities=_by_metric(host.capacities, names),
    )


def _by_metric(figures: dict[str, float] | None, names: Renamer) -> dict[str, float] | None:
    return figures and {
        names.metric(metric_of(key)) + key.removeprefix(metric_of(key)): value
        for key, value in figures.items()
    }


def _child_provider(old: ChildProvider, names: Renamer) -> ChildProvider:
    classes = _all(names.resource_class, old.resource_classes)
    return _rebuilt(old, resource_classes=classes, traits=_all(names.trait, old.traits))


def _capabilities(old: Capabilities, names: Renamer) -> Capabilities:
    return _rebuilt(
        old,
        hypervisor_type=names.word(old.hypervisor_type),
        cpu_info=names.tree(old.cpu_info, ["cpu_info"]),
        supported_instances=tuple(_all(names.word, each) for each in old.supported_instances),
        host_ip=_optional(names.address, old.host_ip),
        hypervisor_hostname=_optional(names.host, old.hypervisor_hostname),
        stats=names.tree(old.stats, ["stats"]),
    )


def _metadata(
    old: dict[str, str], names: Renamer, rename: Callable[[str, str], str]
) -> dict[str, str]:
    return {names.key(key): rename(key, value) for key, value in old.items()}


def _aggregate(aggregate: Aggregate, number: int, names: Renamer) -> Aggregate:
    kept = SEGMENT_AGGREGATE if aggregate.name.startswith(SEGMENT_AGGREGATE) else ""
    return _rebuilt(
        aggregate,
        name=kept + names.aggregate(aggregate.name),
        id=None if aggregate.id is None else number,
        hosts=_all(names.host, aggregate.hosts),
        metadata=_metadata(aggregate.metadata, names, lambda key, text: names.values_of(key)(text)),
    )


def _flavor(flavor: Flavor, names: Renamer, conditions: Conditions) -> Flavor:
    return _rebuilt(
        flavor,
        name=names.flavor(flavor.name),
        original_name=_optional(names.flavor, flavor.original_name),
        extra_specs=dict(conditions.extra_spec(*spec) for spec in flavor.extra_specs.items()),
    )


def _image(image: Image, names: Renamer) -> Image:
    return _rebuilt(
        image,
        id=names.image(image.id),
        original_id=_optional(names.image, image.original_id),
        properties=_metadata(image.properties, names, names.image_property),
        disk_format=_optional(names.word, image.disk_format),
    )


def _group(group: ServerGroup, names: Renamer) -> ServerGroup:
    ident = names.group(group.id)
    members = _all(names.guest, group.members)
    return _rebuilt(group, id=ident, name=group.name and ident, members=members)


def _migration(migration: Migration, names: Renamer) -> Migration:
    return _rebuilt(
        migration,
        instance=names.guest(migration.instance),
        source=_optional(names.host, migration.source),
        destination=_optional(names.host, migration.destination),
        status=names.state(migration.status),
    )


def _guest(guest: Instance, names: Renamer, conditions: Conditions) -> Instance:
    def value(key: str, text: str) -> str:
        """Scopes compare these without regard to case."""
        return text if key == PRIORITY_KEY and is_priority(text) else names.word(text.lower())

    ident, usage = names.guest(guest.id), guest.usage
    return _rebuilt(
        guest,
        id=ident,
        name=guest.name and ident,
        host=names.host(guest.host),
        flavor=names.flavor(guest.flavor),
        image=_optional(names.image, guest.image),
        project_id=_optional(names.project, guest.project_id),
        state=names.state(guest.state),
        task_state=_optional(names.state, guest.task_state),
        pinned_availability_zone=_optional(names.zone, guest.pinned_availability_zone),
        scheduler_hints=conditions.hints(guest) if guest.scheduler_hints else {},
        metadata=_metadata(guest.metadata, names, value),
        usage=replace(usage, custom=_by_metric(usage.custom, names)) if usage.custom else usage,
        unverified=_all(names.word, guest.unverified),
        allocated_on=_all(names.host, guest.allocated_on),
        numa=guest.numa and _rebuilt(guest.numa, host=names.host(guest.numa.host)),
        power_state=_optional(names.word, guest.power_state),
        sriov_ports=guest.sriov_ports
        and _all(
            lambda kind: names.word.keeping(SRIOV_TYPES.__contains__, kind), guest.sriov_ports
        ),
        segments=guest.segments
        and _all(lambda ident: names.aggregate(SEGMENT_AGGREGATE + ident), guest.segments),
    )
