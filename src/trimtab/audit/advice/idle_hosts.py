"""Warn of idle hosts that Nova would use, and that a rule of trimtab's own keeps guests off."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from trimtab.filters.manager import FilterManager
from trimtab.model.host_state import HostState
from trimtab.model.plan import Plan
from trimtab.model.request import Request
from trimtab.planner.effects import host_of
from trimtab.strategies.base import Strategy
from trimtab.text import counted, listed

# For each such rule: what it sees in the host, and the parameter that turns it off.
_RULES = {
    "newer_hypervisor": ("the hypervisor there is newer", "allow_newer_hypervisor"),
    "newer_cpu": ("the CPU there is newer", "allow_newer_cpu"),
    "other_zone": ("that is another zone", "cross_zones"),
    "special_pool": ("that is a special pool", "enter_special_pools"),
}
_IDLE_SHARE = 0.25  # Of the mean number of guests on a host.
_GUESTS_OFFERED = 20  # To Nova's rules, for each kind of host.


def idle_host_warnings(plan: Plan, strategy: Strategy[Any]) -> list[str]:
    """The strategy's cluster must be as the plan leaves it."""
    busy = {move.source for move in plan.moves} | {e.host for e in plan.unresolved if e.host}
    if not busy or strategy.goal == "server_consolidation":  # It does not want idle hosts.
        return []
    if not (kinds := _idle_kinds(plan, strategy, busy)):
        return []
    requests = _examples(strategy, busy)
    closed: dict[tuple[str, ...], list[str]] = {}
    for hosts in kinds:
        rules = _closed_by(strategy.filter_manager, requests, hosts[0])
        # It surprises nobody that a plan which needs no other zone uses none.
        if rules and (plan.unresolved or "other_zone" not in rules):
            closed.setdefault(rules, []).extend(host.name for host in hosts)
    return [
        f"trimtab keeps every guest that has to move off {counted(len(names), 'idle host')} "
        f"({listed(names)}), because {' and '.join(_RULES[rule][0] for rule in rules)}. "
        f"To allow it, plan with {' '.join(f'-p {_RULES[rule][1]}=true' for rule in rules)}."
        for rules, names in closed.items()
    ]


def _idle_kinds(plan: Plan, strategy: Strategy[Any], busy: set[str]) -> list[list[HostState]]:
    hosts = strategy.cluster.hosts
    used = busy | {move.destination for move in plan.moves} | set(map(host_of, plan.actions))
    most = _IDLE_SHARE * len(strategy.table.guests) / len(hosts)
    kinds: dict[Hashable, list[HostState]] = {}
    for at in np.flatnonzero(strategy.in_service).tolist():
        if (host := hosts[at]).guest_count <= most and host.name not in used:
            kinds.setdefault(_kind(host), []).append(host)
    return list(kinds.values())


def _kind(host: HostState) -> Hashable:
    """All that these rules read of a host."""
    record = host.record
    version = record.capabilities.hypervisor_version
    return host.membership, host.inventories, record.traits, version, host.cpu


def _examples(strategy: Strategy[Any], busy: set[str]) -> list[Request]:
    """A guest for each flavor and image on each kind of these hosts, from where it was."""
    cluster, table = strategy.cluster, strategy.table
    numbers: dict[Hashable, int] = {}
    kind_of = np.full(len(cluster.hosts), -1)
    for host in cluster.hosts:
        if host.name in busy:
            kind_of[host.index] = numbers.setdefault(_kind(host), len(numbers))
    rows = np.flatnonzero(kind_of[table.host] >= 0)
    keys = kind_of[table.host[rows]] * len(table.demands) + table.demand[rows]
    requests = []
    for row in rows[np.unique(keys, return_index=True)[1]].tolist():
        requests.append(request := cluster.request(table.guests[row]))
        request.source = cluster.host_named[request.instance.host]
    return requests


def _closed_by(manager: FilterManager, requests: list[Request], host: HostState) -> tuple[str, ...]:
    """The fewest rules that keep off a guest which Nova would accept. Empty if a guest may go."""
    policies = [policy for policy in manager.policies if policy.code in _RULES]
    kept_off = []
    for request in requests:
        if request.instance.pinned_availability_zone not in (None, host.zone):
            continue
        if rules := tuple(str(m.code) for m in policies if m.refuses(request, host)):
            kept_off.append((rules, request))
        elif not manager.refusals(request, host):
            return ()
    kept_off.sort(key=lambda entry: len(entry[0]))
    offered = kept_off[:_GUESTS_OFFERED]
    return next((rules for rules, request in offered if not manager.refusals(request, host)), ())
