"""What a plan achieves, under the names of Watcher's indicators."""

import json
from collections.abc import Mapping

from trimtab.report.plan import RAM_COPIED
from trimtab.service.api.routes import Fields

_MIGRATIONS = {"instance_migrations_count": "Migrations in the plan."}
_OF_GOAL = {
    "workload_balancing": {
        **_MIGRATIONS,
        "instances_count": "Guests in the scope.",
        "standard_deviation_before_audit": "How far the hosts' loads are spread now.",
        "standard_deviation_after_audit": "How far they are spread after the plan.",
    },
    "server_consolidation": {
        "compute_nodes_count": "Hosts in the scope.",
        "released_compute_nodes_count": "Hosts that the plan empties.",
        **_MIGRATIONS,
    },
    "hardware_maintenance": {
        f"{planned}{name}_count": f"{what} {which}."
        for name, what in (
            ("live_migrate_instance", "Live migrations"),
            ("cold_migrate_instance", "Cold migrations"),
            ("volume_migrate", "Volume migrations"),
            ("volume_update", "Volume updates"),
        )
        for planned, which in (("", "asked for"), ("planned_", "planned"))
    },
}
_GLOBAL = {
    "live_migrations_count": "Migrations, as a share of the guests.",
    "released_nodes_ratio": "Share of the hosts that are emptied.",
    "live_instance_migrate_ratio": "Share of the live migrations that are planned.",
    "cold_instance_migrate_ratio": "Share of the cold migrations that are planned.",
    "volume_migrate_ratio": "Share of the volume migrations that are planned.",
    "volume_update_ratio": "Share of the volume updates that are planned.",
}
_DESCRIPTIONS = {name: text for names in _OF_GOAL.values() for name, text in names.items()}
_DESCRIPTIONS[RAM_COPIED] = "MB of RAM that the live migrations copy."


def specification(goal: str) -> list[Fields]:
    schema = json.dumps({"type": "number", "minimum": 0})
    return [
        {"name": name, "description": text, "unit": None, "schema": schema}
        for name, text in _OF_GOAL.get(goal, {}).items()
    ]


def efficacy_fields(efficacy: Mapping[str, float]) -> Fields:
    indicators: list[Fields] = []
    overall: list[Fields] = []
    for name, value in efficacy.items():
        if name in _GLOBAL:
            group, text, unit = overall, _GLOBAL[name], "%"
        else:
            group, text, unit = indicators, _DESCRIPTIONS.get(name, name), None
        group.append({"name": name, "description": text, "unit": unit, "value": float(value)})
    return {"efficacy_indicators": indicators, "global_efficacy": overall}
