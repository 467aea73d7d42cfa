"""The aggregates that Nova tells Placement to keep to, or to keep out of."""

from collections.abc import Hashable

from trimtab.filters.base import MEMBERSHIP, Filter, Refusal
from trimtab.filters.request_keys import DEMAND, OWNER, decided_by
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.request import Request

TENANT_KEY = "filter_tenant_id"


class ZonePin(Filter):
    """A guest that is pinned to an availability zone stays in it."""

    code = "availability_zone"
    reads = MEMBERSHIP

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        aggregates = cluster.snapshot.aggregates
        self._named = {each.metadata.get("availability_zone") for each in aggregates}

    @decided_by(OWNER)
    def request_key(self, request: Request) -> Hashable | None:
        return request.instance.pinned_availability_zone or None

    def refuses(self, request: Request, host: HostState) -> str | None:
        pin = request.instance.pinned_availability_zone
        if not pin or pin in host.membership.named_zones:
            return None
        if host.zone != pin:
            return f"it is pinned to zone {pin}, and the host is in {host.zone}"
        if pin in self._named:
            return f"it is pinned to zone {pin}, and the host is in none of that zone's aggregates"
        return None

    def refusals(self, request: Request, host: HostState) -> list[Refusal]:
        if (reason := self.refuses(request, host)) is None:
            return []
        if request.instance.pinned_availability_zone not in self._named:
            # Nova would let this pass, since no aggregate names the zone. The owner would not.
            return [Refusal("leaves_zone", reason)]
        return [Refusal(self.name, reason)]


class TenantAggregate(Filter):
    """Keeps a project inside the aggregates that name it."""

    code = "tenant_aggregate"
    reads = MEMBERSHIP

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._aggregates_of: dict[str | None, set[str]] = {}
        if self.settings.limit_tenants_to_placement_aggregate:
            for aggregate in cluster.snapshot.aggregates:
                for key, project in aggregate.metadata.items():
                    if key.startswith(TENANT_KEY):
                        self._aggregates_of.setdefault(project, set()).add(aggregate.name)
        self._required = (
            self.settings.limit_tenants_to_placement_aggregate
            and self.settings.placement_aggregate_required_for_tenants
        )

    @decided_by(OWNER)
    def request_key(self, request: Request) -> Hashable | None:
        if request.instance.project_id in self._aggregates_of:
            return request.instance.project_id
        return () if self._required else None

    def refuses(self, request: Request, host: HostState) -> str | None:
        own = self._aggregates_of.get(request.instance.project_id)
        if own is None:
            return "no aggregate names its project, and one must" if self._required else None
        if any(aggregate.name in own for aggregate in host.membership.aggregates):
            return None
        return f"its project is kept to aggregate {' or '.join(sorted(own))}"


class IsolatedAggregate(Filter):
    """Keeps out the guests that do not require every trait that an aggregate requires."""

    code = "isolated_aggregate"
    reads = MEMBERSHIP

    @decided_by(DEMAND)
    def request_key(self, request: Request) -> Hashable | None:
        if not self.settings.enable_isolated_aggregate_filtering:
            return None
        return frozenset(request.demand.required_traits)

    def refuses(self, request: Request, host: HostState) -> str | None:
        if not self.settings.enable_isolated_aggregate_filtering:
            return None
        for aggregate in host.membership.aggregates:
            for key, value in aggregate.metadata.items():
                trait = key.removeprefix("trait:")
                asked = trait in request.demand.required_traits
                if trait != key and value == "required" and not asked:
                    return f"aggregate {aggregate.name} is kept for guests that require {trait}"
        return None
