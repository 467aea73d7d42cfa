"""Serve a snapshot on loopback, in a thread."""

import os
import socket
import sys
import threading
from email.utils import format_datetime
from operator import itemgetter
from pathlib import Path
from typing import Self

import msgspec
from werkzeug import Request, Response

from trimtab.cloud.protocol import Clock, SystemClock
from trimtab.errors import InputError
from trimtab.http_server import HttpServer, allow_more_open_files
from trimtab.limits import REQUEST_BODY_BYTES
from trimtab.model.snapshot import Snapshot
from trimtab.sandbox.dispatch import answer, fault
from trimtab.sandbox.keystone import PASSWORD, REGION
from trimtab.sandbox.moves import TieBreak
from trimtab.sandbox.state import write_state
from trimtab.sandbox.web import Reply
from trimtab.sandbox.world import USER, Extras, World

LOOPBACK = "127.0.0.1"  # There is no way to choose another address.
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_TOO_LARGE = "The request is too large."
_SAVE_EVERY = 0.5  # Seconds.
_THE_FIRST: TieBreak = itemgetter(0)


class Sandbox:
    """An HTTP server that serves a snapshot behind OpenStack's APIs.

    It serves from `start` to `stop`, or within a `with`. Hold `lock` to touch `world`.
    """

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
        extras = extras or Extras(is_copy=bool(snapshot.cloud and snapshot.cloud.name != "demo"))
        self.world = World(snapshot, extras, clock or SystemClock(), break_tie)
        self.lock, self._state, self._is_saved = threading.Lock(), state, False
        try:
            self._listener = socket.create_server((LOOPBACK, port))
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise InputError(f"cannot listen on port {port}: {cause}") from None
        self.url = f"http://{LOOPBACK}:{self._listener.getsockname()[1]}"
        self._server: HttpServer | None = None
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._complaint = ""
        try:
            self._save()
        except InputError:
            self._listener.close()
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
        allow_more_open_files()
        app = Request.application(self._handle)
        self._server = HttpServer(app, self._listener, _refusal, "trimtab-sandbox")
        for work in (self._keep_serving, self._keep_saving):
            self._threads.append(threading.Thread(target=work, name="sandbox", daemon=True))
            self._threads[-1].start()
        return self

    def stop(self) -> None:
        """Raises InputError if the last changes cannot be saved."""
        self._stopping.set()
        if self._server:
            self._server.wake()
        while self._threads:
            self._threads.pop().join()
        if self._server:
            self._server.close()
        self._server = None
        self._listener.close()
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
            if (
                method != "GET"
                and reply.status < 300
                and target.startswith(("/compute", "/baremetal"))
            ):
                self._is_saved = False
        if method != "GET":  # So that the file is current when the client's command ends.
            self._save_or_warn()
        return reply._replace(headers={**reply.headers, "Date": format_datetime(now, True)})

    def _handle(self, request: Request) -> Response:
        if request.method not in _METHODS:
            reply = fault(405, f"Unsupported method ({request.method!r})")
        elif (request.content_length or 0) > REQUEST_BODY_BYTES:
            reply = fault(413, _TOO_LARGE)
        else:
            headers = {name.lower(): value for name, value in request.headers}
            target = request.environ["REQUEST_URI"]  # Not decoded: a name can hold a slash.
            reply = self.respond(request.method, target, headers, request.get_data())
        data = b"" if reply.body is None else msgspec.json.encode(reply.body)
        return Response(data, reply.status, reply.headers, content_type="application/json")

    def _keep_serving(self) -> None:
        while self._server and not self._stopping.is_set():
            self._server.poll(1)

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


def _refusal(status: int, cause: str) -> tuple[int, object]:
    """For a request that the HTTP server could not read."""
    if status == 413:
        cause = _TOO_LARGE
    elif "Content-Length" in cause or "Transfer-Encoding" in cause:
        status, cause = 411, "The request must state its length."
    return status, fault(status, cause).body
