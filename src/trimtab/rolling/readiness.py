"""The last check before a hook: ask Nova and Placement whether anything runs on the host."""

from collections.abc import Collection

from trimtab.applier.running.migration_tracker import part_with_migrations
from trimtab.cloud.protocol import Cloud
from trimtab.maintenance.batches import why_unfit
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.power import FREED, is_disabled_for
from trimtab.model.snapshot import Instance
from trimtab.text import listed


def read_host(cloud: Cloud, name: str) -> HostState | None:
    """The host with its guests, and those that are moving to or from it. Raises CloudError."""
    return Cluster(part_with_migrations(cloud, (), [name])).host_named.get(name)


def obstacle(
    host: HostState, allow_leaks: bool, staying: Collection[str], running: Collection[str] = ()
) -> str | None:
    """Why the host is not ready. `staying` may be on it, and of those only `running` may run."""

    def is_expected(guest: Instance) -> bool:
        is_idle = not guest.task_state and guest.id not in host.unsettled
        is_off = guest.state == "stopped" or (guest.state == "active" and guest.id in running)
        return guest.id in staying and is_idle and is_off

    if host.record.status == "enabled":
        return f"{host.name} is enabled"
    if is_disabled_for(host.record, FREED):
        return f"{host.name} has the reason {FREED}, so automation may enable it or switch it off"
    if others := [guest.label for guest in host.guests.values() if not is_expected(guest)]:
        return f"{host.name} has {listed(others)}"
    return why_unfit(host, allow_leaks)
