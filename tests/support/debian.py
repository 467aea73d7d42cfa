"""Debian's packages, unpacked and not installed, since their services would start and listen."""

import os
import subprocess
import tempfile
from pathlib import Path


def programs_of(package):
    """The folder with the package's programs."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "openstack-lab"
    home = cache / package
    if not home.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            # Package lists of its own: a fresh machine has none, and this needs no root.
            for part in ("lists/partial", "cache"):
                Path(scratch, part).mkdir(parents=True)
            apt = ["apt-get", "-qq", f"-oDir::State::Lists={scratch}/lists"]
            apt.append(f"-oDir::Cache={scratch}/cache")
            run_in(scratch, *apt, "update")
            run_in(scratch, *apt, "download", package)
            run_in(scratch, "dpkg", "-x", *Path(scratch).glob("*.deb"), "unpacked")
            if not home.exists():  # Another run may have been quicker.
                Path(scratch, "unpacked").rename(home)
    return home / "usr/bin"


def run_in(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
