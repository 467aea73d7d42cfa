"""Environments that hold trimtab as a user installs it, far from the checkout."""

import os
import subprocess
import sys

from tests.packaging.pythons import UV


def run(*command, status=0, **options):
    """With nothing that leads to the checkout's code or repository, or to a cloud."""
    dropped = ("PYTHON", "VIRTUAL_ENV", "OS_", "GIT_DIR", "GIT_INDEX", "GIT_WORK", "TRIMTAB_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    environment = kept | options.pop("env", {})
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=environment, **options
    )
    assert done.returncode == status, f"{command}\n{done.stdout}\n{done.stderr}"
    return done


class Install:
    """uv fetches the wheel's dependencies, since it is quicker. pip installs what is tested."""

    def __init__(self, python, folder, wheel):
        self.folder, self.bin = folder, folder / "venv/bin"
        run(UV, "venv", "--python", python, folder / "venv")
        run(UV, "pip", "install", "--python", self.bin / "python", wheel, cwd=folder)

    def pip(self, *arguments):
        run(sys.executable, "-m", "pip", "--python", self.bin / "python", *arguments)

    def trimtab(self, *arguments, status=0):
        return run(self.bin / "trimtab", *arguments, status=status, cwd=self.folder)

    def python(self, code):
        return run(self.bin / "python", "-c", code, cwd=self.folder).stdout.strip()
