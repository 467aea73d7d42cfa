"""Hosts that need attention whatever a page is about. No page gives an all-clear beside them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from trimtab.load.cloud_load import cloud_load
from trimtab.load.host_loads import CloudLoad
from trimtab.load.thresholds import other_metrics
from trimtab.model.plan import Alert, Plan
from trimtab.model.snapshot import Snapshot
from trimtab.text import counted, listed

USUAL_LIMIT = 90.0  # Percent of the other resource, where no `other_threshold` is given.
_CONDITIONS = {"down": "down with guests", "overloaded": "overloaded"}
_NAMED = 20


class Fault(NamedTuple):
    """Some hosts that need attention for one reason."""

    brief: str  # A clause for a headline.
    detail: str  # A sentence that names the hosts.
    hosts: frozenset[str]


def load_faults(load: CloudLoad, others: Sequence[CloudLoad] = ()) -> list[Fault]:
    """After the plan, if there is one. `others` has each other resource, with its limit."""
    down = {
        host.name: counted(host.after.guests, "guest")
        for host in load.hosts
        if host.after.state == "down" and host.after.guests
    }
    faults = _fault(down, _CONDITIONS["down"])
    for other in (each for each in others if each.threshold):
        over = [host for host in other.hosts if host.after.is_over(other.threshold)]
        over.sort(key=lambda host: -(host.after.percent or 0))
        figures = {host.name: host.after.figure for host in over}
        faults += _fault(figures, f"over {other.threshold:g}% {other.label}")
    return faults


def snapshot_faults(snapshot: Snapshot, plan: Plan | None, load: CloudLoad) -> list[Fault]:
    """The snapshot is read as well as the plan's alerts, which a stored plan may lack."""
    limit = plan.parameters.get("other_threshold") if plan else USUAL_LIMIT
    metrics = other_metrics(each.metric for each in load.by_metric)
    others: Sequence[CloudLoad] = ()
    if metrics and isinstance(limit, int | float) and 1 <= limit <= 10_000:
        others = cloud_load(snapshot, plan, dict.fromkeys(metrics, limit)).by_metric
    return alert_faults(plan.alerts if plan else [], load_faults(load, others))


def alert_faults(alerts: Sequence[Alert], known: Sequence[Fault] = ()) -> list[Fault]:
    """The known faults, and then the alerts about other hosts."""
    faults, named = list(known), {host for fault in known for host in fault.hosts}
    for kind, condition in _CONDITIONS.items():
        hosts = (each.host for each in alerts if each.kind == kind and each.host not in named)
        faults += _fault(dict.fromkeys(hosts, ""), condition)
    return faults


def with_faults(sentence: str, faults: Sequence[Fault]) -> str:
    """A headline that cannot be read as an all-clear."""
    if not faults:
        return sentence
    return f"{sentence} Also, {' and '.join(fault.brief for fault in faults)}."


def _fault(notes: Mapping[str, str], condition: str) -> list[Fault]:
    """`notes` has each host, with a figure to put beside its name or with none."""
    if not notes:
        return []
    brief = f"{counted(len(notes), 'host is', 'hosts are')} {condition}"
    hosts = (f"{name} ({note})" if note else name for name, note in notes.items())
    return [Fault(brief, f"{brief}: {listed(hosts, _NAMED)}.", frozenset(notes))]
