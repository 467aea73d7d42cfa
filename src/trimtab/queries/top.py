"""Hosts by their load, and the guests that make that load."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from trimtab.errors import InputError
from trimtab.load.cloud_load import cloud_load
from trimtab.load.guest_table import GuestTable
from trimtab.load.measures import CPU, MEASURED, measure, measured_in
from trimtab.load.steal import contention
from trimtab.model.cluster import Cluster
from trimtab.model.priority import priority_of
from trimtab.model.snapshot import Snapshot

STEAL = "steal"


class GuestUse(Struct, frozen=True):
    """What a guest uses of one metric. None is unknown."""

    mean: float | None  # In the metric's unit.
    peak: float | None
    host_percent: float | None  # What it adds to its host's load.


class TopGuest(Struct, frozen=True):
    """A guest, with its use of each metric."""

    id: str
    name: str | None
    state: str
    flavor: str
    project_id: str | None
    priority: int
    steal_percent: float | None
    use: dict[str, GuestUse]


class HostUse(Struct, frozen=True):
    """A host's load in one metric."""

    percent: float | None  # With unmeasured guests, the true load may be higher.
    own_percent: float | None  # The part that no guest accounts for.
    unmeasured: int


class TopHost(Struct, frozen=True):
    """A host, with its load in each metric."""

    name: str
    state: str
    guest_count: int
    steal_percent: float | None  # The highest of its guests'.
    use: dict[str, HostUse]
    guests: list[TopGuest] | None = None  # Only of a host that was named.


class Top(Struct, frozen=True):
    """Hosts in the order of one metric or of steal, the highest first."""

    by: str
    metrics: list[str]
    hosts: list[TopHost]


def top(snapshot: Snapshot, hosts: Sequence[str] = (), by: str = "cpu") -> Top:
    """All hosts, or the named ones with their guests. Raises InputError.

    A guest in flight counts on the host that it is going to, as in a plan.
    """
    table, metrics = GuestTable(Cluster(snapshot)), measured_in(snapshot)
    orders = {MEASURED[name].reading: name for name in metrics} | {STEAL: STEAL}
    if (by := orders.get(by.lower(), by)) not in orders.values():
        raise InputError(f"--by must be one of {', '.join(orders)}; not {by!r}")
    shown = cloud_load(snapshot, thresholds=dict.fromkeys(metrics))
    landed, steal = table.hosts_once_landed(), contention(table).steal
    highest = np.full(len(snapshot.hosts), np.nan)
    np.fmax.at(highest, landed, steal)

    def host_use(metric: str, at: int) -> HostUse:
        load, record = measure(table, metric), snapshot.hosts[at]
        reading = shown.by_metric[metrics.index(metric)].named[record.name].before
        field = MEASURED[metric].overhead_field
        is_stated = field and getattr(record.usage, field, None) is not None and load.size[at]
        own = _known(load.overhead[at] / load.size[at]) if is_stated else None
        return HostUse(reading.percent, own, reading.unmeasured)

    def guest_use(metric: str, row: int) -> GuestUse:
        load, size = measure(table, metric), measure(table, metric).size[landed[row]]
        if load.unknown[row]:
            return GuestUse(None, None, None)
        mean, peak = (_known(table.usage(f"{load.field}{end}")[row]) for end in ("", "_peak"))
        return GuestUse(mean, peak, _known(load.low[row] / size) if size else None)

    def guest(row: int) -> TopGuest:
        it, use = table.guests[row], {metric: guest_use(metric, row) for metric in metrics}
        flavor = table.cluster.flavors[it.flavor]
        about = it.id, it.name, it.state, flavor.original_name or flavor.name, it.project_id
        return TopGuest(*about, priority_of(it), _known(steal[row]), use)

    def host(name: str) -> TopHost:
        at, reading = table.cluster.host_named[name].index, shown.named[name].before
        use, guests = {metric: host_use(metric, at) for metric in metrics}, None
        if hosts:
            guests = sorted(map(guest, np.flatnonzero(landed == at).tolist()), key=rank)
        return TopHost(name, reading.state, reading.guests or 0, _known(highest[at]), use, guests)

    def rank(each: TopHost | TopGuest) -> tuple[float, ...]:
        """What is unknown comes last."""
        use = each.use[CPU if by == STEAL else by]
        percent = use.percent if isinstance(use, HostUse) else use.host_percent
        figures = (each.steal_percent, percent) if by == STEAL else (percent,)
        return tuple(1 if figure is None else -figure for figure in figures)

    return Top(by, metrics, sorted(map(host, hosts or shown.named), key=rank))


def _known(value: float) -> float | None:
    return None if math.isnan(value) else round(float(value), 4)
