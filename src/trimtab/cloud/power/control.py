"""Choose the way to each host's power: its own BMC, or Ironic."""

from functools import cached_property
from typing import Protocol

from trimtab.cloud.client.connection import Connection
from trimtab.cloud.power.ironic import Ironic
from trimtab.cloud.power.redfish import Redfish
from trimtab.cloud.protocol import PowerState, Refused
from trimtab.cloud.reading.hosts import Node
from trimtab.cloud.reading.nova import Nova
from trimtab.config.settings import Settings


class PowerDriver(Protocol):
    """A way to a machine's power. Both calls refuse if the machine may be another host."""

    def read(self, node: Node) -> PowerState: ...

    def switch(self, node: Node, on: bool) -> None: ...


class PowerControl:
    """The power of one cloud's hosts, as `Cloud.power` and `Cloud.set_power` give it."""

    def __init__(self, connection: Connection, settings: Settings) -> None:
        self._connection, self._settings = connection, settings

    def read(self, host: str) -> PowerState:
        return self._driver(host).read(self._node(host))

    def switch(self, host: str, on: bool) -> None:
        self._driver(host).switch(self._node(host), on)

    def _driver(self, host: str) -> PowerDriver:
        settings, cloud_id = self._settings, self._connection.identity.id
        is_listed = host in settings.redfish_addresses
        # A sandbox or a test cloud has the same host names, and must not reach these BMCs.
        if is_listed and settings.redfish.cloud_id == cloud_id:
            return self._redfish
        if self._ironic:
            return self._ironic
        if is_listed:
            raise Refused(
                "[redfish] cloud_id does not name this cloud. If [redfish_addresses] is for this "
                f"cloud, set it to {cloud_id}",
                412,
            )
        raise Refused(f"[redfish_addresses] lacks {host}, and the cloud has no Ironic", 404)

    def _node(self, host: str) -> Node:
        found = [node for node in self._nodes if node.host == host]
        if len(found) != 1 or found[0].bare_metal:
            raise Refused(f"{host} is not the compute service of exactly one hypervisor", 412)
        return found[0]

    @cached_property
    def _nodes(self) -> list[Node]:
        return Nova(self._connection.compute).nodes()

    @cached_property
    def _redfish(self) -> Redfish:
        return Redfish(self._settings)

    @cached_property
    def _ironic(self) -> Ironic | None:
        api = self._connection.bare_metal
        return Ironic(api, self._nodes, self._settings.power) if api else None
