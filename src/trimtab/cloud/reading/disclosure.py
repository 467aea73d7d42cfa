"""What no API of a real cloud shows, and trimtab's sandbox does."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from trimtab.errors import CloudError
from trimtab.model.record import Record
from trimtab.model.scheduler_settings import SchedulerSettings
from trimtab.model.snapshot import ChildProvider, Host, Instance, Snapshot

if TYPE_CHECKING:
    from trimtab.cloud.client.connection import Connection

SERVICE_TYPE = "trimtab-sandbox"


class HiddenFacts(Record, frozen=True):
    """The facts about one host that no OpenStack API shows."""

    cell: str | None
    storage_domain: str | None
    supported_instances: tuple[tuple[str, str, str], ...]
    stats: dict[str, Any]
    child_providers: tuple[ChildProvider, ...] = ()


class GuestFacts(Record, frozen=True):
    """The facts about one guest that the sandbox's APIs do not show in full. None is unknown."""

    power_state: str | None = None
    sriov_ports: tuple[str, ...] | None = None
    segments: tuple[str, ...] | None = None
    has_volumes: bool | None = None
    has_encrypted_volume: bool | None = None


class Disclosure(Record, frozen=True):
    """The sandbox's reply with its scheduler's settings and its hidden facts."""

    scheduler: SchedulerSettings
    warnings: list[str]  # Those of the snapshot that it serves, such as that filters were assumed.
    hosts: dict[str, HiddenFacts]
    unverified: dict[str, tuple[str, ...]]  # By guest.
    guests: dict[str, GuestFacts]
    is_copy: bool = False  # Its hosts have the names of a real cloud's.


def disclosure_of(
    settings: SchedulerSettings,
    warnings: list[str],
    hosts: Iterable[Host],
    guests: Iterable[Instance],
) -> Disclosure:
    facts = {
        host.name: HiddenFacts(
            host.cell, host.storage_domain, own.supported_instances, own.stats, host.child_providers
        )
        for host in hosts
        for own in [host.capabilities]
    }
    unverified, known = {}, {}
    for guest in guests:
        if guest.unverified:
            unverified[guest.id] = guest.unverified
        if stated := _stated(guest):
            known[guest.id] = GuestFacts(**stated)
    return Disclosure(settings, warnings, facts, unverified, known)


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
    from trimtab.cloud.reading.ports import PORTS_UNKNOWN  # These import keystoneauth too.
    from trimtab.cloud.reading.volumes import ENCRYPTION_UNKNOWN

    if not (told := read_disclosure(connection)):
        return None
    if unknown := {host.name for host in snapshot.hosts} - told.hosts.keys():
        raise CloudError(f"The sandbox discloses nothing of the host {min(unknown)}")
    hosts = [_completed(host, told.hosts[host.name]) for host in snapshot.hosts]
    # The disclosure replaces these facts, and brings its own warnings about them.
    replaced = (ENCRYPTION_UNKNOWN, PORTS_UNKNOWN)
    warnings = [each for each in snapshot.warnings if not any(w in each for w in replaced)]
    return replace(
        snapshot,
        scheduler=told.scheduler,
        warnings=list(dict.fromkeys([*told.warnings, *warnings])),
        hosts=hosts,
        instances=[_completed_guest(each, told) for each in snapshot.instances],
    )


def _stated(record: Instance | GuestFacts) -> dict[str, Any]:
    values = ((name, getattr(record, name)) for name in GuestFacts.__struct_fields__)
    return {name: value for name, value in values if value is not None}


def _completed_guest(guest: Instance, told: Disclosure) -> Instance:
    facts = _stated(told.guests[guest.id]) if guest.id in told.guests else {}
    unverified = told.unverified.get(guest.id, guest.unverified)
    return replace(guest, unverified=unverified, **{"sriov_ports": None, "segments": None, **facts})


def _completed(host: Host, facts: HiddenFacts) -> Host:
    capabilities = replace(
        host.capabilities, supported_instances=facts.supported_instances, stats=facts.stats
    )
    return replace(
        host,
        cell=facts.cell,
        storage_domain=facts.storage_domain,
        capabilities=capabilities,
        child_providers=facts.child_providers,
    )
