"""Find a strategy by its name. Each is imported only when it is asked for."""

from importlib import import_module
from typing import Any

from trimtab.errors import InputError
from trimtab.plugins import load_plugin, plugin_names
from trimtab.strategies.base import Strategy
from trimtab.strategies.missing import MISSING_STRATEGIES
from trimtab.text import did_you_mean

ENTRY_POINT_GROUP = "trimtab.strategies"

# Each is the class of this name in the module of the strategy's name.
BUILT_IN = {
    "workload_balance": "WorkloadBalance",
    "workload_stabilization": "WorkloadStabilization",
    "basic": "Basic",
    "vm_workload_consolidation": "VmWorkloadConsolidation",
    "node_resource_consolidation": "NodeResourceConsolidation",
    "host_maintenance": "HostMaintenance",
    "zone_migration": "ZoneMigration",
    "policy_repair": "PolicyRepair",
    "actuator": "Actuator",
    "dummy": "Dummy",
}


def strategy_names() -> list[str]:
    return [*dict.fromkeys([*BUILT_IN, *plugin_names(ENTRY_POINT_GROUP)])]


def strategy_named(name: str) -> type[Strategy[Any]]:
    """Raises InputError."""
    found: type[Strategy[Any]] | None
    if name in BUILT_IN:
        found = getattr(import_module(f"trimtab.strategies.{name}"), BUILT_IN[name])
    else:
        found = load_plugin(ENTRY_POINT_GROUP, name, Strategy)
    if found is None:
        if why := MISSING_STRATEGIES.get(name):
            raise InputError(f"trimtab does not offer Watcher's strategy {name}: {why}.")
        names = strategy_names()
        hint = did_you_mean(name, names) or f" There are {', '.join(names)}."
        raise InputError(f"there is no strategy {name!r}.{hint}")
    return found
