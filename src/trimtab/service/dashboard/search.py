"""Search the dashboard's lists of audits, plans and actions. An exact name comes first."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from flask import request
from sqlalchemy import Text, case, func, or_, select, type_coerce

from trimtab.service.store.database import Condition
from trimtab.service.store.tables import Action, ActionPlan, Audit

_LONGEST_QUERY, _MOST_WORDS = 255, 10
_INPUTS = type_coerce(Action.input_parameters, Text)  # As it is stored: compact JSON.


class RowFilter(NamedTuple):
    """The conditions and the sort order that a search gives to `slice_of`."""

    conditions: Sequence[Condition] = ()
    order: Sequence[Any] = ()


def query() -> str:
    return request.args.get("q", "")[:_LONGEST_QUERY].strip()


def audit_search() -> RowFilter:
    if not (text := query()):
        return RowFilter()
    columns = (Audit.name, Audit.uuid, Audit.strategy, Audit.state, Audit.status_message)
    is_exact = func.lower(Audit.name) == text.lower()
    return RowFilter([_holds(word, *columns) for word in _words(text)], [_first(is_exact)])


def plan_search(*, in_actions: bool) -> RowFilter:
    """`in_actions` also finds a plan by the guests and hosts of its actions."""
    if not (text := query()):
        return RowFilter()
    columns = (ActionPlan.uuid, ActionPlan.strategy, ActionPlan.state, ActionPlan.status_message)
    if not in_actions:
        return RowFilter([_holds(word, *columns) for word in _words(text)])

    def has_action(condition: Condition) -> Condition:
        return ActionPlan.uuid.in_(select(Action.plan_uuid).where(condition))

    conditions = [
        or_(_holds(word, *columns), has_action(_holds(word, _INPUTS))) for word in _words(text)
    ]
    return RowFilter(conditions, [_first(has_action(_has_input(text)))])


def action_search() -> RowFilter:
    if not (text := query()):
        return RowFilter()
    columns = (Action.description, Action.state, Action.status_message)
    conditions = [
        or_(_holds(word, *columns), _has_input(word, "resource_id", is_whole=False))
        for word in _words(text)
    ]
    return RowFilter(
        conditions, [_first(_has_input(text, "resource_name")), _first(_has_input(text))]
    )


def _words(text: str) -> list[str]:
    return text.split()[:_MOST_WORDS]


def _holds(word: str, *columns: Any) -> Condition:
    return or_(*(column.icontains(word, autoescape=True) for column in columns))


def _has_input(value: str, name: str = "", *, is_whole: bool = True) -> Condition:
    """Whether an action's input of this name, or any input, is the value or starts with it."""
    quoted = msgspec.json.encode(value).decode()
    return _holds(f'{name}":{quoted if is_whole else quoted[:-1]}', _INPUTS)


def _first(condition: Condition) -> Any:
    return case((condition, 0), else_=1)
