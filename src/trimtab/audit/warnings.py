"""The warnings that any plan or answer may need, whichever strategy made it."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from trimtab.config.overlay import unnamed_filters_warning
from trimtab.filters.movability import shared_needs
from trimtab.load.guest_table import GuestTable
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Move
from trimtab.model.scope import Selection
from trimtab.model.snapshot import Instance, Snapshot
from trimtab.text import counted, listed


def snapshot_warnings(snapshot: Snapshot) -> list[str]:
    settings, warnings = snapshot.scheduler, list(snapshot.warnings)
    if ignored := [name for name in settings.enabled_filters if name in settings.ignored_filters]:
        warnings.append(f"Not checked, as configured: {listed(ignored)}. Nova may refuse moves.")
    warnings += unnamed_filters_warning(snapshot)
    if held := [guest.label for guest in snapshot.instances if guest.unreadable]:
        warnings.append(
            f"Hints or metadata that cannot be read keep {counted(len(held), 'guest')} in place: "
            f"{listed(held, 3)}."
        )
    return warnings


def unverified_guests(table: GuestTable, selection: Selection) -> list[Instance]:
    settings = table.cluster.settings
    shared = np.flatnonzero(table.column(lambda demand: bool(shared_needs(demand, settings))))
    own = [row for row in table.cluster.guest_index.unusual_rows if table.guests[row].unverified]
    found = (table.guests[row] for row in sorted({*shared.tolist(), *own}))
    return [guest for guest in found if guest.host in selection.hosts]


def unverified_warnings(guests: list[Instance], allowed: bool) -> list[str]:
    if not guests:
        return []
    which = f"{counted(len(guests), 'guest')} ({listed((guest.label for guest in guests), 3)})"
    effect = (
        "Nova may refuse their moves" if allowed else "They stay put unless allow_unverified=true"
    )
    return [f"No API can confirm what is needed by {which}, such as pinned CPUs. {effect}."]


def soft_group_warnings(cluster: Cluster, moves: Iterable[Move]) -> list[str]:
    ends = {move.instance: move.destination for move in moves}
    touched = {group.id: group for ident in ends if (group := cluster.group_of.get(ident))}
    worse: dict[str, list[str]] = {"soft-anti-affinity": [], "soft-affinity": []}
    for group in touched.values():
        if group.policy in worse:
            members = list(cluster.members(group))
            before = _pairs_together(guest.host for guest in members)
            after = _pairs_together(ends.get(guest.id, guest.host) for guest in members)
            if after < before if group.policy == "soft-affinity" else after > before:
                worse[group.policy].append(group.name or group.id)
    return [
        f"The plan {'parts' if policy == 'soft-affinity' else 'puts together'} members of "
        f"{counted(len(names), f'{policy} group')}: {listed(names, 3)}."
        for policy, names in worse.items()
        if names
    ]


def one_way_warnings(cluster: Cluster, moves: Iterable[Move], allowed: bool) -> list[str]:
    """`allowed` is the parameter `allow_newer_hypervisor`."""

    def version(host: str) -> int:
        return cluster.host_named[host].record.capabilities.hypervisor_version

    if not (one_way := [m for m in moves if version(m.destination) > version(m.source)]):
        return []
    guests = counted(len({move.instance for move in one_way}), "guest")
    advice = "To forbid that, plan with -p allow_newer_hypervisor=false."
    if not allowed:
        advice = "allow_newer_hypervisor=false does not hold for a destination that is given."
    return [
        f"The plan moves {guests} to a newer hypervisor, on "
        f"{listed(sorted({move.destination for move in one_way}))}. "
        f"Nova does not live-migrate a guest back to an older one. {advice}"
    ]


def _pairs_together(hosts: Iterable[str]) -> int:
    return sum(count * (count - 1) for count in Counter(hosts).values())
