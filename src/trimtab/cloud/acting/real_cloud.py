"""The `Cloud` protocol over Nova's API."""

import re
from collections.abc import Collection
from datetime import datetime
from urllib.parse import quote

from keystoneauth1.identity.base import BaseIdentityPlugin

from trimtab.cloud.acting.part_reader import PartReader
from trimtab.cloud.acting.records import (
    aborter_of,
    action_behind,
    failures_in,
    record_from,
    stats_from,
    with_likely_cause,
)
from trimtab.cloud.client.api import Json, Query, Version
from trimtab.cloud.client.connection import Connection
from trimtab.cloud.client.sender import AbsentError, CallError
from trimtab.cloud.client.workers import Workers
from trimtab.cloud.power.control import PowerControl
from trimtab.cloud.protocol import CopyStats, MigrationRecord, PowerState, Refused, bare_host
from trimtab.cloud.reading.cells import Cells
from trimtab.cloud.reading.nova import IN_FLIGHT_STATUSES, Nova, server_path, stamp
from trimtab.cloud.reading.placement import PlacementClient
from trimtab.cloud.reading.reader import read_cloud
from trimtab.config.settings import Settings
from trimtab.errors import CloudError
from trimtab.model.snapshot import SNAPSHOT_VERSION, Host, Instance, MigrationType, Snapshot, in_utc

_LAST_THAT_KEEPS_STATE = (2, 94)  # From 2.95, Nova leaves every evacuated guest stopped.

# Nova's conflicts that can pass. Others, as for a guest with a Manila share, last for good.
_BUSY = re.compile("while it is in|invalid state|is locked|not ready|unavailable|Conflict updating")


