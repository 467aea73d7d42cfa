"""The cloud behind `trimtab serve --demo`: the sandbox, in a process of its own."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from trimtab.errors import CloudError
from trimtab.service.engine.process import end_child


@contextmanager
def demo_cloud() -> Iterator[dict[str, str]]:
    """The OS_* variables that lead to it. gunicorn may fork inside."""
    parent = os.getpid()
    command = [sys.executable, "-m", "trimtab.service.engine.demo", str(parent)]
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    try:
        assert child.stdout
        with child.stdout:
            line = child.stdout.readline()
        if not line:
            raise CloudError("the sandbox did not start")
        yield json.loads(line)
    finally:
        if os.getpid() == parent:
            end_child(child)


def _serve(parent: int) -> None:
    from trimtab.demo.generate import generate_cloud
    from trimtab.sandbox.server import Sandbox

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # It must outlast the engine.
    with Sandbox(generate_cloud()) as sandbox:
        print(json.dumps(sandbox.environment), flush=True)
        while os.getppid() == parent:
            time.sleep(0.5)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
