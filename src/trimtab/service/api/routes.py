"""What a route is. The dispatcher, the policy and the OpenAPI document all read these records."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from trimtab.config.settings import Settings
from trimtab.service.api.versions import FIELD_SINCE
from trimtab.service.store.database import Store
from trimtab.service.store.history import LOCAL_USER, Actor
from trimtab.service.store.tables import UuidRow

Fields = dict[str, Any]
_NAMED_BY_USERS = ("/v1/audits", "/v1/audit_templates", "/v1/webhooks")


@dataclass(frozen=True)
class Call:
    """A request that has passed the policy, and whose query and body have the right shape."""

    store: Store
    settings: Settings
    base_url: str
    path: str
    version: int
    query: Mapping[str, str]
    body: Any
    actor: Actor = LOCAL_USER

    def links(self, path: str) -> list[dict[str, str]]:
        return [
            {"href": f"{self.base_url}/v1/{path}", "rel": "self"},
            {"href": f"{self.base_url}/{path}", "rel": "bookmark"},
        ]

    def in_version(self, fields: Fields) -> Fields:
        return {k: value for k, value in fields.items() if FIELD_SINCE.get(k, 0) <= self.version}


Handler = Callable[..., Any]


@dataclass(frozen=True)
class ApiRoute:
    """One method and path of the API, with its policy rule and its handler."""

    method: str
    path: str  # With `{identity}` for the handler's second argument.
    rule: str | None  # Of the policy. With none, anyone may call it.
    handler: Handler  # Its docstring is the route's summary.
    query: tuple[str, ...] = ()
    body: Any = None  # Its type. `Any` also lets it be absent.
    status: int = 200

    @property
    def takes_any_name(self) -> bool:
        """Users name audits and templates, so the identity may hold slashes."""
        return self.path.removesuffix("/{identity}") in _NAMED_BY_USERS


@dataclass
class Routes:
    """The routes of one module of the API."""

    all: list[ApiRoute] = field(default_factory=list)

    def __call__(
        self, method: str, path: str, rule: str | None, **details: Any
    ) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            self.all.append(ApiRoute(method, path, rule, handler, **details))
            return handler

        return register


def timestamp(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="microseconds") if moment else None


def times(record: UuidRow | None) -> Fields:
    return {
        "created_at": timestamp(record.created_at) if record else None,
        "updated_at": timestamp(record.updated_at) if record else None,
        "deleted_at": None,
    }
