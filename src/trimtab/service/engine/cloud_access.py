"""The cloud and its metrics, as the engine uses them."""

import os
from datetime import datetime
from typing import Protocol

from msgspec.structs import replace

from trimtab.cloud.acting.real_cloud import RealCloud
from trimtab.cloud.client.connection import Connection, connect
from trimtab.cloud.protocol import Cloud
from trimtab.cloud.reading.disclosure import with_disclosure
from trimtab.cloud.reading.guests import guests_of, records_of
from trimtab.cloud.reading.nova import Nova
from trimtab.cloud.reading.reader import read_cloud
from trimtab.cloud.reading.reread import read_guest, read_host
from trimtab.config.overlay import NOVA_CONF_FLAG_ADVICE, configured
from trimtab.config.settings import Settings
from trimtab.errors import InputError
from trimtab.metrics.measuring import measured
from trimtab.metrics.sources import open_source
from trimtab.model.snapshot import SNAPSHOT_VERSION, Snapshot
from trimtab.service.engine.data_model.notifications import Changes
from trimtab.strategies.base import MetricsWanted
from trimtab.text import Progress, no_progress

_ADVICE = "Set [DEFAULT] nova_conf"  # `trimtab serve` has no --nova-conf.


class CloudAccess(Protocol):
    """The engine's access to a cloud and its metrics.

    For one piece of work, in one thread. Any call may raise CloudError or InputError.
    """

    def cloud(self) -> Cloud: ...

    def read(self, previous: Snapshot | None, progress: Progress) -> Snapshot:
        """The cloud as it is now. `previous` only saves requests."""

    def patched(self, model: Snapshot, changes: Changes) -> Snapshot:
        """Reads only what has changed. The result keeps its `taken_at`."""

    def hosts_up(self) -> set[str]:
        """The names of the hosts that are up, in one request."""

    def measured(
        self, snapshot: Snapshot, wanted: MetricsWanted, progress: Progress
    ) -> Snapshot: ...

    def metrics_source(self) -> str | None: ...


def no_cloud(now: datetime) -> Snapshot:
    return Snapshot(version=SNAPSHOT_VERSION, taken_at=now, hosts=[], flavors=[], instances=[])


class RealCloudAccess:
    """The engine's access to a real cloud and its metrics."""

    def __init__(self, settings: Settings, connection: Connection) -> None:
        self._settings, self._connection = settings, connection
        self._parallel = settings.cloud.parallel_requests

    @classmethod
    def log_in(cls, settings: Settings) -> "RealCloudAccess":
        if not {"OS_CLOUD", "OS_AUTH_URL", "OS_AUTH_TYPE"} & os.environ.keys():
            raise InputError("no cloud is named: set [service_credentials] in trimtab.conf")
        return cls(settings, connect())

    def cloud(self) -> Cloud:
        return RealCloud(self._connection, self._parallel, self._settings)

    def read(self, previous: Snapshot | None, progress: Progress) -> Snapshot:
        connection = self._connection
        if previous and not (previous.cloud and previous.cloud.id == connection.identity.id):
            previous = None
        found = read_cloud(
            connection,
            progress=progress,
            parallel=self._parallel,
            previous=previous,
            leave_out_down_cells=bool(self._settings.cells),
        )
        disclosed = with_disclosure(connection, found)
        snapshot = configured(disclosed or found, self._settings, fresh=disclosed is None)
        warnings = [each.replace(NOVA_CONF_FLAG_ADVICE, _ADVICE) for each in snapshot.warnings]
        return replace(snapshot, warnings=warnings)

    def patched(self, model: Snapshot, changes: Changes) -> Snapshot:
        if model.unread_hosts:  # While a cell is down, Nova cannot look up one host.
            return self.read(model, no_progress)
        if len(changes.guests) + len(changes.hosts) > len(model.hosts):  # It would cost more.
            return self.read(model, no_progress)
        guests, hosts = guests_of(model), {host.name: host for host in model.hosts}
        touched = set(changes.hosts)
        for ident in sorted(changes.guests):
            before, after = guests.pop(ident, None), read_guest(self._connection, ident)
            touched.update(each.instance.host for each in (before, after) if each)
            if after:
                guests[ident] = after
        for name in sorted(touched):
            if not (name in hosts and (host := read_host(self._connection, hosts[name]))):
                return self.read(model, no_progress)  # A host has come or gone.
            hosts[name] = host
        instances, flavors, images = records_of(guests.values())
        # The flavors that no guest has are kept, since new guests may ask for them.
        named = {f.name: f for f in (*(f for f in model.flavors if not f.original_name), *flavors)}
        nova = Nova(self._connection.compute)
        return replace(
            model,
            hosts=list(hosts.values()),
            aggregates=nova.aggregates() if changes.aggregates else model.aggregates,
            server_groups=nova.groups() if changes.groups else model.server_groups,
            migrations=[each for each in model.migrations if each.instance in guests],
            instances=instances,
            flavors=[named[name] for name in sorted(named)],
            images=images,
        )

    def hosts_up(self) -> set[str]:
        services, _ = Nova(self._connection.compute).services_and_down_hosts()
        return {host for host, service in services.items() if service.up}

    def measured(self, snapshot: Snapshot, wanted: MetricsWanted, progress: Progress) -> Snapshot:
        return measured(snapshot, wanted, self._settings, None, self._connection, progress)

    def metrics_source(self) -> str | None:
        source = open_source(self._settings, connection=self._connection)
        return source.name if source else None
