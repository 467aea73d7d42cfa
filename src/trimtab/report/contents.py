"""What a snapshot holds, in brief."""

from trimtab.load.measures import MEASURED
from trimtab.model.snapshot import Snapshot
from trimtab.text import counted


def counts(snapshot: Snapshot) -> dict[str, int]:
    usages = (guest.usage for guest in snapshot.instances)
    fields = [kind.field for kind in MEASURED.values()]
    return {
        "hosts": len(snapshot.hosts),
        "instances": len(snapshot.instances),
        "aggregates": len(snapshot.aggregates),
        "server_groups": len(snapshot.server_groups),
        "measured": sum(any(getattr(each, name) is not None for name in fields) for each in usages),
    }


def contents(snapshot: Snapshot) -> str:
    return (
        f"{counted(len(snapshot.hosts), 'host')}, {counted(len(snapshot.instances), 'guest')}, "
        f"{counted(len(snapshot.aggregates), 'aggregate')} and "
        f"{counted(len(snapshot.server_groups), 'server group')}"
    )
