"""The process that runs one hook, ends it at its timeout, and writes down how it ended.

It outlives a trimtab that is killed. Its arguments are a file, the seconds and the command.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

TIMED_OUT = "timeout"
SECONDS_TO_END = 10.0  # Between SIGTERM and SIGKILL.


def run(command: str, timeout: float) -> str:
    """Its exit status, which is negative for a signal, or `TIMED_OUT`."""
    with subprocess.Popen(["/bin/sh", "-c", command], process_group=0) as shell:
        with suppress(subprocess.TimeoutExpired):
            return str(shell.wait(timeout))
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(shell.pid, number)
                shell.wait(SECONDS_TO_END)
    return TIMED_OUT


def main(path: str, seconds: str, command: str) -> None:
    ending = run(command, float(seconds))
    with Path(path).open("w") as file:
        file.write(f"{ending}\n")
        file.flush()
        os.fsync(file.fileno())


if __name__ == "__main__":
    main(*sys.argv[1:])
