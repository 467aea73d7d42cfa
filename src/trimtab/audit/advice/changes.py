"""Changes that an operator could make, in words and as made to a snapshot."""

import json
from collections.abc import Sequence

from msgspec import UNSET
from msgspec.structs import replace

from trimtab.model.cluster import Cluster
from trimtab.model.plan import Change
from trimtab.model.snapshot import Instance, Snapshot
from trimtab.planner.effects import enabled


def setting(parameter: str, value: bool | int | None) -> Change:
    return Change("set_parameter", parameter=parameter, value=value)


def settings_of(changes: Sequence[Change]) -> dict[str, bool | int | None]:
    return {c.parameter: None if c.value is UNSET else c.value for c in changes if c.parameter}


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


def in_words(cluster: Cluster, changes: Sequence[Change]) -> str:
    text = ", and ".join(_clause(cluster, change) for change in changes)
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
    if change.kind == "set_parameter":
        return f"plan with -p {change.parameter}={json.dumps(change.value)}"
    label = cluster.instances[change.instance or ""].label
    return f"unlock {label}" if change.kind == "unlock" else f"take optimize=false off {label}"
