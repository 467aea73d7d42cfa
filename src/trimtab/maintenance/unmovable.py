"""Find the guests that Nova cannot move at all, and say which of them may be stopped."""

from collections.abc import Collection

from trimtab.filters.manager import FilterManager
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.model.scope import Selection
from trimtab.model.snapshot import Instance

_NOVAS_BLOCKERS = {
    *("pci_passthrough", "memory_encryption", "vtpm", "accelerator", "bad_request"),
    *("group_filter_not_enabled", "group_weigher_not_enabled", "tunnelled_block_migration"),
}
_OPT_INS = {"unverified", "sriov_port", "encrypted_volume"}
_OUT_OF_SERVICE = {"disabled", "down", "ComputeFilter"}


def may_stay(manager: FilterManager, selection: Selection, guest: Instance) -> bool:
    """Whether Nova cannot move the guest, and nothing forbids that it is off during the hook.

    A lack of room is no such cause, and neither is a policy that a parameter would lift.
    """
    is_allowed = guest.state in ("active", "stopped") and not selection.excludes(guest)
    return is_allowed and _is_unmovable(manager, guest, frozenset())


def stopped_together(cluster: Cluster, ids: Collection[str]) -> list[Instance]:
    """Two of these guests that are in one anti-affinity group, or else none."""
    first: dict[str, Instance] = {}
    for guest in (cluster.instances[each] for each in sorted(ids) if each in cluster.instances):
        group = cluster.group_of.get(guest.id)
        if group and group.policy.endswith("anti-affinity"):
            if group.id in first:
                return [first[group.id], guest]
            first[group.id] = guest
    return []


def _is_unmovable(manager: FilterManager, guest: Instance, followers: frozenset[str]) -> bool:
    request = manager.cluster.request(guest)
    if rules := {each.rule for each in manager.blockers(request)} - _OPT_INS:
        return rules <= _NOVAS_BLOCKERS
    # Nova lets a guest follow the one that its `same_host` hint names.
    followers, near = followers | {guest.id}, request.source.guests
    leaders = [near[i] for i in guest.hint("same_host") if i in near and i not in followers]
    can_follow = not all(_is_unmovable(manager, leader, followers) for leader in leaders)
    return not _has_any_host(manager, request, {"SameHostFilter"} if can_follow else set())


def _has_any_host(manager: FilterManager, request: Request, waived: set[str]) -> bool:
    """Whether some host would take the guest, if it were in service and had room."""
    cluster, source = manager.cluster, request.source
    tied = cluster.partners(request.instance).union(request.group.members if request.group else ())

    def accepts(host: HostState) -> bool:
        emptied = host.without(host.guests.keys() - tied)
        rules = {each.rule for each in manager.refusals(request, emptied)}
        return rules <= _OUT_OF_SERVICE | waived

    alike_first = sorted(cluster.hosts, key=lambda host: host.membership is not source.membership)
    return any(accepts(host) for host in alike_first if host is not source)
