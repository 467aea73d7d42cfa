"""Find the hosts whose guests could not all restart elsewhere."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trimtab.failover.restarts import Failover
from trimtab.filters.base import Refusal
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.plan import Action, Plan
from trimtab.model.snapshot import Instance, Snapshot
from trimtab.planner.effects import host_after, host_of, with_evacuations_as_moves


class Exposure(NamedTuple):
    """A host whose guests could not all restart elsewhere."""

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

    The guests of hosts that are down restart first, and keep their places in every later trial.
    Raises InputError if a filter, or a guest or host of the plan, is unknown.
    """
    plan = with_evacuations_as_moves(plan or Plan(moves=[]))
    cluster = cluster_after(snapshot, plan.actions)
    for move in (plan.moves[position] for step in plan.steps() for position in step):
        guest = cluster.instances[cluster.find_instance(move.instance).id]
        cluster.move(guest, cluster.find_host(move.destination))
    failover = Failover(cluster, allow_unverified=allow_unverified)
    found = [_evacuate(failover, cluster.hosts[host]) for host in failover.down]
    for host in cluster.hosts:
        if host.guests and host.record.state == "up":
            stranded = failover.stranded(host.index)
            reasons = [(guest, failover.why_stranded(guest)) for guest in stranded]
            found.append(Exposure(host.name, len(host.guests), reasons))
    found = [exposure for exposure in found if exposure.stranded]
    return sorted(found, key=lambda exposure: -len(exposure.stranded))


def _evacuate(failover: Failover, host: HostState) -> Exposure:
    count, restart = len(host.guests), failover.evacuate(host.index)
    reasons = [(guest, failover.why_stranded(guest)) for guest in restart.stranded]
    return Exposure(host.name, count, reasons)


def cluster_after(snapshot: Snapshot, actions: Sequence[Action]) -> Cluster:
    """With the hosts enabled and disabled as the actions say."""
    hosts = {host.name: host for host in snapshot.hosts}
    for action in actions:
        if (name := host_of(action)) and name in hosts:
            hosts[name] = host_after(hosts[name], action)
    return Cluster(replace(snapshot, hosts=list(hosts.values())))
