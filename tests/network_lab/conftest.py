"""Tests against a real Neutron, a real Cinder and two Nova cells, started by tools/lab.

TRIMTAB_NETWORK_LAB_DIR and TRIMTAB_NETWORK_LAB_PORT choose the lab. With TRIMTAB_LAB_KEEP=1 a
running one is reused and left up.
"""

import json
import os
from pathlib import Path

import pytest

from tests.support.network_lab import NetworkLab


@pytest.fixture(scope="session")
def running_lab():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    directory = os.environ.get("TRIMTAB_NETWORK_LAB_DIR")
    directory = Path(directory or cache / "openstack-lab/trimtab-network-tests")
    keep = os.environ.get("TRIMTAB_LAB_KEEP") == "1"
    port = os.environ.get("TRIMTAB_NETWORK_LAB_PORT", "16900")
    lab = NetworkLab(directory.expanduser().resolve(), port)
    try:
        lab.start(fresh=not keep)
        yield lab
    finally:
        if not keep:
            lab.stop()


@pytest.fixture
def lab(running_lab, monkeypatch):
    """With no servers. `connect("lab")` works in the test's process."""
    running_lab.clear()
    for name in [name for name in os.environ if name.startswith("OS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(running_lab.clouds_yaml))
    return running_lab


@pytest.fixture
def config(lab, tmp_path):
    path = tmp_path / "trimtab.conf"
    path.write_text(
        f"[DEFAULT]\nnova_conf = {lab.nova_conf}\n"
        "[applier]\njournal_dir = journals\npoll_interval = 0.5\nscheduler_lag = 0\n"
        "[cells]\ncell1 = compute-1, compute-2, compute-3\ncell2 = compute-4\n"
    )
    return path


@pytest.fixture
def trimtab(lab, config):
    """Runs a command on the lab, checks its exit status, and returns the process."""

    def trimtab(*words, status=0):
        done = lab.trimtab(*words, "--os-cloud", "lab", "--config", config)
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done

    return trimtab


@pytest.fixture
def drain(trimtab, tmp_path):
    """Plans a drain, and returns the plan's file and its JSON."""

    def drain(*words):
        path = tmp_path / "drain.json"
        path.unlink(missing_ok=True)
        done = trimtab("drain", *words, "-o", path, status=None)
        assert path.exists(), done.stdout + done.stderr
        return path, json.loads(path.read_text())

    return drain
