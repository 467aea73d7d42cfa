"""Environments that hold trimtab as a user installs it, far from the checkout."""

import os
import subprocess
import sys

from tests.packaging.pythons import UV
from tests.support.manual import shell_lines

INSTALLING = "docs/installing.md"


def run(*command, status=0, **options):
    """With nothing that leads to the checkout's code or repository, or to a cloud."""
    dropped = ("PYTHON", "VIRTUAL_ENV", "OS_", "GIT_DIR", "GIT_INDEX", "GIT_WORK", "TRIMTAB_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    environment = kept | {"PIP_COMPILE": "0"} | options.pop("env", {})
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=environment, **options
    )
    assert done.returncode == status, f"{command}\n{done.stdout}\n{done.stderr}"
    return done


class Install:
    """uv fetches the dependencies, since it is quicker. pip installs what is tested."""

    def __init__(self, python, folder, built):
        self.folder, self.bin, self._clone = folder, folder / "venv/bin", built.clone
        self._path = os.pathsep.join(map(str, [self.bin, python.parent, os.environ["PATH"]]))
        self._python, self._wheel = python, built.wheel

    def fill_with_uv(self):
        run(UV, "venv", "--python", self._python, self.bin.parent)
        run(UV, "pip", "install", "--python", self.bin / "python", self._wheel, cwd=self.folder)

    def fill_as_the_manual_says(self):
        venv, core, *_ = shell_lines(INSTALLING, "python3", "pip")
        self._shell(venv)
        self.pip_line(core)

    def pip_line(self, line):
        """uv takes the same arguments first, so that pip is left with trimtab itself."""
        uv = [UV, "pip", "install", "--python", self.bin / "python"]
        run(*uv, *line.words[2:], cwd=self._clone)
        self._shell(line)

    def _shell(self, line):
        """Run a line of the manual in the checkout, with this environment as /opt/trimtab."""
        text = line.text.replace("/opt/trimtab", str(self.bin.parent))
        run("sh", "-c", text, cwd=self._clone, env={"PATH": self._path})

    def pip(self, *arguments):
        run(sys.executable, "-m", "pip", "--python", self.bin / "python", *arguments)

    def trimtab(self, *arguments, status=0):
        return run(self.bin / "trimtab", *arguments, status=status, cwd=self.folder)

    def python(self, code):
        return run(self.bin / "python", "-c", code, cwd=self.folder).stdout.strip()
