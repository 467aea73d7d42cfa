"""Who is calling, by Keystone, and what they may do, by oslo.policy."""

import ipaddress
import re
from collections.abc import Iterable
from typing import Any, NamedTuple, cast
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from keystoneauth1.exceptions import ClientException
from keystonemiddleware import auth_token
from keystonemiddleware.exceptions import KeystoneMiddlewareException
from oslo_config import cfg
from oslo_policy import policy

from trimtab.config.settings import Settings
from trimtab.errors import InputError
from trimtab.formats.files import read_bytes
from trimtab.service.api.errors import ApiError
from trimtab.service.api.routes import ApiRoute
from trimtab.service.oslo_conf import empty_conf
from trimtab.service.store.history import ANONYMOUS, LOCAL_USER, Actor
from trimtab.text import did_you_mean

_WEBHOOK = "webhook:trigger"
_BASE_RULES = {
    "admin_api": "role:admin or role:administrator",
    # Every project member is a reader too, so the role alone would let in the whole cloud.
    "reader_api": "rule:admin_api or (role:reader and (system_scope:all or in_admin_project:True))",
    _WEBHOOK: "rule:admin_api or role:service",
}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Caller(NamedTuple):
    """The identity and roles of a request's checked token."""

    user_id: str
    roles: tuple[str, ...]
    project_id: str | None
    project: tuple[str | None, str | None]  # Its name, and its domain's id.
    system_scope: str | None


class LoopbackOnly:
    """Access control that admits only requests from this machine.

    With `noauth`. It checks each request, since any WSGI server may be in front.
    """

    def wrap(self, app: WSGIApplication) -> WSGIApplication:
        return app

    def check(self, route: ApiRoute | None, environ: WSGIEnvironment) -> Actor:
        # A page in a local browser gives itself away by its Origin, or by the name it asked for.
        try:
            asked_for = urlsplit(f"//{environ.get('HTTP_HOST', 'localhost')}").hostname or ""
        except ValueError:
            asked_for = ""
        local = is_loopback(environ.get("REMOTE_ADDR", "")) and is_loopback(asked_for)
        if not local or {"HTTP_ORIGIN", "HTTP_X_FORWARDED_FOR", "HTTP_FORWARDED"} & environ.keys():
            raise ApiError(403, "Without Keystone, only programs on this machine are served.")
        return LOCAL_USER


class Keystone:
    """The API's authentication by Keystone, and its authorization by oslo.policy."""

    def __init__(self, settings: Settings, routes: Iterable[ApiRoute]) -> None:
        self._settings, routes = settings, list(routes)
        self._open_rules = {None} if settings.api.enable_webhooks_auth else {None, _WEBHOOK}
        patterns = (
            re.sub(r"{\w+}", "(?s:.+)" if route.takes_any_name else "[^/]+", route.path.rstrip("/"))
            for route in routes
            if route.rule in self._open_rules
        )
        self._open_paths = re.compile(f"({'|'.join(patterns).replace('/v1', '(/v1)?')})/?")
        self._enforcer = _enforcer(settings, routes)

    def wrap(self, app: WSGIApplication) -> WSGIApplication:
        guarded = _middleware(app, self._settings)

        def choose(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
            is_open = self._open_paths.fullmatch(environ.get("PATH_INFO", ""))
            return (app if is_open else guarded)(environ, start_response)

        return choose

    def check(self, route: ApiRoute, environ: WSGIEnvironment) -> Actor:
        if route.rule in self._open_rules:
            return ANONYMOUS
        # From the checked token, and never from headers, which a caller could have written.
        token = getattr(environ.get("keystone.token_auth"), "user", None)
        if token is None or environ.get("HTTP_X_IDENTITY_STATUS") != "Confirmed":
            raise ApiError(401, "The request needs a valid token in X-Auth-Token.")
        project = environ.get("HTTP_X_PROJECT_NAME"), token.project_domain_id
        system = environ.get("HTTP_OPENSTACK_SYSTEM_SCOPE")
        caller = Caller(token.user_id, tuple(token.role_names), token.project_id, project, system)
        if not self.allows(route.rule, caller):
            raise ApiError(403, f"Policy doesn't allow {route.rule} to be performed.")
        return Actor(token.username or token.user_id, token.user_id)

    def allows(self, rule: str | None, caller: Caller) -> bool:
        # Keystone's own is_admin_project is true of every project until it is configured.
        if wanted := self._settings.oslo_policy.admin_project_id:
            in_admin_project = caller.project_id == wanted
        else:
            in_admin_project = caller.project == ("admin", "default")
        credentials = {
            "user_id": caller.user_id,
            "project_id": caller.project_id,
            "roles": list(caller.roles),
            "system_scope": caller.system_scope,
            "in_admin_project": in_admin_project,
        }
        return bool(self._enforcer.enforce(rule, {}, credentials))


def _middleware(app: WSGIApplication, settings: Settings) -> WSGIApplication:
    options = {name: str(value) for name, value in settings.keystone_authtoken.items()}
    if not {"auth_type", "auth_url"} <= options.keys():
        raise InputError(
            "[keystone_authtoken] needs auth_type, auth_url and a service user. "
            "To serve this machine alone without Keystone, set [api] auth_strategy = noauth."
        )
    defaults = {"www_authenticate_uri": options["auth_url"], "service_type": "infra-optim"}
    defaults |= {"service_token_roles_required": "true", "http_connect_timeout": "30"}
    try:
        own = {"oslo_config_config": empty_conf()}
        return cast(WSGIApplication, auth_token.AuthProtocol(app, defaults | options | own))
    except (ClientException, KeystoneMiddlewareException, cfg.Error, ValueError) as error:
        raise InputError(f"[keystone_authtoken]: {error}") from None


def _enforcer(settings: Settings, routes: Iterable[ApiRoute]) -> Any:
    rules = {
        route.rule: "rule:reader_api" if route.method == "GET" else "rule:admin_api"
        for route in routes
        if route.rule
    } | _BASE_RULES
    if path := settings.oslo_policy.policy_file:
        try:
            stated = policy.parse_file_contents(read_bytes(path))
        except ValueError as error:
            raise InputError(f"{path}: not YAML or JSON: {error}") from None
        if not isinstance(stated, dict) or not all(isinstance(v, str) for v in stated.values()):
            raise InputError(f'{path}: expected lines such as "audit:create": "role:admin"')
        for name in stated.keys() - rules.keys():  # A misspelt rule would leave a door open.
            if ":" in str(name):
                raise InputError(f"{path}: there is no rule {name!r}.{did_you_mean(name, rules)}")
        rules |= stated
    enforcer = policy.Enforcer(empty_conf(), use_conf=False)
    enforcer.set_rules(policy.Rules.from_dict(rules), use_conf=False)
    if not enforcer.check_rules():
        raise InputError(f"{path}: a rule refers to itself, or to one that is not defined")
    return enforcer
