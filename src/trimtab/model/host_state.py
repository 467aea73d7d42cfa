"""A host and the guests on it, as moves leave it."""

from collections.abc import Callable, Iterable, Sequence

from trimtab.model.demand import Demand
from trimtab.model.host_facts import Cpu, Inventories, Membership
from trimtab.model.snapshot import Host, Instance

_IO_TASKS = frozenset(
    {
        "resize_prep",
        "resize_migrating",
        "rebuilding",
        "image_snapshot",
        "image_backup",
        "rescuing",
        "unshelving",
    }
)


class HostState:
    """A host with the guests that are on it now. Filters only read it.

    A guest in flight is among the `guests` of both its hosts.
    """

    __slots__ = (
        "_all_guests",
        "_first_rows",
        "_guests",
        "_used",
        "cold_departures",
        "cpu",
        "demand_of",
        "index",
        "inventories",
        "membership",
        "name",
        "record",
        "unaccounted",
        "unsettled",
    )

    def __init__(
        self,
        index: int,
        record: Host,
        membership: Membership,
        inventories: Inventories,
        cpu: Cpu,
        demand_of: Callable[[Instance], Demand],
        guests: Sequence[Instance] = (),
        rows: Sequence[int] = (),
    ) -> None:
        """At first it holds those of the `guests` that are in these `rows`."""
        self.index, self.name, self.record = index, record.name, record
        self.membership, self.inventories, self.cpu = membership, inventories, cpu
        self.demand_of = demand_of
        self._all_guests, self._first_rows = guests, rows
        self._guests: dict[str, Instance] | None = None
        self.unsettled: frozenset[str] = frozenset()  # Guests that are arriving or leaving.
        self.cold_departures = 0
        self.unaccounted: dict[str, int] = {}  # Held in Placement by no guest.
        self._used: dict[str, int] | None = None

    @property
    def guests(self) -> dict[str, Instance]:
        """By id. It is built on first use, since a plan looks at few of a large cloud's hosts."""
        if self._guests is None:
            own = map(self._all_guests.__getitem__, self._first_rows)
            self._guests = {guest.id: guest for guest in own}
        return self._guests

    @property
    def guest_count(self) -> int:
        """The length of `guests`, without building it."""
        return len(self._first_rows if self._guests is None else self._guests)

    @property
    def zone(self) -> str:
        return self.membership.zone

    @property
    def used(self) -> dict[str, int]:
        """What Placement counts, by resource class."""
        if self._used is None:
            used = self._used = dict(self.unaccounted)
            for held in map(self.held_by, map(self.demand_of, self.guests.values())):
                for name, amount in held.items():
                    used[name] = used.get(name, 0) + amount
        return self._used

    @property
    def io_operations(self) -> int:
        return self.cold_departures + sum(
            guest.task_state in _IO_TASKS or guest.state == "building"
            for guest in self.guests.values()
        )

    def claimed(self) -> tuple[int, int, int]:
        """vCPUs, MB and GB as the compute node counts them: whole flavors, and the reserve."""
        reserved = self.record.reserved
        demands = [self.demand_of(guest) for guest in self.guests.values()]
        return (
            reserved.vcpus + sum(demand.flavor.vcpus for demand in demands),
            reserved.memory_mb + sum(demand.flavor.ram_mb for demand in demands),
            reserved.disk_gb + sum(demand.local_disk_gb for demand in demands),
        )

    def held_by(self, demand: Demand) -> dict[str, int]:
        return (
            demand.resources if "PCPU" in self.inventories.capacity else demand.resources_unpinned
        )

    def note_allocations(self) -> None:
        """Keep room for whatever Placement holds beyond the sum of the guests."""
        used = self.used
        for name, amount in self.record.allocated.items():
            if amount > used.get(name, 0):
                self.unaccounted[name] = amount - used.get(name, 0)
                used[name] = amount

    def add(self, guest: Instance) -> None:
        self.guests[guest.id] = guest
        if self._used is not None:
            self._count(self._used, guest, 1)

    def remove(self, guest: Instance) -> None:
        del self.guests[guest.id]
        if self._used is not None:
            self._count(self._used, guest, -1)

    def without(self, ids: Iterable[str]) -> "HostState":
        """A copy from which these guests have gone."""
        facts = self.membership, self.inventories, self.cpu
        view = HostState(self.index, self.record, *facts, self.demand_of)
        view._guests = guests = self.guests.copy()
        view._used = used = self.used.copy()
        view.unaccounted = self.unaccounted
        for ident in ids:
            if ident in guests:
                view._count(used, guests.pop(ident), -1)
        if self.unsettled and ids is not self.unsettled:
            view.unsettled = frozenset(guests.keys() & self.unsettled)
        if view.unsettled:
            view.cold_departures = self.cold_departures
        return view

    def _count(self, used: dict[str, int], guest: Instance, sign: int) -> None:
        for name, amount in self.held_by(self.demand_of(guest)).items():
            used[name] = used.get(name, 0) + sign * amount
