"""Find an interpreter of a given version, or get one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

UV = Path(sys.executable).with_name("uv")


def python_of(version, scratch):
    """Raises AssertionError, with what was tried."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    installed = [sys.executable, shutil.which(f"python{version}")]
    installed += sorted(pyenv.glob(f"versions/{version}.*/bin/python"))
    if shutil.which("pyenv"):
        installed.append(Path(_output("pyenv", "prefix", version), "bin/python"))
    for candidate in filter(None, installed):
        if found := _if_it_is(version, candidate):
            return found
    conda = ["micromamba", "create", "-yq", "-r", scratch / "mamba", "-p", scratch / "conda"]
    conda += ["--override-channels", "-c", "conda-forge", f"python={version}"]
    uv = [UV, "python", "install", "--no-bin", "--install-dir", scratch / "uv", version]
    failures = []
    for command, where in ((conda, "conda/bin/python"), (uv, "uv/*/bin/python")):
        if shutil.which(command[0]):
            failures.append(subprocess.run(command, capture_output=True, text=True).stderr)
            for candidate in scratch.glob(where):
                if found := _if_it_is(version, candidate):
                    return found
    raise AssertionError(f"Python {version} is not installed, and cannot be fetched: {failures}")


def _if_it_is(version, candidate):
    """A shim of pyenv's is on the PATH even where it does not run."""
    if not shutil.which(candidate):
        return None
    code = "import sys; print('%d.%d' % sys.version_info[:2], sys.executable)"
    found, _, path = _output(candidate, "-c", code).partition(" ")
    return Path(path) if found == version else None


def _output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()
