"""Warn of hosts on which guests want more than their readings show."""

from collections.abc import Container

import numpy as np

from trimtab.load.guest_table import GuestTable
from trimtab.load.measures import CPU, measure
from trimtab.text import listed

# Percent. CPU time cannot add up to much over 100, so a higher sum already holds the waiting.
_SATURATED_FROM, _SATURATED_TO = 95.0, 105.0
_PRESSURES = (  # The field of `HostUsage`, what tasks wait for, and the percentage to warn from.
    ("cpu_pressure_percent", "a CPU", 50.0),
    ("ram_pressure_percent", "memory", 5.0),
    ("io_pressure_percent", "a disk", 25.0),
)


def saturation_warnings(table: GuestTable, chosen: Container[str]) -> list[str]:
    return [*_unknown_steal(table, chosen), *_pressure(table, chosen)]


def _unknown_steal(table: GuestTable, chosen: Container[str]) -> list[str]:
    load, hosts = measure(table, CPU), table.cluster.hosts
    summed = load.percents(table.per_host_once_landed(load.low)).tolist()
    lacking = table.per_host(np.where(np.isnan(table.usage("cpu_steal_percent")), load.low, 0.0))
    found = []
    for at in np.flatnonzero(lacking).tolist():
        own = hosts[at].record.usage
        percent = max(summed[at], (own and own.cpu_percent) or 0.0)
        if _SATURATED_FROM <= percent <= _SATURATED_TO and hosts[at].name in chosen:
            found.append(f"{hosts[at].name} ({percent:.1f}%)")
    if not found:
        return []
    return [
        f"Near 100% CPU, with no reading of CPU steal: {listed(found)}. Guests there may want "
        "more CPU than they get, so the load after a move can be higher than planned."
    ]


def _pressure(table: GuestTable, chosen: Container[str]) -> list[str]:
    hosts = [host.record for host in table.cluster.hosts if host.record.usage]
    warnings = []
    for field, resource, least in _PRESSURES:
        shares = ((host.name, getattr(host.usage, field) or 0.0) for host in hosts)
        if found := [f"{name} ({s:.0f}%)" for name, s in shares if s >= least and name in chosen]:
            warnings.append(
                f"Tasks wait for {resource} for {least:g}% of the time or more on {listed(found)}."
            )
    return warnings
