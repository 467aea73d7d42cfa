"""One lab's folder, addresses and processes."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

from lab_install import HERE, venv_path

IP = "127.0.0.1"
PASSWORD = "lab-password"  # For every account: the lab listens on loopback only.
PORTS = [
    "keystone",
    "nova-api",
    "placement",
    "glance",
    "neutron-stand-in",
    "mariadb",
    "rabbitmq",
    "epmd",
    "erlang",
    "gnocchi",
    "cinder",
    "mariadb-cell2",
]  # Offsets from the base port.
DEFAULTS = {"hosts": 4, "port": 15000, "sizes": [[32, 131072, 2000]], "set": [], "extras": []}
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class LabError(Exception):
    pass


def stat(pid):
    """The fields of /proc/PID/stat that follow the name, or None unless the process is alive."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    # A process shows as a zombie while its last threads, and so its sockets, are still there.
    return None if not fields or (fields[0] == "Z" and int(fields[17]) <= 1) else fields


def start_time(pid):
    """When a live process began. With the pid, this tells our process from a later one."""
    return (fields := stat(pid)) and fields[19]


def group_alive(leader):
    everything = (stat(name) for name in os.listdir("/proc") if name.isdigit())
    return any(fields and int(fields[2]) == leader for fields in everything)


class Processes:
    def __init__(self, directory):
        self.dir, self.etc = directory, directory / "etc"
        self.file = directory / "lab.json"
        self.settings = json.loads(self.file.read_text()) if self.file.exists() else dict(DEFAULTS)
        self.venv = venv_path("requirements.txt")
        self.token = None

    def has(self, extra):
        return extra in self.settings["extras"]

    def ports(self):
        """By process. Neutron takes the place of its stand-in."""
        ports = {name: self.settings["port"] + offset for offset, name in enumerate(PORTS)}
        if self.has("neutron"):
            ports["neutron"] = ports.pop("neutron-stand-in")
        for extra, name in [("cinder", "cinder"), ("cell2", "mariadb-cell2")]:
            if not self.has(extra):
                del ports[name]
        return ports

    def port(self, name):
        return self.ports()[name]

    def url(self, name):
        return f"http://{IP}:{self.port(name)}"

    def database(self, name, server="mariadb"):
        return f"mysql+pymysql://lab:{PASSWORD}@{IP}:{self.port(server)}/{name}"

    def transport(self):
        return f"rabbit://lab:{PASSWORD}@{IP}:{self.port('rabbitmq')}/"

    def hosts(self):
        return [f"compute-{n}" for n in range(1, self.settings["hosts"] + 1)]

    def names(self):
        return sorted(path.stem for path in self.dir.glob("run/*.pid"))

    def pid(self, name):
        try:
            pid, started = (self.dir / "run" / f"{name}.pid").read_text().split()
        except FileNotFoundError:
            return None
        return int(pid) if start_time(pid) == started else None

    def spawn(self, name, command, **env):
        env = {
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": self.dir / "data",
            "LANG": "C.UTF-8",
            "PYTHONPATH": self.dir / "plugins",
            "MALLOC_ARENA_MAX": 2,
            "OPENBLAS_NUM_THREADS": 1,
            **env,
        }
        for service in ("KEYSTONE", "NOVA", "PLACEMENT", "GLANCE"):
            env[f"OS_{service}_CONFIG_DIR"] = self.etc
        with open(self.dir / "log" / f"{name}.log", "a") as log:
            return subprocess.Popen(
                [str(word) for word in command],
                env={k: str(v) for k, v in env.items()},
                cwd=self.dir,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def run(self, name, *command):
        if self.spawn(name, command).wait():
            raise LabError(f"{name} failed; see {self.dir}/log/{name}.log")

    def start(self, name, *command, **env):
        if not self.pid(name):
            pid = self.spawn(name, command, **env).pid
            (self.dir / "run" / f"{name}.pid").write_text(f"{pid} {start_time(pid)}\n")

    def stop(self, names):
        """Only MariaDB holds state, so only it gets a graceful stop, and it goes last."""
        database = [name for name in names if name.startswith("mariadb")]
        others = [name for name in names if name not in database]
        for batch, sig in [
            (others, signal.SIGKILL),
            (database, signal.SIGTERM),
            (database, signal.SIGKILL),
        ]:
            leaders = list(filter(None, map(self.pid, batch)))
            for leader in leaders:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(leader, sig)
            deadline = time.monotonic() + 30
            for leader in leaders:  # A worker can hold a port for a moment after its leader dies.
                while group_alive(leader) and time.monotonic() < deadline:
                    time.sleep(0.02)
        for name in names:
            (self.dir / "run" / f"{name}.pid").unlink(missing_ok=True)

    def wait(self, what, ready):
        deadline = time.monotonic() + 180 + 5 * self.settings["hosts"]
        while time.monotonic() < deadline:
            for name in self.names():
                if not self.pid(name):
                    raise LabError(f"{name} exited; see {self.dir}/log/{name}.log")
            try:
                if ready():
                    return
            except OSError:
                pass
            time.sleep(0.5)
        raise LabError(f"timed out waiting for {what}; see {self.dir}/log")

    def wait_port(self, name):
        self.wait(name, lambda: socket.create_connection((IP, self.port(name))).close() is None)

    def python(self, *args, venv=None):
        return [(venv or self.venv) / "bin/python", HERE / "lab_services.py", *args]

    def nova(self, command, *args):
        return self.python(
            "main", f"nova.cmd.{command}", f"--config-file={self.etc}/nova.conf", *args
        )

    def api(self, service, path, body=None, method=None):
        raw = isinstance(body, bytes)
        headers = {
            "Content-Type": "application/octet-stream" if raw else "application/json",
            "Accept": "application/json",
            "X-Auth-Token": self.token or "",
        }
        if service == "placement":
            headers["OpenStack-API-Version"] = "placement latest"
        elif service == "nova-api":
            headers["OpenStack-API-Version"] = "compute 2.27"  # The first shows no forced_down.
        data = body if raw or body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url(service) + path, data, headers, method=method)
        with HTTP.open(request, timeout=120) as reply:
            self.token = reply.headers.get("X-Subject-Token", self.token)
            return json.loads(reply.read() or "{}")

    def auth(self, user, project):
        return {
            "auth_url": self.url("keystone") + "/v3",
            "username": user,
            "password": PASSWORD,
            "project_name": project,
            "user_domain_id": "default",
            "project_domain_id": "default",
        }
