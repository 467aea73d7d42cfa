"""Calls to one OpenStack service: microversions, retries, pages, and errors that name the call."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from typing import Any
from urllib.parse import parse_qs, quote, urlencode, urlsplit

import msgspec
import requests
from keystoneauth1.session import Session

from trimtab.cloud.client.page_size import PageSize
from trimtab.cloud.client.sender import (
    RETRY_WAITS,
    AbsentError,
    CallError,
    one_line,
    refusal,
    retrying,
    send,
    shown_url,
    stated_cause,
)
from trimtab.cloud.client.watchdog import Silence, Watchdog
from trimtab.errors import CloudError
from trimtab.formats.json_repair import json_object

Version = tuple[int, int]
Json = dict[str, Any]
Query = Mapping[str, object]

LISTING_TRIES = 3


@dataclass(frozen=True)
class Paging:
    """The way to find the next page of a listing.

    Where Nova drops items from a full page, it leaves out the link to the next one too.
    """

    id_key: str = "id"
    may_be_full_from: float = math.inf  # A page with this many items may not be the last.

    def next_marker(self, body: Json, key: str, is_reduced: bool = False) -> str | None:
        """Only the marker is taken from a `next` link: behind a proxy its address may be wrong."""
        links = {link["rel"]: link["href"] for link in body.get(f"{key}_links", ())}
        if link := links.get("next") or body.get("next"):
            return str(parse_qs(urlsplit(link).query).get("marker", [""])[0])
        least = self.may_be_full_from
        if is_reduced and least < math.inf:  # A small page is full with fewer items.
            least = 1
        return str(body[key][-1][self.id_key]) if len(body[key]) >= least else None


LINKED = Paging()


@dataclass(frozen=True)
class Api:
    """A client for one OpenStack service.

    Safe to share between threads. Every failure is a CloudError.
    """

    name: str  # For messages: "Nova".
    service_type: str
    session: Session
    url: str
    version: Version | None = None  # The microversion that calls use unless they name another.
    retry_waits: Sequence[float] = RETRY_WAITS
    watchdog: Watchdog = dataclass_field(default_factory=Watchdog)
    version_header: str | None = None  # Of a service that has its own.
    wrong_scope: str | None = None  # What the token is scoped to, if not to a project.

    def get(self, path: str, query: Query | None = None, *, version: Version | None = None) -> Json:
        """GET a JSON object. It is retried after a lost connection, a timeout, 429 or 5xx."""
        reply = retrying(
            lambda: self.send("GET", path, query=query, version=version), self.retry_waits
        )
        return self._body(path, reply)

    def page(
        self, path: str, key: str, query: Query, size: PageSize, *, version: Version | None = None
    ) -> Json:
        """Like `get`, for one page of a listing. After a 504 it asks for half as many items."""

        def shrinking() -> requests.Response:
            while True:
                try:
                    asked = {**query, **size.parameters()}
                    return self.send("GET", path, query=asked, version=version)
                except CallError as error:
                    if error.status != 504 or not size.halve():
                        raise

        body = self._body(path, retrying(shrinking, self.retry_waits))
        self._part(path, body, key)
        return body

    def find(self, path: str) -> Json | None:
        """Like `get`, but None if there is no such thing."""
        try:
            return self.get(path)
        except AbsentError:
            return None

    def find_one(self, collection: str, ident: str) -> Json | None:
        return self.find(f"{collection}/{quote(ident, safe='')}")

    def field(
        self, path: str, key: str, query: Query | None = None, *, version: Version | None = None
    ) -> Any:
        """One part of a reply. Its absence is a failure, never an empty list."""
        return self._part(path, self.get(path, query, version=version), key)

    def pages(
        self,
        path: str,
        key: str,
        query: Query | None = None,
        *,
        version: Version | None = None,
        paging: Paging = LINKED,
    ) -> Iterator[list[Json]]:
        """Yield each page. If the item that marks a page is deleted meanwhile, they start over."""
        marker, markers, tries, size = None, set[str](), 1, PageSize(query or {})
        while True:
            try:
                asked = {**(query or {}), **({"marker": marker} if marker else {})}
                body = self.page(path, key, asked, size, version=version)
            except CallError as error:
                if not marker or error.status not in (400, 404) or tries == LISTING_TRIES:
                    raise
                marker, markers, tries = None, set(), tries + 1
                continue
            yield body[key]
            with self.expecting(path):
                marker = paging.next_marker(body, key, size.is_reduced)
            if marker is None:
                return
            if not marker or marker in markers:
                raise self.unusable(path, "the pages do not lead on")
            markers.add(marker)
            size.note_good_page()

    def listing(
        self,
        path: str,
        key: str,
        query: Query | None = None,
        *,
        version: Version | None = None,
        paging: Paging = LINKED,
    ) -> list[Json]:
        """The items of all pages, each once."""
        pages = self.pages(path, key, query, version=version, paging=paging)
        with self.expecting(path):
            return list({item[paging.id_key]: item for page in pages for item in page}.values())

    def send(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        query: Query | None = None,
        version: Version | None = None,
    ) -> requests.Response:
        """One try. Only a 401, which the service has not acted on, is sent again: with a new token.

        Raises CallError unless the status is 2xx.
        """
        target = self.url + path + (f"?{urlencode(query, doseq=True)}" if query else "")
        call = f"{self.name}: {method} {shown_url(target)}"
        headers = {"Accept": "application/json"}
        if version := version or self.version:
            headers["OpenStack-API-Version"] = f"{self.service_type} {dotted(version)}"
            if self.version_header:
                headers[self.version_header] = dotted(version)

        def request() -> requests.Response:
            redirect = 5 if method == "GET" else False
            return send(
                self.session, call, method, target, json=body, headers=headers, redirect=redirect
            )

        try:
            reply = self.watchdog.call(self.name, request)
        except Silence as error:
            raise CallError(f"{call} was given up: {error}") from None
        if not 200 <= reply.status_code < 300:
            # A proxy that has lost its backend may answer 404 too, but with no request id.
            is_own = "X-OpenStack-Request-Id" in reply.headers or stated_cause(reply)
            kind = AbsentError if is_own and reply.status_code == 404 else CallError
            raise refusal(call, reply, kind, self.wrong_scope)
        return reply

    def unusable(self, path: str, cause: str) -> CloudError:
        """The error for a reply that came, but cannot be trusted."""
        return CloudError(f"{self.name}: GET {shown_url(self.url + path)}: {cause}")

    @contextmanager
    def expecting(self, path: str) -> Iterator[None]:
        """Around the code that picks a reply apart, so that an odd one names its call."""
        try:
            yield
        except KeyError as error:
            cause = f"the reply lacks {error}; does the cloud's policy hide it from this user?"
            raise self.unusable(path, cause) from None
        except (TypeError, ValueError, AttributeError) as error:
            raise self.unusable(path, f"unexpected reply: {one_line(str(error))}") from None

    def _body(self, path: str, reply: requests.Response) -> Json:
        try:
            return json_object(reply.content)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise self.unusable(path, "the reply is not a JSON object") from None

    def _part(self, path: str, body: Json, key: str) -> Any:
        if not isinstance(body.get(key), list | dict):
            raise self.unusable(path, f"the reply has no {key!r}")
        return body[key]


def dotted(version: Version) -> str:
    return f"{version[0]}.{version[1]}"
