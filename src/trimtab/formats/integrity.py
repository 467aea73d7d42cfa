"""What types cannot say about a snapshot: names are unique, and references lead somewhere."""

from collections.abc import Sequence
from operator import attrgetter

from trimtab.errors import InputError
from trimtab.model.guest_index import index_of
from trimtab.model.snapshot import Instance, Snapshot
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
    index = index_of(snapshot.instances)
    if len(index.by_id) < len(snapshot.instances):
        _unique(snapshot.instances, "instances", "id")
    if not index.rows_on.keys() <= hosts:
        _check_references(snapshot.instances, "host", hosts)
    if not {flavor for flavor, _, _ in index.first_of_shape} <= flavors:
        _check_references(snapshot.instances, "flavor", flavors)
    group_of: dict[str, str] = {}
    for at, group in enumerate(snapshot.server_groups):
        for member in group.members:
            if group_of.setdefault(member, group.id) != group.id:
                raise InputError(
                    f"server_groups[{at}].members: {member} is already in group {group_of[member]}"
                )


def _check_references(guests: list[Instance], field: str, known: set[str]) -> None:
    for at, guest in enumerate(guests):
        if (name := getattr(guest, field)) not in known:
            raise InputError(
                f"instances[{at}].{field}: unknown {field} {name!r} for instance "
                f"{guest.id}.{did_you_mean(name, known)}"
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
