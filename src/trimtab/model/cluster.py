"""A snapshot, indexed, with the guests where the moves so far have left them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

from trimtab.errors import InputError
from trimtab.model.demand import Demand, demand_of
from trimtab.model.guest_index import index_of
from trimtab.model.host_cpus import cpus_of
from trimtab.model.host_facts import Inventories, Membership
from trimtab.model.host_state import HostState
from trimtab.model.numa_facts import NumaFacts
from trimtab.model.request import Request
from trimtab.model.snapshot import Host, Instance, Migration, MigrationType, ServerGroup, Snapshot
from trimtab.text import did_you_mean, listed

HINTS_ABOUT_GUESTS = ("different_host", "same_host")


class Cluster:
    """A cloud's hosts and guests, on which moves can be tried. The snapshot never changes."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.settings = snapshot, snapshot.scheduler
        self.flavors = {flavor.name: flavor for flavor in snapshot.flavors}
        self.images = {image.id: image for image in snapshot.images}
        self._demands: dict[tuple[str, str | None, bool], Demand] = {}
        self.guest_index = index_of(snapshot.instances)
        self.hosts = self._host_states()
        self.host_named = {host.name: host for host in self.hosts}
        self.numa = NumaFacts(self.hosts, self.guest_index, self.demand)
        self.migrated: set[str] = set()  # The guests whose migration has finished.
        self.instances = self.guest_index.by_id.copy()
        self.group_of = {
            member: group for group in snapshot.server_groups for member in group.members
        }
        self._moved_to: dict[str, HostState] = {}
        self._headcounts: dict[str, Counter[HostState]] = {}  # By group, once asked for.
        # Each is told of a guest that moves, with the host that it leaves and its new one.
        self.watchers: list[Callable[[Instance, HostState, HostState], None]] = []
        self._amended: set[HostState] = set()
        self._restated: dict[str, Instance] = {}
        self.in_flight: dict[str, Migration] = {}
        for migration in snapshot.migrations:
            if migration.in_flight and migration.instance in self.instances:
                self.start(migration)
        for host in self.hosts:
            if host.record.allocated:
                host.note_allocations()

    def demand(self, guest: Instance) -> Demand:
        key = (guest.flavor, guest.image, guest.volume_backed)
        if (demand := self._demands.get(key)) is None:
            image = self.images.get(guest.image or "")
            demand = demand_of(self.flavors[guest.flavor], image, guest.volume_backed)
            self._demands[key] = demand
        return demand

    def request(self, guest: Instance, migration_type: MigrationType | None = None) -> Request:
        """To leave the host that it is on now: cold if it is stopped, unless a type is given."""
        kind = migration_type or ("cold" if guest.state == "stopped" else "live")
        group = self.group_of.get(guest.id)
        return Request(guest, self.demand(guest), group, self.host_of(guest), kind)

    def host_of(self, guest: Instance) -> HostState:
        return self._moved_to.get(guest.id) or self.host_named[guest.host]

    def hosts_of(self, ids: Iterable[str]) -> list[HostState]:
        """One entry for each of these guests that exists."""
        return [self.host_of(self.instances[ident]) for ident in ids if ident in self.instances]

    def also_allocated_on(self, guest: Instance) -> list[str]:
        """The other hosts on which Placement holds it. That is in order while it is moved."""
        if not guest.allocated_on or guest.task_state or guest.id in self.in_flight:
            return []
        return [name for name in guest.allocated_on if name != guest.host]

    def wrongly_allocated_on(self, guest: Instance) -> list[str]:
        """Those of them that are a fault. After an evacuation, the dead host keeps its share."""
        others = self.also_allocated_on(guest)
        if guest.host not in guest.allocated_on:
            return others
        named = self.host_named
        return [name for name in others if name not in named or named[name].record.state == "up"]

    def members(self, group: ServerGroup) -> Iterator[Instance]:
        """Those that exist."""
        return (self.instances[ident] for ident in group.members if ident in self.instances)

    def headcount(self, group: ServerGroup) -> Mapping[HostState, int]:
        """The hosts that hold members, in no set order, and how many each holds.

        For the snapshot's own groups it is kept up as guests move, so asking again costs nothing.
        """
        is_own = bool(group.members) and self.group_of.get(group.members[0]) is group
        if is_own and group.id in self._headcounts:
            return self._headcounts[group.id]
        counts = Counter(self.hosts_of(dict.fromkeys(group.members)))
        if is_own:
            self._headcounts[group.id] = counts
        return counts

    def move(self, guest: Instance, destination: HostState) -> None:
        """Checks nothing."""
        self.host_of(guest).remove(guest)
        destination.add(guest)
        self._note_host(guest, destination)

    def amend(self, host: HostState, record: Host) -> None:
        """For a change of its service's status. Masks that were made before do not show it."""
        host.record = record
        self._amended.add(host)

    def restate(self, guest: Instance) -> None:
        """For a change of a guest's state."""
        self._restated.setdefault(guest.id, self.instances[guest.id])
        self.instances[guest.id] = guest

    def reset(self) -> None:
        """Take back every `move`, `amend` and `restate`."""
        while self._amended:
            host = self._amended.pop()
            host.record = self.snapshot.hosts[host.index]
        self.instances.update(self._restated)
        self._restated.clear()
        for ident in list(self._moved_to):
            guest = self.instances[ident]
            self.move(guest, self.host_named[guest.host])
        self._moved_to.clear()
        self.migrated.clear()

    def settle(self, guest: Instance) -> None:
        """Make a move part of what `reset` returns to. `guest` is its record from now on."""
        destination = self.host_named[guest.host]
        self.move(self.instances[guest.id], destination)
        del self._moved_to[guest.id]
        self.instances[guest.id] = destination.guests[guest.id] = guest
        if guest.scheduler_hints:
            self.__dict__.pop("hinted_by", None)

    def start(self, migration: Migration) -> None:
        """The guest is on both hosts until `finish`."""
        guest = self.instances[migration.instance]
        self.in_flight[guest.id] = migration
        for host in self._ends(migration):
            host.unsettled |= {guest.id}
            if guest.id not in host.guests:
                host.add(guest)
        if migration.migration_type == "cold" and guest.task_state is None:
            self.host_of(guest).cold_departures += 1

    def finish(self, guest: Instance, *, arrived: bool = True) -> None:
        migration, source = self.in_flight.pop(guest.id), self.host_of(guest)
        if migration.migration_type == "cold" and guest.task_state is None:
            source.cold_departures -= 1
        end = self.host_named.get(migration.destination or "", source) if arrived else source
        for host in self._ends(migration):
            host.unsettled -= {guest.id}
            if host is not end:
                host.remove(guest)
        if end is not source:
            self.migrated.add(guest.id)
        self._note_host(guest, end)

    def _note_host(self, guest: Instance, host: HostState) -> None:
        group = self.group_of.get(guest.id) if self._headcounts else None
        if group and (counts := self._headcounts.get(group.id)):
            counts[host] += 1
            counts[left := self.host_of(guest)] -= 1
            if not counts[left]:
                del counts[left]
        for watcher in self.watchers:
            watcher(guest, self.host_of(guest), host)
        self._moved_to[guest.id] = host

    def _ends(self, migration: Migration) -> set[HostState]:
        ends = {self.host_of(self.instances[migration.instance])}
        for name in (migration.source, migration.destination):
            if host := self.host_named.get(name or ""):
                ends.add(host)
        return ends

    @cached_property
    def hinted_by(self) -> dict[tuple[str, str], list[Instance]]:
        """For a hint's name and a guest's id, the guests whose hint names it."""
        found: dict[tuple[str, str], list[Instance]] = {}
        for guest in self.unusual_guests():
            if guest.scheduler_hints:
                for name in HINTS_ABOUT_GUESTS:
                    for other in guest.hint(name):
                        if other != guest.id:
                            found.setdefault((name, other), []).append(guest)
        return found

    @cached_property
    def hinted(self) -> set[str]:
        """The ids of the guests that name another in a hint, or that a hint names."""
        hints = self.hinted_by
        return {named for _, named in hints} | {g.id for naming in hints.values() for g in naming}

    def is_hinted(self, guest: Instance) -> bool:
        """Whether it has a hint of any kind, or a hint names it."""
        return bool(guest.scheduler_hints) or guest.id in self.hinted

    def unusual_guests(self) -> list[Instance]:
        """Those that have hints, metadata or unverified needs, or that are not active."""
        return [self.snapshot.instances[row] for row in self.guest_index.unusual_rows]

    def partners(self, guest: Instance) -> set[str]:
        """The guests that it names in a hint, or that name it."""
        if not self.is_hinted(guest):
            return set()
        ids = {other for name in HINTS_ABOUT_GUESTS for other in guest.hint(name)}
        for name in HINTS_ABOUT_GUESTS:
            ids.update(other.id for other in self.hinted_by.get((name, guest.id), ()))
        return ids - {guest.id}

    def find_host(self, name: str) -> HostState:
        """For a name that a user typed. Raises InputError."""
        if name not in self.host_named:
            raise InputError(f"there is no host {name!r}.{did_you_mean(name, self.host_named)}")
        return self.host_named[name]

    def find_instance(self, id_or_name: str) -> Instance:
        """For an id or a unique name that a user typed. Raises InputError."""
        if id_or_name in self.instances:
            return self.instances[id_or_name]
        named = [guest for guest in self.snapshot.instances if guest.name == id_or_name]
        if len(named) > 1:
            ids = listed(guest.id for guest in named)
            raise InputError(f"several instances are named {id_or_name!r}; give an id: {ids}")
        if not named:
            labels = (guest.label for guest in self.snapshot.instances[:5000])
            hint = did_you_mean(id_or_name, labels)
            raise InputError(f"there is no instance {id_or_name!r}.{hint}")
        return named[0]

    def _host_states(self) -> list[HostState]:
        aggregates = self.snapshot.aggregates
        joined: dict[str, list[int]] = {}
        for number, aggregate in enumerate(aggregates):
            for name in dict.fromkeys(aggregate.hosts):
                joined.setdefault(name, []).append(number)
        memberships: dict[tuple[int, ...], Membership] = {}
        distinct_inventories: dict[object, Inventories] = {}
        cpus = cpus_of(self.snapshot.hosts, self.settings)
        default_zone, demand = self.settings.default_availability_zone, self.demand
        guests, rows_on = self.guest_index.guests, self.guest_index.rows_on
        if unknown := rows_on.keys() - {host.name for host in self.snapshot.hosts}:
            raise InputError(f"there is no host {min(unknown)!r}, though a guest is on it")
        states = []
        for index, host in enumerate(self.snapshot.hosts):
            if (numbers := tuple(joined.get(host.name, ()))) not in memberships:
                own = tuple(aggregates[number] for number in numbers)
                memberships[numbers] = Membership(own, default_zone)
            if (inventories := distinct_inventories.get(key := Inventories.key(host))) is None:
                inventories = distinct_inventories[key] = Inventories(host)
            facts = memberships[numbers], inventories, next(cpus)
            states.append(
                HostState(index, host, *facts, demand, guests, rows_on.get(host.name, ()))
            )
        return states
