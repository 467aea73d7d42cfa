"""What every request must pass, and logging in and out."""

import logging
import re
from urllib.parse import urlsplit

from flask import Blueprint, Response, request, url_for

from trimtab.service.api.access import LoopbackOnly
from trimtab.service.api.errors import ApiError
from trimtab.service.api.monitoring import USER_KEY
from trimtab.service.dashboard.access.identity import Account
from trimtab.service.dashboard.access.logins import Cookie, begin_login, end_login, token_of
from trimtab.service.dashboard.page_request import AccessControl, go_to, page, page_request

LOG = logging.getLogger(__name__)
ROOT = "/dashboard"
pages = Blueprint("authentication", __name__)
_OPEN = ("static", "authentication.login_form", "authentication.log_in", "authentication.log_out")
_FIRST_PAGES = {
    "data_model:get_all": "cloud.overview",
    "audit:get_all": "audits.audit_list",
    "action_plan:get_all": "plans.plan_list",
}
_OWN_PAGE = re.compile(r"(/[a-z0-9][a-z0-9-]{0,40}){1,4}")


def sent_cookie(public_endpoint: str | None) -> Cookie:
    return Cookie(request.cookies.get(_cookie_name(public_endpoint), ""))


def admit() -> Response | None:
    """Raises ApiError, or sends a stranger to the login page."""
    if page_request.settings.api.auth_strategy == "noauth":
        # The name that was asked for gives DNS rebinding away. Origin has a check of its own.
        LoopbackOnly().check(None, {k: v for k, v in request.environ.items() if k != "HTTP_ORIGIN"})
    if request.method not in ("GET", "HEAD"):
        _refuse_forgery()
    if request.endpoint in _OPEN:
        return None
    if page_request.access_control and not _recognised(page_request.access_control):
        wanted = request.path.removeprefix(ROOT)
        back = wanted if request.method == "GET" and _OWN_PAGE.fullmatch(wanted) else None
        return go_to(url_for("authentication.login_form", next=back))
    page_request.is_admitted = True
    return None


def give_cookie(response: Response) -> Response:
    """Never with a refused POST: another site could log someone out by sending one."""
    if page_request.cookie.is_new and request.endpoint != "static" and response.status_code < 400:
        name = _cookie_name(page_request.settings.api.public_endpoint)
        secure = name.startswith("__Host-")
        path = "/" if secure else request.script_root + ROOT
        secret = page_request.cookie.secret
        response.set_cookie(name, secret, path=path, secure=secure, httponly=True, samesite="Lax")
    return response


@pages.get("/login")
def login_form() -> Response:
    return _form(Account()) if page_request.access_control else go_to(url_for("cloud.overview"))


@pages.post("/login")
def log_in() -> Response:
    if not (access_control := page_request.access_control):
        return go_to(url_for("cloud.overview"))
    account = Account(*(request.form.get(name, "").strip()[:255] for name in Account._fields))
    found = access_control.identity.log_in(account, request.form.get("password", ""))
    if isinstance(found, str):
        LOG.info("Keystone refused a login")  # No name: people type passwords into that field.
        return _form(account, 401, found)
    secret, token = found
    request.environ[USER_KEY] = token.user.id
    allowed = [
        e for rule, e in _FIRST_PAGES.items() if access_control.policy.allows(rule, token.caller)
    ]
    if not allowed:
        access_control.identity.revoke(secret)
        return _form(account, 403, "Your roles in this scope do not give access to trimtab.")
    _forget(access_control)
    page_request.cookie = begin_login(page_request.store, secret, token.expires_at)
    if _OWN_PAGE.fullmatch(wanted := request.form.get("next", "")):
        return go_to(request.script_root + ROOT + wanted)
    return go_to(url_for(allowed[0]))


@pages.post("/logout")
def log_out() -> Response:
    if page_request.access_control:
        _forget(page_request.access_control)
    page_request.cookie = Cookie()
    return go_to(url_for("authentication.login_form"))


def _form(account: Account, status: int = 200, refusal: str | None = None) -> Response:
    wanted = request.values.get("next", "")
    back = wanted if _OWN_PAGE.fullmatch(wanted) else ""
    return page("login.html", status, account=account, refusal=refusal, next=back)


def _recognised(access_control: AccessControl) -> bool:
    if not (secret := token_of(page_request.store, page_request.cookie)):
        return False
    page_request.token = access_control.identity.check(secret)
    if page_request.token is None:
        end_login(page_request.store, page_request.cookie)
        return False
    request.environ[USER_KEY] = page_request.token.user.id
    return True


def _forget(access_control: AccessControl) -> None:
    if secret := token_of(page_request.store, page_request.cookie):
        end_login(page_request.store, page_request.cookie)
        access_control.identity.revoke(secret)


def _refuse_forgery() -> None:
    """Another port of the same host can plant a cookie, so the browser's word counts as well."""
    origin, public = request.headers.get("Origin"), page_request.settings.api.public_endpoint
    own = {request.host.lower(), urlsplit(public).netloc.lower() if public else None}
    if site := request.headers.get("Sec-Fetch-Site"):
        is_foreign = site != "same-origin"
    else:
        is_foreign = origin is not None and origin.partition("://")[2] not in own
    if is_foreign:
        raise ApiError(403, "The form was sent from another site, so nothing was done.")
    if not page_request.cookie.signed(request.form.get("csrf", "")):
        raise ApiError(
            403,
            "The form is out of date, or the browser keeps no cookies. Nothing was done. "
            "Load the page again.",
        )


def _cookie_name(public_endpoint: str | None) -> str:
    """A browser takes a `__Host-` cookie only from this very host, over HTTPS."""
    is_secure = request.is_secure or (public_endpoint or "").startswith("https:")
    return "__Host-trimtab" if is_secure else "trimtab"
