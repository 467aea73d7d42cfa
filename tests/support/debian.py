"""Programs from Debian's packages."""

import runpy
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

TOOLS = Path(__file__).resolve().parents[2] / "tools"
lab_install = SimpleNamespace(**runpy.run_path(str(TOOLS / "lab/lab_install.py")))
CACHE, locked = lab_install.CACHE, lab_install.locked


def installed(program, *others):
    """The path of a program. If it is missing, its package and the others are installed."""
    with locked(program):
        if not shutil.which(program):
            run_in(".", TOOLS / "apt-install", program, *others)
    return shutil.which(program)


def programs_of(package):
    """The folder with the package's programs. It is only unpacked, so no service is set up."""
    home = CACHE / package
    if not home.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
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
