"""The warnings that any plan or answer may need, whichever strategy made it."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from trimtab.config.overlay import unnamed_filters_warning
from trimtab.filters.movability import shared_needs
from trimtab.load.guest_table import GuestTable
from trimtab.model.cluster import Cluster
from trimtab.model.disk_stores import shared_total
from trimtab.model.image_properties import DRIVER_DEFAULTS, looks_like_driver_defaults
from trimtab.model.plan import Move, Rules
from trimtab.model.scope import Selection
from trimtab.model.snapshot import Instance, Snapshot
from trimtab.tenants.planning import terms_warnings
from trimtab.text import counted, listed


def snapshot_warnings(snapshot: Snapshot) -> list[str]:
    settings, warnings = snapshot.scheduler, list(snapshot.warnings)
    if ignored := [name for name in settings.enabled_filters if name in settings.ignored_filters]:
        warnings.append(f"Not checked, as configured: {listed(ignored)}. Nova may refuse moves.")
    warnings += unnamed_filters_warning(snapshot) + terms_warnings(snapshot)
    warnings += _storage_warnings(snapshot) + _driver_default_warnings(snapshot)
    if snapshot.predates_attachments:
        warnings.append(
            "The snapshot does not say which guests have SR-IOV ports or encrypted volumes, so "
            "they are not held back. Take a new snapshot."
        )
    if held := [guest.label for guest in snapshot.instances if guest.unreadable]:
        warnings.append(
            f"Hints or metadata that cannot be read keep {counted(len(held), 'guest')} in place: "
            f"{listed(held, 3)}."
        )
    return warnings


def unverified_guests(table: GuestTable, selection: Selection) -> list[Instance]:
    cluster = table.cluster
    shared = np.flatnonzero(table.column(lambda demand: bool(shared_needs(demand, cluster))))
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


def attachment_warnings(table: GuestTable, selection: Selection, rules: Rules) -> list[str]:
    """One for the guests with SR-IOV ports, and one for those with encrypted volumes."""
    unusual = (table.guests[row] for row in table.cluster.guest_index.unusual_rows)
    guests = [guest for guest in unusual if guest.host in selection.hosts]
    kinds = (
        (
            [guest.label for guest in guests if guest.sriov_ports],
            "an SR-IOV port",
            "A live migration can take a guest off that network until it ends"
            if rules.allow_sriov_ports
            else "Such guests stay put unless allow_sriov_ports=true",
        ),
        (
            [guest.label for guest in guests if guest.has_encrypted_volume],
            "an encrypted volume",
            "A move fails if trimtab's user may not read the volume's key"
            if rules.allow_encrypted_volumes
            else "Such guests stay put unless allow_encrypted_volumes=true",
        ),
    )
    return [
        f"There is {what} on {counted(len(names), 'guest')} ({listed(names, 3)}). {effect}."
        for names, what, effect in kinds
        if names
    ]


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


def _storage_warnings(snapshot: Snapshot) -> list[str]:
    """Nova takes any two hosts on Ceph for one store, and copies between Ceph and local disks."""
    if not (groups := unlisted_stores(snapshot)):
        return []
    return [
        f"The hosts seem to use several disk stores: {listed(groups)}. Nova does not keep "
        "a guest's disk in its store. List the stores under [storage_domains]."
    ]


def unlisted_stores(snapshot: Snapshot) -> list[str]:
    """Words for each group of hosts, if one cell seems to have several disk stores."""
    totals: defaultdict[str | None, Counter[int | None]] = defaultdict(Counter)  # By cell.
    for host in snapshot.hosts:
        if host.state == "up" and not host.storage_domain:  # A dead host's total may be old.
            totals[host.cell][shared_total(host)] += 1
    for counts in totals.values():
        shared = sorted((total, n) for total, n in counts.items() if total and n > 1)
        others = counts.total() - sum(n for _, n in shared)
        if len(shared) > 1 or (shared and others):
            groups = [f"{n:,} hosts each report {total:,} GB" for total, n in shared]
            groups += [f"{counted(others, 'host')} another size"] if others else []
            return groups
    return []


def _driver_default_warnings(snapshot: Snapshot) -> list[str]:
    """An earlier release kept libvirt's defaults among a server's image properties."""
    keys = DRIVER_DEFAULTS.intersection(k for each in snapshot.aggregates for k in each.metadata)
    if not keys or not snapshot.microversion:
        return []
    doubtful = {
        image.id
        for image in snapshot.images
        if looks_like_driver_defaults(image.properties) and not image.confirmed
    }
    if not any(g.image in doubtful and not g.volume_backed for g in snapshot.instances):
        return []
    return [
        f"This snapshot may hold libvirt's defaults for {listed(sorted(keys))} as image "
        "properties. Nova's scheduler ignores them, and trimtab cannot. Take a new snapshot."
    ]


def _pairs_together(hosts: Iterable[str]) -> int:
    return sum(count * (count - 1) for count in Counter(hosts).values())
