"""Whether a host may be switched off or on now. Every plan passes here, whoever wrote it."""

from trimtab.applier.outcomes import Outcome
from trimtab.cloud.protocol import Cloud
from trimtab.model.actions import PowerChange
from trimtab.model.cluster import Cluster
from trimtab.model.snapshot import Host
from trimtab.planner.power import why_not_empty, why_not_ours


def judge_power(host: Host | None, change: PowerChange) -> Outcome | None:
    """Judge by the host's service alone. None if the action may go on."""
    if not host:
        return Outcome("skipped", f"there is no host {change.host}")
    if change.state == "on" and host.state == "up" and why_not_ours(host, change):
        return Outcome("already", f"{host.name} is up")
    return Outcome("skipped", why) if (why := why_not_ours(host, change)) else None


def check_power(cloud: Cloud, change: PowerChange) -> Outcome | None:
    """Judge by a fresh reading. None if the action may go on. Raises CloudError."""
    if verdict := judge_power(cloud.service(change.host), change):
        return verdict
    # The records first: a guest that lands between the two reads is then seen on the host.
    moving = cloud.migrations_in_flight() if change.state == "off" else ()
    if any(change.host in (record.source, record.destination) for record in moving):
        return Outcome("skipped", f"a migration to or from {change.host} is not over")
    return judge_power_in(Cluster(cloud.part((), [change.host])), change)


def judge_power_in(cluster: Cluster, change: PowerChange) -> Outcome | None:
    """Judge by a cluster that has the host with all its guests."""
    host = cluster.host_named.get(change.host)
    if verdict := judge_power(host.record if host else None, change):
        return verdict
    why = host and change.state == "off" and why_not_empty(host)
    return Outcome("skipped", why) if why else None
