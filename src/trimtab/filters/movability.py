"""Why a guest cannot move at all, wherever to."""

from collections.abc import Iterator

from trimtab.filters.attachments import attachment_blockers, hosts_that_tunnel_disks
from trimtab.filters.base import Refusal
from trimtab.filters.numa import numa_need
from trimtab.limits import GROUP_MEMBERS
from trimtab.model.cluster import Cluster
from trimtab.model.demand import Demand
from trimtab.model.plan import Rules
from trimtab.model.request import Request
from trimtab.model.snapshot import Instance, MigrationType
from trimtab.text import listed

TENANTS_BLOCKERS = ("unreadable", "huge_group")  # trimtab's own: Nova might move such a guest.
_STATES = {"live": ("active", "paused"), "cold": ("active", "stopped")}
_GROUP_FILTERS = {
    "affinity": "ServerGroupAffinityFilter",
    "anti-affinity": "ServerGroupAntiAffinityFilter",
}
_GROUP_WEIGHERS = {
    "soft-affinity": "ServerGroupSoftAffinityWeigher",
    "soft-anti-affinity": "ServerGroupSoftAntiAffinityWeigher",
}


class Movability:
    """Says why a guest cannot move at all."""

    def __init__(self, cluster: Cluster, rules: Rules) -> None:
        self._cluster, self._rules = cluster, rules
        self._tunnelling = hosts_that_tunnel_disks(cluster.snapshot)
        self._by_demand: dict[tuple[Demand, MigrationType], tuple[list[Refusal], list[str]]] = {}

    def blockers(self, request: Request) -> list[Refusal]:
        cluster, guest = self._cluster, request.instance
        if (shared := self._by_demand.get(key := (request.demand, request.migration_type))) is None:
            shared = [*_by_device(request)], shared_needs(request.demand, cluster)
            self._by_demand[key] = shared
        by_device, needs = shared
        found = _by_state(cluster, request)
        if request.group:
            found += _by_group(cluster, request)
        found += by_device
        if guest.sriov_ports or guest.has_encrypted_volume or self._tunnelling:
            found += attachment_blockers(request, self._rules, self._tunnelling)
        if request.group or guest.unreadable:
            found += _by_tenant(request)
        if (needs or guest.unverified) and not self._rules.allow_unverified:
            reason = f"it needs {listed([*guest.unverified, *needs])}, which no API can confirm"
            found.append(Refusal("unverified", reason))
        return found


def unverifiable_needs(cluster: Cluster, request: Request) -> list[str]:
    return [*request.instance.unverified, *shared_needs(request.demand, cluster)]


def shared_needs(demand: Demand, cluster: Cluster) -> list[str]:
    """Those of the unverifiable needs that every guest of a flavor and image has."""
    needs, settings = [], cluster.settings
    if need := numa_need(cluster, demand):
        needs.append(need)
    if demand.flavor.extra_specs.get("pci_passthrough:alias"):
        needs.append("free PCI devices")
    checked = "MetricsFilter" not in settings.ignored_filters
    if settings.metrics_weight_setting and checked and "MetricsFilter" in settings.enabled_filters:
        needs.append("a host that reports the metrics of MetricsFilter")
    return needs


def already_moving(guest: Instance) -> Refusal:
    if guest.state == "resized":
        return Refusal("already_moving", "its last move is not confirmed yet")
    return Refusal("already_moving", "it is already being migrated")


def _by_state(cluster: Cluster, request: Request) -> list[Refusal]:
    guest, kind = request.instance, request.migration_type
    found = []
    if guest.state == "resized":
        found.append(
            Refusal("state", "its state is resized, so someone must confirm or revert its move")
        )
    elif guest.state not in ("active", "paused", "stopped"):
        found.append(Refusal("state", f"its state is {guest.state}"))
    elif guest.state not in _STATES[kind]:
        found.append(Refusal("migration_type", f"it is {guest.state}, so it cannot move {kind}"))
    if guest.power_state and guest.state in _STATES["live"]:
        reason = f"Nova has it as {guest.state}, but its power state is {guest.power_state}"
        found.append(Refusal("power_state", reason))
    if guest.task_state:
        found.append(Refusal("task_state", f"it is busy: {guest.task_state}"))
    elif guest.id in cluster.in_flight:
        found.append(already_moving(guest))
    if guest.locked:
        found.append(Refusal("locked", "it is locked"))
    if guest.metadata and guest.is_kept_in_place:
        found.append(Refusal("optimize", "its metadata says optimize=false"))
    if request.source.record.state != "up":
        found.append(Refusal("source_down", f"its host, {request.source.name}, is down"))
    return found


def _by_tenant(request: Request) -> Iterator[Refusal]:
    for field in request.instance.unreadable:
        yield Refusal("unreadable", f"part of its {field} is no text, or is past trimtab's limits")
    if request.group and len(request.group.members) > GROUP_MEMBERS:
        reason = f"its server group has more than the limit of {GROUP_MEMBERS:,} members"
        yield Refusal("huge_group", reason)


def _by_group(cluster: Cluster, request: Request) -> Iterator[Refusal]:
    if request.group is None:
        return
    policy, settings = request.group.policy, cluster.settings
    if policy in _GROUP_FILTERS:
        if _GROUP_FILTERS[policy] not in settings.enabled_filters:
            reason = f"Nova moves no member of an {policy} group without {_GROUP_FILTERS[policy]}"
            yield Refusal("group_filter_not_enabled", reason)
        return
    weigher = _GROUP_WEIGHERS[policy]
    if not any(name.endswith((weigher, "all_weighers")) for name in settings.weight_classes):
        reason = f"Nova moves no member of a {policy} group without {weigher}"
        yield Refusal("group_weigher_not_enabled", reason)


def _by_device(request: Request) -> Iterator[Refusal]:
    demand, specs = request.demand, request.flavor.extra_specs
    if demand.problem:
        yield Refusal("bad_request", f"Nova cannot read its flavor or image: {demand.problem}")
    if specs.get("accel:device_profile"):
        yield Refusal("accelerator", "it has a Cyborg accelerator")
    if request.migration_type == "cold":
        return
    if specs.get("pci_passthrough:alias"):
        yield Refusal("pci_passthrough", "it has a PCI device, which may not survive a live move")
    if "MEM_ENCRYPTION_CONTEXT" in demand.resources and demand.wants("mem_encryption"):
        yield Refusal("memory_encryption", "its memory is encrypted, so it cannot move live")
    if demand.setting("tpm_version") and specs.get("hw:tpm_secret_security") != "host":
        yield Refusal("vtpm", "its vTPM's secret does not allow a live move")
