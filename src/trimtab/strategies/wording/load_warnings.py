"""What an operator should know about the samples behind a plan."""

import numpy as np

from trimtab.errors import MetricsError
from trimtab.filters.feasible_hosts import Mask
from trimtab.load.guest_table import GuestTable
from trimtab.load.measures import Load, measured_in
from trimtab.model.custom_metrics import is_custom
from trimtab.text import counted, did_you_mean, listed

_BY_ALLOCATION = "workload_balance takes -p metrics=allocated_vcpus or -p metrics=allocated_ram."


def require_samples(
    table: GuestTable, load: Load, hosts: Mask, otherwise: str = _BY_ALLOCATION
) -> None:
    """With no sample at all, a cloud would pass for balanced. Raises MetricsError."""
    rows = hosts[table.host]
    if is_custom(load.metric) and hosts.any() and not load.size[hosts].any():
        known = filter(is_custom, measured_in(table.cluster.snapshot))
        raise MetricsError(
            f"no host has a capacity for {load.metric}. Define the metric in [metric_queries] "
            f"and [metric_capacities], and give --config.{did_you_mean(load.metric, known)}"
        )
    if not (load.unknown & rows).any():
        return
    measured = (table.guests[row] for row in np.flatnonzero(rows & ~load.unknown))
    if any(guest.state in ("active", "paused") for guest in measured):
        return
    cause = ""
    if (load.impossible & rows).any():
        cause = f" Its readings are impossible. They must be in {load.unit}."
    advice = (
        "Configure a source under [metrics], or run `trimtab plan --metrics FILE.csv`. "
        f"With no telemetry, {otherwise}"
    )
    if is_custom(load.metric):
        advice = f"Read the cloud with a --config that has {load.metric} in [metric_queries]."
    raise MetricsError(
        f"no running guest has a {load.label} sample, so the load is unknown.{cause} {advice}"
    )


def load_warnings(table: GuestTable, load: Load, hosts: Mask, *, picks: bool) -> list[str]:
    """`picks` says that guests are chosen by this load."""
    rows, warnings = hosts[table.host], []
    if (impossible := load.impossible & rows).any():
        warnings.append(
            f"Impossible {load.label} readings count as unknown, for {_guests(table, impossible)}."
            f" Readings must be in {load.unit}."
        )
    if (unknown := load.unknown & rows).any():
        effect = (
            "They are not moved, and count as fully busy on a destination and idle on a source"
            if picks
            else "They count as fully busy on a destination"
        )
        warnings.append(f"No {load.label} samples for {_guests(table, unknown)}. {effect}.")
    if is_custom(load.metric) and len(lacking := np.flatnonzero(hosts & (load.size == 0))):
        names = listed((table.cluster.hosts[at].name for at in lacking.tolist()), 3)
        warnings.append(
            f"No capacity for {load.metric} on {counted(len(lacking), 'host')} ({names}). "
            "Such a host is never hot in that metric, and takes no guest that uses it."
        )
    return warnings


def _guests(table: GuestTable, which: Mask) -> str:
    labels = [table.guests[row].label for row in np.flatnonzero(which).tolist()]
    return f"{counted(len(labels), 'guest')} ({listed(labels, 3)})"
