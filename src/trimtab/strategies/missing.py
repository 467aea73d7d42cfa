"""The strategies and goals of Watcher that trimtab lacks, each with the reason."""

_CINDER = "it moves Cinder volumes, and trimtab moves only guests"
_HEAT = "it needs the hosts' outlet temperature, which no metrics source here reads"
_AIR = "it needs the hosts' airflow, inlet temperature and power, which no source here reads"

MISSING_STRATEGIES = {
    "storage_capacity_balance": _CINDER,
    "outlet_temperature": _HEAT,
    "uniform_airflow": _AIR,
    "dummy_with_resize": "it needs the resize action; use dummy",
    "dummy_with_scorer": "it needs scoring engines that can be called; use dummy",
}
MISSING_GOALS = {
    "thermal_optimization": _HEAT,
    "airflow_optimization": _AIR,
}
