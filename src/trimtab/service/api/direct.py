"""Call the API's handlers on the database itself, for a command on the service's machine."""

from collections.abc import Mapping
from contextlib import closing
from typing import cast

from sqlalchemy.exc import DBAPIError

from trimtab.config.settings import Settings
from trimtab.model.snapshot import CloudIdentity
from trimtab.service.api import history, services
from trimtab.service.api.bodies import converted
from trimtab.service.api.routes import Call, Fields
from trimtab.service.api.versions import NEWEST
from trimtab.service.engine.queries import served_cloud
from trimtab.service.store.database import StoreError, store_of
from trimtab.service.store.history import Actor
from trimtab.service.store.schema import require_current

_ROUTES = {(r.method, r.path): r for r in (*history.routes.all, *services.routes.all)}


class DirectClient:
    """A client of the service that needs neither Keystone nor a running API.

    Whoever can read the database's password may do everything, so no policy is checked.
    """

    def __init__(self, settings: Settings, login: str) -> None:
        self._settings, self._actor = settings, Actor(login)
        with closing(store_of(settings)) as store:
            require_current(store)

    def cloud(self) -> CloudIdentity | None:
        with closing(store_of(self._settings)) as store:
            return served_cloud(store)

    def request(
        self, method: str, path: str, query: Mapping[str, str], body: object = None
    ) -> Fields:
        route = _ROUTES[method, path]
        given = route.body and converted(body, route.body, "The request")
        with closing(store_of(self._settings)) as store:
            call = Call(store, self._settings, "", path, NEWEST, query, given, self._actor)
            try:
                return cast(Fields, route.handler(call))
            except DBAPIError as error:
                raise StoreError(f"the database cannot be used: {error.orig}") from None
