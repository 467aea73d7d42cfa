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

    def __init__(
        self, snapshot: Snapshot, draining: Container[str], domain: str | None = None
    ) -> None:
        """`draining` has the hosts that are disabled only for a batch, and could be enabled."""
        self._snapshot, self._domain = snapshot, domain
        before = _failover(with_enabled(snapshot, draining), domain)
        self._before, self._losses = cache(before.restart), range(len(before.losses))

    @cached_property
    def has_failover(self) -> bool:
        """Whether the guests of every host and domain could restart elsewhere."""
        return not any(self._before(at).stranded for at in self._losses)

    def allows(self, plan: Plan) -> bool:
        """Whether the plan leaves no host or domain with more guests that could not restart."""
        after = _failover(snapshot_after(self._snapshot, plan), self._domain)
        return not any(newly_stranded(after, self._before, loss) for loss in self._losses)


def with_enabled(snapshot: Snapshot, names: Container[str]) -> Snapshot:
    hosts = [enabled(host) if host.name in names else host for host in snapshot.hosts]
    return replace(snapshot, hosts=hosts)


def _failover(snapshot: Snapshot, domain: str | None) -> Failover:
    return Failover(Cluster(snapshot), domain=domain).evacuate_all()
