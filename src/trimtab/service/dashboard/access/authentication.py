"""What every request must pass, and logging in and out."""

import logging
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from flask import Blueprint, Response, current_app, request, url_for
from werkzeug.exceptions import HTTPException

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
_LONGEST_ADDRESS = 2000


class StaleFormError(ApiError):
    """A form was made for another session than the browser's present one."""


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
        query = request.query_string.decode(errors="replace")
        wanted = f"{quote(request.path.removeprefix(ROOT))}?{query}"
        back = _own_page(wanted) if request.method == "GET" else referrer(below_root=True)
        return go_to(url_for("authentication.login_form", next=back if back != "/" else None))
    page_request.is_admitted = True
    return None


def referrer(*, below_root: bool = False) -> str | None:
    """The page of ours from which the request came, if the browser says so."""
    root = request.script_root + ROOT
    _, is_ours, rest = request.headers.get("Referer", "").partition(f"{root}/")
    found = _own_page(f"/{rest}") if is_ours else None
    return found and (found if below_root else root + found)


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
    if not page_request.access_control:
        return go_to(url_for("cloud.overview"))
    return _form(Account(method=request.args.get("method", "")))


@pages.post("/login")
def log_in() -> Response:
    if not (access_control := page_request.access_control):
        return go_to(url_for("cloud.overview"))
    account = Account(*(request.form.get(name, "").strip()[:255] for name in Account._fields))
    if account.method == "credential":
        secret = request.form.get("secret", "")
        found = access_control.identity.log_in_by_credential(account.credential, secret)
    else:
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
    if wanted := _own_page(request.form.get("next", "")):
        return go_to(request.script_root + ROOT + wanted)
    return go_to(url_for(allowed[0]))


@pages.post("/logout")
def log_out() -> Response:
    if page_request.access_control:
        _forget(page_request.access_control)
    page_request.cookie = Cookie()
    return go_to(url_for("authentication.login_form"))


def _form(account: Account, status: int = 200, refusal: str | None = None) -> Response:
    back = _own_page(request.values.get("next", ""))
    return page("login.html", status, account=account, refusal=refusal, next=back)


def _own_page(wanted: str) -> str | None:
    """The address, below ROOT and with its query, if it is that of one of our pages."""
    raw, _, query = wanted.partition("?")
    path = unquote(raw)
    if len(wanted) > _LONGEST_ADDRESS or not path.isprintable() or ".." in path.split("/"):
        return None
    try:
        endpoint, _ = current_app.url_map.bind("").match(ROOT + path, "GET")
    except HTTPException:
        return None
    if endpoint in _OPEN or not path.startswith("/") or path.startswith("//"):
        return None
    return quote(path) + (f"?{urlencode(parse_qsl(query))}" if query else "")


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
    # A tab from before the last login has an old value, and its user still means to log out.
    if request.endpoint == "authentication.log_out" and (site or origin):
        return
    if not page_request.cookie.signed(request.form.get("csrf", "")):
        raise StaleFormError(
            403,
            "Nothing was done. The page is from before your last login, or the browser keeps no "
            "cookies. Go back to the page, and try again.",
        )


def _cookie_name(public_endpoint: str | None) -> str:
    """A browser takes a `__Host-` cookie only from this very host, over HTTPS."""
    is_secure = request.is_secure or (public_endpoint or "").startswith("https:")
    return "__Host-trimtab" if is_secure else "trimtab"
