"""Say why a migration that someone else began keeps a host from being empty."""

from collections.abc import Iterable

from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.plan import Unresolved
from trimtab.model.snapshot import Instance


def in_flight_entries(cluster: Cluster, hosts: Iterable[HostState]) -> list[Unresolved]:
    """One for each guest that holds room on one of these hosts while Nova lists it on another."""
    return [
        Unresolved(host=host.name, instance=guest.id, reason=f"{_story(cluster, guest, host)}.")
        for host in hosts
        for guest in _visitors(host)
    ]


def why_held(cluster: Cluster, host: HostState) -> list[str]:
    """A sentence for each such guest of this host."""
    return [f"{_story(cluster, guest, host)}." for guest in _visitors(host)]


def _visitors(host: HostState) -> list[Instance]:
    guests = (host.guests[ident] for ident in sorted(host.unsettled))
    return [guest for guest in guests if guest.host != host.name]


def _story(cluster: Cluster, guest: Instance, host: HostState) -> str:
    if cluster.in_flight[guest.id].source != host.name:
        return f"{guest.label} is being migrated to {host.name}"
    moved = f"{guest.label} has moved to {guest.host}, but holds room on {host.name} until"
    if guest.state == "resized":
        return f"{moved} someone confirms the move"
    return f"{moved} the migration ends"
