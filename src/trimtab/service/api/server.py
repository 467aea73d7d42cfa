"""Run the API: gunicorn keeps the worker processes, and in each one Waitress speaks HTTP."""

import os
import socket
from wsgiref.types import WSGIApplication

from gunicorn.app.base import BaseApplication
from gunicorn.workers.base import Worker

from trimtab.config.service_settings import ApiOptions
from trimtab.errors import InputError
from trimtab.http_server import HttpServer, allow_more_open_files
from trimtab.service.api.access import is_loopback
from trimtab.service.api.bodies import TOO_LARGE
from trimtab.service.api.errors import error_body

_GRACE = 20  # Seconds for open requests to end, once it is told to stop.


def listen(options: ApiOptions) -> socket.socket:
    """Raises InputError."""
    host, port = options.host, options.port
    if options.auth_strategy == "noauth" and not is_loopback(host):
        raise InputError(
            f"[api] host = {host}: with auth_strategy = noauth anyone could move guests, "
            "so it listens on loopback only"
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).split(" (while")[0]
        raise InputError(f"cannot listen on {host}, port {port}: {cause}") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: WSGIApplication, listener: socket.socket, workers: int) -> int:
    """Until SIGTERM or SIGINT. Returns the exit status, in the calling process only."""
    allow_more_open_files()
    parent, status = os.getpid(), 0
    try:
        _Gunicorn(app, listener.detach(), workers).run()
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else int(bool(ending.code))
    if os.getpid() != parent:
        os._exit(status)  # A forked worker must not tidy up what its parent still uses.
    return status


class _WaitressWorker(Worker):  # type: ignore[misc]
    """gunicorn's threaded worker gives a thread to each client that sends half a request."""

    def run(self) -> None:
        (listener,) = self.sockets
        server = HttpServer(self.wsgi, listener.sock, _refusal, "trimtab")
        while self.alive and os.getppid() == self.ppid:
            self.notify()
            server.poll(0.25)
        server.finish(_GRACE - 1)  # At _GRACE, gunicorn kills the worker and logs an error.


def _refusal(status: int, cause: str) -> tuple[int, object]:
    message = TOO_LARGE if status == 413 else f"The request cannot be read: {cause[:200]}"
    return status, error_body(status, message)


class _Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: WSGIApplication, descriptor: int, workers: int) -> None:
        self._app = app
        self._options = {
            "bind": f"fd://{descriptor}",
            "workers": workers,
            "worker_class": _WaitressWorker,
            "graceful_timeout": _GRACE,
            "timeout": 120,
            "loglevel": "warning",
            "control_socket_disable": True,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            if name in self.cfg.settings:  # Older releases have no control socket.
                self.cfg.set(name, value)

    def load(self) -> WSGIApplication:
        return self._app
