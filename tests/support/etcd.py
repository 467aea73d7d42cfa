"""Run Debian's etcd on loopback."""

import socket
import subprocess
from contextlib import contextmanager, suppress

import requests

from tests.support.debian import programs_of
from tests.support.lab import wait_for


@contextmanager
def etcd(folder):
    """Yields its address, as tooz takes it."""
    program = programs_of("etcd-server") / "etcd"
    with socket.create_server(("127.0.0.1", 0)) as probe:  # Its HTTP gateway must know the port.
        url = f"http://127.0.0.1:{probe.getsockname()[1]}"
    command = [program, "--data-dir=etcd", "--listen-peer-urls=http://127.0.0.1:0"]
    command += [f"--listen-client-urls={url}", f"--advertise-client-urls={url}"]
    with (folder / "etcd.log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, stderr=log)

    def is_healthy():
        assert server.poll() is None, (folder / "etcd.log").read_text()
        with suppress(requests.RequestException):
            return requests.get(f"{url}/health", timeout=30).ok

    try:
        wait_for(is_healthy, "etcd to answer")
        yield f"etcd3+{url}"
    finally:
        server.kill()
        server.wait()
