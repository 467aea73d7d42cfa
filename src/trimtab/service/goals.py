"""Watcher's goals, and the strategies that serve them here."""

from functools import cache
from typing import Any

from trimtab.strategies.base import Strategy
from trimtab.strategies.catalogue import strategy_named, strategy_names

_CINDER = "it moves Cinder volumes, and trimtab moves only guests"
_POWER = "it needs to switch hosts on and off through Ironic or MAAS"
_HEAT = "it needs the hosts' outlet temperature, which no metrics source here reads"
_AIR = "it needs the hosts' airflow, inlet temperature and power, which no source here reads"
_CACHE = "it needs the guests' L3 cache use, which no metrics source here reads"

MISSING_STRATEGIES = {
    "storage_capacity_balance": _CINDER,
    "saving_energy": _POWER,
    "outlet_temperature": _HEAT,
    "uniform_airflow": _AIR,
    "noisy_neighbor": _CACHE,
    "dummy_with_resize": "it needs the resize action; use dummy",
    "dummy_with_scorer": "it needs scoring engines that can be called; use dummy",
}
MISSING_GOALS = {
    "saving_energy": _POWER,
    "thermal_optimization": _HEAT,
    "airflow_optimization": _AIR,
    "noisy_neighbor": _CACHE,
}


@cache
def strategies() -> dict[str, type[Strategy[Any]]]:
    return {name: strategy_named(name) for name in strategy_names()}


def goals() -> list[str]:
    return [*dict.fromkeys(kind.goal for kind in strategies().values())]


def strategy_for(goal: str, strategy: str | None) -> str:
    """The one that is named, or else the first of the goal in `trimtab strategies`."""
    return strategy or next(name for name, kind in strategies().items() if kind.goal == goal)
