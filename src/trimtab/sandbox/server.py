"""Serve a snapshot on loopback, in a thread."""

import socket
import sys
import threading
from contextlib import suppress
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from operator import itemgetter
from pathlib import Path
from socketserver import TCPServer
from typing import Any, Self

import msgspec

from trimtab.cloud.protocol import Clock, SystemClock
from trimtab.errors import InputError
from trimtab.model.snapshot import Snapshot
from trimtab.sandbox.dispatch import answer, fault
from trimtab.sandbox.keystone import PASSWORD, REGION
from trimtab.sandbox.moves import TieBreak
from trimtab.sandbox.state import write_state
from trimtab.sandbox.web import Reply
from trimtab.sandbox.world import USER, Extras, World

LOOPBACK = "127.0.0.1"  # There is no way to choose another address.
_LARGEST_BODY = 2**20
_SAVE_EVERY = 0.5  # Seconds.
_THE_FIRST: TieBreak = itemgetter(0)


class Sandbox:
    """Serves from `start` to `stop`, or within a `with`. Hold `lock` to touch `world`."""

    def __init__(
        self,
        snapshot: Snapshot,
        port: int = 0,
        *,
        state: Path | None = None,
        extras: Extras | None = None,
        clock: Clock | None = None,
        break_tie: TieBreak = _THE_FIRST,
    ) -> None:
        """Port 0 is any free one. `state` is written to, and `state.read_state` reads it.

        Raises InputError if the port is taken, a filter is unknown or `state` cannot be written.
        """
        self.world = World(snapshot, extras or Extras(), clock or SystemClock(), break_tie)
        self.lock, self._state, self._is_saved = threading.Lock(), state, False
        try:
            self._server = _Server(port, self)
        except OSError as error:
            raise InputError(f"cannot listen on port {port}: {error.strerror}") from None
        self.url = f"http://{LOOPBACK}:{self._server.server_address[1]}"
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._complaint = ""
        try:
            self._save()
        except InputError:
            self._server.server_close()
            raise

    @property
    def environment(self) -> dict[str, str]:
        """The OS_* variables that lead a client here."""
        return {
            "OS_AUTH_URL": f"{self.url}/identity/v3",
            "OS_USERNAME": USER,
            "OS_PASSWORD": PASSWORD,
            "OS_PROJECT_NAME": USER,
            "OS_USER_DOMAIN_NAME": "Default",
            "OS_PROJECT_DOMAIN_NAME": "Default",
            "OS_REGION_NAME": REGION,
        }

    def start(self) -> Self:
        for work in (lambda: self._server.serve_forever(0.02), self._keep_saving):
            self._threads.append(threading.Thread(target=work, name="sandbox", daemon=True))
            self._threads[-1].start()
        return self

    def stop(self) -> None:
        """Raises InputError if the last changes cannot be saved."""
        self._stopping.set()
        if self._threads:
            self._server.shutdown()
        self._server.server_close()
        while self._threads:
            self._threads.pop().join()
        self._save()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def respond(self, method: str, target: str, headers: dict[str, str], data: bytes) -> Reply:
        """`headers` have their names in lower case."""
        with self.lock:
            now = self.world.now()
            reply = answer(self.world, self.url, method, target, headers, data)
            if method != "GET" and reply.status < 300 and target.startswith("/compute"):
                self._is_saved = False
        if method != "GET":  # So that the file is current when the client's command ends.
            self._save_or_warn()
        return reply._replace(headers={**reply.headers, "Date": format_datetime(now, True)})

    def _save(self) -> None:
        with self.lock:
            if self._state and not self._is_saved:
                write_state(self._state, self.world)
                self._is_saved = not self.world.migrations.open

    def _save_or_warn(self) -> None:
        """The disk may be freed later, so a failure stops nothing."""
        try:
            self._save()
        except InputError as error:
            if str(error) != self._complaint:
                print(f"trimtab: warning: {error}", file=sys.stderr)
            self._complaint = str(error)

    def _keep_saving(self) -> None:
        """A move ends some time after its request."""
        while self._state and not self._stopping.wait(_SAVE_EVERY):
            self._save_or_warn()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.connections: set[socket.socket] = set()
        super().__init__((LOOPBACK, port), _Handler)

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's own would look the address up in DNS.

    def server_close(self) -> None:
        super().server_close()
        for connection in list(self.connections):  # Clients keep theirs open.
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1  # One write for the headers and a short body.

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            with suppress(OSError):  # The client went away.
                super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def handle_expect_100(self) -> bool:
        super().handle_expect_100()
        self.wfile.flush()
        return True

    def _serve(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = headers.get("content-length", "0")
        if "transfer-encoding" in headers or not (length.isascii() and length.isdecimal()):
            self.send_error(411, "The request must state its length.")
        elif len(length) > 9 or int(length) > _LARGEST_BODY:
            self.send_error(413, "The request is too large.")
        else:
            data = self.rfile.read(int(length))
            self._send(self.server.sandbox.respond(self.command, self.path, headers, data))

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        self.close_connection = True
        reply = fault(405 if code >= 500 else code, message or "The request cannot be read.")
        self._send(reply._replace(headers={"Connection": "close"}))

    def _send(self, reply: Reply) -> None:
        data = b"" if reply.body is None else msgspec.json.encode(reply.body)
        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.send_header("Server", "trimtab-sandbox")
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        """Clients show their own calls, with --debug."""
