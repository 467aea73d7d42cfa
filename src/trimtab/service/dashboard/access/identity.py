"""Get, check and revoke a person's token at Keystone. Nothing here logs a request."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
import requests
from msgspec import Struct

from trimtab.model.snapshot import in_utc
from trimtab.service.api.access import Caller
from trimtab.service.api.errors import ApiError

LOG = logging.getLogger(__name__)
_TIMEOUT = 15  # Seconds.


class _Named(Struct):
    id: str
    name: str


class _Project(_Named):
    domain: _Named


class Token(Struct):
    """A checked Keystone token, with its user and scope."""

    user: _Named
    expires_at: datetime
    roles: list[_Named] = []
    project: _Project | None = None
    system: dict[str, bool] = {}

    def __post_init__(self) -> None:
        self.expires_at = in_utc(self.expires_at)

    @property
    def caller(self) -> Caller:
        project = self.project
        return Caller(
            self.user.id,
            tuple(role.name for role in self.roles),
            project.id if project else None,
            (project.name, project.domain.id) if project else (None, None),
            "all" if self.system.get("all") else None,
        )


class _Reply(Struct):
    token: Token


class Account(NamedTuple):
    """The fields of the login form, but for the password or secret."""

    user: str = ""
    domain: str = "Default"
    scope: str = "project"  # Or "system".
    project: str = "admin"
    project_domain: str = ""  # The user's, if empty.
    method: str = "password"  # Or "credential".
    credential: str = ""  # The id of an application credential.


class Identity:
    """The dashboard's client for Keystone's tokens."""

    def __init__(self, options: Mapping[str, object]) -> None:
        """`options` are those of [keystone_authtoken]."""
        stated = {name: str(value) for name, value in options.items()}
        self._url = stated["auth_url"].rstrip("/").removesuffix("/v3") + "/v3/auth/tokens?nocatalog"
        insecure = stated.get("insecure", "").lower() in ("true", "yes", "on", "1")
        self._verify = False if insecure else stated.get("cafile") or True
        cert, key = stated.get("certfile"), stated.get("keyfile")
        self._cert = (cert, key) if cert and key else cert

    def log_in(self, account: Account, password: str) -> tuple[str, Token] | str:
        """The token, or a sentence on why Keystone gave none."""
        user = {"name": account.user, "domain": {"name": account.domain}, "password": password}
        home = {"name": account.project_domain or account.domain}
        scope: dict[str, Any] = {"project": {"name": account.project, "domain": home}}
        auth = {
            "identity": {"methods": ["password"], "password": {"user": user}},
            "scope": {"system": {"all": True}} if account.scope == "system" else scope,
        }
        return self._issued(auth, "Keystone refused this user, password, domain or scope.")

    def log_in_by_credential(self, ident: str, secret: str) -> tuple[str, Token] | str:
        """The same, by an application credential, which has its own project and roles."""
        method = "application_credential"
        auth = {"identity": {"methods": [method], method: {"id": ident, "secret": secret}}}
        return self._issued(
            auth, "Keystone refused this application credential. It may have expired."
        )

    def _issued(self, auth: dict[str, Any], refusal: str) -> tuple[str, Token] | str:
        reply = self._ask("POST", json={"auth": auth})
        if reply.status_code in (400, 401, 403, 404):  # 404 is for an unknown credential.
            return _hindrance(reply) or refusal
        token = _token(reply)
        return reply.headers["X-Subject-Token"], token

    def check(self, token: str) -> Token | None:
        """None once it has expired or been revoked. Nothing is cached, so that shows at once."""
        reply = self._ask("GET", headers=_about(token))
        return None if reply.status_code in (401, 404) else _token(reply)

    def revoke(self, token: str) -> None:
        """If Keystone is away, the token lives on, but nobody holds it."""
        with suppress(ApiError):
            self._ask("DELETE", headers=_about(token))

    def _ask(self, method: str, **parts: Any) -> requests.Response:
        try:
            return requests.request(
                method,
                self._url,
                timeout=_TIMEOUT,
                verify=self._verify,
                cert=self._cert,
                allow_redirects=False,  # The password would follow.
                **parts,
            )
        except OSError as error:
            raise _away(type(error).__name__) from None


def _about(token: str) -> dict[str, str]:
    return {"X-Auth-Token": token, "X-Subject-Token": token}


def _hindrance(reply: requests.Response) -> str | None:
    """Keystone tells these two causes only to someone who knows the password."""
    if "Openstack-Auth-Receipt" in reply.headers:
        return "Keystone wants a second factor from this user, and the dashboard cannot send one."
    if "password is expired" in reply.text:
        return "This password has expired. Change it at Keystone first."
    return None


def _token(reply: requests.Response) -> Token:
    if reply.status_code not in (200, 201):
        raise _away(f"status {reply.status_code}")
    try:
        return msgspec.json.decode(reply.content, type=_Reply).token
    except msgspec.DecodeError:
        raise _away("a reply that is no token") from None


def _away(cause: str) -> ApiError:
    LOG.error("Keystone cannot be used: %s", cause)
    return ApiError(503, "Keystone cannot be used now. Try again.")
