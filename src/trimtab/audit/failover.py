"""Find the hosts whose guests could not all restart elsewhere."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trimtab.filters.base import Refusal
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Action, Plan
from trimtab.model.snapshot import Instance, Snapshot
from trimtab.planner.effects import host_after, host_of
from trimtab.search.failover import Failover


class Exposure(NamedTuple):
    host: str
    guests: int
    stranded: list[tuple[Instance, Refusal]]  # Those for which no place was found, and why.


def check_failover(
    snapshot: Snapshot,
    plan: Plan | None = None,
    *,
    allow_unverified: bool = False,
) -> list[Exposure]:
    """As the cloud stands now, or after a legal plan, the worst host first.

    Raises InputError if a filter, or a guest or host of the plan, is unknown.
    """
    plan = plan or Plan(moves=[])
    cluster = cluster_after(snapshot, plan.actions)
    for move in (plan.moves[position] for step in plan.steps() for position in step):
        guest = cluster.instances[cluster.find_instance(move.instance).id]
        cluster.move(guest, cluster.find_host(move.destination))
    failover, found = Failover(cluster, allow_unverified=allow_unverified), []
    for host in cluster.hosts:
        if stranded := failover.restart(host.index).stranded:
            reasons = [(guest, failover.why_stranded(guest)) for guest in stranded]
            found.append(Exposure(host.name, len(host.guests), reasons))
    return sorted(found, key=lambda exposure: -len(exposure.stranded))


def cluster_after(snapshot: Snapshot, actions: Sequence[Action]) -> Cluster:
    """With the hosts enabled and disabled as the actions say."""
    hosts = {host.name: host for host in snapshot.hosts}
    for action in actions:
        if (name := host_of(action)) and name in hosts:
            hosts[name] = host_after(hosts[name], action)
    return Cluster(replace(snapshot, hosts=list(hosts.values())))
