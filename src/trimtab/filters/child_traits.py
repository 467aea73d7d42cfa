"""The traits of a host's child providers, as Placement applies them to a request.

A provider's traits count only if the request takes a resource from that provider.
"""

from trimtab.model.demand import Demand
from trimtab.model.snapshot import Host


def offered_traits(host: Host, demand: Demand) -> set[str]:
    """Those of the children that the guest could use."""
    return {
        trait
        for child in host.child_providers
        if not demand.resources.keys().isdisjoint(child.resource_classes)
        and demand.forbidden_traits.isdisjoint(child.traits)
        for trait in child.traits
    }


def unavoidable_traits(host: Host, demand: Demand) -> set[str]:
    """The forbidden ones, if every child that has some resource of the guest's has one."""
    found: set[str] = set()
    for name in demand.resources:
        forbidden = [
            demand.forbidden_traits.intersection(child.traits)
            for child in host.child_providers
            if name in child.resource_classes
        ]
        if all(forbidden):
            found = found.union(*forbidden)
    return found
