"""launch.py SECONDS OUTPUT COMMAND...: run a command, and print what it cost as JSON.

A child's peak memory starts at its parent's, so this small process stands between the two.
"""

import json
import os
import signal
import sys
import time


def main(seconds, output, *command):
    to_file = (os.POSIX_SPAWN_OPEN, 1, output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    began = time.perf_counter()
    child = os.posix_spawn(command[0], command, os.environ, file_actions=[to_file])
    signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
    signal.setitimer(signal.ITIMER_REAL, float(seconds))
    _, status, usage = os.wait4(child, 0)
    left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
    cost = {
        "seconds": time.perf_counter() - began,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "peak_mb": usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
        "status": os.waitstatus_to_exitcode(status),
        "cut_off": not left,
    }
    print(json.dumps(cost))


if __name__ == "__main__":
    main(*sys.argv[1:])
