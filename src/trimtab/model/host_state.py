"""A host and the guests on it, as moves leave it."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy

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
    """Filters only read it. A guest in flight is among the `guests` of both its hosts."""

    __slots__ = (
        "_first_guests",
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
    ) -> None:
        self.index, self.name, self.record = index, record.name, record
        self.membership, self.inventories, self.cpu = membership, inventories, cpu
        self.demand_of = demand_of
        self._first_guests = guests
        self._guests: dict[str, Instance] | None = None
        self.unsettled: frozenset[str] = frozenset()  # Guests that are arriving or leaving.
        self.cold_departures = 0
        self.unaccounted: dict[str, int] = {}  # Held in Placement by no guest.
        self._used: dict[str, int] | None = None

    @property
    def guests(self) -> dict[str, Instance]:
        """By id. It is built on first use, since a plan looks at few of a large cloud's hosts."""
        if self._guests is None:
            self._guests = {guest.id: guest for guest in self._first_guests}
        return self._guests

    @property
    def guest_count(self) -> int:
        """The length of `guests`, without building it."""
        return len(self._first_guests if self._guests is None else self._guests)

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
        self._count(guest, 1)

    def remove(self, guest: Instance) -> None:
        del self.guests[guest.id]
        self._count(guest, -1)

    def without(self, ids: Iterable[str]) -> "HostState":
        """A copy from which these guests have gone."""
        view = copy(self)
        view._guests, view._used = dict(self.guests), dict(self.used)
        for ident in ids:
            if ident in view.guests:
                view.remove(view.guests[ident])
        view.unsettled = self.unsettled.intersection(view.guests)
        if not view.unsettled:
            view.cold_departures = 0
        return view

    def _count(self, guest: Instance, sign: int) -> None:
        if (used := self._used) is not None:
            for name, amount in self.held_by(self.demand_of(guest)).items():
                used[name] = used.get(name, 0) + sign * amount
