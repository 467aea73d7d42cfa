"""Check that each evacuated guest has left its dead host, and runs again if it ran before."""

from collections.abc import Iterator

from trimtab.applier.verification.aim import Aim
from trimtab.failover.evacuation_rules import forcing_command
from trimtab.model.cluster import Cluster


def evacuation_faults(aim: Aim, cluster: Cluster) -> Iterator[str]:
    """The guests that stay on a host which the plan was to empty are named with that host."""
    for each in aim.evacuations:
        if not (guest := cluster.instances.get(each.resource_id)):  # It was deleted.
            continue
        host = cluster.host_of(guest).name
        name = guest.label if guest.label == guest.id else f"{guest.label} ({guest.id})"
        if host == each.source_node:
            if host not in aim.to_empty:
                yield f"{name} is still on {host}."
        elif guest.state == "error":
            yield f"{name} is in ERROR on {host}."
        elif {guest.state, each.instance_state} == {"active", "stopped"}:
            yield f"{name} is {guest.state} on {host}, but it was {each.instance_state}."


def evacuation_notes(aim: Aim, cluster: Cluster) -> Iterator[str]:
    """What is left to do about each dead host that guests have left."""
    left = (
        each.source_node
        for each in aim.evacuations
        if (guest := cluster.instances.get(each.resource_id))
        and cluster.host_of(guest).name != each.source_node
    )
    for name in dict.fromkeys(left):
        if (host := cluster.host_named.get(name)) and host.record.forced_down:
            yield (
                f"Placement keeps the evacuated guests' room on {name} until its nova-compute "
                "starts again, which also deletes their old local disks. After that, run "
                f"`{forcing_command(name, down=False)}`."
            )
