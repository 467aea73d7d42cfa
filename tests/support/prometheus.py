"""Run a real Prometheus on loopback, filled with given series.

    with prometheus(tmp_path, ceilometer_series(loads)) as url:
        ...

A series is `(name, labels, [(time, value)])`.
"""

import json
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import requests

from tests.support.debian import programs_of, run_in
from tests.support.lab import wait_for
from tests.support.loads import stamps


def ceilometer_series(loads):
    """Steady loads (see loads.py), as Ceilometer reports them."""
    times, series = stamps(), []
    for guest, load in loads.items():
        labels = {"resource": guest}
        if load.cpu_percent is not None:
            counts = [(at, load.cpu_seconds(at - times[0]) * 1e9) for at in times]
            series.append(("ceilometer_cpu", labels, counts))
        if load.ram_mb is not None:
            series.append(
                ("ceilometer_memory_resident", labels, [(at, load.ram_mb) for at in times])
            )
    return series


def libvirt_series(loads):
    """The same from the libvirt exporter, on a host each, with every domain named alike."""
    times, series = stamps(step=45), []
    for number, (guest, load) in enumerate(loads.items()):
        labels = {"instance": f"host-{number}:9177", "domain": "instance-00000001"}
        info = {**labels, "instance_id": guest}
        series.append(("libvirt_domain_openstack_info", info, [(at, 1) for at in times]))
        if load.cpu_percent is not None:
            counts = [(at, load.cpu_seconds(at - times[0])) for at in times]
            series.append(("libvirt_domain_info_cpu_time_seconds_total", labels, counts))
        if load.ram_mb is not None:
            sizes = [(at, load.ram_mb * 2**20) for at in times]
            series.append(("libvirt_domain_memory_stats_rss_bytes", labels, sizes))
    return series


@contextmanager
def prometheus(directory, series, *flags, tls=None, config=None):
    """Yields the server's address. Its files go into a new folder under `directory`.

    `tls` is a certificate and its key, which the server shows and also wants from its clients.
    """
    programs, folder = (
        prometheus_programs(),
        Path(tempfile.mkdtemp(prefix="prometheus-", dir=directory)),
    )
    lines = []
    for name, labels, points in series:
        selector = ",".join(f'{key}="{value}"' for key, value in labels.items())
        lines += (f"{name}{{{selector}}} {value} {at}\n" for at, value in points)
    (folder / "series").write_text("".join(lines) + "# EOF\n")
    (folder / "prometheus.yml").write_text(json.dumps(config or {}))
    backfill = ["tsdb", "create-blocks-from", "--max-block-duration=500h", "openmetrics", "series"]
    run_in(folder, programs / "promtool", *backfill)
    log = folder / "log"
    command = [programs / "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    if tls:
        files = {"cert_file": str(tls[0]), "key_file": str(tls[1]), "client_ca_file": str(tls[0])}
        web = {"tls_server_config": files | {"client_auth_type": "RequireAndVerifyClientCert"}}
        (folder / "web.yml").write_text(json.dumps(web))
        command.append("--web.config.file=web.yml")
    access = {"cert": tuple(map(str, tls)), "verify": str(tls[0])} if tls else {}
    with log.open("w") as output:
        server = subprocess.Popen(
            [*command, *flags, "--web.listen-address=127.0.0.1:0"], cwd=folder, stderr=output
        )

    def address():
        assert server.poll() is None, log.read_text()
        match = re.search(r'"Listening on".*address=(127\.0\.0\.1:\d+)\s', log.read_text())
        return match and f"{'https' if tls else 'http'}://{match[1]}"

    try:
        url = wait_for(address, "Prometheus to listen")
        wait_for(
            lambda: requests.get(f"{url}/-/ready", timeout=30, **access).ok,
            "Prometheus to be ready",
        )
        yield url
    finally:
        server.kill()
        server.wait()


def prometheus_programs():
    if (found := shutil.which("promtool")) and Path(found).with_name("prometheus").exists():
        return Path(found).parent
    return programs_of("prometheus")
