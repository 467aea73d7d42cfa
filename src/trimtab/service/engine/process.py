"""Keep the engine running beside the API, in a process whose work cannot slow a request."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from typing import Self

from trimtab.config.environment import with_login
from trimtab.config.paths import Paths, as_paths

LOG = logging.getLogger(__name__)
GRACE = 25.0  # Seconds that a child has to end by itself.
_RESTART_AFTER = 2.0


class EngineProcess:
    """The child process in which `serve` runs an engine.

    Runs within a `with`, which gunicorn may fork inside.
    """

    def __init__(self, config: Paths, env: Mapping[str, str] | None = None) -> None:
        """`env` stands in for all the OS_* variables of a login."""
        self._command = [sys.executable, "-m", "trimtab.service.engine", str(os.getpid())]
        self._command += map(str, as_paths(config))
        self._env = None if env is None else with_login(os.environ, env)
        self._parent, self._stopping = os.getpid(), threading.Event()
        self._minder = threading.Thread(target=self._mind, name="engine-minder", daemon=True)

    def __enter__(self) -> Self:
        self._child = self._start()
        self._minder.start()
        return self

    def __exit__(self, *_: object) -> None:
        if os.getpid() == self._parent:  # A forked worker leaves through here too.
            self._stopping.set()
            self._minder.join()
            end_child(self._child)

    def _start(self) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(self._command, env=self._env, stdin=subprocess.DEVNULL)

    def _mind(self) -> None:
        while not self._stopping.wait(_RESTART_AFTER):
            if self._child.poll() is not None and not self._stopping.wait(_RESTART_AFTER):
                LOG.error("The engine has ended; starting it again")
                self._child = self._start()


def end_child(child: "subprocess.Popen[bytes]") -> None:
    child.terminate()
    try:
        child.wait(GRACE)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()
