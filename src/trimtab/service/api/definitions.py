"""What templates and audits share: a name, a goal, a strategy, parameters and a scope."""

from collections.abc import Mapping
from typing import Any

import msgspec
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from trimtab.errors import InputError
from trimtab.formats.scope_file import parse_scope
from trimtab.service.api.errors import ApiError, shown
from trimtab.service.api.names import name_of, offered, reference, sort_keys_of
from trimtab.service.api.routes import Call, Fields, times
from trimtab.service.goals import strategies
from trimtab.service.store.database import Condition
from trimtab.service.store.history import record_event
from trimtab.service.store.tables import AuditDefinition, name_key

BRIEF = ("uuid", "name", "goal_uuid", "goal_name", "strategy_uuid", "strategy_name", "scope")
FILTERS = ("goal", "strategy")
_SETTINGS = (
    *("name", "description", "goal", "strategy", "parameters", "scope"),
    *("interval", "start_time", "end_time", "auto_trigger", "force"),
)
_LONGEST_VALUE = 500  # Characters of a value that the history keeps.


def definition_fields(call: Call, definition: AuditDefinition) -> Fields:
    return {
        "uuid": definition.uuid,
        "name": definition.name,
        **reference("goal", definition.goal),
        **reference("strategy", definition.strategy),
        "scope": definition.scope,
        **times(definition),
        "links": call.links(f"{definition.__tablename__}/{definition.uuid}"),
    }


def definition_filters(call: Call, table: type[AuditDefinition]) -> list[Condition]:
    asked = (kind for kind in FILTERS if kind in call.query)
    return [getattr(table, kind) == name_of(kind, call.query[kind]) for kind in asked]


def definition_sort_keys(table: type[AuditDefinition], *columns: str) -> dict[str, Any]:
    return {
        "name": table.name_key,
        **sort_keys_of("goal", table.goal),
        **sort_keys_of("strategy", table.strategy),
        **{name: getattr(table, name) for name in columns},
    }


def revise(definition: AuditDefinition, changes: Mapping[str, Any]) -> None:
    """Set those of the name, goal, strategy and scope that are given. Raises if one is wrong."""
    if "name" in changes:
        name = changes["name"]
        if name_key(name).removesuffix("/") in ("", "detail"):
            raise InputError(f"{shown(name)} cannot be a name: no URL could lead to it.")
        definition.name, definition.name_key = name, name_key(name)
    if "scope" in changes:
        definition.scope = changes["scope"] or []
        try:
            parse_scope(definition.scope)
        except InputError as error:
            raise InputError(f"The scope is not valid: {error}") from None
    if "goal" in changes:
        definition.goal = offered("goal", changes["goal"], 400)
    if "strategy" in changes:
        definition.strategy = changes["strategy"] or None
    if definition.strategy and {"goal", "strategy"} & changes.keys():
        definition.strategy = offered("strategy", definition.strategy, 400)
        if (goal := strategies()[definition.strategy].goal) != definition.goal:
            raise InputError(
                f"The strategy {definition.strategy} serves the goal {goal}, not {definition.goal}."
            )


def require_strategy_for(parameters: Mapping[str, Any], definition: AuditDefinition) -> None:
    if parameters and not definition.strategy:
        raise InputError("Parameters belong to a strategy, so name one.")


def settings_of(definition: AuditDefinition) -> Fields:
    """What a user can set, apart from an audit's state."""
    return {name: getattr(definition, name) for name in _SETTINGS if hasattr(definition, name)}


def record_changes(
    session: Session, call: Call, definition: AuditDefinition, before: Fields
) -> None:
    """Record which settings differ from those of `before`, with the old and the new values."""
    old, new = _flat(before), _flat(settings_of(definition))
    changes = [
        f"{name}: {_json(old.get(name))} -> {_json(new.get(name))}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]
    if changes:
        record_event(session, call.actor, "changed", definition, "; ".join(changes))


def _flat(settings: Fields) -> Fields:
    own = {name: value for name, value in settings.items() if name != "parameters"}
    return own | {f"parameters.{name}": value for name, value in settings["parameters"].items()}


def _json(value: object) -> str:
    text = msgspec.json.encode(value).decode()
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def save(session: Session, definition: AuditDefinition) -> None:
    name = definition.name
    session.add(definition)
    try:
        session.flush()
    except IntegrityError:
        raise ApiError(409, f"The name {shown(name)} already exists.") from None
