"""Keystone, Nova, Placement, Glance, Cinder and Neutron on loopback, with canned answers."""

import json
import re
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

HOST = "OS-EXT-SRV-ATTR:host"
NOON = datetime(2030, 1, 10, 12, tzinfo=UTC)
PATHS = {"compute": "nova/v2.1", "placement": "placement", "image": "glance", "volumev3": "v3/p"}
PATHS["network"] = "neutron"
SINCE = {"pinned_availability_zone": 96, "scheduler_hints": 100}


class Refusal(Exception):
    """Raise with a status, and optionally a body, to answer with it."""


class CannedCloud:
    """`before(call)` runs ahead of each reply, to fail the call or to change the cloud."""

    def __init__(self, tls=None):
        self.now, self.newest, self.page_size = NOON, "2.104", 1000
        self.regions, self.service_types = ["One"], list(PATHS)
        self.services, self.nodes, self.providers, self.servers = {}, [], {}, {}
        self.aggregates, self.groups, self.migrations, self.volumes = [], [], [], {}
        self.images = {"img": {"id": "img", "disk_format": "raw", "os_hidden": False}}
        self.ports, self.subnets = [], []
        self.calls, self.logins, self.listed = [], [], []
        self.before = lambda call: None
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.cloud = self
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    # Arranging

    def stamp(self, **ago):
        return (self.now - timedelta(**ago)).strftime("%Y-%m-%dT%H:%M:%S")

    def add_host(self, name, node=None, kind="QEMU", **cpu_info):
        node = node or name
        self.services[name] = {"host": name, "zone": "nova", "status": "enabled", "state": "up"}
        sizes = {"vcpus": 16, "memory_mb": 65536, "local_gb": 500}
        self.nodes.append(
            {"id": f"rp-{node}", "hypervisor_hostname": node, "service": {"host": name}}
            | {"hypervisor_type": kind, "hypervisor_version": 8002000, **sizes}
            | {"cpu_info": {"arch": "x86_64", **cpu_info}}
        )
        self.add_provider(f"rp-{node}", VCPU=16, MEMORY_MB=65536, DISK_GB=500)

    def add_provider(self, uuid, root=None, **totals):
        inventories = {name: {"total": n, "max_unit": n} for name, n in totals.items()}
        empty = {"traits": [], "allocations": {}}
        self.providers[uuid] = {"root": root or uuid, "inventories": inventories, **empty}

    def hold(self, consumer, provider, **resources):
        self.providers[provider]["allocations"][consumer] = {"resources": resources}

    def add_server(self, name, host, volumes=(), **fields):
        flavor = {"original_name": "small", "vcpus": 2, "ram": 2048, "disk": 10, "extra_specs": {}}
        server = {"id": name, "name": name, "status": "ACTIVE", "tenant_id": "p", HOST: host}
        server |= {"flavor": {**flavor, "ephemeral": 0, "swap": 0}, "locked": False, "metadata": {}}
        server |= {"image": {"id": "img", "properties": {}}, "updated": self.stamp(hours=1)}
        server |= {"OS-EXT-STS:vm_state": "active", "OS-EXT-STS:task_state": None}
        server |= {"OS-EXT-AZ:availability_zone": "nova", "pinned_availability_zone": None}
        server |= {"scheduler_hints": {}, "OS-EXT-SRV-ATTR:root_device_name": "/dev/vda"}
        server["os-extended-volumes:volumes_attached"] = [{"id": uuid} for uuid in volumes]
        self.servers[name] = server | fields
        self._place(name)
        return self.servers[name]

    def add_port(self, server, *segments, vnic_type="normal", network="net"):
        """It has an address in one subnet for each segment. None is a subnet on no segment."""
        ids = [f"{network}-{segment}" for segment in segments]
        for uuid, segment in zip(ids, segments, strict=True):
            if all(subnet["id"] != uuid for subnet in self.subnets):
                self.subnets.append({"id": uuid, "network_id": network, "segment_id": segment})
        port = {"id": f"port{len(self.ports)}", "device_id": server, "network_id": network}
        addresses = [{"subnet_id": uuid, "ip_address": "192.0.2.1"} for uuid in ids]
        self.ports.append(port | {"fixed_ips": addresses, "binding:vnic_type": vnic_type})

    def change(self, name, **fields):
        self.servers[name].update(fields, updated=self.stamp())
        self._place(name)

    def purge(self, name):
        self.change(name, status="DELETED")
        del self.servers[name]

    def add_migration(self, server, status, kind="live-migration", **ago):
        record = {"uuid": f"m{len(self.migrations)}", "instance_uuid": server, "status": status}
        record |= {"source_compute": "a", "dest_compute": "b", "migration_type": kind}
        record["id"] = len(self.migrations)
        self.migrations.append(
            record | dict.fromkeys(("created_at", "updated_at"), self.stamp(**ago))
        )
        return self.migrations[-1]

    def add_groups(self, count):
        group = {"name": "g", "policy": "affinity", "rules": {}, "members": []}
        self.groups += [{"id": f"g{number}", **group} for number in range(count)]

    def _place(self, name):
        server = self.servers[name]
        for node in self.nodes:
            self.providers[node["id"]]["allocations"].pop(name, None)
            if node["service"]["host"] == server[HOST] and "DELETED" not in server["status"]:
                self.hold(name, node["id"], VCPU=2, MEMORY_MB=2048, DISK_GB=10)

    # Answering

    def token(self):
        catalog = [
            {"type": kind, "id": f"id-{kind}", "name": kind}
            | {
                "endpoints": [
                    {"interface": "public", "region_id": region, "region": region}
                    | {"url": f"{self.url}/{region}/{PATHS[kind]}"}
                    for region in self.regions
                ]
            }
            for kind in self.service_types
        ]
        token = {"expires_at": "2999-01-01T00:00:00Z", "methods": [], "catalog": catalog}
        return {"token": token | {"user": {"id": "u", "name": "admin"}, "project": {"id": "p"}}}

    def get(self, path, query, minor):
        match path.strip("/").split("/")[1:]:
            case ["nova", "v2.1", *rest]:
                return self._nova(rest, query, minor)
            case ["placement", *rest]:
                return self._placement(rest, query)
            case ["glance", "v2", "images"]:
                hidden = query["os_hidden"] == "true"
                images = [each for each in self.images.values() if each["os_hidden"] == hidden]
                page = self._page("images", images, query)
                links = page.pop("images_links", None)
                return page | ({"next": links[0]["href"]} if links else {})
            case ["glance", "v2", "images", uuid] if uuid in self.images:
                return self.images[uuid]
            case ["neutron", "v2.0", "ports"]:
                own = [p for p in self.ports if query.get("device_id") in (None, p["device_id"])]
                return self._page("ports", own, query)
            case ["neutron", "v2.0", "subnets"]:
                return self._page("subnets", self.subnets, query)
            case ["v3", "p", "volumes", "detail"]:
                return self._page("volumes", list(self.volumes.values()), query)
            case ["v3", "p", "volumes", uuid] if uuid in self.volumes:
                return {"volume": self.volumes[uuid]}
        raise Refusal(404)

    def _nova(self, path, query, minor):
        match path:
            case []:
                return {"version": {"version": self.newest}}
            case ["os-services"]:
                own = [s for s in self.services.values() if query.get("host") in (None, s["host"])]
                return {"services": own}
            case ["os-hypervisors", "detail"]:
                assert minor <= 87
                pattern = query.get("hypervisor_hostname_pattern", "")
                nodes = [node for node in self.nodes if pattern in node["hypervisor_hostname"]]
                page = self._page("hypervisors", nodes, query)["hypervisors"]
                return {"hypervisors": [n for n in page if n["service"]["host"] in self.services]}
            case ["flavors", "detail"]:
                return {"flavors": []}
            case ["os-aggregates"]:
                return {"aggregates": self.aggregates}
            case ["os-server-groups"]:
                return {"server_groups": self.groups[int(query["offset"]) :][: self._limit(query)]}
            case ["os-migrations"]:
                records = [
                    record
                    for record in self.migrations
                    if record["status"] == query.get("status", record["status"])
                    and record["instance_uuid"]
                    == query.get("instance_uuid", record["instance_uuid"])
                    and (record["updated_at"] or "") >= query.get("changes-since", "")[:19]
                ]
                page = self._page("migrations", records, query, "uuid")
                shown = [record for record in page["migrations"] if not record.get("hidden")]
                return page if shown == page["migrations"] else {"migrations": shown}
            case ["servers"] | ["servers", "detail"]:
                page = self._page("servers", self._servers(query, minor), query)
                if "detail" in path:
                    self.listed += [server["id"] for server in page["servers"]]
                return page
            case ["servers", uuid] if uuid in self.servers:
                return {"server": _shown(self.servers[uuid], minor)}
        raise Refusal(404)

    def _servers(self, query, minor):
        assert query["all_tenants"] == "1"
        since = query.get("changes-since", "")[:19]
        return [
            _shown(server, minor)
            for server in self.servers.values()
            if (server["updated"] >= since if since else "DELETED" not in server["status"])
            and server[HOST] == query.get("host", server[HOST])
            and server["id"] == query.get("uuid", server["id"])
        ]

    def _placement(self, path, query):
        match path:
            case []:
                return {"versions": [{"max_version": "1.36"}]}
            case ["resource_providers"]:
                return {
                    "resource_providers": [
                        {"uuid": uuid, "root_provider_uuid": provider["root"]}
                        for uuid, provider in self.providers.items()
                        if provider["root"] == query.get("in_tree", provider["root"])
                    ]
                }
            case ["resource_providers", uuid, part] if uuid in self.providers:
                return {part: self.providers[uuid][part]}
            case ["allocations", consumer]:
                held = {uuid: p["allocations"].get(consumer) for uuid, p in self.providers.items()}
                return {"allocations": {uuid: each for uuid, each in held.items() if each}}
        raise Refusal(404)

    def _limit(self, query):
        return min(self.page_size, int(query.get("limit", self.page_size)))

    def _page(self, key, items, query, id_key="id"):
        ids = [item[id_key] for item in items]
        if "marker" in query and query["marker"] not in ids:
            raise Refusal(400, {"badRequest": {"message": "marker not found"}})
        limit = self._limit(query)
        page = items[ids.index(query["marker"]) + 1 if "marker" in query else 0 :][:limit]
        if len(page) < limit:
            return {key: page}
        # A link that cannot be followed as it stands, as behind a proxy.
        return {
            key: page,
            f"{key}_links": [{"rel": "next", "href": f"/x?marker={page[-1][id_key]}"}],
        }


