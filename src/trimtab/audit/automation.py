"""The limits of [automation] as a strategy's parameters, for the service and for replays."""

from typing import Any

from trimtab.strategies.base import Strategy
from trimtab.strategies.parameters import Parameters


def limiting_parameters(
    kind: type[Strategy[Any]], given: Parameters, max_moves: int, cooldown: int
) -> dict[str, Any]:
    """Parameters to lay over an audit's, so that the strategy plans what may start by itself."""
    found: dict[str, Any] = {}
    if kind.works_in_parts:
        found["max_migrations"] = min(given.max_migrations or max_moves, max_moves)
    for name in ("cooldown", "failure_cooldown"):
        found[name] = max(getattr(given, name), cooldown)
    return found
