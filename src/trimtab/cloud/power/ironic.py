"""A host's power through Ironic. As in Watcher, `extra.compute_node_id` names the hypervisor."""

from functools import cached_property
from urllib.parse import quote

from trimtab.cloud.client.api import Api, Json, Paging
from trimtab.cloud.client.sender import CallError, one_line
from trimtab.cloud.power.names import is_name_of
from trimtab.cloud.protocol import PowerState, Refused
from trimtab.cloud.reading.hosts import Node
from trimtab.config.power_settings import PowerOptions
from trimtab.errors import CloudError
from trimtab.text import listed

# Never `driver_info` or `last_error`, which can hold the BMC's credentials.
_FIELDS = "uuid,name,extra,maintenance,power_state,target_power_state"
_STATES: dict[str, PowerState] = {"power on": "on", "power off": "off"}


class Ironic:
    """The power driver for hosts that are enrolled in Ironic."""

    def __init__(self, api: Api, hypervisors: list[Node], options: PowerOptions) -> None:
        self._api, self._hypervisors, self._options = api, hypervisors, options

    def read(self, node: Node) -> PowerState:
        record = self._checked(node)
        if record.get("target_power_state"):
            return "changing"
        if (state := record.get("power_state")) not in _STATES:
            raise CloudError(f"Ironic does not know the power state of its node {record['uuid']}")
        return _STATES[state]

    def switch(self, node: Node, on: bool) -> None:
        off = "soft power off" if self._options.shutdown == "graceful" else "power off"
        path = f"{_path(self._checked(node)['uuid'])}/states/power"
        try:
            self._api.send("PUT", path, {"target": "power on" if on else off})
        except CallError as error:
            if error.status and error.status < 500:
                raise Refused(str(error), error.status, error.retry_after) from None
            raise

    def _checked(self, node: Node) -> Json:
        """Ironic's record of the host, read afresh."""
        if not (uuids := self._claims.get(node.id)):
            raise Refused(
                f"this user sees no node in Ironic with extra.compute_node_id={node.id}, and "
                f"[redfish_addresses] has no BMC for {node.host} in this cloud",
                404,
            )
        if len(uuids) > 1:
            raise Refused(f"several of Ironic's nodes claim {node.host}: {listed(uuids)}", 412)
        record = self._api.get(path := _path(uuids[0]), {"fields": _FIELDS})
        with self._api.expecting(path):
            which, name = f"Ironic's node {record['uuid']}", one_line(record["name"] or "")
            if _hypervisor_id(record) != node.id:
                raise Refused(f"{which} no longer names {node.host}", 412)
            if record["maintenance"]:  # Ironic then stops reading its power.
                raise Refused(f"{which} is in maintenance", 412)
        if not is_name_of(name, node) and any(is_name_of(name, h) for h in self._hypervisors):
            raise Refused(f"{which} claims {node.host}, but has another host's name: {name}", 412)
        return record

    @cached_property
    def _claims(self) -> dict[str, list[str]]:
        """By a hypervisor's id, the uuids of the nodes that name it."""
        found: dict[str, list[str]] = {}
        query = {"fields": "uuid,extra"}
        with self._api.expecting("/nodes"):
            for record in self._api.listing("/nodes", "nodes", query, paging=Paging("uuid")):
                found.setdefault(_hypervisor_id(record), []).append(record["uuid"])
        return found


def _hypervisor_id(record: Json) -> str:
    return str((record["extra"] or {}).get("compute_node_id")).strip().lower()


def _path(uuid: str) -> str:
    return f"/nodes/{quote(uuid, safe='')}"
