"""Warn of moves that keep to the rules, and that may still harm a guest or be refused."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from trimtab.config.overlay import has_assumed_filters
from trimtab.filters.cpu_comparison import is_newer
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.plan import Move
from trimtab.strategies.parameters import Parameters
from trimtab.text import counted, listed

_COUNT_FILTERS = {"NumInstancesFilter", "AggregateNumInstancesFilter"}
_UPDATES_CPU_SETS_FROM = 100  # Nova 2025.1 has the API version 2.100.


def move_warnings(cluster: Cluster, moves: Sequence[Move], given: Parameters) -> list[str]:
    return [
        *_one_way(cluster, moves, given),
        *_other_zones(cluster, moves),
        *_other_cpu_sets(cluster, moves),
        *_crowded(cluster, moves),
    ]


def _between(
    cluster: Cluster, moves: Sequence[Move], matches: Callable[[HostState, HostState], bool]
) -> list[Move]:
    named = cluster.host_named
    return [move for move in moves if matches(named[move.source], named[move.destination])]


def _guests(moves: Sequence[Move]) -> str:
    return counted(len({move.instance for move in moves}), "guest")


def _destinations(moves: Sequence[Move]) -> str:
    return listed(sorted({move.destination for move in moves}))


def _one_way(cluster: Cluster, moves: Sequence[Move], given: Parameters) -> Iterator[str]:
    def version(host: HostState) -> int:
        return host.record.capabilities.hypervisor_version

    hypervisors = _between(cluster, moves, lambda old, new: version(new) > version(old))
    cpus = _between(cluster, moves, lambda old, new: is_newer(old.cpu, new.cpu))
    for part, parameter, found in (
        ("hypervisor", "allow_newer_hypervisor", hypervisors),
        ("CPU", "allow_newer_cpu", cpus),
    ):
        if not found:
            continue
        advice = f"To forbid that, plan with -p {parameter}=false."
        if not getattr(given, parameter):
            advice = f"{parameter}=false does not hold for a destination that is given."
        who = "trimtab" if part == "CPU" else "Nova"  # libvirt would, until the guest restarts.
        yield (
            f"The plan moves {_guests(found)} to a newer {part}, on {_destinations(found)}. "
            f"{who} does not live-migrate a guest back to an older one. {advice}"
        )


def _other_zones(cluster: Cluster, moves: Sequence[Move]) -> Iterator[str]:
    if (stated := cluster.settings.cross_az_attach) is True:
        return
    if found := _between(cluster, moves, lambda old, new: old.zone != new.zone):
        setting = "is false" if stated is False else "may be false"
        yield (
            f"The plan moves {_guests(found)} to another zone. Volumes stay in their own zone. "
            f"[cinder] cross_az_attach {setting}, and Nova does not check it for a move."
        )


def _other_cpu_sets(cluster: Cluster, moves: Sequence[Move]) -> Iterator[str]:
    """An older Nova keeps the source's CPU numbers for an unpinned guest that moves live."""
    version = re.fullmatch(r"2\.(\d{1,4})", cluster.snapshot.microversion or "")
    if not version or int(version[1]) >= _UPDATES_CPU_SETS_FROM:
        return
    found = [
        move
        for move in _between(cluster, moves, _cpu_sets_differ)
        if move.migration_type == "live"
        and not cluster.demand(cluster.instances[move.instance]).needs_numa
    ]
    if found:
        yield (
            f"The plan moves {_guests(found)} live to a host with another cpu_shared_set: "
            f"{_destinations(found)}. Before 2025.1, Nova may leave such a guest on its old "
            "host's CPU numbers until a hard reboot."
        )


def _cpu_sets_differ(one: HostState, other: HostState) -> bool:
    """By the hosts' own files, or else by how Placement splits their cores."""
    sets = [(host.cpu.options.cpu_shared_set or "").replace(" ", "") for host in (one, other)]
    if any(sets):
        return sets[0] != sets[1]
    first, second = (host.inventories.by_class for host in (one, other))
    if "PCPU" not in first and "PCPU" not in second:
        return False
    totals = [
        [own[n].total if n in own else 0 for n in ("VCPU", "PCPU")] for own in (first, second)
    ]
    return totals[0] != totals[1]


def _crowded(cluster: Cluster, moves: Sequence[Move]) -> Iterator[str]:
    """The filters that trimtab assumes set no limit on a host's guests, and some installers do."""
    settings = cluster.settings
    if not moves or not has_assumed_filters(cluster.snapshot):
        return
    if _COUNT_FILTERS.intersection(settings.enabled_filters):
        return
    counts = Counter(guest.host for guest in cluster.snapshot.instances)
    arrivals = Counter(move.destination for move in moves)
    counts.update(arrivals)
    counts.subtract(move.source for move in moves)
    limit = settings.max_instances_per_host
    if over := sorted(host for host in arrivals if counts[host] > limit):
        yield (
            f"The plan leaves more than {limit:,} guests on {listed(over)}. The cloud's filters "
            "are unknown. If it enables AggregateNumInstancesFilter, as OpenStack-Ansible does, "
            "Nova refuses those moves. Give --nova-conf."
        )
