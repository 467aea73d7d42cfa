"""Requests to a store of metrics, with retries, and errors that name the call."""

import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar
from urllib.parse import urlencode

import msgspec
import requests
from keystoneauth1.http_basic import HTTPBasicAuth
from keystoneauth1.session import Session

from trimtab.cloud.client.sender import (
    RETRY_WAITS,
    CallError,
    ConnectionHelp,
    one_line,
    retrying,
    send,
    shown_url,
    status_error,
)
from trimtab.config.settings import PrometheusOptions
from trimtab.errors import InputError, MetricsError

Reply = TypeVar("Reply")


class MetricsStoreError(MetricsError):
    """A failed request to a store of metrics, with its HTTP status if there was one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class MetricsStore:
    """An HTTP client for a store of metrics."""

    name: str
    session: Session
    url: str
    timeout: float
    ca_option: str = "cacert in clouds.yaml"
    retry_waits: Sequence[float] = RETRY_WAITS
    parameters: Mapping[str, str] = field(default_factory=dict)  # Of every request.
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def ask(
        self, path: str, query: Mapping[str, object], kind: type[Reply], body: object = None
    ) -> Reply:
        """GET, or POST if there is a body. Neither changes anything, so both are tried again."""
        method = "GET" if body is None else "POST"
        call = f"{self.name}: {method} {shown_url(self.url + path)}"
        target = f"{self.url}{path}?{urlencode({**query, **self.parameters})}"
        try:
            reply = retrying(lambda: self._send(call, method, target, body), self.retry_waits)
        except CallError as error:
            raise MetricsStoreError(str(error), error.status) from None
        with self.decoding(call):
            return msgspec.json.decode(reply.content, type=kind, strict=False)

    @contextmanager
    def decoding(self, call: str = "") -> Iterator[None]:
        try:
            yield
        except (msgspec.DecodeError, ValueError) as error:
            call = call or f"{self.name}: {shown_url(self.url)}"
            raise MetricsStoreError(
                f"{call}: the reply is not {self.name}'s: {one_line(str(error))}"
            ) from None

    def _send(self, call: str, method: str, target: str, body: object) -> requests.Response:
        # A query that timed out is not asked again, which would only add to the store's load.
        reply = send(
            self.session,
            call,
            method,
            target,
            ConnectionHelp(self.ca_option, "[metrics] timeout", retry_timeouts=False),
            json=body,
            headers={"Accept": "application/json", **self.headers},
            authenticated=self.session.auth is not None,
            timeout=self.timeout,
            redirect=False,  # It would take the credentials along.
        )
        if reply.status_code != 200:
            error = status_error(call, reply, one_line(self._without_secrets(_cause(reply))))
            error.transient &= "query timed out" not in str(error)
            # Gnocchi's threads share a validator, which now and then refuses a sound request.
            error.transient |= reply.status_code == 400 and "Invalid input" in str(error)
            raise error
        return reply

    def _without_secrets(self, text: str) -> str:
        """A proxy may repeat a header that it refuses."""
        for value in self.headers.values():
            text = text.replace(value.removeprefix("Bearer "), "***")
        return text


def prometheus_store(options: PrometheusOptions, timeout: float) -> MetricsStore:
    """With a session of its own: the cloud's token is not for this server."""
    if not options.url:
        raise InputError("[metrics] source is prometheus, so set [prometheus] url")
    for name in ("ca_file", "cert_file", "key_file"):
        if (path := getattr(options, name)) and not path.exists():
            raise InputError(f"[prometheus] {name}: there is no {path}")
    url = options.url.rstrip("/").removesuffix("/api/v1")
    auth = HTTPBasicAuth(url, options.username, options.password) if options.username else None
    verify = str(options.ca_file) if options.ca_file else True
    session = Session(auth, verify=verify, cert=_client_certificate(options))
    return MetricsStore(
        "Prometheus",
        session,
        url,
        timeout,
        ca_option="[prometheus] ca_file. If the server wants a client certificate, set cert_file",
        # Thanos would leave out the guests of a store that is down. Other servers ignore it.
        parameters={"partial_response": "false"},
        headers=options.http_headers(),
    )


def _client_certificate(options: PrometheusOptions) -> tuple[str, str] | None:
    if not options.cert_file:
        return None
    files = str(options.cert_file), str(options.key_file or options.cert_file)
    try:  # With no password given, OpenSSL would ask for one at the terminal.
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(*files, password="")
    except OSError as error:
        raise InputError(
            f"[prometheus] cert_file: {files[0]} cannot be used ({error.strerror}). "
            "It must be a PEM certificate, and its key must have no passphrase"
        ) from None
    return files


def _cause(reply: requests.Response) -> str:
    """Prometheus states an `error`, Gnocchi a `description`, and Aetos a `faultstring`."""
    if reply.is_redirect:
        return f"it redirects to {shown_url(reply.headers['Location'].partition('?')[0])}"
    if reply.status_code == 401 and "no org id" in reply.text:
        return "it needs a tenant; set [prometheus] headers = X-Scope-OrgID: NAME"
    if reply.status_code in (401, 403):
        return f"{reply.reason} (check the credentials, and that they may read every project)"
    try:
        body = reply.json()
        cause = body.get("error") or body.get("faultstring") or body["description"]
        if isinstance(cause, dict):
            return ": ".join(
                str(cause[key]) for key in ("cause", "reason", "message") if key in cause
            )
        return str(cause)
    except (ValueError, LookupError, AttributeError):
        return reply.reason or "no reason given"
