"""Watcher's goals, and the strategies that serve them here."""

from functools import cache
from typing import Any

from trimtab.strategies.base import Strategy
from trimtab.strategies.catalogue import strategy_named, strategy_names


@cache
def strategies() -> dict[str, type[Strategy[Any]]]:
    return {name: strategy_named(name) for name in strategy_names()}


def goals() -> list[str]:
    return [*dict.fromkeys(kind.goal for kind in strategies().values())]


def strategy_for(goal: str, strategy: str | None) -> str:
    """The one that is named, or else the first of the goal in `trimtab strategies`."""
    return strategy or next(name for name, kind in strategies().items() if kind.goal == goal)
