"""Changes that an operator could make, in words and as made to a snapshot."""

import json
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from trimtab.model.cluster import Cluster
from trimtab.model.plan import Change
from trimtab.model.snapshot import Instance, Snapshot
from trimtab.planner.effects import enabled


def setting(parameter: str, value: bool | int | None) -> Change:
    return Change("set_parameter", parameter=parameter, value=value)


def settings_of(
    changes: Sequence[Change], given: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """The parameters that change. `thresholds.METRIC` is one entry of the `given` parameter."""
    found: dict[str, Any] = {}
    for change in changes:
        name, _, key = (change.parameter or "").partition(".")
        value = None if change.value is UNSET else change.value
        if key:
            found[name] = (found.get(name) or (given or {})[name]) | {key: value}
        elif name:
            found[name] = value
    if given and "thresholds" in found:  # A plan repeats its first entry as `threshold`.
        found["threshold"] = found["thresholds"][given["metrics"]]
    return found


def changed(snapshot: Snapshot, changes: Sequence[Change]) -> Snapshot:
    for change in changes:
        if change.kind == "enable_host":
            hosts = [enabled(host) if host.name == change.host else host for host in snapshot.hosts]
            snapshot = replace(snapshot, hosts=hosts)
        elif change.kind == "add_to_aggregate":
            aggregates = [
                replace(each, hosts=(*each.hosts, change.host))
                if each.name == change.aggregate
                else each
                for each in snapshot.aggregates
            ]
            snapshot = replace(snapshot, aggregates=aggregates)
        elif change.instance:
            guests = [
                _freed(g, change) if g.id == change.instance else g for g in snapshot.instances
            ]
            snapshot = replace(snapshot, instances=guests)
    return snapshot


def in_words(cluster: Cluster, changes: Sequence[Change], given: Mapping[str, Any]) -> str:
    """`given` are the plan's parameters."""
    settings = settings_of(changes, given)
    clauses = list(dict.fromkeys(_clause(cluster, c) for c in changes if not c.parameter))
    if names := dict.fromkeys(c.parameter.partition(".")[0] for c in changes if c.parameter):
        flags = (f"-p {name}={shlex.quote(json.dumps(settings[name]))}" for name in names)
        clauses.append(f"plan with {' '.join(flags)}")
    text = ", and ".join(clauses)
    return f"{text[0].upper()}{text[1:]}."


def _freed(guest: Instance, change: Change) -> Instance:
    if change.kind == "unlock":
        return replace(guest, locked=False)
    return replace(guest, metadata={k: v for k, v in guest.metadata.items() if k != "optimize"})


def _clause(cluster: Cluster, change: Change) -> str:
    if change.kind == "enable_host":
        reason = cluster.host_named[change.host or ""].record.disabled_reason
        return f"enable {change.host}" + (f" (disabled for: {reason})" if reason else "")
    if change.kind == "add_to_aggregate":
        return f"add {change.host} to aggregate {change.aggregate}"
    label = cluster.instances[change.instance or ""].label
    return f"unlock {label}" if change.kind == "unlock" else f"take optimize=false off {label}"
