"""What Nova allows and an operator would regret. Strategies keep to these unless told not to."""

from collections.abc import Hashable

from trimtab.filters.affinity import present
from trimtab.filters.base import MEMBERSHIP, Filter
from trimtab.filters.cpu_comparison import is_newer
from trimtab.filters.migration_checks import MigrationCheck, dotted_version
from trimtab.filters.policies.huge_page_hosts import HugePageHosts
from trimtab.filters.policies.special_pools import SpecialPools
from trimtab.filters.request_keys import DEMAND_AND_POOL, RELATIONS, SOURCE, decided_by
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.model.snapshot import Instance
from trimtab.text import listed


class StayInZone(MigrationCheck):
    """An unpinned guest may still have volumes, and an owner, that count on its zone."""

    code = "other_zone"
    reads = MEMBERSHIP

    @decided_by(DEMAND_AND_POOL)
    def request_key(self, request: Request) -> str | None:
        return None if request.instance.pinned_availability_zone else request.source.zone

    def refuses(self, request: Request, host: HostState) -> str | None:
        own = self.request_key(request)
        return None if own in (None, host.zone) else f"the host is in zone {host.zone}, not {own}"


class NoNewerHypervisor(MigrationCheck):
    """A guest does not move to a newer hypervisor, from which it could not move back."""

    code = "newer_hypervisor"
    reads = ("record.capabilities.hypervisor_version",)

    @decided_by(SOURCE)
    def request_key(self, request: Request) -> int:
        return request.source.record.capabilities.hypervisor_version

    def refuses(self, request: Request, host: HostState) -> str | None:
        if host.record.capabilities.hypervisor_version <= self.request_key(request):
            return None
        return f"the host's hypervisor, {dotted_version(host)}, is newer: there is no way back"


class NoNewerCpu(MigrationCheck):
    """A guest does not move to a newer CPU, from which it could not move back."""

    code = "newer_cpu"
    reads = ("cpu",)

    @decided_by(SOURCE)
    def request_key(self, request: Request) -> Hashable:
        return request.source.cpu

    def refuses(self, request: Request, host: HostState) -> str | None:
        if is_newer(request.source.cpu, host.cpu):
            return "the host's CPU is newer: there is no way back"
        return None


class KeepApart(MigrationCheck):
    """Nova reads only the mover's own `different_host`, and only if that filter is enabled."""

    code = "different_host_hint"
    monotone = True

    @decided_by(RELATIONS)
    def request_key(self, request: Request) -> Hashable | None:
        return request.instance.id if self._others(request.instance) else None

    def refuses(self, request: Request, host: HostState) -> str | None:
        if not self.cluster.is_hinted(request.instance):
            return None
        others = present(host, self._others(request.instance))
        return f"a different_host hint keeps it away from {listed(others)}" if others else None

    def _others(self, guest: Instance) -> list[str]:
        naming = self.cluster.hinted_by.get(("different_host", guest.id), ())
        return guest.hint("different_host") + [other.id for other in naming]


class KeepTogether(MigrationCheck):
    """No move breaks a `same_host` hint that holds now, the mover's or another guest's."""

    code = "same_host_hint"

    @decided_by(RELATIONS)
    def request_key(self, request: Request) -> Hashable | None:
        guest = request.instance
        hinted = guest.hint("same_host") or ("same_host", guest.id) in self.cluster.hinted_by
        return guest.id if hinted else None

    def refuses(self, request: Request, host: HostState) -> str | None:
        if not self.cluster.is_hinted(request.instance):
            return None
        if left := self._left_alone(request):
            return f"{left[0].label} has a same_host hint for it, and would be left alone"
        hint = request.instance.hint("same_host")
        if (near := present(request.source, hint)) and not present(host, hint):
            return f"its same_host hint keeps it with {listed(near)}"
        return None

    def only_hosts(self, request: Request) -> list[HostState] | None:
        if self._left_alone(request):
            return []
        hint = request.instance.hint("same_host")
        return self.cluster.hosts_of(hint) if present(request.source, hint) else None

    def pins(self, request: Request) -> str | None:
        """A guest and the only one that its hint names each wait for the other to go first."""
        for guest in (request.instance, *self._left_alone(request)):
            hint = [ident for ident in set(guest.hint("same_host")) if ident != guest.id]
            if self.cluster.hosts_of(hint) == [request.source]:
                partner = present(request.source, hint)[0]
                return f"a same_host hint ties {guest.label} to {partner}"
        return None

    def _left_alone(self, request: Request) -> list[Instance]:
        """A guest in flight must keep its hint on both its hosts, and satisfies no other hint."""
        guest, source = request.instance, request.source
        return [
            other
            for other in self.cluster.hinted_by.get(("same_host", guest.id), ())
            if other.id in source.guests
            and not (source.guests.keys() & other.hint("same_host"))
            - source.unsettled
            - {guest.id, other.id}
        ]


POLICIES: dict[str, tuple[type[Filter], ...]] = {
    "stay_in_zone": (StayInZone,),
    "avoid_special_pools": (SpecialPools, HugePageHosts),
    "avoid_newer_hypervisors": (NoNewerHypervisor,),
    "avoid_newer_cpus": (NoNewerCpu,),
    "keep_hints": (KeepApart, KeepTogether),
}
"""By the names that a plan's `rules.manners` holds."""


def soft_group_harm(request: Request, host: HostState) -> int:
    """By how many pairs of members the move leaves its soft group worse off. May be negative."""
    group = request.group
    if group is None or not group.policy.startswith("soft-"):
        return 0
    mover = {request.instance.id}
    there, here = (len((at.guests.keys() & group.members) - mover) for at in (host, request.source))
    joined = there - here
    return joined if group.policy == "soft-anti-affinity" else -joined
