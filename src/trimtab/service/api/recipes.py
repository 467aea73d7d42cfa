"""What templates and audits share: a name, a goal, a strategy, parameters and a scope."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from trimtab.errors import InputError
from trimtab.formats.scope_file import parse_scope
from trimtab.service.api.errors import ApiError, shown
from trimtab.service.api.names import name_of, offered, reference, sort_keys_of
from trimtab.service.api.routes import Call, Fields, times
from trimtab.service.goals import strategies
from trimtab.service.store.database import Condition
from trimtab.service.store.tables import Recipe, name_key

BRIEF = ("uuid", "name", "goal_uuid", "goal_name", "strategy_uuid", "strategy_name", "scope")
FILTERS = ("goal", "strategy")


def recipe_fields(call: Call, recipe: Recipe) -> Fields:
    return {
        "uuid": recipe.uuid,
        "name": recipe.name,
        **reference("goal", recipe.goal),
        **reference("strategy", recipe.strategy),
        "scope": recipe.scope,
        **times(recipe),
        "links": call.links(f"{recipe.__tablename__}/{recipe.uuid}"),
    }


def recipe_filters(call: Call, table: type[Recipe]) -> list[Condition]:
    asked = (kind for kind in FILTERS if kind in call.query)
    return [getattr(table, kind) == name_of(kind, call.query[kind]) for kind in asked]


def recipe_sort_keys(table: type[Recipe], *columns: str) -> dict[str, Any]:
    return {
        "name": table.name_key,
        **sort_keys_of("goal", table.goal),
        **sort_keys_of("strategy", table.strategy),
        **{name: getattr(table, name) for name in columns},
    }


def revise(recipe: Recipe, changes: Mapping[str, Any]) -> None:
    """Set those of the name, goal, strategy and scope that are given. Raises if one is wrong."""
    if "name" in changes:
        name = changes["name"]
        if name_key(name).removesuffix("/") in ("", "detail"):
            raise InputError(f"{shown(name)} cannot be a name: no URL could lead to it.")
        recipe.name, recipe.name_key = name, name_key(name)
    if "scope" in changes:
        recipe.scope = changes["scope"] or []
        try:
            parse_scope(recipe.scope)
        except InputError as error:
            raise InputError(f"The scope is not valid: {error}") from None
    if "goal" in changes:
        recipe.goal = offered("goal", changes["goal"], 400)
    if "strategy" in changes:
        recipe.strategy = changes["strategy"] or None
    if recipe.strategy and {"goal", "strategy"} & changes.keys():
        recipe.strategy = offered("strategy", recipe.strategy, 400)
        if (goal := strategies()[recipe.strategy].goal) != recipe.goal:
            raise InputError(
                f"The strategy {recipe.strategy} serves the goal {goal}, not {recipe.goal}."
            )


def require_strategy_for(parameters: Mapping[str, Any], recipe: Recipe) -> None:
    if parameters and not recipe.strategy:
        raise InputError("Parameters belong to a strategy, so name one.")


def save(session: Session, recipe: Recipe) -> None:
    name = recipe.name
    session.add(recipe)
    try:
        session.flush()
    except IntegrityError:
        raise ApiError(409, f"The name {shown(name)} already exists.") from None
