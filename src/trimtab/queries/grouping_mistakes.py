"""Find aggregates, zones and extra specs that do not do what the operator probably meant."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from trimtab.filters.aggregates import AggregateMultiTenancyIsolation, aggregate_specs
from trimtab.filters.catalogue import BUILT_IN
from trimtab.filters.images import IsolatedHostsFilter
from trimtab.filters.matching import meets
from trimtab.filters.prefilters import TENANT_KEY, TenantAggregate
from trimtab.model.cluster import Cluster
from trimtab.model.demand import demand_of
from trimtab.model.image_properties import parse_properties
from trimtab.model.snapshot import Aggregate, Flavor, Instance, Snapshot
from trimtab.scheduler.metadata_keys import declared_keys
from trimtab.scheduler.selection import NOWHERE, Scheduler, Shortlist
from trimtab.scheduler.weighers import WEIGHERS, enabled_weighers
from trimtab.text import counted, listed

SPECS_FILTER = "AggregateInstanceExtraSpecsFilter"
SPECS_SCOPE = "aggregate_instance_extra_specs:"
# Read by weighers that Nova has and trimtab does not.
_OTHER_MULTIPLIERS = {
    f"{name}_weight_multiplier" for name in ("pci", "metrics", "cross_cell_move", "image_props")
}
# They refuse a project or an image, and another might pass.
_NOT_ABOUT_THE_FLAVOR = (AggregateMultiTenancyIsolation, TenantAggregate, IsolatedHostsFilter)


class Mistake(Struct, frozen=True):
    """One likely mistake in how hosts are grouped."""

    kind: str
    subject: str  # A flavor, an aggregate, a zone or a host.
    message: str


def grouping_mistakes(snapshot: Snapshot) -> list[Mistake]:
    """Find the mistakes. Flavors are tried with no guests, since being full is no mistake."""
    hosts = [replace(host, allocated={}) for host in snapshot.hosts]
    empty = Scheduler(Cluster(replace(snapshot, hosts=hosts, instances=[], migrations=[])))
    return [
        *_unplaceable_flavors(empty),
        *_zone_mistakes(empty.cluster),
        *_open_pools(empty),
        *_spec_mistakes(snapshot),
        *_unread_metadata(snapshot),
    ]


def _shortlist(empty: Scheduler, flavor: Flavor, *, any_owner: bool) -> Shortlist:
    request = empty.boot_request(Instance("a new guest", NOWHERE, flavor.name))
    # The rules that are asked about each host go last, when few are left.
    rules = sorted(empty.rules(request), key=lambda rule: rule.reads is None)
    if any_owner:
        rules = [rule for rule in rules if not isinstance(rule, _NOT_ABOUT_THE_FLAVOR)]
    return empty.shortlist(request, rules=rules)


def _unplaceable_flavors(empty: Scheduler) -> Iterator[Mistake]:
    for flavor in empty.cluster.flavors.values():
        if not (shortlist := _shortlist(empty, flavor, any_owner=True)).hosts:
            message = f"Flavor {flavor.name} fits no host, even an empty one. {shortlist.account()}"
            yield Mistake("flavor_fits_no_host", flavor.name, message)


def _zone_mistakes(cluster: Cluster) -> Iterator[Mistake]:
    for host in cluster.hosts:
        if len(zones := sorted(set(host.membership.named_zones))) > 1:
            message = f"Host {host.name} is in several zones: {listed(zones)}."
            yield Mistake("host_in_two_zones", host.name, message)
    default = cluster.settings.default_availability_zone
    if not (loose := [host.name for host in cluster.hosts if not host.membership.named_zones]):
        return
    aggregates = cluster.snapshot.aggregates
    if naming := [a.name for a in aggregates if a.metadata.get("availability_zone") == default]:
        yield Mistake(
            "default_zone_named",
            default,
            f"Aggregate {listed(naming)} names the default zone, {default}, so a guest that asks "
            f"for it cannot use the {counted(len(loose), 'host')} in no zone's aggregate: "
            f"{listed(loose)}.",
        )


def _open_pools(empty: Scheduler) -> Iterator[Mistake]:
    """A pool is special if flavors ask for it, and a flavor is ordinary if it asks for nothing."""
    cluster = empty.cluster
    flavors = list(cluster.flavors.values())
    feasible = {
        flavor.name: {host.name for host in _shortlist(empty, flavor, any_owner=False).hosts}
        for flavor in flavors
        if _is_ordinary(flavor)
    }
    asked = {spec for flavor in flavors for spec in aggregate_specs(flavor)}
    for aggregate in cluster.snapshot.aggregates:
        members = set(aggregate.hosts)
        if members >= cluster.host_named.keys() or not (mark := _mark(aggregate, asked)):
            continue
        if admitted := [name for name, hosts in feasible.items() if not members.isdisjoint(hosts)]:
            yield Mistake(
                "open_pool",
                aggregate.name,
                f"Aggregate {aggregate.name} is for guests that ask for {mark}, but nothing keeps "
                f"out flavors that ask for nothing: {listed(admitted)}.",
            )


def _is_ordinary(flavor: Flavor) -> bool:
    demand = demand_of(flavor, None, False)
    return not (
        aggregate_specs(flavor)
        or demand.required_traits
        or demand.resources.keys() - {"VCPU", "MEMORY_MB", "DISK_GB"}
        or "pci_passthrough:alias" in flavor.extra_specs
    )


def _mark(aggregate: Aggregate, asked: set[tuple[str, str]]) -> str | None:
    for key, values in aggregate.metadata.items():
        if key.startswith("trait:") and values == "required":
            return key
        if key != "availability_zone":
            for value in map(str.strip, values.split(",")):
                if any(meets(value, wanted) for name, wanted in asked if name == key):
                    return f"{key}={value}"
    return None


def _spec_mistakes(snapshot: Snapshot) -> Iterator[Mistake]:
    is_enabled = SPECS_FILTER in snapshot.scheduler.enabled_filters
    for flavor in snapshot.flavors:
        for key in flavor.extra_specs:
            if ":" not in key and (is_enabled or key != "group_policy"):
                yield Mistake(
                    "unscoped_extra_spec",
                    flavor.name,
                    f"Flavor {flavor.name} has the unscoped extra spec {key}, which both "
                    f"{SPECS_FILTER} and ComputeCapabilitiesFilter take for their own. If it is "
                    f"about aggregates, name it {SPECS_SCOPE}{key}.",
                )
            elif key.startswith(SPECS_SCOPE) and not is_enabled:
                message = f"Flavor {flavor.name} has {key}, but {SPECS_FILTER} is not enabled."
                yield Mistake("unread_extra_spec", flavor.name, message)


def _unread_metadata(snapshot: Snapshot) -> Iterator[Mistake]:
    settings = snapshot.scheduler
    asked = {key for flavor in snapshot.flavors for key, _ in aggregate_specs(flavor)}
    in_force = {*settings.enabled_filters, *(each.name for each in enabled_weighers(settings))}
    in_force |= {
        option
        for option in (
            "enable_isolated_aggregate_filtering",
            "limit_tenants_to_placement_aggregate",
        )
        if getattr(settings, option)
    }
    declared = declared_keys(settings)
    foreign = [name for name in settings.enabled_filters if name not in {*BUILT_IN, *declared}]
    unless = f", unless {listed(foreign)} does" if foreign else ""
    for aggregate in snapshot.aggregates:
        for key in aggregate.metadata:
            if key == "availability_zone" or key in _OTHER_MULTIPLIERS:
                continue
            readers = _readers(key, key in asked, key in settings.aggregate_hint_keys, declared)
            if in_force.isdisjoint(readers):
                needs = "No flavor in the snapshot asks for it"
                needs = f"It needs {' or '.join(readers)}" if readers else needs
                message = f"Nothing reads {key} of aggregate {aggregate.name}{unless}. {needs}."
                yield Mistake("unread_metadata", aggregate.name, message)


def _readers(
    key: str, is_asked_for: bool, is_a_hint: bool, declared: dict[str, tuple[str, ...]]
) -> list[str]:
    """The filters, weighers and options that would read the key."""
    is_tenant = key.startswith(TENANT_KEY)
    would_read = {
        SPECS_FILTER: is_asked_for,
        "AggregateHintFilter": is_a_hint,
        "AggregateImagePropertiesIsolation": key in parse_properties({key: "1"}),
        "AggregateMultiTenancyIsolation": is_tenant,
        "limit_tenants_to_placement_aggregate": is_tenant,
        "enable_isolated_aggregate_filtering": key.startswith("trait:"),
        **{name: True for name, keys in declared.items() if key in keys},
        **{each.name: key == each.option for each in WEIGHERS},
    }
    return [name for name, reads in would_read.items() if reads]
