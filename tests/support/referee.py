"""Ask tools/referee, which runs Nova's own scheduler code in the lab's Python environment."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from unittest import mock

import msgspec

from tests.support.debian import TOOLS, lab_install


class RefereeError(Exception):
    """The referee cannot judge this input, or has died."""


def nova_python():
    """A Python that can import Nova, the same for lab and referee."""
    return python_with("requirements.txt")


@cache
def python_with(requirements):
    """A Python with the packages of this file in tools/lab. It is installed on first use."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    with mock.patch.dict(os.environ, PATH=path):
        lab_install.install_venv(requirements)
    return lab_install.venv_path(requirements) / "bin/python"


class Referee:
    """Snapshots and plans are dicts or trimtab's records. tools/referee/README.md has the answers.

    Importing Nova takes seconds, so each command's process stays until `close`.
    """

    def __init__(self):
        self._processes = {}

    def check(self, snapshot, plan, metric=None, threshold=None):
        return self._ask("check", snapshot=snapshot, plan=plan, metric=metric, threshold=threshold)

    def hosts(self, snapshot, instances=None, migration_type=None):
        options = {"instances": instances, "migration_type": migration_type}
        return self._ask("hosts", snapshot=snapshot, **options)

    def audit(self, snapshot):
        return self._ask("audit", snapshot=snapshot)

    def close(self):
        while self._processes:
            with self._processes.popitem()[1] as process:
                process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _ask(self, command, **request):
        if command not in self._processes:
            self._processes[command] = subprocess.Popen(
                [nova_python(), TOOLS / "referee/referee.py", command, "-"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
            )
        process = self._processes[command]
        process.stdin.write(msgspec.json.encode(request) + b"\n")
        process.stdin.flush()
        if not (line := process.stdout.readline()):
            raise RefereeError(f"the referee ended with status {process.wait()}")
        answer = json.loads(line)
        if "error" in answer:
            raise RefereeError(answer["error"])
        return answer
