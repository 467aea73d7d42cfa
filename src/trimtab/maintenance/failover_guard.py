"""Judge whether a batch would take failover away."""

from collections.abc import Container
from functools import cache, cached_property

from msgspec.structs import replace

from trimtab.failover.harm import newly_stranded
from trimtab.failover.restarts import Failover
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Plan
from trimtab.model.snapshot import Snapshot
from trimtab.planner.effects import enabled, snapshot_after


class FailoverGuard:
    """Compares the cloud during a batch with the cloud as it would be with no batch."""

    def __init__(self, snapshot: Snapshot, draining: Container[str]) -> None:
        """`draining` has the hosts that are disabled only for a batch, and could be enabled."""
        self._snapshot = snapshot
        self._before = cache(_failover(with_enabled(snapshot, draining)).restart)

    @cached_property
    def has_failover(self) -> bool:
        """Whether the guests of every host could restart elsewhere."""
        return not any(self._before(at).stranded for at in range(len(self._snapshot.hosts)))

    def allows(self, plan: Plan) -> bool:
        """Whether the plan leaves no host with more guests that could not restart."""
        after = _failover(snapshot_after(self._snapshot, plan))
        hosts = range(len(self._snapshot.hosts))
        return not any(newly_stranded(after, self._before, host) for host in hosts)


def with_enabled(snapshot: Snapshot, names: Container[str]) -> Snapshot:
    hosts = [enabled(host) if host.name in names else host for host in snapshot.hosts]
    return replace(snapshot, hosts=hosts)


def _failover(snapshot: Snapshot) -> Failover:
    return Failover(Cluster(snapshot)).evacuate_all()
