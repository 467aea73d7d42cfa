"""Tests against real OpenStack services, started by tools/lab.

TRIMTAB_LAB_DIR and TRIMTAB_LAB_PORT choose the lab. With TRIMTAB_LAB_KEEP=1 a running one is
reused and left up. Either way, its servers, aggregates and groups are erased.
"""

import os
from pathlib import Path

import pytest

from tests.support.lab import Lab
from tests.support.served import warm_client


@pytest.fixture(scope="session")
def lab():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    directory = os.environ.get("TRIMTAB_LAB_DIR") or cache / "openstack-lab/trimtab-tests"
    keep = os.environ.get("TRIMTAB_LAB_KEEP") == "1"
    lab = Lab(Path(directory).expanduser().resolve(), os.environ.get("TRIMTAB_LAB_PORT", "15900"))
    try:
        lab.start(fresh=not keep)
        yield lab
    finally:
        if not keep:
            lab.stop()


@pytest.fixture(scope="session")
def warm_bin():
    """The folder of an `openstack` that all tests share."""
    with warm_client() as folder:
        yield folder


@pytest.fixture(scope="module", autouse=True)
def _empty_cloud(lab):
    """Each module starts with an empty cloud, and `connect("lab")` works in its process."""
    lab.reset()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("OS_")]:
            patch.delenv(name)
        patch.setenv("OS_CLIENT_CONFIG_FILE", str(lab.clouds_yaml))
        yield
