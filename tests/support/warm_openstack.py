"""An `openstack` command that does not import itself anew on each run.

Watcher's client tests run it some 200 times, and most of each run is imports. `serve SOCKET` does
them once, and forks the real client for each `run SOCKET ARGUMENT...`, with that caller's streams
and OS_* variables.
"""

import json
import os
import socket
import sys


def serve(path):
    import gc
    import importlib
    import logging
    import pkgutil
    import signal

    import watcherclient.v1
    from openstackclient import shell

    for module in pkgutil.iter_modules(watcherclient.v1.__path__, "watcherclient.v1."):
        importlib.import_module(module.name)
    shell.main(["help", "optimize", "goal", "list"])  # Loads every plug-in, and makes no client.
    logging.getLogger().handlers.clear()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(path)
    listener.listen()
    print("ready", flush=True)
    while True:
        caller, _ = listener.accept()
        if os.fork() == 0:
            try:
                caller.send(bytes([_run_for(caller, shell.main) or 0]))
            finally:
                os._exit(0)
        caller.close()


def _run_for(caller, main):
    message, streams, _, _ = socket.recv_fds(caller, 2**16, 2)
    for number, stream in enumerate(streams, 1):
        os.dup2(stream, number)
    arguments, variables = json.loads(message)
    sys.argv = ["openstack", *arguments]
    os.environ.update(variables)
    try:
        return main()
    except SystemExit as ending:
        return ending.code
    finally:
        sys.stdout.flush()
        sys.stderr.flush()


def run(path, *arguments):
    server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    server.connect(path)
    variables = {name: text for name, text in os.environ.items() if name.startswith("OS_")}
    socket.send_fds(server, [json.dumps([arguments, variables]).encode()], [1, 2])
    sys.exit((server.recv(1) or b"\xff")[0])


if __name__ == "__main__":
    {"serve": serve, "run": run}[sys.argv[1]](*sys.argv[2:])
