"""Keep a guest out of hosts that are there for other guests."""

from collections.abc import Hashable
from functools import cached_property

from trimtab.filters.aggregates import aggregate_specs
from trimtab.filters.matching import meets
from trimtab.filters.migration_checks import MigrationCheck
from trimtab.filters.request_keys import DEMAND_AND_POOL, decided_by
from trimtab.model.cluster import Cluster
from trimtab.model.demand import Demand, demand_of
from trimtab.model.host_facts import Membership
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.model.snapshot import Aggregate, Flavor

Mark = tuple[str, str]  # A key of an aggregate's metadata, with its value.
_BLANK = Flavor("none", 0, 0, 0)


class SpecialPools(MigrationCheck):
    """A guest does not enter GPU hosts, or an aggregate that only other guests ask for."""

    code = "special_pool"
    reads = ("membership", "inventories", "record.traits")

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._asked: dict[Demand, frozenset[Mark]] = {}
        self._marks: dict[str, set[str]] = {}
        self._special_marks: dict[Membership, frozenset[Mark]] = {}
        self._has_gpu: dict[Hashable, bool] = {}
        for aggregate in cluster.snapshot.aggregates:
            for key, value in _marks(aggregate):
                self._marks.setdefault(key, set()).add(value)

    @cached_property
    def _asked_by_anyone(self) -> frozenset[Mark]:
        snapshot = self.cluster.snapshot
        by_specs = {tuple(flavor.extra_specs.items()): flavor for flavor in snapshot.flavors}
        demands = [demand_of(flavor, None, False) for flavor in by_specs.values()]
        demands += [demand_of(_BLANK, image, False) for image in snapshot.images]
        return frozenset().union(*map(self._asked_by, demands))

    @decided_by(DEMAND_AND_POOL)
    def request_key(self, request: Request) -> Hashable:
        already = self._special(request.source.membership)
        return self._asked_by(request.demand), already, self._may_use_gpu(request)

    def refuses(self, request: Request, host: HostState) -> str | None:
        # The guest enters nothing that its present host already is.
        already = self._special(request.source.membership)
        if not self._special(host.membership) <= already:
            for aggregate in host.membership.aggregates:
                special = self._asked_by_anyone.intersection(_marks(aggregate))
                if special - already and not special & self._asked_by(request.demand):
                    key, value = min(special - already)
                    return f"aggregate {aggregate.name} is for guests that ask for {key}={value}"
        if self._is_gpu_host(host) and not self._may_use_gpu(request):
            return "the host has GPUs, which it does not need"
        return None

    def is_asked_for(self, aggregate: Aggregate) -> bool:
        """Whether some flavor or image asks for the aggregate."""
        return not self._asked_by_anyone.isdisjoint(_marks(aggregate))

    def _special(self, membership: Membership) -> frozenset[Mark]:
        """The marks of these aggregates that some flavor or image asks for."""
        if membership not in self._special_marks:
            marks = {mark for each in membership.aggregates for mark in _marks(each)}
            self._special_marks[membership] = frozenset(marks and marks & self._asked_by_anyone)
        return self._special_marks[membership]

    def _asked_by(self, demand: Demand) -> frozenset[Mark]:
        if demand not in self._asked:
            marks = {(f"trait:{trait}", "required") for trait in demand.required_traits}
            marks.update((name, str(value)) for name, value in demand.properties.items())
            marks = {(key, value) for key, value in marks if value in self._marks.get(key, ())}
            for key, requirement in aggregate_specs(demand.flavor):
                values = self._marks.get(key, ())
                marks.update((key, value) for value in values if meets(value, requirement))
            self._asked[demand] = frozenset(marks)
        return self._asked[demand]

    def _may_use_gpu(self, request: Request) -> bool:
        demand = request.demand
        return (
            self._is_gpu_host(request.source)
            or "pci_passthrough:alias" in demand.flavor.extra_specs
            or any(map(names_a_gpu, [*demand.resources, *demand.required_traits]))
        )

    def _is_gpu_host(self, host: HostState) -> bool:
        key = (host.inventories, host.record.traits)
        if key not in self._has_gpu:
            classes = [name for name, amount in host.inventories.capacity.items() if amount > 0]
            self._has_gpu[key] = any(map(names_a_gpu, [*classes, *host.record.traits]))
        return self._has_gpu[key]


def names_a_gpu(name: str) -> bool:
    return "GPU" in name or name.startswith("CUSTOM_PCI_10DE_")  # 10DE is NVIDIA.


def _marks(aggregate: Aggregate) -> list[Mark]:
    return [
        (key, value.strip())
        for key, values in aggregate.metadata.items()
        if key != "availability_zone"
        for value in values.split(",")
    ]
