"""Serve the dashboard beside the API."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, Response, g, request, send_from_directory
from werkzeug.http import HTTP_STATUS_CODES

from trimtab.config.settings import Settings
from trimtab.report.html.environment import STATIC, environment
from trimtab.service.api import monitoring
from trimtab.service.api.access import Keystone
from trimtab.service.api.app import ROUTES, create_app, explained
from trimtab.service.api.bodies import LARGEST_BODY
from trimtab.service.api.middleware import with_proxy_headers
from trimtab.service.dashboard import links
from trimtab.service.dashboard.access import authentication
from trimtab.service.dashboard.access.authentication import ROOT
from trimtab.service.dashboard.access.identity import Identity
from trimtab.service.dashboard.acting import on_guests, on_hosts, undoing
from trimtab.service.dashboard.audits import form, lists
from trimtab.service.dashboard.audits.creation import opened_at
from trimtab.service.dashboard.cloud import capacity, finding, guests, hosts, overview
from trimtab.service.dashboard.page_request import TEMPLATES, AccessControl, PageRequest, page
from trimtab.service.dashboard.plans import deciding, review, why_not
from trimtab.service.dashboard.plans.wording import in_the_past
from trimtab.service.store.database import Store

_OWN_STATIC = Path(__file__).with_name("static")
_MODULES = (
    authentication,
    *(overview, finding, hosts, guests, capacity),
    *(lists, form),
    *(review, deciding, why_not),
    *(on_hosts, on_guests, undoing),
)
_TITLES = {400: "That did not work", 403: "Not allowed", 404: "Not found", 503: "Not available now"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def create_service(
    settings: Settings, store: Store, login: Mapping[str, object] | None = None
) -> WSGIApplication:
    """The API and the dashboard. Raises InputError.

    With `login`, in the words of [keystone_authtoken], the dashboard asks for one even if the API
    does not.
    """
    api = create_app(settings, store)
    if login is None and settings.api.auth_strategy != "noauth":
        login = settings.keystone_authtoken
    access_control = (
        None if login is None else AccessControl(Identity(login), Keystone(settings, ROUTES))
    )
    dashboard = monitoring.observed(_dashboard(settings, store, access_control))
    prefix = unquote(urlsplit(settings.api.public_endpoint or "").path.rstrip("/"), "latin-1")

    def choose(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if not f"{environ.get('PATH_INFO', '')}/".startswith(f"{ROOT}/"):
            return api(environ, start_response)
        if prefix:
            environ["SCRIPT_NAME"] = prefix
        return dashboard(environ, start_response)

    return with_proxy_headers(choose, settings)


def _dashboard(settings: Settings, store: Store, access_control: AccessControl | None) -> Flask:
    def begin() -> Response | None:
        g.page_request = PageRequest(
            store,
            settings,
            access_control,
            authentication.sent_cookie(settings.api.public_endpoint),
        )
        if request.url_rule:
            request.environ[monitoring.ROUTE_KEY] = f"{request.method} {request.url_rule.rule}"
        return authentication.admit()

    templates = environment(TEMPLATES)
    templates.globals.update(link=links.link, address=links.address, opened_at=opened_at)
    templates.filters.update(linked=links.linked, in_the_past=in_the_past)
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = LARGEST_BODY
    app.url_map.strict_slashes = app.url_map.merge_slashes = False
    app.add_url_rule(f"{ROOT}/static/<filename>", "static", _static)
    for module in _MODULES:
        app.register_blueprint(module.pages, url_prefix=ROOT)
    app.before_request(begin)
    app.after_request(authentication.give_cookie)
    app.after_request(_with_headers)
    app.register_error_handler(Exception, _refusal)
    return app


def _static(filename: str) -> Response:
    return send_from_directory(
        _OWN_STATIC if filename.startswith("dashboard.") else STATIC, filename
    )


def _refusal(error: Exception) -> Response:
    status, message = explained(error)
    title = _TITLES.get(status, HTTP_STATUS_CODES[status])
    if isinstance(error, authentication.StaleFormError):
        title = "This page was out of date"
    return page(
        "refusal.html", status, title=title, message=message, back=authentication.referrer()
    )


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
