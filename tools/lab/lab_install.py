"""Install the lab's Debian and Python packages."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "openstack-lab"
RABBITMQ = "/usr/lib/rabbitmq/bin/rabbitmq-server"
PACKAGES = {
    "mariadb-server-core": "/usr/sbin/mariadbd",
    "mariadb-client-core": "/usr/bin/mariadb",
    "rabbitmq-server": RABBITMQ,
}


def say(text):
    print(f"openstack-lab: {text}", file=sys.stderr, flush=True)


@contextmanager
def locked(name):
    """Labs and suites start side by side, and none may use what another has only half installed."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def install_packages():
    """Install what is missing from apt, without starting or enabling its system services."""
    with locked("packages"):
        if missing := [name for name, path in PACKAGES.items() if not os.path.exists(path)]:
            say(f"installing {', '.join(missing)}")
            subprocess.run([HERE.parent / "apt-install", *missing], check=True)


def venv_path(requirements):
    return CACHE / f"venv-{hashlib.sha256((HERE / requirements).read_bytes()).hexdigest()[:10]}"


def install_venv(requirements):
    venv = venv_path(requirements)
    with locked(venv.name):
        if not (venv / "complete").exists():
            _create_venv(venv, requirements)


def _create_venv(venv, requirements):
    say(f"installing {requirements} into {venv}")
    shutil.rmtree(venv, ignore_errors=True)
    if shutil.which("uv"):
        create = ["uv", "venv", "-q", "--python", sys.executable, venv]
        install = ["uv", "pip", "install", "-q", "--python", venv / "bin/python"]
    else:
        create, install = [sys.executable, "-m", "venv", venv], [venv / "bin/pip", "install", "-q"]
    subprocess.run(create, check=True)
    subprocess.run([*install, "--no-deps", "-r", HERE / requirements], check=True)
    (venv / "complete").touch()
