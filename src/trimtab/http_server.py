"""Waitress, set up for the service and the sandbox.

Waitress reads a whole request before it takes a thread, and it buffers the reply. So a slow or
silent client holds only its own connection.
"""

import json
import logging
import resource
import socket
import sys
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, cast
from wsgiref.types import WSGIApplication

from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import create_server
from waitress.task import ErrorTask, WSGITask

from trimtab import limits

ErrorBody = Callable[[int, str], tuple[int, object]]
"""Gives the status and the JSON for a request that Waitress refuses with a status and a cause."""

_THREADS = 4
_SPARE_FILES = 64  # For the database, the log and outgoing requests.
_LINGER = 0.5  # Seconds. A request can be on its way as the server stops.


def allow_more_open_files() -> None:
    """Raise this process's soft limit, which is often 1,024, as far as the connections need."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * limits.CONNECTIONS + _SPARE_FILES
    if 0 <= soft < wanted:  # RLIM_INFINITY is negative on Linux.
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


class HttpServer:
    """Serves a WSGI application for as long as one thread keeps calling `poll`."""

    def __init__(
        self, app: WSGIApplication, listener: socket.socket, error_body: ErrorBody, name: str
    ) -> None:
        # A request that waits for a thread is normal, and not worth a warning.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._sockets: dict[int, Any] = {}
        server = create_server(
            app,
            self._sockets,
            sockets=[listener],
            ident=name,
            threads=_THREADS,
            backlog=2048,
            connection_limit=_connection_limit(),
            channel_timeout=limits.IDLE_SECONDS,
            cleanup_interval=1,
            max_request_header_size=limits.REQUEST_HEADER_BYTES,
            # The application checks the exact limit. Waitress counts the framing of chunks too.
            max_request_body_size=limits.REQUEST_BODY_BYTES * 3 // 2,
            outbuf_high_watermark=sys.maxsize,  # Past it, a thread would wait for the client.
            log_socket_errors=False,
            # A proxy on this machine may say that the client used HTTPS.
            trusted_proxy="::1" if listener.family == socket.AF_INET6 else "127.0.0.1",
            trusted_proxy_headers="x-forwarded-proto",
            clear_untrusted_proxy_headers=False,  # `noauth` refuses a request that has them.
        )
        self._server = cast(Any, server)
        self._server.channel_class, self._server.error_body = _Channel, error_body
        if hasattr(socket, "TCP_USER_TIMEOUT"):
            # Waitress never closes a connection whose client does not read. Linux can.
            unread = socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, limits.IDLE_SECONDS * 1000
            self._server.adj.socket_options = [*self._server.adj.socket_options, unread]

    def poll(self, seconds: float) -> None:
        """Handle the connections that are ready, or wait at most this long for one."""
        wasyncore.loop(seconds, use_poll=True, map=self._sockets, count=1)

    def wake(self) -> None:
        """From any thread, make `poll` return."""
        self._server.pull_trigger()

    def finish(self, seconds: float) -> None:
        """Accept no more connections, and give open requests at most this long to end."""
        self._server.accepting, began = False, time.monotonic()
        channels = self._server.active_channels.values()
        while channels and (waited := time.monotonic() - began) < seconds:
            if waited > _LINGER and not any(map(_has_open_request, channels)):
                break
            self.poll(0.05)

    def close(self) -> None:
        """End the threads, and close the listener and every connection."""
        self._server.task_dispatcher.shutdown(timeout=1)
        for channel in list(self._server.active_channels.values()):
            channel.handle_close()
        self._server.close()


def _connection_limit() -> int:
    """A connection can take two files: its socket, and a temporary file for a large body."""
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if files == resource.RLIM_INFINITY:
        return limits.CONNECTIONS
    return min(limits.CONNECTIONS, max(files - _SPARE_FILES, files // 2) // 2)


def _has_open_request(channel: Any) -> bool:
    is_uploading = channel.request is not None and channel.request.headers_finished
    return bool(is_uploading or channel.requests or channel.total_outbufs_len)


class _Reply(WSGITask):
    def build_response_header(self) -> bytes:
        if not self.channel.server.accepting:  # The client must send its next request elsewhere.
            self.set_close_on_finish()
        return super().build_response_header()


class _JsonError(ErrorTask):
    channel: Any
    request: Any

    def execute(self) -> None:
        error = self.request.error
        status, content = self.channel.server.error_body(error.code, error.body)
        body = json.dumps(content).encode()
        self.status, self.content_length = f"{status} {HTTPStatus(status).phrase}", len(body)
        self.response_headers = [("Content-Type", "application/json")]
        self.set_close_on_finish()
        self.write(body)


class _Channel(HTTPChannel):
    task_class = _Reply
    error_task_class = _JsonError

    def writable(self) -> bool:
        # A request's own thread sends what it can. Meanwhile the loop would spin, and slow it.
        return not self.requests and bool(super().writable())
