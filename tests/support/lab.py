"""Start the OpenStack lab of tools/lab, and arrange clouds in it with plain admin calls.

It shares no code with trimtab, so that tests do not judge the product by itself.
"""

import os
import shlex
import shutil
import subprocess
import sys
import time
import uuid
import warnings
from pathlib import Path

from keystoneauth1.adapter import Adapter
from keystoneauth1.identity import v3
from keystoneauth1.session import Session

SCRIPT = Path(__file__).resolve().parents[2] / "tools/lab/openstack-lab"
BIN = Path(sys.executable).parent
HOSTS = tuple(f"compute-{number}" for number in range(1, 7))
DEFAULT_FLAVORS = {"m1.tiny", "m1.small", "m1.medium", "m1.large", "m1.xlarge"}
DEFAULT_IMAGE = "lab-image"
ENDED = {"completed", "error", "failed", "cancelled"}
HOST = "OS-EXT-SRV-ATTR:host"
TASK = "OS-EXT-STS:task_state"


def wait_for(condition, what, seconds=180):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.2)
    return value


class Lab:
    """Servers, groups and images are passed and returned as ids.

    `compute`, `placement`, `glance`, `keystone` and `gnocchi` are keystoneauth adapters.
    """

    script, hosts = SCRIPT, HOSTS
    default_flavors, default_image = DEFAULT_FLAVORS, DEFAULT_IMAGE

    def __init__(self, directory, port):
        self.directory, self.port = Path(directory), port
        self.nova_conf = self.directory / "etc/nova.conf"
        self.clouds_yaml = self.directory / "clouds.yaml"  # Has `lab` and `lab-demo`.

    # The lab's processes

    def run(self, verb, *args, check=True):
        """Run tools/lab/openstack-lab on this lab. A start that fails gets one more try."""
        done = self._run_once(verb, args)
        if verb == "up" and done.returncode:  # Under load, Nova can lose a race as it starts.
            self._warn_of_failed_start(done)
            done = self._run_once(verb, args)
        if check and done.returncode:
            raise RuntimeError(f"{self.script.name} {verb} failed:\n{done.stdout}{done.stderr}")
        return done

    def _warn_of_failed_start(self, done):
        logs, kept = self.directory / "log", self.directory / "log-of-failed-start"
        message = f"openstack-lab up failed, and is tried once more:\n{done.stdout}{done.stderr}"
        if logs.is_dir():  # --fresh erases them.
            shutil.copytree(logs, kept, dirs_exist_ok=True)
            message += f"Its logs are kept in {kept}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)

    def _run_once(self, verb, args):
        path = f"{BIN}{os.pathsep}{os.environ.get('PATH', os.defpath)}"  # It installs with uv.
        command, variables = self._command(verb, [str(arg) for arg in args])
        env = {**os.environ, "PATH": path, **variables}
        return subprocess.run(command, env=env, capture_output=True, text=True)

    def _command(self, verb, args):
        """The command line, and the variables that it needs."""
        return [sys.executable, self.script, verb, "--dir", self.directory, *args], {}

    def start(self, fresh):
        if fresh or self.run("status", check=False).returncode:
            options = ["--hosts", len(HOSTS), "--port", self.port, "--with", "gnocchi"]
            # By default Nova's scheduler learns up to two minutes late that a guest has moved.
            options += ["--set", "filter_scheduler.track_instance_changes=false"]
            self.run("up", *options, *(["--fresh"] if fresh else []))
        self._log_in()

    def _log_in(self):
        exports = (shlex.split(line)[1] for line in self.run("env").stdout.splitlines())
        self.variables = dict(export.split("=", 1) for export in exports)
        admin = self.session("admin")
        self.compute = _adapter(admin, "compute", "2.104")
        self.placement = _adapter(admin, "placement", "1.39")
        self.glance, self.gnocchi = _adapter(admin, "image"), _adapter(admin, "metric")
        self.keystone = _adapter(admin, "identity")
        self.project_id, self.user_id = admin.get_project_id(), admin.get_user_id()
        images = self.glance.get(f"/v2/images?name={self.default_image}").json()["images"]
        self.image = images[0]["id"]

    def stop(self):
        self.run("down")

    def session(self, user, project=None):
        """For `admin`, or for `demo`, a member of the project of that name."""
        auth = v3.Password(
            auth_url=self.variables["OS_AUTH_URL"],
            username=user,
            password=self.variables["OS_PASSWORD"],
            project_name=project or user,
            user_domain_id="default",
            project_domain_id="default",
        )
        return Session(auth, timeout=120)

    @property
    def env(self):
        """The environment for a trimtab process, in which `--os-cloud lab` works."""
        kept = {key: value for key, value in os.environ.items() if not key.startswith("OS_")}
        path = f"{BIN}{os.pathsep}{kept.get('PATH', os.defpath)}"
        return {**kept, "PATH": path, "OS_CLIENT_CONFIG_FILE": str(self.clouds_yaml)}

    def trimtab(self, *args, **options):
        """Run the command, and return the finished process."""
        options = {"env": self.env, "capture_output": True, "text": True, "timeout": 600, **options}
        return subprocess.run([BIN / "trimtab", *map(str, args)], **options)

    # Arranging a cloud

    def flavor(self, name, vcpus=1, ram_mb=512, disk_gb=1, extra_specs=None, public=True):
        """Its id is its name."""
        sizes = {"vcpus": vcpus, "ram": ram_mb, "disk": disk_gb}
        flavor = {"id": name, "name": name, "os-flavor-access:is_public": public, **sizes}
        self.compute.post("/flavors", json={"flavor": flavor})
        if extra_specs:
            self.compute.post(f"/flavors/{name}/os-extra_specs", json={"extra_specs": extra_specs})
        return name

    def new_image(self, name, properties=None):
        fields = {"visibility": "public", "disk_format": "raw", "container_format": "bare"}
        image = self.glance.post("/v2/images", json={"name": name, **fields, **(properties or {})})
        headers = {"Content-Type": "application/octet-stream"}
        self.glance.put(image.json()["file"], data=bytes(512), headers=headers)
        return image.json()["id"]

    def aggregate(self, name, hosts=(), metadata=None, zone=None):
        """Make zones before booting: a host that has servers cannot change zone."""
        body = {"aggregate": {"name": name, "availability_zone": zone}}
        number = self.compute.post("/os-aggregates", json=body).json()["aggregate"]["id"]
        actions = [{"set_metadata": {"metadata": metadata}}] if metadata else []
        for action in actions + [{"add_host": {"host": host}} for host in hosts]:
            self.compute.post(f"/os-aggregates/{number}/action", json=action)
        return number

    def group(self, policy, name=None, max_server_per_host=None):
        group = {"name": name or policy, "policy": policy}
        if max_server_per_host:
            group["rules"] = {"max_server_per_host": max_server_per_host}
        reply = self.compute.post("/os-server-groups", json={"server_group": group})
        return reply.json()["server_group"]["id"]

    def set_service(self, host, **changes):
        """Such as `status="disabled"`, `disabled_reason="..."` or `forced_down=True`."""
        (service,) = self._services(f"&host={host}")
        self.compute.put(f"/os-services/{service['id']}", json=changes)

    def provider(self, host):
        """The path of the host's provider in Placement."""
        reply = self.placement.get(f"/resource_providers?name={host}").json()
        return f"/resource_providers/{reply['resource_providers'][0]['uuid']}"

    def add_traits(self, host, *traits):
        for trait in traits:
            if trait.startswith("CUSTOM_"):
                self.placement.put(f"/traits/{trait}")
        self._edit_traits(self.provider(host), lambda old: {*old, *traits})

    def allocate(self, provider, resources, consumer=None):
        """Hold resources for a consumer; by default for none that Nova knows, as a leak does."""
        path = f"/allocations/{consumer or uuid.uuid4()}"
        held = self.placement.get(path).json()
        body = {
            "allocations": {
                **held["allocations"],
                provider.rpartition("/")[2]: {"resources": resources},
            },
            "consumer_generation": held.get("consumer_generation"),
            "consumer_type": "INSTANCE",
            "project_id": self.project_id,
            "user_id": self.user_id,
        }
        self.placement.put(path, json=body)

    def boot(
        self,
        name,
        host=None,
        *,
        flavor="m1.tiny",
        image=None,
        zone=None,
        group=None,
        hints=None,
        metadata=None,
        user=None,
        wait=True,
        **fields,
    ):
        """The filters still apply on a named `host`. `user="demo"` cannot name one."""
        server = {"name": name, "flavorRef": flavor, "imageRef": image or self.image}
        optional = {"host": host, "availability_zone": zone, "metadata": metadata}
        server |= {key: value for key, value in optional.items() if value}
        body = {"server": {**server, "networks": "none", **fields}}
        if hints or group:
            body["os:scheduler_hints"] = {**(hints or {}), **({"group": group} if group else {})}
        compute = _adapter(self.session(user), "compute", "2.104") if user else self.compute
        server_id = compute.post("/servers", json=body).json()["server"]["id"]
        if wait:
            self.wait(server_id)
        return server_id

    # Servers

    def server(self, server_id):
        return self.compute.get(f"/servers/{server_id}").json()["server"]

    def servers(self):
        return self.compute.get("/servers/detail?all_tenants=1").json()["servers"]

    def host_of(self, server_id):
        return self.server(server_id)[HOST]

    def wait(self, *server_ids, status="ACTIVE"):
        """Until each has this status and no task. Fails at once on an unexpected ERROR."""

        def settled(server_id):
            server = self.server(server_id)
            if server["status"] == "ERROR" != status:
                raise RuntimeError(f"{server['name']}: {server.get('fault', {}).get('message')}")
            return server["status"] == status and server[TASK] is None

        for server_id in server_ids:
            wait_for(lambda id=server_id: settled(id), f"{server_id} to be {status}")

    def act(self, server_id, action, body=None, until=None):
        """Such as `act(id, "os-stop", until="SHUTOFF")` or `act(id, "lock")`."""
        self.compute.post(f"/servers/{server_id}/action", json={action: body})
        if until:
            self.wait(server_id, status=until)

    def set_metadata(self, server_id, metadata):
        self.compute.post(f"/servers/{server_id}/metadata", json={"metadata": metadata})

    def delete(self, *server_ids):
        for server_id in server_ids:
            self.compute.delete(f"/servers/{server_id}", raise_exc=False)
        for server_id in server_ids:
            wait_for(lambda id=server_id: self._is_gone(id), f"{server_id} to be deleted")

    def migrations(self, server_id=None):
        """Nova's records, newest first."""
        query = f"?instance_uuid={server_id}" if server_id else ""
        records = self.compute.get(f"/os-migrations{query}").json()["migrations"]
        return sorted(records, key=lambda record: -record["id"])

    def live_migrate(self, server_id, host, until=ENDED):
        """The migration's record, once its status is in `until`, such as `{"running"}`."""
        before = max((record["id"] for record in self.migrations(server_id)), default=0)
        self.act(server_id, "os-migrateLive", {"host": host, "block_migration": "auto"})

        def reached():
            records = [record for record in self.migrations(server_id) if record["id"] > before]
            return records and records[0]["status"] in {*until, *ENDED} and records[0]

        record = wait_for(reached, f"the migration of {server_id}")
        if record["status"] in ENDED:
            wait_for(lambda: self.server(server_id)[TASK] is None, "the task to end")
        if record["status"] == "completed":  # The source is released after the record is saved.
            held = f"/allocations/{record['uuid']}"
            wait_for(lambda: not self.placement.get(held).json()["allocations"], "the release")
        return record

    # Starting over

    def reset(self):
        """Back to six empty hosts in service, with only the default flavors and image."""
        for service in self._services():
            if service["status"] != "enabled" or service["forced_down"]:
                self.set_service(service["host"], status="enabled", forced_down=False)
        if self.run("status", check=False).returncode:
            self.run("up")
        wait_for(lambda: all(s["state"] == "up" for s in self._services()), "the hosts to be up")
        while servers := self.servers():
            for server in servers:
                if server["status"] == "MIGRATING":
                    self._abort_migrations(server["id"])
            self.delete(*(server["id"] for server in servers))
        self._reset_nova()
        for hidden in ("false", "true"):
            listing = self.glance.get(f"/v2/images?limit=1000&os_hidden={hidden}")
            for image in listing.json()["images"]:
                if image["id"] != self.image:
                    self.glance.delete(f"/v2/images/{image['id']}")
        self._reset_placement()

    def _reset_nova(self):
        for group in self.compute.get("/os-server-groups?all_projects=1").json()["server_groups"]:
            self.compute.delete(f"/os-server-groups/{group['id']}")
        for aggregate in self.compute.get("/os-aggregates").json()["aggregates"]:
            path = f"/os-aggregates/{aggregate['id']}"
            for host in aggregate["hosts"]:
                self.compute.post(f"{path}/action", json={"remove_host": {"host": host}})
            self.compute.delete(path)
        for flavor in self.compute.get("/flavors?is_public=none").json()["flavors"]:
            if flavor["id"] not in self.default_flavors:
                self.compute.delete(f"/flavors/{flavor['id']}")

    def _reset_placement(self):
        providers = self.placement.get("/resource_providers").json()["resource_providers"]
        for provider in sorted(providers, key=lambda each: each["name"] in HOSTS):
            path = f"/resource_providers/{provider['uuid']}"
            for consumer in self.placement.get(f"{path}/allocations").json()["allocations"]:
                self.placement.delete(f"/allocations/{consumer}", raise_exc=False)
            if provider["name"] in HOSTS:
                self._edit_traits(path, lambda old: {t for t in old if not self._is_added(t)})
            else:
                self.placement.delete(path)
        # A host remembers its child providers, and fails a build when it finds one gone.
        parents = {provider.get("parent_provider_uuid") for provider in providers}
        if stale := [p["name"] for p in providers if p["uuid"] in parents and p["name"] in HOSTS]:
            self.run("down", *stale)
            self.run("up")

    def _edit_traits(self, provider, edit):
        def edited():  # nova-compute edits the provider too, and then the generation conflicts.
            body = self.placement.get(f"{provider}/traits").json()
            if (traits := edit(body["traits"])) == set(body["traits"]):
                return True
            body["traits"] = sorted(traits)
            reply = self.placement.put(f"{provider}/traits", json=body, raise_exc=False)
            assert reply.ok or reply.status_code == 409, reply.text
            return reply.ok

        wait_for(edited, f"the traits of {provider}")

    def _abort_migrations(self, server_id):
        path = f"/servers/{server_id}/migrations"

        def aborted():
            for record in self.compute.get(path).json()["migrations"]:
                self.compute.delete(f"{path}/{record['id']}", raise_exc=False)
            return self.server(server_id)["status"] != "MIGRATING"

        wait_for(aborted, f"the migration of {server_id} to stop")

    def _is_added(self, trait):
        """The fake hypervisor reports none of these."""
        return trait.startswith(("CUSTOM_", "HW_"))

    def _services(self, query=""):
        return self.compute.get(f"/os-services?binary=nova-compute{query}").json()["services"]

    def _is_gone(self, server_id):
        return self.compute.get(f"/servers/{server_id}", raise_exc=False).status_code == 404


def _adapter(session, service_type, microversion=None):
    return Adapter(
        session, service_type=service_type, interface="public", default_microversion=microversion
    )
