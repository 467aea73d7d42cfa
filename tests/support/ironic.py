"""Run a real Ironic on loopback, in a virtual environment of its own."""

import os
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress

import psutil
import requests

from tests.support.lab import wait_for
from tests.support.referee import python_with

_CONF = """\
[DEFAULT]
host = localhost
my_ip = 127.0.0.1
auth_strategy = noauth
rpc_transport = none
state_path = {folder}
tempdir = {folder}
enabled_hardware_types = fake-hardware
{fakes}
enabled_power_interfaces = fake,redfish
enabled_network_interfaces = noop
default_network_interface = noop
[api]
host_ip = 127.0.0.1
port = {port}
max_limit = 2
[database]
connection = sqlite:///{folder}/ironic.db
[dhcp]
dhcp_provider = none
[conductor]
sync_power_state_interval = 0
[nova]
send_power_notifications = false
[oslo_concurrency]
lock_path = {folder}
"""
_FAKED = (
    "bios",
    "boot",
    "console",
    "deploy",
    "firmware",
    "inspect",
    "management",
    "raid",
    "rescue",
    "vendor",
)


class IronicApi:
    def __init__(self, url):
        self.url = url

    def __call__(self, method, path, body=None):
        headers = {"X-OpenStack-Ironic-API-Version": "1.31"}
        url = f"{self.url}/v1{path}"
        reply = requests.request(method, url, json=body, headers=headers, timeout=120)
        assert reply.ok, reply.text
        return reply.json() if reply.content else None

    def settled(self, node):
        """The node's record, once no operation holds it."""

        def record():
            found = self("GET", f"/nodes/{node}")
            return None if found["reservation"] or found["target_power_state"] else found

        return wait_for(record, f"Ironic to release {node}")


@contextmanager
def real_ironic(folder):
    # The port stays bound, or another program could take it while Ironic starts.
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        yield from _serving(folder, reserved.getsockname()[1])


def _serving(folder, port):
    programs = python_with("requirements-ironic.txt").parent
    fakes = "\n".join(f"enabled_{kind}_interfaces = fake" for kind in _FAKED)
    (conf := folder / "ironic.conf").write_text(_CONF.format(folder=folder, fakes=fakes, port=port))
    options, log = ["--config-file", conf], folder / "ironic.log"
    subprocess.run([programs / "ironic-dbsync", *options, "create_schema"], check=True)
    with log.open("w") as output:
        server = subprocess.Popen(
            [programs / "ironic", *options], stdout=output, stderr=output, start_new_session=True
        )
    ironic = IronicApi(f"http://127.0.0.1:{port}")

    def has_drivers():
        assert server.poll() is None, log.read_text()
        return _listens(server.pid, port) and ironic("GET", "/drivers")["drivers"]

    try:
        wait_for(has_drivers, "Ironic to answer", 300)
        yield ironic
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)  # It forks.
        server.wait()


def _listens(pid, port):
    """Whether the process or a child listens there. Until then, nothing is sent to the port."""
    with suppress(psutil.NoSuchProcess):
        family = [parent := psutil.Process(pid), *parent.children(recursive=True)]
        sockets = (each for process in family for each in process.net_connections("tcp4"))
        return any((each.status, each.laddr.port) == (psutil.CONN_LISTEN, port) for each in sockets)
    return False
