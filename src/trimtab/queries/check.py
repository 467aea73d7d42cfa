"""Find what breaks a rule: among a plan's moves, or in a cloud as it stands."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from trimtab.failover.evacuation_rules import rejected_evacuations
from trimtab.failover.shared_domains import Sharing, sharing
from trimtab.filters.base import Refusal
from trimtab.filters.feasible_hosts import FeasibilityIndex
from trimtab.filters.manager import FilterManager
from trimtab.filters.policies.spreading import KeepSpread
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Plan
from trimtab.model.snapshot import SNAPSHOT_VERSION, Instance, ServerGroup, Snapshot
from trimtab.model.tenants import Spread
from trimtab.planner.tasks import tasks_of
from trimtab.planner.verify import Rejection, rejections
from trimtab.text import listed

MISPLACED = "allocation_elsewhere"


class Violation(NamedTuple):
    """A guest that breaks a rule on its present host, with the refusals."""

    instance: Instance
    refusals: list[Refusal]


class Leak(NamedTuple):
    """Room that Placement holds on a host for no guest and no migration in flight."""

    host: str
    amounts: dict[str, int]


class Findings(NamedTuple):
    """The violations and leaks that were found in a cloud."""

    violations: list[Violation]
    leaks: list[Leak]


def check_plan(
    snapshot: Snapshot, plan: Plan, *, allow_unverified: bool = False
) -> list[Rejection]:
    """Find a plan's illegal moves and evacuations. Raises InputError.

    It goes by the snapshot's filters, with the plan's added filters and opt-ins.
    """
    opted_in = allow_unverified or plan.rules.allow_unverified
    rules = replace(plan.rules, manners=(), spread=None, allow_unverified=opted_in)
    if rules.scheduler and rules.scheduler.ignored_filters:
        ignored = snapshot.scheduler.ignored_filters + rules.scheduler.ignored_filters
        snapshot = replace(snapshot, scheduler=replace(snapshot.scheduler, ignored_filters=ignored))
    manager = FilterManager(Cluster(snapshot), rules)
    return rejections(manager, plan) + rejected_evacuations(manager, plan)


def require_well_formed(plan: Plan) -> None:
    """Raises InputError, as `apply` does. `check_plan` reports a move to a guest's own host."""
    moves = [
        replace(move, destination=f"not {move.source}") if move.source == move.destination else move
        for move in plan.moves
    ]
    tasks_of(replace(plan, moves=moves), weight=lambda _kind: 0)
    empty = Snapshot(version=SNAPSHOT_VERSION, hosts=[], flavors=[], instances=[])
    FilterManager(Cluster(empty), plan.rules)  # It refuses an unknown policy.


def check_cloud(snapshot: Snapshot) -> Findings:
    """Find leaks, and guests that their own host would not take again. Raises InputError."""
    cluster = Cluster(snapshot)
    manager = FilterManager(cluster)
    violations = []
    splits = {group.id: _split(cluster, group) for group in snapshot.server_groups}
    owned: defaultdict[str, Counter[str]] = defaultdict(Counter)  # By host, what is no leak.
    for guest in snapshot.instances:
        group = cluster.group_of.get(guest.id)
        refusals = manager.violations(guest) + (splits[group.id] if group else [])
        if others := cluster.wrongly_allocated_on(guest):
            also = "also " if guest.host in guest.allocated_on else ""
            reason = f"Placement {also}holds its allocation on {listed(others)}"
            refusals.append(Refusal(MISPLACED, reason))
        for host in filter(None, map(cluster.host_named.get, cluster.also_allocated_on(guest))):
            owned[host.name].update(host.held_by(cluster.demand(guest)))
        if refusals:
            violations.append(Violation(guest, refusals))
    leaks = [
        Leak(host.name, dict(rest))
        for host in cluster.hosts
        if (rest := Counter(host.unaccounted) - owned[host.name])
    ]
    return Findings(violations, leaks)


def check_spread(snapshot: Snapshot, domain: str) -> list[Sharing]:
    """Find the anti-affinity groups, and the projects of [spread], that share a domain."""
    stated, cluster = snapshot.spread, Cluster(snapshot)
    projects = stated.projects if stated and stated.domain == domain else ()
    in_service = np.array([host.in_service for host in snapshot.hosts], dtype=bool)
    index = FeasibilityIndex(FilterManager(cluster), in_service)
    return sharing(KeepSpread(cluster, Spread(domain, projects)), index)


def _split(cluster: Cluster, group: ServerGroup) -> list[Refusal]:
    if group.policy != "affinity":
        return []
    hosts = sorted({host.name for host in cluster.headcount(group)})
    reason = f"its affinity group {group.name or group.id} is spread over {listed(hosts)}"
    return [Refusal("group_split", reason)] if len(hosts) > 1 else []
