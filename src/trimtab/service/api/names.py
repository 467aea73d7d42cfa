"""The uuids of goals and strategies, which follow from their names, and finding one by either."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any
from uuid import UUID, uuid5

from sqlalchemy import case

from trimtab.service.api.errors import ApiError, not_found
from trimtab.service.api.routes import Fields
from trimtab.service.goals import goals, strategies
from trimtab.strategies.missing import MISSING_GOALS, MISSING_STRATEGIES
from trimtab.text import did_you_mean

_NAMESPACE = UUID("6f1c7b0e-5d0a-4c55-9a43-0e8b3f6d2a71")


@cache
def uuid_of(kind: str, name: str) -> str:
    """The same on every instance and in every release."""
    return str(uuid5(_NAMESPACE, f"{kind}/{name}"))


def reference(kind: str, name: str | None) -> Fields:
    return {f"{kind}_uuid": name and uuid_of(kind, name), f"{kind}_name": name}


def sort_keys_of(kind: str, column: Any) -> dict[str, Any]:
    uuids = case({name: uuid_of(kind, name) for name in _names(kind)}, value=column)
    return {f"{kind}_name": column, f"{kind}_uuid": uuids}


def name_of(kind: str, identity: str) -> str:
    """For a filter: one that is unknown matches nothing."""
    known = (n for n in _names(kind) if identity.lower() in (n.lower(), uuid_of(kind, n)))
    return next(known, identity)


def offered(kind: str, identity: str, status: int = 404) -> str:
    """The name of the `goal` or `strategy`."""
    if (name := name_of(kind, identity)) in _names(kind):
        return name
    missing: Mapping[str, str] = MISSING_GOALS if kind == "goal" else MISSING_STRATEGIES
    if reason := missing.get(name.lower()):
        raise ApiError(400, f"trimtab does not offer Watcher's {kind} {name.lower()}: {reason}.")
    hint = did_you_mean(name[:80], _names(kind))
    raise ApiError(status, str(not_found(kind.capitalize(), identity, hint)))


def _names(kind: str) -> Collection[str]:
    return goals() if kind == "goal" else strategies()
