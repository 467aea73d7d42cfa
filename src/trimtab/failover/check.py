"""Find the hosts, or the failure domains, whose guests could not all restart elsewhere."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trimtab.failover.prospects import NeverRestarts
from trimtab.failover.restarts import Failover
from trimtab.filters.base import Refusal
from trimtab.model.cluster import Cluster
from trimtab.model.domains import require_domain_key
from trimtab.model.host_state import HostState
from trimtab.model.plan import Action, Plan
from trimtab.model.snapshot import Instance, Snapshot
from trimtab.planner.effects import host_after, host_of, with_evacuations_as_moves


class Exposure(NamedTuple):
    """A host or a domain whose guests could not all restart elsewhere."""

    host: str  # For a domain, a name such as `rack=r1`.
    guests: int
    stranded: list[tuple[Instance, Refusal]]  # Those for which no place was found, and why.

    @property
    def lacking_room(self) -> list[tuple[Instance, Refusal]]:
        """The stranded guests that more room would save."""
        return [each for each in self.stranded if not isinstance(each[1], NeverRestarts)]

    @property
    def never_restarting(self) -> list[tuple[Instance, Refusal]]:
        """The stranded guests that it would not."""
        return [each for each in self.stranded if isinstance(each[1], NeverRestarts)]


def check_failover(
    snapshot: Snapshot,
    plan: Plan | None = None,
    *,
    allow_unverified: bool = False,
    domain: str | None = None,
) -> list[Exposure]:
    """As the cloud stands now, or after a legal plan, the worst host first.

    The guests of hosts that are down restart first, and keep their places in every later trial.
    With `domain`, which is `zone` or a key of aggregate metadata, each domain is lost in turn.
    Raises InputError if a filter, that key, or a guest or host of the plan is unknown.
    """
    if domain is not None:
        require_domain_key(snapshot, domain, "domain")
    plan = with_evacuations_as_moves(plan or Plan(moves=[]))
    cluster = cluster_after(snapshot, plan.actions)
    for move in (plan.moves[position] for step in plan.steps() for position in step):
        guest = cluster.instances[cluster.find_instance(move.instance).id]
        cluster.move(guest, cluster.find_host(move.destination))
    failover = Failover(cluster, allow_unverified=allow_unverified, domain=domain)
    found = [_evacuate(failover, cluster.hosts[host]) for host in failover.down]
    for loss in range(len(cluster.hosts) if domain else 0, len(failover.losses)):
        if loss not in failover.down and (guests := failover.guests_of(loss)):
            reasons = [
                (each, failover.why_stranded(each, loss)) for each in failover.stranded(loss)
            ]
            found.append(Exposure(failover.names[loss], len(guests), reasons))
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