class RealCloud:
    """A real OpenStack cloud, as the applier uses it.

    Microversions are 2.79 or later, so a named host always goes through the scheduler.
    """

    def __init__(
        self, connection: Connection, parallel: int = 4, settings: Settings | None = None
    ) -> None:
        self._power = PowerControl(connection, settings or Settings())
        self._leave_out_down_cells = bool(settings and settings.cells)
        self.connection, self._parallel = connection, parallel
        self._api, self._nova = connection.compute, Nova(connection.compute)
        self._parts = PartReader(connection, Workers(parallel), self._leave_out_down_cells)
        self._last_snapshot: Snapshot | None = None
        self._in_flight: dict[str, MigrationRecord] = {}  # By uuid, as last listed.
        self.identity = connection.identity
        has_users = isinstance(connection.session.auth, BaseIdentityPlugin)
        self.user_id = connection.session.get_user_id() if has_users else None

    def now(self) -> datetime:
        return self._nova.clock()

    def snapshot(self) -> Snapshot:
        self._last_snapshot = read_cloud(
            self.connection,
            parallel=self._parallel,
            previous=self._last_snapshot,
            leave_out_down_cells=self._leave_out_down_cells,
        )
        return self._last_snapshot

    def outline(self) -> Snapshot:
        cells = Cells(self._nova, self._leave_out_down_cells)
        hosts = [bare_host(s.host, s.enabled, s.up) for s in cells.first_services.values()]
        return Snapshot(
            version=SNAPSHOT_VERSION,
            hosts=hosts + [bare_host(name, up=False) for name in sorted(cells.down_hosts)],
            aggregates=self._nova.aggregates(),
            flavors=[],
            instances=[],
        )

    def part(self, guests: Collection[str], hosts: Collection[str]) -> Snapshot:
        return self._parts.read(guests, hosts)

    def guest(self, guest_id: str) -> Instance | None:
        guest = self._nova.guest(guest_id)
        return guest.instance if guest else None

    def service(self, host: str) -> Host | None:
        if not (service := self._nova.services(host).get(host)):
            return None
        return bare_host(host, service.enabled, service.up, service.disabled_reason)

    def service_changed_at(self, host: str) -> datetime | None:
        query = {"binary": "nova-compute", "host": host}
        with self._api.expecting("/os-services"):
            times = (e["updated_at"] for e in self._api.field("/os-services", "services", query))
            return max((in_utc(datetime.fromisoformat(at)) for at in times if at), default=None)

    def heartbeat(self, host: str) -> datetime | None:
        service = self._nova.services(host).get(host)
        if not (service and service.up and service.updated_at):
            return None
        with self._api.expecting("/os-services"):
            return datetime.fromisoformat(service.updated_at)

    def migrations_in_flight(self) -> list[MigrationRecord]:
        by_status = Workers(self._parallel).each(
            lambda status: self._records({"status": status}), IN_FLIGHT_STATUSES
        )
        found = {record.uuid: record for records in by_status.values() for record in records}
        # The lists skip a cell that is down. What was in flight there is not known to have ended.
        down = Cells(self._nova, self._leave_out_down_cells).down_hosts
        self._in_flight = {r.uuid: r for r in self._in_flight.values() if r.source in down} | found
        return list(self._in_flight.values())

    def migrations_changed(self, since: datetime) -> list[MigrationRecord]:
        return self._records({"changes-since": stamp(since)})

    def migrations_of(self, guest_id: str) -> list[MigrationRecord]:
        if not (records := self._records({"instance_uuid": guest_id})):
            self._nova.guest(guest_id)  # Fails if its cell is down, and so was left out.
        return records

    def allocation_hosts(self, consumers: Collection[str]) -> dict[str, list[str]]:
        each = Workers(self._parallel).each
        held = each(PlacementClient(self.connection.placement).roots_holding, consumers)
        hosts = each(self._nova.host_of_node, {root for roots in held.values() for root in roots})
        return {
            consumer: sorted(hosts[root] or f"the provider {root}" for root in roots)
            for consumer, roots in held.items()
        }

    def failure_reason(self, record: MigrationRecord) -> str | None:
        path = f"{server_path(record.instance)}/os-instance-actions"
        with self._api.expecting(path):
            listing = self._api.find(path)
            if not listing or not (request := action_behind(record, listing["instanceActions"])):
                return None
            action = self._api.field(f"{path}/{quote(request, safe='')}", "instanceAction")
            # A move that never got a destination had nothing to abort.
            aborter = record.destination and aborter_of(record, listing["instanceActions"])
            return f"the user {aborter} aborted it" if aborter else failures_in(action)

    def copy_stats(self, record: MigrationRecord) -> CopyStats | None:
        path = f"{server_path(record.instance)}/migrations"
        listing = self._api.find(path)
        with self._api.expecting(path):
            replies = listing["migrations"] if listing else ()
            return next((stats_from(each) for each in replies if each["uuid"] == record.uuid), None)

    def is_running(self, guest_id: str) -> bool:
        path = f"{server_path(guest_id)}/diagnostics"
        try:
            reply = self._api.send("GET", path)  # Once: a host that is silent takes a minute.
        except CallError as error:
            if error.status == 409:  # It is paused, or has no process.
                return False
            raise
        with self._api.expecting(path):
            return bool(reply.json()["state"] == "running")

    def migrate(self, guest_id: str, host: str, migration_type: MigrationType) -> None:
        if migration_type == "live":
            self._act(guest_id, {"os-migrateLive": {"host": host, "block_migration": "auto"}})
        else:
            self._act(guest_id, {"migrate": {"host": host}})

    def evacuate(self, guest_id: str, host: str) -> None:
        version = min(self._nova.version, _LAST_THAT_KEEPS_STATE)
        path, body = f"{server_path(guest_id)}/action", {"evacuate": {"host": host}}
        self._request("POST", path, body, version)

    def confirm(self, guest_id: str) -> None:
        self._act(guest_id, {"confirmResize": None})

    def abort(self, record: MigrationRecord) -> None:
        self._request("DELETE", f"{server_path(record.instance)}/migrations/{record.id}")

    def force_complete(self, record: MigrationRecord) -> None:
        path = f"{server_path(record.instance)}/migrations/{record.id}/action"
        self._request("POST", path, {"force_complete": None})

    def reset_state(self, guest_id: str) -> None:
        self._act(guest_id, {"os-resetState": {"state": "active"}})

    def stop(self, guest_id: str) -> None:
        self._act(guest_id, {"os-stop": None})

    def start(self, guest_id: str) -> None:
        self._act(guest_id, {"os-start": None})

    def set_locked(self, guest_id: str, locked: bool) -> None:
        reason = {"locked_reason": "Its host is under maintenance."}
        self._act(guest_id, {"lock": reason} if locked else {"unlock": None})

    def keep_in_place(self, guest_id: str, is_kept: bool) -> None:
        path = f"{server_path(guest_id)}/metadata"
        if is_kept:
            self._request("POST", path, {"metadata": {"optimize": "false"}})
        else:
            self._request("DELETE", f"{path}/optimize")

    def set_service(self, host: str, enabled: bool, reason: str | None = None) -> None:
        query = {"binary": "nova-compute", "host": host}
        with self._api.expecting("/os-services"):
            ids = [each["id"] for each in self._api.field("/os-services", "services", query)]
        if len(ids) != 1:
            raise Refused(f"Nova has {len(ids)} compute services on {host!r}", 404)
        body = {"status": "enabled" if enabled else "disabled"}
        if reason and not enabled:
            body["disabled_reason"] = reason
        self._request("PUT", f"/os-services/{quote(ids[0], safe='')}", body)

    def power(self, host: str) -> PowerState:
        return self._power.read(host)

    def set_power(self, host: str, on: bool) -> None:
        self._power.switch(host, on)

    def _records(self, query: Query) -> list[MigrationRecord]:
        return list(self._nova.migration_records(query, record_from).values())

    def _act(self, guest_id: str, body: Json) -> None:
        self._request("POST", f"{server_path(guest_id)}/action", body)

    def _request(
        self, method: str, path: str, body: Json | None = None, version: Version | None = None
    ) -> None:
        try:
            self._api.send(method, path, body, version=version)
        except CallError as error:
            # A 5xx may come from a proxy that gave up on a request which Nova then carried out.
            if error.status and error.status < 500:
                by_gateway = error.status == 404 and not isinstance(error, AbsentError)
                is_lasting = error.status == 409 and not _BUSY.search(str(error))
                raise Refused(
                    with_likely_cause(str(error)),
                    error.status,
                    error.retry_after,
                    by_gateway=by_gateway,
                    is_lasting=is_lasting,
                ) from None
            raise CloudError(str(error)) from None
