"""Programs from PyPI and conda-forge, each set in a cached environment of its own."""

import sys

from tests.support.debian import CACHE, locked, run_in
from tests.support.lab import BIN


def from_pypi(name, version):
    """The folder with its programs."""
    home = CACHE / f"{name}-{version}"
    if not (home / "ready").exists():
        run_in(".", BIN / "uv", "venv", "--clear", "--python", sys.executable, home)
        run_in(".", BIN / "uv", "pip", "install", "--python", home, f"{name}=={version}.*")
        (home / "ready").touch()
    return home / "bin"


def from_conda_forge(*names):
    """The folder with their programs."""
    home = CACHE / "-".join(names)
    with locked("mamba"):
        if not (home / "ready").exists():
            create = ["micromamba", "create", "-yq", "-r", CACHE / "mamba", "-p", home]
            run_in(".", *create, "--override-channels", "-c", "conda-forge", *names)
            (home / "ready").touch()
    return home / "bin"
