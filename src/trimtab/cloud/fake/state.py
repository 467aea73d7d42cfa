"""What the fake cloud's Nova and Placement hold: hosts, guests and allocations."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

from msgspec.structs import replace

from trimtab.cloud.protocol import bare_host, named_in_hints
from trimtab.model.cluster import Cluster
from trimtab.model.demand import demand_of
from trimtab.model.snapshot import SNAPSHOT_VERSION, Host, Instance, ServerGroup, Snapshot

Resources = dict[str, int]


class FakeState:
    """The records of a fake cloud. Its methods change them without any check."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.settings = snapshot.scheduler
        self.hosts = {host.name: host for host in snapshot.hosts}
        self.aggregates = list(snapshot.aggregates)
        self.flavors = {flavor.name: flavor for flavor in snapshot.flavors}
        self.images = {image.id: image for image in snapshot.images}
        self.groups = {group.id: group for group in snapshot.server_groups}
        self._group_ids = {m: group.id for group in snapshot.server_groups for m in group.members}
        self.guests = {guest.id: guest for guest in snapshot.instances}
        self.ids_on: dict[str, set[str]] = {name: set() for name in self.hosts}
        # By host, then by consumer: a guest's id, a migration's uuid, or "" for an unknown one.
        self.allocations: dict[str, dict[str, Resources]] = {name: {} for name in self.hosts}
        cluster = Cluster(snapshot)
        for guest in snapshot.instances:
            self.ids_on[guest.host].add(guest.id)
            held = cluster.host_named[guest.host].held_by(cluster.demand(guest))
            self.allocations[guest.host][guest.id] = held
        for host in cluster.hosts:
            if host.unaccounted:
                self.allocations[host.name][""] = host.unaccounted

    def group_of(self, guest_id: str) -> ServerGroup | None:
        return self.groups.get(self._group_ids.get(guest_id, ""))

    def add(self, guest: Instance, group_id: str | None = None) -> None:
        self.guests[guest.id] = guest
        self.ids_on[guest.host].add(guest.id)
        self.claim(guest, guest.host)
        if group_id:
            group = self.groups[group_id]
            self.groups[group_id] = replace(group, members=(*group.members, guest.id))
            self._group_ids[guest.id] = group_id

    def remove(self, guest_id: str) -> None:
        """Delete a guest. The allocation of its migration stays, as in Placement."""
        self.ids_on[self.guests.pop(guest_id).host].remove(guest_id)
        for held in self.allocations.values():
            held.pop(guest_id, None)
        if group := self.group_of(guest_id):
            members = tuple(member for member in group.members if member != guest_id)
            self.groups[group.id] = replace(group, members=members)
            del self._group_ids[guest_id]

    def edit(self, guest_id: str, **changes: Any) -> None:
        old = self.guests[guest_id]
        self.guests[guest_id] = new = replace(old, **changes)
        self.ids_on[old.host].remove(guest_id)
        self.ids_on[new.host].add(guest_id)

    def edit_host(self, name: str, **changes: Any) -> None:
        self.hosts[name] = replace(self.hosts[name], **changes)

    def claim(self, guest: Instance, host: str) -> None:
        image = self.images.get(guest.image or "")
        demand = demand_of(self.flavors[guest.flavor], image, guest.volume_backed)
        self.allocations[host][guest.id] = demand.resources

    def transfer_allocation(self, host: str, old_consumer: str, new_consumer: str) -> None:
        if held := self.allocations[host].pop(old_consumer, None):
            self.allocations[host][new_consumer] = held

    def part(self, guests: Collection[str], hosts: Collection[str]) -> Snapshot:
        """As `Cloud.part`."""
        known = [name for name in dict.fromkeys(hosts) if name in self.hosts]
        movers = [self.guests[ident] for ident in guests if ident in self.guests]
        groups = {group.id: group for each in movers if (group := self.group_of(each.id))}
        ids = {each.id for each in movers}.union(
            *map(named_in_hints, movers),
            *(group.members for group in groups.values()),
            *(self.ids_on[name] for name in known),
        )
        instances = [self.guests[ident] for ident in sorted(ids) if ident in self.guests]
        others = sorted({each.host for each in instances}.difference(known))
        records = [*map(self._with_usage, known), *map(bare_host, others)]
        return self._snapshot(records, instances, groups.values())

    def whole(self) -> Snapshot:
        hosts = [self._with_usage(name) for name in self.hosts]
        snapshot = self._snapshot(hosts, list(self.guests.values()), self.groups.values())
        return replace(snapshot, flavors=[*self.flavors.values()], images=[*self.images.values()])

    def _with_usage(self, name: str) -> Host:
        used: Counter[str] = Counter()
        for held in self.allocations[name].values():
            for resource, amount in held.items():
                used[resource] += amount
        return replace(self.hosts[name], allocated=dict(used))

    def _snapshot(
        self, hosts: list[Host], instances: list[Instance], groups: Iterable[ServerGroup]
    ) -> Snapshot:
        images = dict.fromkeys(each.image for each in instances)
        return Snapshot(
            version=SNAPSHOT_VERSION,
            scheduler=self.settings,
            hosts=hosts,
            aggregates=list(self.aggregates),
            flavors=[self.flavors[name] for name in dict.fromkeys(i.flavor for i in instances)],
            images=[self.images[ident] for ident in images if ident and ident in self.images],
            server_groups=list(groups),
            instances=instances,
        )
