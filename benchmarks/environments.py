"""Install each peer in a Python environment of its own, on first use."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tomllib
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PEERS = ROOT / "tools/peers"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "trimtab-bench"


class BenchError(Exception):
    """The benchmark cannot go on; the message says why."""


def needs(peer):
    """The oldest Python and the packages that the peer's script declares in its header."""
    header = (PEERS / f"{peer}_peer.py").read_text().split("# ///")[1].removeprefix(" script")
    declared = tomllib.loads(re.sub(r"(?m)^# ", "", header))
    oldest = tuple(map(int, declared["requires-python"].removeprefix(">=").split(".")))
    return oldest, declared["dependencies"]


def find_python(oldest, peer):
    """This Python, or one on the PATH, of pyenv or of uv. A shim that does not run is passed by."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    candidates = [
        sys.executable,
        *(shutil.which(f"python3.{minor}") for minor in range(oldest[1], oldest[1] + 8)),
        *sorted(pyenv.glob("versions/3.*/bin/python")),
        *sorted(Path.home().glob(".local/share/uv/python/*/bin/python3")),
    ]
    probe = f"import sys; sys.exit(sys.version_info < {oldest})"
    for python in filter(None, candidates):
        if subprocess.run([python, "-c", probe], capture_output=True).returncode == 0:
            return python
    version = ".".join(map(str, oldest))
    raise BenchError(
        f"{peer} needs Python {version} or later, and none was found on the PATH, in pyenv or in "
        f"uv. Install one (`.venv/bin/uv python install {version}`), or leave this section out."
    )


@cache
def peer_python(peer):
    oldest, packages = needs(peer)
    venv = CACHE / f"{peer}-{hashlib.sha256(' '.join(packages).encode()).hexdigest()[:10]}"
    python = venv / "bin/python"
    if not (python.exists() and (venv / "complete").exists()):
        base, uv = find_python(oldest, peer), [sys.executable, "-m", "uv", "--quiet"]
        print(f"installing {', '.join(packages)} into {venv}", file=sys.stderr, flush=True)
        for command in (
            ["venv", "--clear", "--python", base, venv],
            ["pip", "install", "--python", python, *packages],
        ):
            if subprocess.run([*uv, *command]).returncode:
                raise BenchError(f"{', '.join(packages)} could not be installed; see above.")
        (venv / "complete").touch()
    return python
