"""Run a real Prometheus on loopback, filled with given series.

    with prometheus(tmp_path, ceilometer_series(loads)) as url:
        ...

A series is `(name, labels, [(time, value)])`.
"""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import requests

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
            series.append(("ceilometer_memory_usage", labels, [(at, load.ram_mb) for at in times]))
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
def prometheus(directory, series):
    """Yields the server's address. Its files go into a new folder under `directory`."""
    programs, folder = _programs(), Path(tempfile.mkdtemp(prefix="prometheus-", dir=directory))
    lines = []
    for name, labels, points in series:
        selector = ",".join(f'{key}="{value}"' for key, value in labels.items())
        lines += (f"{name}{{{selector}}} {value} {at}\n" for at, value in points)
    (folder / "series").write_text("".join(lines) + "# EOF\n")
    (folder / "prometheus.yml").write_text("")
    _run(folder, programs / "promtool", "tsdb", "create-blocks-from", "openmetrics", "series")
    log = folder / "log"
    command = [programs / "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with log.open("w") as output:
        server = subprocess.Popen(
            [*command, "--web.listen-address=127.0.0.1:0"], cwd=folder, stderr=output
        )

    def address():
        assert server.poll() is None, log.read_text()
        match = re.search(r'"Listening on".*address=(127\.0\.0\.1:\d+)\s', log.read_text())
        return match and f"http://{match[1]}"

    try:
        url = wait_for(address, "Prometheus to listen")
        wait_for(lambda: requests.get(f"{url}/-/ready", timeout=30).ok, "Prometheus to be ready")
        yield url
    finally:
        server.kill()
        server.wait()


def _programs():
    """Debian's package is unpacked, not installed: its service would listen on every address."""
    if (found := shutil.which("promtool")) and Path(found).with_name("prometheus").exists():
        return Path(found).parent
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "openstack-lab"
    home = cache / "prometheus"
    if not home.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            # Package lists of its own: a fresh machine has none, and this needs no root.
            for part in ("lists/partial", "cache"):
                Path(scratch, part).mkdir(parents=True)
            apt = ["apt-get", "-qq", f"-oDir::State::Lists={scratch}/lists"]
            apt.append(f"-oDir::Cache={scratch}/cache")
            _run(scratch, *apt, "update")
            _run(scratch, *apt, "download", "prometheus")
            _run(scratch, "dpkg", "-x", *Path(scratch).glob("*.deb"), "unpacked")
            if not home.exists():  # Another run may have been quicker.
                Path(scratch, "unpacked").rename(home)
    return home / "usr/bin"


def _run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
