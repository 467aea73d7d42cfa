"""Nova's filters that match a guest with the metadata of a host's aggregates."""

from collections.abc import Hashable
from functools import cached_property

from trimtab.filters.base import MEMBERSHIP, Filter
from trimtab.filters.matching import matches
from trimtab.filters.prefilters import TENANT_KEY
from trimtab.filters.request_keys import DEMAND, OWNER, decided_by
from trimtab.model.cluster import Cluster
from trimtab.model.host_facts import Membership
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.model.snapshot import Flavor
from trimtab.text import listed


def aggregate_specs(flavor: Flavor) -> tuple[tuple[str, str], ...]:
    """The metadata keys that a flavor asks about, each with its requirement."""
    return tuple(
        (key.removeprefix("aggregate_instance_extra_specs:"), requirement)
        for key, requirement in flavor.extra_specs.items()
        if ":" not in key or key.startswith("aggregate_instance_extra_specs:")
    )


class AggregateInstanceExtraSpecsFilter(Filter):
    """Each unscoped extra spec, and each in this filter's scope, must match the metadata."""

    reads = MEMBERSHIP

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._specs = {name: aggregate_specs(flavor) for name, flavor in cluster.flavors.items()}

    @decided_by(DEMAND)
    def request_key(self, request: Request) -> Hashable | None:
        return self._specs[request.flavor.name] or None

    def refuses(self, request: Request, host: HostState) -> str | None:
        for key, requirement in self._specs[request.flavor.name]:
            values = host.membership.metadata.get(key, set())
            # Every value is tried: in Nova, whether a bad one raises depends on a set's order.
            if not sum(matches(value, requirement) for value in values):
                have = f"{key}={listed(sorted(values))}" if values else f"no {key}"
                return f"its flavor asks for {key}={requirement}, and the host has {have}"
        return None


class AggregateImagePropertiesIsolation(Filter):
    """A standard image property that the metadata names must have one of its values."""

    reads = MEMBERSHIP

    @decided_by(DEMAND)
    def request_key(self, request: Request) -> Hashable | None:
        return request.instance.image if request.demand.properties else None

    def refuses(self, request: Request, host: HostState) -> str | None:
        namespace = self.settings.aggregate_image_properties_isolation_namespace
        separator = self.settings.aggregate_image_properties_isolation_separator
        for name, value in request.demand.properties.items():
            if namespace and not name.startswith(namespace + separator):
                continue
            allowed = host.membership.metadata.get(name)
            if value and allowed is not None and str(value) not in allowed:
                wanted = f"{name}={listed(sorted(allowed))}"
                return f"{host.membership.naming(name)} takes {wanted}, and its image has {value}"
        return None


class AggregateMultiTenancyIsolation(Filter):
    """A host whose aggregates name projects takes no other project's guests."""

    reads = MEMBERSHIP
    metadata_keys = (TENANT_KEY,)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._projects_of: dict[Membership, set[str]] = {}

    @cached_property
    def _named_anywhere(self) -> set[str]:
        memberships = {host.membership: host for host in self.cluster.hosts}
        return {project for host in memberships.values() for project in self._projects(host)}

    @decided_by(OWNER)
    def request_key(self, request: Request) -> Hashable | None:
        # All the projects that no aggregate names share one verdict.
        project = request.instance.project_id
        return project if project in self._named_anywhere else ()

    def refuses(self, request: Request, host: HostState) -> str | None:
        if (projects := self._projects_of.get(host.membership)) is None:
            projects = self._projects_of[host.membership] = self._projects(host)
        if not projects or request.instance.project_id in projects:
            return None
        return f"{host.membership.naming(TENANT_KEY)} is kept for other projects"

    @staticmethod
    def _projects(host: HostState) -> set[str]:
        metadata = host.membership.metadata
        return {name for key in metadata if key.startswith(TENANT_KEY) for name in metadata[key]}


class AggregateTypeAffinityFilter(Filter):
    """A host whose aggregates list flavors in `instance_type` takes no other flavor."""

    reads = MEMBERSHIP
    metadata_keys = ("instance_type",)

    @decided_by(DEMAND)
    def request_key(self, request: Request) -> str:
        return request.flavor.original_name or request.flavor.name

    def refuses(self, request: Request, host: HostState) -> str | None:
        flavors = host.membership.metadata.get("instance_type")
        if not flavors or self.request_key(request) in flavors:
            return None
        return f"{host.membership.naming('instance_type')} is kept for {listed(sorted(flavors))}"


class AvailabilityZoneFilter(Filter):
    """Gone from Nova 28. The pin must be among the host's zones."""

    reads = MEMBERSHIP
    metadata_keys = ("availability_zone",)

    @decided_by(OWNER)
    def request_key(self, request: Request) -> Hashable | None:
        return request.instance.pinned_availability_zone or None

    def refuses(self, request: Request, host: HostState) -> str | None:
        pin = request.instance.pinned_availability_zone
        if not pin or pin in (host.membership.metadata.get("availability_zone") or {host.zone}):
            return None
        return f"it is pinned to zone {pin}, and the host is in {host.zone}"
