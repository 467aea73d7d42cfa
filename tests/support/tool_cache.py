"""Programs from PyPI and conda-forge, each set in a cached environment of its own."""

import os
import sys
from pathlib import Path

from tests.support.debian import run_in
from tests.support.lab import BIN

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "openstack-lab"


def from_pypi(name, version):
    """The folder with its programs."""
    home = CACHE / f"{name}-{version}"
    if not (home / "ready").exists():
        run_in(".", BIN / "uv", "venv", "--clear", "--python", sys.executable, home)
        run_in(".", BIN / "uv", "pip", "install", "--python", home, f"{name}=={version}.*")
        (home / "ready").touch()
    return home / "bin"


def from_conda_forge(name):
    """The folder with its programs."""
    home = CACHE / name
    if not (home / "ready").exists():
        run_in(".", "micromamba", "create", "-y", "-p", home, "-c", "conda-forge", name)
        (home / "ready").touch()
    return home / "bin"
