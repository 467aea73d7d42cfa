"""One request: who is asking, what they may do, and the page that they get."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from flask import Response, g, request, url_for
from markupsafe import Markup
from werkzeug.local import LocalProxy

from trimtab.config.settings import Settings
from trimtab.report.html.environment import environment
from trimtab.service.api.access import Keystone
from trimtab.service.api.app import ROUTES
from trimtab.service.api.bodies import converted
from trimtab.service.api.errors import ApiError
from trimtab.service.api.routes import Call, Fields, Handler
from trimtab.service.api.services import show_automation
from trimtab.service.api.versions import NEWEST
from trimtab.service.dashboard.access.identity import Identity, Token
from trimtab.service.dashboard.access.logins import Cookie
from trimtab.service.store.database import Store
from trimtab.service.store.history import LOCAL_USER, Actor

TEMPLATES = Path(__file__).with_name("templates")
_SECTIONS = {
    **dict.fromkeys(("why_not", "deciding", "undoing"), "plans"),
    **dict.fromkeys(("guests", "on_guests", "on_hosts"), "hosts"),
    "audit_form": "audits",
}
_ROUTE_OF = {route.handler: route for route in ROUTES}


@dataclass(frozen=True)
class AccessControl:
    """The dashboard's authentication and authorization."""

    identity: Identity
    policy: Keystone


@dataclass
class PageRequest:
    """One request to the dashboard, with the caller's session."""

    store: Store
    settings: Settings
    access_control: AccessControl | None  # With none, nobody logs in and everyone is an admin.
    cookie: Cookie
    token: Token | None = None
    is_admitted: bool = False
    _verdicts: dict[str | None, bool] = field(default_factory=dict)  # A table asks in each row.

    @property
    def actor(self) -> Actor:
        return Actor(self.token.user.name, self.token.user.id) if self.token else LOCAL_USER

    @property
    def sees_cloud(self) -> bool:
        return self.may("data_model:get_all")

    def may(self, rule: str | None) -> bool:
        if self.access_control is None:
            return self.is_admitted
        if self.token is None:
            return False
        if rule not in self._verdicts:
            self._verdicts[rule] = self.access_control.policy.allows(rule, self.token.caller)
        return self._verdicts[rule]

    def require(self, *rules: str | None) -> None:
        for rule in rules:
            if not self.may(rule):
                raise ApiError(403, f"Policy doesn't allow {rule} to be performed.")

    def perform(self, handler: Handler, body: Any = None, **arguments: str) -> Fields:
        """Call one of the API's handlers as the API would: under its rule, with its checks."""
        route = _ROUTE_OF[handler]
        self.require(route.rule)
        given = route.body and converted(body, route.body, "The form")
        call = Call(self.store, self.settings, "", route.path, NEWEST, {}, given, self.actor)
        return cast(Fields, handler(call, **arguments))


page_request = cast(PageRequest, LocalProxy(lambda: g.page_request))


def fragment(template: str, **values: Any) -> Markup:
    return Markup(environment(TEMPLATES).get_template(f"dashboard/{template}").render(values))


def page(template: str, status: int = 200, /, **values: Any) -> Response:
    shared = {
        "automation": _automation() if status < 400 else None,  # The database may be the fault.
        "page_request": page_request,
        "url_for": url_for,
        "section": _SECTIONS.get(request.blueprint or "", request.blueprint),
        "static_url": url_for("static", filename="").rstrip("/"),
    }
    html = fragment(template, **shared, **values)
    return Response(html, status, content_type="text/html; charset=utf-8")


def go_to(address: str) -> Response:
    return Response(status=303, headers={"Location": address})


def becoming(state: str) -> list[dict[str, str]]:
    """The API's patch that sets a state."""
    return [{"op": "replace", "path": "/state", "value": str(state)}]


def _automation() -> Fields | None:
    return page_request.perform(show_automation) if page_request.may("automation:get") else None
