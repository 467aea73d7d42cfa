"""What types cannot say about a snapshot: names are unique, and references lead somewhere."""

from collections.abc import Sequence
from operator import attrgetter

from trimtab.errors import InputError
from trimtab.model.snapshot import Snapshot
from trimtab.text import did_you_mean


def check_snapshot(snapshot: Snapshot) -> None:
    """Raise InputError at the first fault.

    Aggregates and groups may name hosts and guests that are absent, as Nova's own do.
    """
    hosts = _unique(snapshot.hosts, "hosts", "name")
    flavors = _unique(snapshot.flavors, "flavors", "name")
    _unique(snapshot.aggregates, "aggregates", "name")
    _unique(snapshot.images, "images", "id")
    _unique(snapshot.server_groups, "server_groups", "id")
    _unique(snapshot.instances, "instances", "id")
    for field, known in (("host", hosts), ("flavor", flavors)):
        if not known.issuperset(map(attrgetter(field), snapshot.instances)):
            names = [getattr(instance, field) for instance in snapshot.instances]
            at = next(n for n, name in enumerate(names) if name not in known)
            raise InputError(
                f"instances[{at}].{field}: unknown {field} {names[at]!r} for instance "
                f"{snapshot.instances[at].id}.{did_you_mean(names[at], known)}"
            )
    group_of: dict[str, str] = {}
    for at, group in enumerate(snapshot.server_groups):
        for member in group.members:
            if group_of.setdefault(member, group.id) != group.id:
                raise InputError(
                    f"server_groups[{at}].members: {member} is already in group {group_of[member]}"
                )


def _unique(records: Sequence[object], section: str, field: str) -> set[str]:
    keys: set[str] = set(map(attrgetter(field), records))
    if len(keys) < len(records):
        first: dict[str, int] = {}
        for at, key in enumerate(map(attrgetter(field), records)):
            if first.setdefault(key, at) != at:
                raise InputError(
                    f"{section}[{at}].{field}: duplicate {field} {key!r}, "
                    f"also at {section}[{first[key]}]"
                )
    return keys
