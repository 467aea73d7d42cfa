"""Find a strategy by its name. Each is imported only when it is asked for."""

from importlib import import_module
from typing import Any

from trimtab.errors import InputError
from trimtab.plugins import load_plugin, plugin_names
from trimtab.strategies.base import Strategy
from trimtab.strategies.missing import MISSING_STRATEGIES
from trimtab.text import did_you_mean

ENTRY_POINT_GROUP = "trimtab.strategies"

# Each is in the module of the strategy's name: here are its package and its class.
BUILT_IN = {
    "workload_balance": ("strategies.balance", "WorkloadBalance"),
    "workload_stabilization": ("strategies.stabilize", "WorkloadStabilization"),
    "basic": ("strategies.consolidate", "Basic"),
    "vm_workload_consolidation": ("strategies.consolidate", "VmWorkloadConsolidation"),
    "node_resource_consolidation": ("strategies.consolidate", "NodeResourceConsolidation"),
    "host_maintenance": ("strategies.evacuate", "HostMaintenance"),
    "zone_migration": ("strategies.evacuate", "ZoneMigration"),
    "policy_repair": ("strategies.repair", "PolicyRepair"),
    "saving_energy": ("strategies.power", "SavingEnergy"),
    "defragment": ("strategies.defragment", "Defragment"),
    "noisy_neighbor": ("strategies.noisy", "NoisyNeighbor"),
    "actuator": ("strategies.evacuate", "Actuator"),
    "dummy": ("strategies", "Dummy"),
}


def strategy_names() -> list[str]:
    return [*dict.fromkeys([*BUILT_IN, *plugin_names(ENTRY_POINT_GROUP)])]


def strategy_named(name: str) -> type[Strategy[Any]]:
    """Raises InputError."""
    found: type[Strategy[Any]] | None
    if name in BUILT_IN:
        package, class_name = BUILT_IN[name]
        found = getattr(import_module(f"trimtab.{package}.{name}"), class_name)
    else:
        found = load_plugin(ENTRY_POINT_GROUP, name, Strategy)
    if found is None:
        if why := MISSING_STRATEGIES.get(name):
            raise InputError(f"trimtab does not offer Watcher's strategy {name}: {why}.")
        names = strategy_names()
        hint = did_you_mean(name, names) or f" There are {', '.join(names)}."
        raise InputError(f"there is no strategy {name!r}.{hint}")
    return found
