"""What a snapshot holds, in brief."""

from trimtab.model.snapshot import Snapshot
from trimtab.text import counted


def counts(snapshot: Snapshot) -> dict[str, int]:
    usages = (guest.usage for guest in snapshot.instances)
    return {
        "hosts": len(snapshot.hosts),
        "instances": len(snapshot.instances),
        "aggregates": len(snapshot.aggregates),
        "server_groups": len(snapshot.server_groups),
        "measured": sum(each.cpu_percent is not None or each.ram_mb is not None for each in usages),
    }


def contents(snapshot: Snapshot) -> str:
    return (
        f"{counted(len(snapshot.hosts), 'host')}, {counted(len(snapshot.instances), 'guest')}, "
        f"{counted(len(snapshot.aggregates), 'aggregate')} and "
        f"{counted(len(snapshot.server_groups), 'server group')}"
    )
