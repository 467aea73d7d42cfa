"""Clients that stall hold their own connections, and nothing else. The servers are real."""

import json
import socket
import sys
from contextlib import ExitStack, contextmanager
from http.client import HTTPResponse
from urllib.parse import urlsplit

import pytest
import requests

from tests.support.command import trimtab
from tests.support.lab import wait_for
from tests.support.sandbox import environment_for
from tests.support.served import announced, running

CLIENTS = 500
PATIENCE = 30  # Seconds after which a server counts as frozen.
HEAD = "{} HTTP/1.1\r\nHost: localhost\r\n"
STALLS = {
    "nothing sent": "",
    "half a header": HEAD.format("GET /") + "X-Half: ",
    "half a body": HEAD.format("POST /v1/audits") + "Content-Length: 100\r\n\r\n{",
    "half a chunk": HEAD.format("POST /v1/audits") + "Transfer-Encoding: chunked\r\n\r\nff\r\n{",
    "idle keep-alive": HEAD.format("GET /") + "\r\n",
    "never closes": HEAD.format("GET /") + "Connection: close\r\n\r\n",
    "a TLS handshake": "\x16\x03\x01\x02\x00\x01",
}
# The soft limit on open files is far below what the clients need.
MAIN = """
import resource
from trimtab import limits
from trimtab.cli.main import main
files = resource.RLIMIT_NOFILE
resource.setrlimit(files, (256, resource.getrlimit(files)[1]))
{}
main()
"""


@contextmanager
def started(folder, command="serve", setup=""):
    """The process and its address."""
    if command == "serve":
        (config := folder / "trimtab.conf").write_text(
            f"[database]\nconnection = sqlite:///{folder}/trimtab.db\n"
            "[api]\nhost = 127.0.0.1\nport = 0\nworkers = 1\nauth_strategy = noauth\n"
        )
        assert trimtab("db", "upgrade", "--config", config).status == 0
        arguments = ["serve", "--config", config]
    else:
        arguments = ["sandbox", "--port", "0"]
    program, log = [sys.executable, "-c", MAIN.format(setup), *arguments], folder / "log"
    with running(program, log, environment_for({})) as process:
        url = announced(process, log, r"(http://127\.0\.0\.1:\d+)\D")
        assert requests.get(url, timeout=4 * PATIENCE).ok
        yield process, url


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with started(tmp_path_factory.mktemp("service")) as (_, url):
        yield url


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with started(tmp_path_factory.mktemp("sandbox"), "sandbox") as (_, url):
        yield url


@pytest.fixture
def connect():
    """Opens a connection that sends this text, reads nothing, and lasts as long as the test."""
    with ExitStack() as stack:

        def connect(url, text):
            client = stack.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.settimeout(PATIENCE)
            client.connect(("127.0.0.1", urlsplit(url).port))
            client.sendall(text.encode())
            return client

        yield connect


def reply_to(client):
    (reply := HTTPResponse(client)).begin()
    return reply


@pytest.mark.parametrize("stall", STALLS)
@pytest.mark.parametrize(("server", "path"), [("service", "/healthcheck"), ("sandbox", "/")])
def test_it_answers_beside_500_stalled_clients(request, connect, server, path, stall):
    url = request.getfixturevalue(server)
    for _ in range(CLIENTS):
        connect(url, STALLS[stall])
    assert requests.get(url + path, timeout=PATIENCE).status_code == 200


def test_it_answers_beside_clients_that_never_read(service, connect):
    page = "/v1/openapi.json"
    enough = 6 * 2**20 // len(requests.get(service + page, timeout=PATIENCE).content)
    for _ in range(5):  # More than it has threads. Each asks for more than the kernel buffers.
        connect(service, (HEAD.format(f"GET {page}") + "\r\n") * enough)
    for _ in range(enough + 10):  # It takes the clients in turn, so theirs are full at the end.
        assert requests.get(service + "/healthcheck", timeout=PATIENCE).ok


@pytest.mark.parametrize("command", ["serve", "sandbox"])
def test_with_few_files_it_drops_the_silent_and_goes_on(tmp_path, connect, command):
    setup = "resource.setrlimit(files, (128, 128)); limits.IDLE_SECONDS = 1"
    with started(tmp_path, command, setup) as (_, url):
        first = connect(url, STALLS["half a header"])
        for _ in range(70):
            connect(url, STALLS["half a body"])
        assert requests.get(url, timeout=PATIENCE).ok
        assert first.recv(1) == b""
    assert "Traceback" not in (tmp_path / "log").read_text()


def test_a_stop_lets_an_open_request_end(tmp_path, connect):
    body = json.dumps({"paused": True})
    head = HEAD.format("PUT /v1/automation") + f"Content-Length: {len(body)}\r\n\r\n"
    with started(tmp_path) as (process, url):
        connect(url, STALLS["half a header"])
        uploading, idle = connect(url, head + body[:3]), connect(url, "")

        def is_stopping():
            idle.sendall(STALLS["idle keep-alive"].encode())
            (reply := reply_to(idle)).read()
            return reply.will_close

        assert not is_stopping()
        process.terminate()
        wait_for(is_stopping, "the worker to get the signal", PATIENCE)
        uploading.sendall(body[3:].encode())
        assert json.load(reply_to(uploading))["paused"] is True
        assert process.wait(4 * PATIENCE) == 0


@pytest.mark.parametrize(
    ("header", "status", "words"),
    [
        ("Content-Length: 9999999999", 413, "A body may have at most 1,048,576 bytes."),
        ("Content-Length: some", 400, "Content-Length is invalid"),
        ("X-Forwarded-For: 192.0.2.1", 403, "only programs on this machine"),
    ],
)
def test_refusals_are_in_watchers_form(service, connect, header, status, words):
    reply = reply_to(connect(service, HEAD.format("GET /v1/audits") + f"{header}\r\n\r\n"))
    assert reply.status == status
    assert words in json.loads(json.load(reply)["error_message"])["faultstring"]


def test_a_local_proxy_can_say_that_the_client_used_https(service):
    reply = requests.get(service, headers={"X-Forwarded-Proto": "https"}, timeout=PATIENCE)
    assert service.replace("http:", "https:") in reply.text
