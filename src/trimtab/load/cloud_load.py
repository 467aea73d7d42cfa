"""Work out every host's load before a plan and after it, from a snapshot or from the plan."""

from collections.abc import Iterable, Mapping

import numpy as np

from trimtab.errors import InputError
from trimtab.filters.feasible_hosts import Indexes
from trimtab.load.guest_table import GuestTable
from trimtab.load.host_loads import CloudLoad, HostLoads, Reading, State, combined
from trimtab.load.measures import ALLOCATED_RAM, CPU, Load, measure
from trimtab.load.thresholds import metric_label, stated_loads, thresholds_of
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Plan
from trimtab.model.power import is_switched_off
from trimtab.model.scope import Scope, Selection
from trimtab.model.snapshot import Host, Snapshot
from trimtab.planner.effects import host_after, host_of, with_evacuations_as_moves
from trimtab.planner.freed_hosts import freed_hosts


def cloud_load(
    snapshot: Snapshot,
    plan: Plan | None = None,
    thresholds: Mapping[str, float | None] | None = None,
) -> CloudLoad:
    """By the snapshot's figures. A move whose guest is not on its source is left out.

    `thresholds` has the metrics to show, which are by default the plan's. Failing that, the metric
    is CPU, or allocated RAM if nothing was measured.
    """
    cluster = Cluster(snapshot)
    table, planned = GuestTable(cluster), with_evacuations_as_moves(plan or Plan(moves=[]))
    shown = thresholds or thresholds_of(planned) or {_usual_metric(snapshot): None}
    chosen = _in_scope(cluster, planned.scope)
    records = {host.name: host for host in snapshot.hosts}
    for action in planned.actions:
        if (name := host_of(action)) and name in records:
            records[name] = host_after(records[name], action)
    first_hosts, last_hosts = _hosts_of_guests(table, planned)

    def readings(load: Load, hosts: Indexes, states: Iterable[Host]) -> list[Reading]:
        sums, unmeasured, guests = (
            np.bincount(hosts, weights, len(records)).tolist()
            for weights in (load.low, load.unknown, None)
        )
        return [
            Reading(
                round((total + overhead) / size, 4) if size and not 0 < count == unknown else None,
                _state(host, chosen),
                int(unknown),
                count,
            )
            for host, total, overhead, size, unknown, count in zip(
                states,
                sums,
                load.overhead.tolist(),
                load.size.tolist(),
                unmeasured,
                guests,
                strict=True,
            )
        ]

    def in_metric(metric: str, threshold: float | None) -> CloudLoad:
        load = measure(table, metric)
        before = readings(load, first_hosts, snapshot.hosts)
        after = readings(load, last_hosts, records.values())
        hosts = [
            HostLoads(it.name, it.zone, tuple(a.name for a in it.membership.aggregates), *both)
            for it, *both in zip(cluster.hosts, before, after, strict=True)
        ]
        return CloudLoad(
            sorted(hosts, key=lambda host: host.name),
            load.label,
            threshold,
            has_after=bool(planned.moves or planned.actions),
            freed=_freed(planned, {host.name for host in hosts if host.after.guests}),
            metric=metric,
        )

    return combined([in_metric(*each) for each in shown.items()])


def plan_load(plan: Plan) -> CloudLoad:
    """With no snapshot: the plan's own figures, for the hosts that it touches or leaves hot."""

    def in_metric(metric: str | None, threshold: float | None) -> CloudLoad:
        stated = {
            each.host: (Reading(each.before), Reading(each.after))
            for each in stated_loads(plan, metric)
        }
        unknown = Reading(None), Reading(None)
        hosts = [HostLoads(e.host, "", (), *stated.get(e.host, unknown)) for e in plan.loads]
        label = metric_label(metric) or metric or "load"
        return CloudLoad(hosts, label, threshold, bool(plan.moves), _freed(plan, set()), metric)

    loads = [in_metric(*each) for each in thresholds_of(plan).items()]
    return combined(loads or [in_metric(plan.metric, None)])


def _hosts_of_guests(table: GuestTable, plan: Plan) -> tuple[Indexes, Indexes]:
    """Each guest's host before the plan and after it. One in flight counts where it is going."""
    cluster, before = table.cluster, table.hosts_once_landed()
    after, rows = before.copy(), table.row_of if plan.moves else {}
    for move in (plan.moves[at] for step in plan.steps() for at in step):
        source, end = map(cluster.host_named.get, (move.source, move.destination))
        if source and end and move.instance in rows and after[rows[move.instance]] == source.index:
            after[rows[move.instance]] = end.index
    return before, after


def _freed(plan: Plan, occupied: set[str]) -> frozenset[str] | None:
    """A plan that was edited, or made from another snapshot, may leave a guest on such a host."""
    freed = freed_hosts(plan)
    return None if freed is None else frozenset(freed.names) - occupied


def _usual_metric(snapshot: Snapshot) -> str:
    measured = any(guest.usage.cpu_percent is not None for guest in snapshot.instances)
    return CPU if measured else ALLOCATED_RAM


def _in_scope(cluster: Cluster, scope: Scope | None) -> set[str]:
    try:
        return Selection(scope or Scope(), cluster).hosts
    except InputError:  # The scope of another cloud.
        return set(cluster.host_named)


def _state(host: Host, chosen: set[str]) -> State:
    if host.state == "down" and not is_switched_off(host):
        return "down"
    if host.status == "disabled":
        return "disabled"
    return "in service" if host.name in chosen else "out of scope"
