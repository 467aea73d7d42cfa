"""Run `trimtab serve` as an operator would, and Watcher's own client against it."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import requests
from sqlalchemy import create_engine, text

from tests.support import warm_openstack
from tests.support.lab import BIN, wait_for
from tests.support.referee import python_with
from tests.support.sandbox import environment_for

LATEST = {"OpenStack-API-Version": "infra-optim latest"}
_MARIADB_PORT_OFFSET = 5


def upstream_bin():
    """Has Watcher's client, Watcher's test suites and Schemathesis."""
    return python_with("requirements-watcher.txt").parent


def upstream_env(variables=()):
    """Its programs start several times faster if they may keep their bytecode."""
    return environment_for(dict(variables)) | {"PYTHONDONTWRITEBYTECODE": ""}


def mariadb_server(lab):
    port = int(lab.port) + _MARIADB_PORT_OFFSET
    return f"mysql+pymysql://lab:{lab.variables['OS_PASSWORD']}@127.0.0.1:{port}"


@contextmanager
def mariadb_database(lab):
    """The URL of an empty database in the lab's MariaDB."""
    server, name = mariadb_server(lab), f"trimtab_{uuid.uuid4().hex}"
    engine = create_engine(server, pool_pre_ping=True)
    with engine.begin() as connection:
        connection.execute(text(f"CREATE DATABASE {name}"))
    try:
        yield f"{server}/{name}"
    finally:
        with engine.begin() as connection:
            connection.execute(text(f"DROP DATABASE {name}"))
        engine.dispose()


def login_options(lab):
    """For [keystone_authtoken] or [service_credentials]."""
    return (
        f"auth_type = password\nauth_url = {lab.variables['OS_AUTH_URL']}\nusername = admin\n"
        f"password = {lab.variables['OS_PASSWORD']}\nproject_name = admin\n"
        "user_domain_id = default\nproject_domain_id = default\ninterface = public\n"
    )


class Served:
    """With a lab, behind its Keystone and in its catalogue. Or else `cloud` has OS_* variables."""

    def __init__(
        self, folder, lab=None, extra="", database=None, register=True, region="RegionOne", cloud=()
    ):
        self.folder, self.lab, self.region = Path(folder), lab, region
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config, self.log = self.folder / "trimtab.conf", self.folder / "trimtab.log"
        self.database = database or f"sqlite:///{self.folder}/trimtab.db"
        self._register, self._env = register and lab, environment_for(dict(cloud))
        access = "auth_strategy = noauth\n"
        if lab:
            login = login_options(lab)
            access = f"[keystone_authtoken]\n{login}[service_credentials]\n{login}"
        self.config.write_text(
            f"[database]\nconnection = {self.database}\n[api]\nport = 0\n{access}{extra}\n"
        )

    def __enter__(self):
        with ExitStack() as stack:
            self._start(stack)
            if self._register:
                stack.enter_context(in_catalogue(self.lab, self.region, self.url))
            self._session = self.lab.session("admin") if self.lab else None
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def call(self, method, path, body=None):
        """As admin, at the newest version."""
        token = {"X-Auth-Token": self._session.get_token()} if self._session else {}
        headers = LATEST | token
        return requests.request(method, self.url + path, json=body, headers=headers, timeout=120)

    @property
    def client_env(self):
        if not self.lab:
            return upstream_env({"OS_AUTH_TYPE": "none", "OS_ENDPOINT": self.url})
        return upstream_env(self.lab.variables | {"OS_REGION_NAME": self.region})

    def openstack(self, *args):
        """The finished process of the real client."""
        command = [upstream_bin() / "openstack", *map(str, args)]
        return subprocess.run(command, env=self.client_env, capture_output=True, text=True)

    def _start(self, stack):
        config = ["--config", self.config]
        subprocess.run([BIN / "trimtab", "db", "upgrade", *config], check=True, capture_output=True)
        self.process = stack.enter_context(
            running([BIN / "trimtab", "serve", *config], self.log, self._env)
        )
        self.url = announced(self.process, self.log, r"Serving on (\S+)\n")


@contextmanager
def running(command, log, env, cwd=None):
    """In a process group of its own, none of which outlives the `with`."""
    with open(log, "w") as output:
        process = subprocess.Popen(
            command, env=env, cwd=cwd, stdout=output, stderr=output, start_new_session=True
        )
    try:
        yield process
    finally:
        try:
            os.killpg(process.pid, signal.SIGCONT)
            process.terminate()
            process.wait(120)
            os.killpg(process.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise


def announced(process, log, pattern):
    """The pattern's group, once the process has printed it."""

    def printed():
        assert process.poll() is None, log.read_text()
        return re.search(pattern, log.read_text())

    return wait_for(printed, f"{pattern} in {log}")[1]


@contextmanager
def warm_client():
    """A folder for the PATH, whose `openstack` starts at once. Its path is short, for a socket."""
    with tempfile.TemporaryDirectory() as name:
        socket, log = Path(name, "socket"), Path(name, "log")
        command = [upstream_bin() / "python", "-P", warm_openstack.__file__, "serve", socket]
        launch = f"'{sys.executable}' -IS '{warm_openstack.__file__}' run '{socket}'"
        Path(name, "openstack").write_text(f'#!/bin/sh\nexec {launch} "$@"\n')
        Path(name, "openstack").chmod(0o755)
        with running(command, log, upstream_env()) as process:
            announced(process, log, "(ready)")
            yield name


@contextmanager
def in_catalogue(lab, region, url):
    keystone = lab.keystone
    with ExitStack() as undo:
        if region != "RegionOne":
            keystone.post("/regions", json={"region": {"id": region}})
            undo.callback(keystone.delete, f"/regions/{region}")
        service = {"type": "infra-optim", "name": "trimtab"}
        service_id = keystone.post("/services", json={"service": service}).json()["service"]["id"]
        undo.callback(keystone.delete, f"/services/{service_id}")
        endpoint = {"service_id": service_id, "interface": "public", "region_id": region}
        keystone.post("/endpoints", json={"endpoint": endpoint | {"url": url}})
        yield
