"""Each host's load before a plan and after it, in the form that pages draw."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from trimtab.errors import InputError
from trimtab.load.guest_table import GuestTable
from trimtab.load.measures import METRICS, measure
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Plan
from trimtab.model.scope import Scope, Selection
from trimtab.model.snapshot import Host, Snapshot
from trimtab.planner.effects import host_after, host_of
from trimtab.planner.freed_hosts import freed_hosts

State = Literal["in service", "disabled", "down", "out of scope"]


class Reading(NamedTuple):
    """A host at one moment."""

    percent: float | None  # None is unknown.
    state: State = "in service"
    unmeasured: int = 0  # Guests. With any, `percent` is only the least that it carries.
    guests: int | None = None

    def is_over(self, threshold: float | None) -> bool:
        if threshold is None or self.percent is None or self.state != "in service":
            return False
        return self.percent > round(threshold, 4)

    @property
    def is_doubtful(self) -> bool:
        return self.percent is None or self.unmeasured > 0

    @property
    def figure(self) -> str:
        if self.percent is None:
            return "unknown"
        return f"{'≥ ' if self.unmeasured else ''}{self.percent:,.1f}%"


class HostLoads(NamedTuple):
    name: str
    zone: str
    aggregates: tuple[str, ...]
    before: Reading
    after: Reading


class Tally(NamedTuple):
    """Of some hosts at one moment. Only those in service count."""

    serving: int
    over: int
    doubtful: int
    hottest: Reading
    occupied: int  # Hosts with a guest, in service or not.

    @property
    def over_figure(self) -> str:
        if self.serving and self.hottest.percent is None:
            return "unknown"
        return f"{'≥ ' if self.doubtful else ''}{self.over:,}"


@dataclass(frozen=True)
class CloudLoad:
    hosts: Sequence[HostLoads]
    label: str  # Such as "CPU".
    threshold: float | None = None
    has_after: bool = False
    freed: frozenset[str] | None = None  # The hosts that the plan frees, if it is a consolidation.
    metric: str | None = None

    @cached_property
    def before(self) -> Tally:
        return tally((host.before for host in self.hosts), self.threshold)

    @cached_property
    def after(self) -> Tally:
        return tally((host.after for host in self.hosts), self.threshold)

    @cached_property
    def top(self) -> float:
        """The highest figure that a scale must hold."""
        figures = (each.percent or 0.0 for host in self.hosts for each in (host.before, host.after))
        return max(max(figures, default=0.0), self.threshold or 0.0, 1.0)

    def is_freed(self, host: HostLoads) -> bool:
        return host.name in (self.freed or ())

    def grouped(self, names: Callable[[HostLoads], Iterable[str]]) -> dict[str, list[HostLoads]]:
        groups: dict[str, list[HostLoads]] = {}
        for host in self.hosts:
            for name in names(host):
                groups.setdefault(name, []).append(host)
        return dict(sorted(groups.items()))


def tally(readings: Iterable[Reading], threshold: float | None) -> Tally:
    every = list(readings)
    serving = [each for each in every if each.state == "in service"]
    doubtful = sum(each.is_doubtful for each in serving)
    hottest = max((each.percent for each in serving if each.percent is not None), default=None)
    return Tally(
        len(serving),
        sum(each.is_over(threshold) for each in serving),
        doubtful,
        Reading(hottest, unmeasured=doubtful),
        sum(bool(each.guests) for each in every),
    )


def cloud_load(
    snapshot: Snapshot,
    plan: Plan | None = None,
    *,
    metric: str | None = None,
    threshold: float | None = None,
) -> CloudLoad:
    """By the snapshot's figures. A move whose guest is not on its source is left out.

    The metric and the threshold are by default the plan's. Failing that, the metric is CPU,
    or allocated RAM if nothing was measured.
    """
    cluster = Cluster(snapshot)
    table, planned = GuestTable(cluster), plan or Plan(moves=[])
    metric = _metric(snapshot, metric or planned.metric)
    label = METRICS[metric].label
    load, chosen = measure(table, metric), _in_scope(cluster, planned.scope)
    records = {host.name: host for host in snapshot.hosts}
    places = table.host.copy()
    for ident, row in table.in_flight.items():
        if bound := cluster.host_named.get(cluster.in_flight[ident].destination or ""):
            places[row] = bound.index

    def readings() -> list[Reading]:
        sums, unmeasured, guests = (
            np.bincount(places, weights, len(records)).tolist()
            for weights in (load.low, load.unknown, None)
        )
        return [
            Reading(
                round(total / size, 4) if size and not 0 < count == unknown else None,
                _state(host, chosen),
                int(unknown),
                count,
            )
            for host, total, size, unknown, count in zip(
                records.values(), sums, load.size.tolist(), unmeasured, guests, strict=True
            )
        ]

    before = readings()
    rows = {guest.id: row for row, guest in enumerate(table.guests)} if planned.moves else {}
    for move in (planned.moves[at] for step in planned.steps() for at in step):
        source, end = map(cluster.host_named.get, (move.source, move.destination))
        if source and end and move.instance in rows and places[rows[move.instance]] == source.index:
            places[rows[move.instance]] = end.index
    for action in planned.actions:
        if (name := host_of(action)) and name in records:
            records[name] = host_after(records[name], action)
    hosts = [
        HostLoads(host.name, host.zone, tuple(a.name for a in host.membership.aggregates), *both)
        for host, *both in zip(cluster.hosts, before, readings(), strict=True)
    ]
    return CloudLoad(
        sorted(hosts, key=lambda host: host.name),
        label,
        threshold_of(planned) if threshold is None else threshold,
        has_after=bool(planned.moves or planned.actions),
        freed=_freed(planned, {host.name for host in hosts if host.after.guests}),
        metric=metric,
    )


def plan_load(plan: Plan) -> CloudLoad:
    """With no snapshot: the plan's own figures, for the hosts that it touches or leaves hot."""
    hosts = [HostLoads(e.host, "", (), Reading(e.before), Reading(e.after)) for e in plan.loads]
    label = metric_label(plan.metric) or plan.metric or "load"
    return CloudLoad(hosts, label, threshold_of(plan), bool(plan.moves), _freed(plan, set()))


def threshold_of(plan: Plan) -> float | None:
    value = plan.parameters.get("threshold", 0)
    usable = plan.metric in METRICS and type(value) in (int, float) and 1 <= value <= 100
    return float(value) if usable else None


def metric_label(metric: str | None) -> str | None:
    return METRICS[metric].label if metric in METRICS else None


def _freed(plan: Plan, occupied: set[str]) -> frozenset[str] | None:
    """A plan that was edited, or made from another snapshot, may leave a guest on such a host."""
    freed = freed_hosts(plan)
    return None if freed is None else frozenset(freed.names) - occupied


def _metric(snapshot: Snapshot, wanted: str | None) -> str:
    if wanted in METRICS:
        return wanted
    measured = any(guest.usage.cpu_percent is not None for guest in snapshot.instances)
    return "instance_cpu_usage" if measured else "allocated_ram"


def _in_scope(cluster: Cluster, scope: Scope | None) -> set[str]:
    try:
        return Selection(scope or Scope(), cluster).hosts
    except InputError:  # The scope of another cloud.
        return set(cluster.host_named)


def _state(host: Host, chosen: set[str]) -> State:
    if host.state == "down":
        return "down"
    if host.status == "disabled":
        return "disabled"
    return "in service" if host.name in chosen else "out of scope"
