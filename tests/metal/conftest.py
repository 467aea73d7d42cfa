"""Tests against real libvirt and QEMU hosts, started by tools/metal.

TRIMTAB_METAL_DIR and TRIMTAB_METAL_PORT choose the lab. With TRIMTAB_LAB_KEEP=1 a running one is
reused and left up. Either way, its servers and its hosts' options are erased.
"""

import os
from pathlib import Path

import pytest

from tests.support.metal import Metal


@pytest.fixture(scope="session")
def metal():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    directory = os.environ.get("TRIMTAB_METAL_DIR") or cache / "metal-lab"
    keep = os.environ.get("TRIMTAB_LAB_KEEP") == "1"
    port = os.environ.get("TRIMTAB_METAL_PORT", "22000")
    metal = Metal(Path(directory).expanduser().resolve(), port)
    try:
        metal.start(fresh=not keep)
        yield metal
        if keep:
            metal.reset()  # Busy guests would use the machine's cores for ever.
    finally:
        if not keep:
            metal.stop()


@pytest.fixture(scope="module", autouse=True)
def _empty_cloud(metal):
    """Each module starts with an empty cloud, and `connect("lab")` works in its process."""
    metal.reset()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("OS_")]:
            patch.delenv(name)
        patch.setenv("OS_CLIENT_CONFIG_FILE", str(metal.clouds_yaml))
        yield
