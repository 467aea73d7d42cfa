"""Hosts that need attention whatever a page is about. No page gives an all-clear beside them."""

from collections.abc import Sequence
from typing import NamedTuple

from trimtab.model.plan import Plan
from trimtab.model.snapshot import Snapshot
from trimtab.report.html.loads import CloudLoad, cloud_load
from trimtab.text import counted, listed

USUAL_LIMIT = 90.0  # Percent of the other resource, where no `other_threshold` is given.
OTHER_METRIC = {
    "instance_cpu_usage": "instance_ram_usage",
    "instance_ram_usage": "instance_cpu_usage",
    "allocated_vcpus": "allocated_ram",
    "allocated_ram": "allocated_vcpus",
}
_NAMED = 20


class Fault(NamedTuple):
    brief: str  # A clause for a headline.
    detail: str  # Sentences that name the hosts.


def load_faults(load: CloudLoad, other: CloudLoad | None = None) -> list[Fault]:
    """After the plan, if there is one. `other` has the other resource, and its limit."""
    down = [
        f"{host.name} ({counted(host.after.guests, 'guest')})"
        for host in load.hosts
        if host.after.state == "down" and host.after.guests
    ]
    faults = _down(down)
    if other and other.threshold:
        over = [host for host in other.hosts if host.after.is_over(other.threshold)]
        over.sort(key=lambda host: -(host.after.percent or 0))
        named = [f"{host.name} ({host.after.figure})" for host in over]
        faults += _fault(named, f"over {other.threshold:g}% {other.label}")
    return faults


def snapshot_faults(snapshot: Snapshot, plan: Plan | None, load: CloudLoad) -> list[Fault]:
    """By the snapshot, since a plan from an earlier release has no alerts."""
    limit = plan.parameters.get("other_threshold") if plan else USUAL_LIMIT
    metric = OTHER_METRIC.get(load.metric or "")
    if metric and isinstance(limit, int | float) and 1 <= limit <= 10_000:
        return load_faults(load, cloud_load(snapshot, plan, metric=metric, threshold=limit))
    return load_faults(load) + (_overloaded(plan) if plan else [])


def plan_faults(plan: Plan) -> list[Fault]:
    """With no snapshot: those that the plan states."""
    return _down([each.host for each in plan.alerts if each.kind == "down"]) + _overloaded(plan)


def with_faults(sentence: str, faults: Sequence[Fault]) -> str:
    """A headline that cannot be read as an all-clear."""
    if not faults:
        return sentence
    return f"{sentence} Also, {' and '.join(fault.brief for fault in faults)}."


def _overloaded(plan: Plan) -> list[Fault]:
    return _fault([each.host for each in plan.alerts if each.kind == "overloaded"], "overloaded")


def _down(hosts: Sequence[str]) -> list[Fault]:
    return _fault(hosts, "down with guests")


def _fault(hosts: Sequence[str], condition: str) -> list[Fault]:
    if not hosts:
        return []
    brief = f"{counted(len(hosts), 'host is', 'hosts are')} {condition}"
    return [Fault(brief, f"{brief}: {listed(hosts, _NAMED)}.")]
