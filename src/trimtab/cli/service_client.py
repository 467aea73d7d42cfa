"""Reach the service from a command: through its API, or through its database."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from keystoneauth1 import exceptions as keystone
from keystoneauth1.adapter import Adapter
from keystoneauth1.identity.base import BaseIdentityPlugin

from trimtab.applier.journal_file import local_login
from trimtab.cli.serve import server_extra
from trimtab.cloud.client.connection import connect
from trimtab.cloud.client.credentials import load_settings
from trimtab.cloud.client.sender import failure, shown_url
from trimtab.config.settings import Settings
from trimtab.errors import CloudError, InputError
from trimtab.model.snapshot import CloudIdentity

_SERVICE_TYPE = "infra-optim"
_TIMEOUT = 60  # Seconds.
_PAGE = 1000


class Client(Protocol):
    """A client of the service."""

    def request(
        self, method: str, path: str, query: Mapping[str, str], body: object = None
    ) -> dict[str, Any]:
        """The JSON of the reply. Raises TrimtabError."""

    def cloud(self) -> CloudIdentity | None:
        """The cloud that the service works on, if this client can tell."""


class NoSuchRoute(CloudError):
    """The catalogue leads to Watcher, or to an earlier release of trimtab."""


class Found(NamedTuple):
    """The service that a command's flags lead to, and its cloud if that is known."""

    client: Client | None = None
    cloud: CloudIdentity | None = None


def find_service(settings: Settings, cloud: str | None, region: str | None, env: bool) -> Found:
    """By --os-cloud, else by the configuration's database, else with `env` the OS_* variables."""
    if not cloud and settings.database.connection:
        with server_extra():
            from trimtab.service.api.direct import DirectClient
        return Found(DirectClient(settings, local_login()))
    if not (cloud or (env and {"OS_CLOUD", "OS_AUTH_URL", "OS_AUTH_TYPE"} & os.environ.keys())):
        return Found()
    login = load_settings(cloud, region)
    session = login.get_session()
    if isinstance(session.auth, BaseIdentityPlugin):
        connection = connect(cloud, region=region)
        adapter = connection.adapter(_SERVICE_TYPE)
        return Found(_ApiClient(adapter) if adapter else None, connection.identity)
    url = login.get_endpoint(_SERVICE_TYPE) or session.get_endpoint()  # As for the demo.
    return Found(_ApiClient(Adapter(session, endpoint_override=url)) if url else None)


def listing(
    client: Client, path: str, key: str, query: Mapping[str, str], most: int | None
) -> Iterator[dict[str, Any]]:
    """The records of as many pages as it takes."""
    marker: dict[str, str] = {}
    while most is None or most > 0:
        size = _PAGE if most is None else min(most, _PAGE)
        page = client.request("GET", path, {**query, **marker, "limit": str(size)})
        yield from page[key]
        if "next" not in page:
            return
        marker, most = {"marker": page[key][-1]["uuid"]}, None if most is None else most - size


class _ApiClient:
    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self._url = str(adapter.endpoint_override).rstrip("/").removesuffix("/v1")

    def cloud(self) -> None:
        """The API does not name it."""

    def request(
        self, method: str, path: str, query: Mapping[str, str], body: object = None
    ) -> dict[str, Any]:
        call = f"The trimtab service: {method} {shown_url(self._url)}{path}"
        try:
            reply = self._adapter.request(
                self._url + path, method, params=query, json=body, timeout=_TIMEOUT, raise_exc=False
            )
        except (keystone.ClientException, OSError) as error:
            raise failure(call, error) from None
        if reply.status_code == 404 and "marker" not in query:
            raise NoSuchRoute(f"{call}: not found. Is this Watcher, or an older trimtab?")
        try:
            content = dict(reply.json())
            if reply.ok:
                return content
            cause = json.loads(content["error_message"])["faultstring"]
        except (ValueError, TypeError, KeyError):
            cause = f"the reply is not trimtab's ({reply.reason})"
        kind = InputError if reply.status_code == 400 else CloudError
        raise kind(f"{call}: {reply.status_code}: {cause}")
