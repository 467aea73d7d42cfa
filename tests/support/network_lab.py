"""The lab with a real Neutron, a real Cinder and a second cell.

compute-1 and compute-2 reach the physical network rack-1, and compute-3 and compute-4 reach
rack-2. compute-4 is in the second cell.
"""

import subprocess
import uuid
from contextlib import contextmanager

from tests.support.lab import Lab, _adapter, wait_for

OPTIONS = {
    "DEFAULT.sync_power_state_interval": "-1",  # It would undo a power state that a test sets.
    "filter_scheduler.track_instance_changes": "false",
    "scheduler.query_placement_for_routed_network_aggregates": "true",
}


class NetworkLab(Lab):
    """Networks, ports and volumes are passed and returned as ids."""

    hosts = tuple(f"compute-{number}" for number in range(1, 5))

    def start(self, fresh):
        options = ["--hosts", len(self.hosts), "--port", self.port, *(["--fresh"] * fresh)]
        options += [f"--with={name}" for name in ("neutron", "cinder", "cell2")]
        self.run("up", *options, *(f"--set={name}={value}" for name, value in OPTIONS.items()))
        self._log_in()
        admin = self.session("admin")
        self.neutron = _adapter(admin, "network")
        self.cinder = _adapter(admin, "block-storage", "3.70")

    def create(self, kind, **fields):
        """A resource of Neutron's."""
        return self.neutron.post(f"/v2.0/{kind}s", json={kind: fields}).json()[kind]["id"]

    def network(self, physical_network, vlan):
        """One that is not routed."""
        provider = {"network_type": "vlan", "physical_network": physical_network}
        fields = {f"provider:{key}": value for key, value in provider.items()}
        network = self.create("network", **fields, **{"provider:segmentation_id": vlan})
        self.create("subnet", network_id=network, ip_version=4, cidr="192.0.2.0/24")
        return network

    def routed_network(self, vlan):
        """Its id, and the id of its segment in each rack, once Nova has their aggregates."""
        first = {"network_type": "vlan", "physical_network": "rack-1", "segmentation_id": vlan}
        network = self.create("network", **{f"provider:{key}": first[key] for key in first})
        self.create("segment", network_id=network, **first | {"physical_network": "rack-2"})
        listed = self.neutron.get(f"/v2.0/segments?network_id={network}").json()["segments"]
        segments = {each["physical_network"]: each["id"] for each in listed}
        for number, segment in enumerate(segments.values()):
            subnet = {"ip_version": 4, "cidr": f"198.51.100.{128 * number}/25"}
            self.create("subnet", network_id=network, segment_id=segment, **subnet)

        def has_aggregates():
            aggregates = self.compute.get("/os-aggregates").json()["aggregates"]
            full = {each["name"].split()[-1] for each in aggregates if len(each["hosts"]) == 2}
            return full >= set(segments.values())

        wait_for(has_aggregates, "the segments' aggregates")
        return network, segments

    def encrypted_type(self, name):
        reply = self.cinder.post("/types", json={"volume_type": {"name": name}})
        encryption = {"provider": "luks", "cipher": "aes-xts-plain64", "key_size": 256}
        self.cinder.post(
            f"/types/{reply.json()['volume_type']['id']}/encryption",
            json={"encryption": {**encryption, "control_location": "front-end"}},
        )
        return name

    def attach_volume(self, server_id, volume_type=None):
        """A new volume."""
        body = {"volume": {"size": 1, "volume_type": volume_type}}
        volume = self.cinder.post("/volumes", json=body).json()["volume"]["id"]
        self._wait_for_volume(volume, "available")
        body = {"volumeAttachment": {"volumeId": volume}}
        self.compute.post(f"/servers/{server_id}/os-volume_attachments", json=body)
        self._wait_for_volume(volume, "in-use")
        return volume

    def attach_port(self, server_id, port):
        body = {"interfaceAttachment": {"port_id": port}}
        self.compute.post(f"/servers/{server_id}/os-interface", json=body)

    def child_provider(self, host, totals, traits):
        """It stays for as long as the lab."""
        body = {
            "name": str(uuid.uuid4()),
            "parent_provider_uuid": self.provider(host).split("/")[-1],
        }
        reply = self.placement.post("/resource_providers", json=body).json()
        path = f"/resource_providers/{reply['uuid']}"
        inventories = {name: {"total": total} for name, total in totals.items()}
        body = {"resource_provider_generation": reply["generation"], "inventories": inventories}
        self.placement.put(f"{path}/inventories", json=body)
        self._edit_traits(path, lambda _: set(traits))

    def sql(self, statement):
        """Run it in the first cell's MariaDB."""
        server = ["--host=127.0.0.1", f"--port={int(self.port) + 5}", "--user=lab"]
        password = f"--password={self.variables['OS_PASSWORD']}"
        subprocess.run(["mariadb", "--no-defaults", *server, password, "-e", statement], check=True)

    @contextmanager
    def without_database(self, name):
        """While a cell's MariaDB is stopped."""
        self.run("down", name)
        try:
            yield
        finally:
            self.run("up")
            wait_for(lambda: all(s.get("state") == "up" for s in self._services()), "the cell")

    def clear(self):
        """No servers or groups, and every host enabled. Networks and their aggregates stay."""
        self.delete(*(server["id"] for server in self.servers()))
        for group in self.compute.get("/os-server-groups").json()["server_groups"]:
            self.compute.delete(f"/os-server-groups/{group['id']}")
        for service in self._services():
            if service["status"] != "enabled":
                self.set_service(service["host"], status="enabled")

    def _wait_for_volume(self, volume, status):
        def reached():
            now = self.cinder.get(f"/volumes/{volume}").json()["volume"]["status"]
            assert not now.startswith("error"), f"volume {volume} is in {now}"
            return now == status

        wait_for(reached, f"volume {volume} to be {status}")
