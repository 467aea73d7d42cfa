"""The WSGI application: from a request to its handler, and from any failure to a reply."""

import logging
from functools import partial
from typing import Any
from wsgiref.types import WSGIApplication

import msgspec
from flask import Flask, Response, g, request
from sqlalchemy.exc import InterfaceError, OperationalError, TimeoutError
from werkzeug.exceptions import HTTPException, MethodNotAllowed
from werkzeug.routing import PathConverter

from trimtab.config.settings import Settings
from trimtab.errors import InputError
from trimtab.service.api import (
    actions,
    audits,
    capacity,
    catalogue,
    data_model,
    discovery,
    history,
    monitoring,
    plans,
    services,
    templates,
)
from trimtab.service.api.access import Keystone, LoopbackOnly
from trimtab.service.api.bodies import read_body
from trimtab.service.api.errors import ApiError, error_body, shown
from trimtab.service.api.middleware import with_api_middleware
from trimtab.service.api.openapi import openapi_document
from trimtab.service.api.routes import ApiRoute, Call, Fields
from trimtab.service.api.versions import HEADER, asked_version, version_headers
from trimtab.service.goals import strategies
from trimtab.service.logs import request_id
from trimtab.service.store.database import Store
from trimtab.service.store.history import Actor

LOG = logging.getLogger(__name__)
_MODULES = (
    discovery,
    catalogue,
    templates,
    audits,
    plans,
    actions,
    services,
    data_model,
    capacity,
    history,
    monitoring,
)


class _AnyName(PathConverter):
    regex = "(?s:.+)"
    part_isolating = False


def _show_openapi(call: Call) -> Fields:
    """Describe this API."""
    return openapi_document(ROUTES, call.base_url)


ROUTES: list[ApiRoute] = [
    *(route for module in _MODULES for route in module.routes.all),
    ApiRoute("GET", "/v1/openapi.json", "version:get", _show_openapi),
]


def create_app(settings: Settings, store: Store) -> WSGIApplication:
    """Raises InputError."""
    strategies()  # A broken plug-in stops the start, and not a request.
    noauth = settings.api.auth_strategy == "noauth"
    access = LoopbackOnly() if noauth else Keystone(settings, ROUTES)

    def answer(route: ApiRoute, **arguments: str) -> Response:
        request.environ[monitoring.ROUTE_KEY] = f"{route.method} {route.path}"
        actor = access.check(route, request.environ)
        return _reply(route, route.handler(_call(route, settings, store, actor), **arguments))

    app = Flask(__name__, static_folder=None)
    app.url_map.strict_slashes = app.url_map.merge_slashes = False
    app.url_map.converters["any_name"] = _AnyName
    for route in ROUTES:
        opening = "<any_name:" if route.takes_any_name else "<"
        view, path = partial(answer, route), route.path.replace("{", opening).replace("}", ">")
        for each in {path, path.removeprefix("/v1") or path}:
            app.add_url_rule(
                each,
                f"{route.method} {route.path}",
                view,
                methods=[route.method],
                provide_automatic_options=False,
            )
    app.register_error_handler(Exception, _refusal)
    app.after_request(_with_versions)
    return monitoring.observed(with_api_middleware(access.wrap(app), settings))


def _call(route: ApiRoute, settings: Settings, store: Store, actor: Actor) -> Call:
    g.version = asked_version(request.headers.get(HEADER, ""))
    query = request.args.to_dict() if route.rule else {}
    for name in query:
        if name not in route.query:
            known = f"There are {', '.join(route.query)}." if route.query else "It takes none."
            raise InputError(f"Unknown query parameter {shown(name)}. {known}")
    body = route.body and read_body(request.stream, request.content_length, route.body)
    base_url = (settings.api.public_endpoint or request.url_root).rstrip("/")
    return Call(store, settings, base_url, route.path, g.version, query, body, actor)


def _reply(route: ApiRoute, content: Any) -> Response:
    if isinstance(content, Response):
        return content
    response = _json(content, route.status)
    if route.status == 201:
        response.headers["Location"] = content["links"][0]["href"]
    return response


def _json(content: Any, status: int) -> Response:
    data = b"" if content is None else msgspec.json.encode(content)
    response = Response(data, status, content_type="application/json")
    if content is None:
        del response.headers["Content-Type"]
    return response


def explained(error: Exception) -> tuple[int, str]:
    """A status, and words that are fit for the caller."""
    match error:
        case ApiError():
            status, message = error.status, str(error)
        case InputError():
            status, message = 400, str(error)[:2000]
        case HTTPException():
            status = error.code or 400
            message = f"{error.name}: {request.method} {shown(request.path)}."
        case OperationalError() | InterfaceError() | TimeoutError():
            LOG.error("The database cannot be used: %s", getattr(error, "orig", error))
            status, message = 503, "The database cannot be used now. Try again."
        case _:
            LOG.error("A request failed", exc_info=error)
            status, message = 500, f"A fault in trimtab. The log has it under {request_id.get()}."
    return status, message


def _refusal(error: Exception) -> Response:
    status, message = explained(error)
    response = _json(error_body(status, message), status)
    if isinstance(error, MethodNotAllowed):
        response.headers["Allow"] = ", ".join(sorted(error.valid_methods or ()))
    return response


def _with_versions(response: Response) -> Response:
    response.headers.update(version_headers(g.get("version")))
    return response
