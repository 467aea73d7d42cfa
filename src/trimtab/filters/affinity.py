"""Nova's filters that keep guests together or apart."""

import ipaddress
from collections.abc import Hashable, Iterable

from trimtab.filters.base import Filter
from trimtab.filters.request_keys import RELATIONS, decided_by
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.model.snapshot import ServerGroup
from trimtab.text import listed

SMALL_GROUP = 32  # Members. Up to here, a walk through them all costs next to nothing.


def present(host: HostState, ids: Iterable[str]) -> list[str]:
    """The names of those of these guests that are on the host."""
    guests = host.guests
    return [guests[ident].label for ident in dict.fromkeys(ids) if ident in guests]


def members_present(cluster: Cluster, host: HostState, group: ServerGroup) -> list[str]:
    """`present`, in a time that does not grow with the group."""
    is_large = len(group.members) > max(len(host.guests), SMALL_GROUP)
    # A caller may have made its own copy of a group, which the cluster's index knows nothing of.
    if not is_large or cluster.group_of.get(group.members[0]) is not group:
        return present(host, group.members)
    group_of = cluster.group_of.get
    return [guest.label for ident, guest in host.guests.items() if group_of(ident) is group]


def _group(request: Request, policy: str) -> ServerGroup | None:
    return request.group if request.group and request.group.policy == policy else None


class ServerGroupAntiAffinityFilter(Filter):
    """A host holds at most `max_server_per_host` members of the group."""

    monotone = True

    @decided_by(RELATIONS)
    def request_key(self, request: Request) -> Hashable | None:
        return request.instance.id if _group(request, "anti-affinity") else None

    def refuses(self, request: Request, host: HostState) -> str | None:
        if (group := _group(request, "anti-affinity")) is None:
            return None
        members = members_present(self.cluster, host, group)
        if len(members) < group.rules.max_server_per_host:
            return None
        return f"the host holds {listed(members)} of anti-affinity group {group.name or group.id}"


class ServerGroupAffinityFilter(Filter):
    """The host must hold a member. The mover counts where it is, so a whole group cannot move."""

    @decided_by(RELATIONS)
    def request_key(self, request: Request) -> Hashable | None:
        return request.instance.id if _group(request, "affinity") else None

    def refuses(self, request: Request, host: HostState) -> str | None:
        group = _group(request, "affinity")
        if group is None or members_present(self.cluster, host, group):
            return None
        elsewhere = {each.name for each in self.cluster.headcount(group)} - {host.name}
        if not elsewhere:
            return None
        return f"its affinity group {group.name or group.id} is on {listed(sorted(elsewhere))}"

    def only_hosts(self, request: Request) -> list[HostState] | None:
        group = _group(request, "affinity")
        return list(self.cluster.headcount(group)) if group else None

    def pins(self, request: Request) -> str | None:
        group = _group(request, "affinity")
        if group and self.cluster.headcount(group).keys() == {request.source}:
            return f"its affinity group {group.name or group.id} is all on this host"
        return None


class DifferentHostFilter(Filter):
    """The host holds none of the guests in the hint `different_host`."""

    monotone = True

    @decided_by(RELATIONS)
    def request_key(self, request: Request) -> Hashable | None:
        return request.instance.id if request.instance.hint("different_host") else None

    def refuses(self, request: Request, host: HostState) -> str | None:
        if not request.instance.scheduler_hints:
            return None
        others = present(host, request.instance.hint("different_host"))
        return f"its hint keeps it away from {listed(others)}" if others else None


class SameHostFilter(Filter):
    """The host holds one of the guests in the hint `same_host`."""

    @decided_by(RELATIONS)
    def request_key(self, request: Request) -> Hashable | None:
        return request.instance.id if request.instance.hint("same_host") not in ([], [""]) else None

    def refuses(self, request: Request, host: HostState) -> str | None:
        if not request.instance.scheduler_hints:
            return None
        if self.request_key(request) is None or present(host, request.instance.hint("same_host")):
            return None
        return "the host holds none of the guests in its same_host hint"

    def only_hosts(self, request: Request) -> list[HostState] | None:
        if self.request_key(request) is None:
            return None
        return self.cluster.hosts_of(request.instance.hint("same_host"))

    def pins(self, request: Request) -> str | None:
        if self.only_hosts(request) != []:
            return None
        return "its same_host hint names only guests that are gone"


class SimpleCIDRAffinityFilter(Filter):
    """The host's address lies in the network of the hints `build_near_host_ip` and `cidr`."""

    reads = ("record.capabilities.host_ip",)

    @decided_by(RELATIONS)
    def request_key(self, request: Request) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
        guest = request.instance
        if (near := guest.hint("build_near_host_ip")) in ([], [""]):
            return None
        return tuple(near), tuple(
            guest.hint("cidr") if "cidr" in guest.scheduler_hints else ["/24"]
        )

    def refuses(self, request: Request, host: HostState) -> str | None:
        if (hints := self.request_key(request)) is None:
            return None
        near, mask = hints
        # Python takes an IPv6 address with a %scope, and Nova does not.
        if len(near) != 1 or len(mask) != 1 or "%" in near[0] + mask[0]:
            return "its hints do not name one network"
        network = ipaddress.ip_network(near[0] + mask[0], strict=False)
        address = host.record.capabilities.host_ip
        if address and ipaddress.ip_address(address) in network:
            return None
        return f"its hint asks for {network}, and the host's address is {address or 'unknown'}"


class TypeAffinityFilter(Filter):
    """Gone from Nova 17. The host holds no guest of another flavor."""

    monotone = True

    def refuses(self, request: Request, host: HostState) -> str | None:
        flavors = (self.cluster.flavors[guest.flavor] for guest in host.guests.values())
        others = {flavor.original_name or flavor.name for flavor in flavors}
        others.discard(request.flavor.original_name or request.flavor.name)
        return f"the host holds guests of flavor {listed(sorted(others))}" if others else None
