"""oslo.middleware around the API. Each part is added only if trimtab.conf sets its options."""

from collections.abc import Iterable
from importlib.metadata import entry_points
from typing import Any, cast
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from oslo_config import cfg
from oslo_middleware import cors, opts
from oslo_middleware.healthcheck import Healthcheck
from oslo_middleware.http_proxy_to_wsgi import HTTPProxyToWSGI
from oslo_middleware.sizelimit import RequestBodySizeLimiter
from werkzeug.wrappers import Response

from trimtab.config.settings import Settings
from trimtab.errors import InputError
from trimtab.service.api.versions import HEADER
from trimtab.service.oslo_conf import empty_conf, set_options
from trimtab.text import did_you_mean


def with_api_middleware(app: Any, settings: Settings) -> WSGIApplication:
    """Not for the dashboard, whose pages no other site may read. Raises InputError."""
    conf = _conf(settings)
    if conf.oslo_middleware.max_request_body_size is not None:
        app = RequestBodySizeLimiter(app, conf)
    if conf.healthcheck.backends:
        app = _with_health_checks(app, conf)
    if conf.cors.allowed_origin:
        app = cors.CORS(app, conf)
    return cast(WSGIApplication, app)


def with_proxy_headers(app: Any, settings: Settings) -> WSGIApplication:
    """Raises InputError."""
    conf = _conf(settings)
    if conf.oslo_middleware.enable_proxy_headers_parsing:
        if settings.api.auth_strategy == "noauth":
            raise InputError(
                "[oslo_middleware] enable_proxy_headers_parsing needs Keystone: with "
                "[api] auth_strategy = noauth, a header could make any caller look local"
            )
        app = HTTPProxyToWSGI(app, conf)
    return cast(WSGIApplication, app)


def _conf(settings: Settings) -> cfg.ConfigOpts:
    conf = empty_conf()
    for group, options in opts.list_opts():
        conf.register_opts(options, group)
    conf.set_default("max_request_body_size", None, "oslo_middleware")
    conf.set_default("allow_headers", ["X-Auth-Token", HEADER], "cors")
    conf.set_default("expose_headers", ["X-OpenStack-Request-Id", HEADER], "cors")
    set_options(conf, (each for each in settings.oslo_options if each.section != "DEFAULT"))
    return conf


def _with_health_checks(app: WSGIApplication, conf: cfg.ConfigOpts) -> WSGIApplication:
    """oslo's checks come first. If they pass, trimtab's own check of the database answers."""
    known = entry_points(group=Healthcheck.NAMESPACE).names
    for name in conf.healthcheck.backends:
        if name not in known:  # oslo would go on without it.
            hint = did_you_mean(name, known)
            raise InputError(f"[healthcheck] backends: unknown backend {name!r}.{hint}")
    checks: Any = Healthcheck(None, conf)

    def check(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ.get("PATH_INFO", "").rstrip("/") == "/healthcheck":
            verdict = Response.from_app(checks, {**environ, "PATH_INFO": "/healthcheck"})
            if verdict.status_code >= 500:
                return verdict(environ, start_response)
        return app(environ, start_response)

    return check
