"""Keep the plans that start by themselves off hosts that are under maintenance."""

from typing import Any

from msgspec.structs import replace

from trimtab.model.power import FREED, is_disabled_for
from trimtab.model.scope import Scope
from trimtab.model.snapshot import Snapshot
from trimtab.service.store.tables import Audit
from trimtab.strategies.base import Strategy
from trimtab.strategies.evacuate.actuator import Actuator
from trimtab.strategies.evacuate.host_maintenance import HostMaintenance
from trimtab.strategies.evacuate.zone_migration import ZoneMigration
from trimtab.text import listed

_NAME_THEIR_HOSTS = (Actuator, HostMaintenance, ZoneMigration)


def without_maintained_hosts(
    audit: Audit, kind: type[Strategy[Any]], scope: Scope, snapshot: Snapshot
) -> tuple[Scope, list[str]]:
    """The scope without the guests of disabled hosts, and a warning of them.

    The reason of `maintain` is the operator's own text, so any reason but a consolidation's counts.
    The hosts stay in the scope, so that their alerts are still raised; they take no guest anyway.
    """
    if not audit.auto_trigger or issubclass(kind, _NAME_THEIR_HOSTS):
        return scope, []
    closed = {
        host.name
        for host in snapshot.hosts
        if host.status == "disabled" and not is_disabled_for(host, FREED)
    }
    if not (guests := [guest for guest in snapshot.instances if guest.host in closed]):
        return scope, []
    excluded = (*scope.exclude_instances, *(guest.id for guest in guests))
    hosts = listed(sorted({guest.host for guest in guests}))
    warning = (
        f"With auto-trigger, no guest leaves a host that is disabled for maintenance: {hosts}."
    )
    return replace(scope, exclude_instances=excluded), [warning]
