"""What no API of a real cloud shows, and trimtab's sandbox does."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from trimtab.errors import CloudError
from trimtab.model.snapshot import Host, Instance, Record, SchedulerSettings, Snapshot

if TYPE_CHECKING:
    from trimtab.cloud.client.connection import Connection

SERVICE_TYPE = "trimtab-sandbox"


class HiddenFacts(Record, frozen=True):
    """The facts about one host that no OpenStack API shows."""

    cell: str | None
    storage_domain: str | None
    supported_instances: tuple[tuple[str, str, str], ...]
    stats: dict[str, Any]


class Disclosure(Record, frozen=True):
    """The sandbox's reply with its scheduler's settings and its hidden facts."""

    scheduler: SchedulerSettings
    warnings: list[str]  # Those of the snapshot that it serves, such as that filters were assumed.
    hosts: dict[str, HiddenFacts]
    unverified: dict[str, tuple[str, ...]]  # By guest.
    is_copy: bool = False  # Its hosts have the names of a real cloud's.


def disclosure_of(
    settings: SchedulerSettings,
    warnings: list[str],
    hosts: Iterable[Host],
    guests: Iterable[Instance],
) -> Disclosure:
    facts = {
        host.name: HiddenFacts(host.cell, host.storage_domain, own.supported_instances, own.stats)
        for host in hosts
        for own in [host.capabilities]
    }
    return Disclosure(
        settings, warnings, facts, {g.id: g.unverified for g in guests if g.unverified}
    )


def read_disclosure(connection: "Connection") -> Disclosure | None:
    """None unless the cloud is a sandbox. Raises CloudError."""
    from trimtab.cloud.client.api import Api  # The sandbox itself needs no keystoneauth.

    if not (adapter := connection.adapter(SERVICE_TYPE)):
        return None
    api = Api("The sandbox", SERVICE_TYPE, connection.session, str(adapter.endpoint_override))
    with api.expecting("/disclosure"):
        return msgspec.convert(api.field("/disclosure", "disclosure"), Disclosure)


def with_disclosure(connection: "Connection", snapshot: Snapshot) -> Snapshot | None:
    """None unless the cloud is a sandbox. Raises CloudError."""
    if not (told := read_disclosure(connection)):
        return None
    if unknown := {host.name for host in snapshot.hosts} - told.hosts.keys():
        raise CloudError(f"The sandbox discloses nothing of the host {min(unknown)}")
    hosts = [_completed(host, told.hosts[host.name]) for host in snapshot.hosts]
    return replace(
        snapshot,
        scheduler=told.scheduler,
        warnings=list(dict.fromkeys([*told.warnings, *snapshot.warnings])),
        hosts=hosts,
        instances=[
            replace(each, unverified=told.unverified[each.id])
            if each.id in told.unverified
            else each
            for each in snapshot.instances
        ],
    )


def _completed(host: Host, facts: HiddenFacts) -> Host:
    capabilities = replace(
        host.capabilities, supported_instances=facts.supported_instances, stats=facts.stats
    )
    return replace(
        host, cell=facts.cell, storage_domain=facts.storage_domain, capabilities=capabilities
    )