def _shown(server, minor):
    shown = {key: value for key, value in server.items() if minor >= SINCE.get(key, 0)}
    if minor < 98 and shown["image"]:
        shown["image"] = {"id": shown["image"]["id"]}
    return shown


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        cloud = self.server.cloud
        cloud.logins.append(
            json.loads(self.rfile.read(int(self.headers["Content-Length"])))["auth"]
        )
        self._answer(cloud.token)

    def do_GET(self):
        cloud, url = self.server.cloud, urlsplit(self.path)
        if url.path == "/v3":
            links = [{"rel": "self", "href": f"{cloud.url}/v3"}]
            return self._reply(
                200, {"version": {"id": "v3.14", "status": "stable", "links": links}}
            )
        version = re.fullmatch(r"compute 2\.(\d+)", self.headers.get("OpenStack-API-Version", ""))
        minor = int(version[1]) if version else 1
        return self._answer(lambda: cloud.get(url.path, dict(parse_qsl(url.query)), minor))

    def _answer(self, body):
        self.server.cloud.calls.append(self.path)
        try:
            self.server.cloud.before(self.path)
            self._reply(200, body())
        except Refusal as refusal:
            self._reply(*refusal.args)

    def _reply(self, status, body=None):
        body = {"fault": {"message": "it broke"}} if body is None else body
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response_only(status)
        self.send_header("Date", format_datetime(self.server.cloud.now, usegmt=True))
        self.send_header("X-Subject-Token", "token")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


def refusing(pattern, *reply, times=None):
    """A `before` that gives this reply to the calls that match, or to the first few of them."""
    seen = []

    def before(call):
        if re.search(pattern, call) and (times is None or len(seen) < times):
            seen.append(call)
            raise Refusal(*reply)

    return before
