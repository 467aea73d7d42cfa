"""Goals, strategies and scoring engines."""

from functools import cache
from typing import Any

import msgspec

from trimtab.service.api.efficacy import specification
from trimtab.service.api.listing import lists, one_of, page_of
from trimtab.service.api.names import name_of, offered, reference, uuid_of
from trimtab.service.api.routes import Call, Fields, Routes, times
from trimtab.service.engine.queries import strategy_state
from trimtab.service.goals import goals, strategies

routes = Routes()
_NAMED = ("uuid", "name", "display_name")


@lists(routes, "goals", "goal", (*_NAMED, "efficacy_specification"))
def _goals(call: Call) -> list[Fields]:
    return page_of(call, [_goal(call, name) for name in goals()], (*_NAMED, *times(None)))


@routes("GET", "/v1/goals/{identity}", "goal:get")
def show_goal(call: Call, identity: str) -> Fields:
    """Show a goal."""
    return _goal(call, offered("goal", identity))


@lists(routes, "strategies", "strategy", (*_NAMED, "goal_uuid", "goal_name"), "goal")
def _strategies(call: Call) -> list[Fields]:
    items = [_strategy(call, name) for name in strategies()]
    if "goal" in call.query:
        items = [each for each in items if each["goal_name"] == name_of("goal", call.query["goal"])]
    return page_of(call, items, (*_NAMED, "goal_uuid", "goal_name"))


@routes("GET", "/v1/strategies/{identity}", "strategy:get")
def show_strategy(call: Call, identity: str) -> Fields:
    """Show a strategy, with the JSON Schema of its parameters."""
    return _strategy(call, offered("strategy", identity))


@routes("GET", "/v1/strategies/{identity}/state", "strategy:state")
def show_strategy_state(call: Call, identity: str) -> list[Fields]:
    """Say whether a strategy has what it needs."""
    return strategy_state(call.store, offered("strategy", identity))


@lists(routes, "scoring_engines", "scoring_engine", ("uuid", "name", "description"))
def _scoring_engines(call: Call) -> list[Fields]:
    return page_of(call, [_scorer(call)], ("uuid", "name", "description"))


@routes("GET", "/v1/scoring_engines/{identity}", "scoring_engine:get")
def show_scoring_engine(call: Call, identity: str) -> Fields:
    """Show a scoring engine."""
    return one_of([_scorer(call)], "Scoring engine", identity)


@cache
def parameters_schema(strategy: str) -> Fields:
    """With no references, since clients print it property by property."""
    schema = msgspec.json.schema(strategies()[strategy].parameters_type)
    whole: Fields = _inlined(schema, schema.pop("$defs"))
    return whole | {"additionalProperties": False}


def _inlined(node: Any, definitions: Fields) -> Any:
    if isinstance(node, list):
        return [_inlined(each, definitions) for each in node]
    if not isinstance(node, dict):
        return node
    others = dict(definitions)  # Without the one in hand, so that a type within itself ends.
    target = others.pop(node.get("$ref", "").rpartition("/")[2], {})
    merged = {**target, **node}
    return {key: _inlined(value, others) for key, value in merged.items() if key != "$ref"}


def display_name(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _named(call: Call, kind: str, resource: str, name: str) -> Fields:
    uuid = uuid_of(kind, name)
    links = call.links(f"{resource}/{uuid}")
    return {"uuid": uuid, "name": name, "display_name": display_name(name), "links": links}


def _goal(call: Call, name: str) -> Fields:
    fields = _named(call, "goal", "goals", name)
    return {**fields, "efficacy_specification": specification(name), **times(None)}


def _strategy(call: Call, name: str) -> Fields:
    fields = _named(call, "strategy", "strategies", name)
    goal = reference("goal", strategies()[name].goal)
    return {**fields, **goal, "parameters_spec": parameters_schema(name)}


def _scorer(call: Call) -> Fields:
    """Watcher's API can only list them, and its clients expect this one."""
    uuid = uuid_of("scoring_engine", "dummy_scorer")
    return {
        "uuid": uuid,
        "name": "dummy_scorer",
        "description": "Listed for Watcher's clients. No strategy here uses a scoring engine.",
        "metainfo": "",
        "links": call.links(f"scoring_engines/{uuid}"),
    }
