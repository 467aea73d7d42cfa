"""The state of a search: where each guest ends up, and how much of each host that uses.

Arrays propose a destination, and the filter chain confirms it. The state holds no order of moves;
`sequencing.py` finds one.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from trimtab.filters.affinity import SMALL_GROUP, ServerGroupAntiAffinityFilter
from trimtab.filters.base import Refusal
from trimtab.filters.feasible_hosts import FeasibleHosts, HostSet, Indexes, Mask
from trimtab.filters.manager import judge
from trimtab.load.guest_table import Floats, GuestTable
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.model.snapshot import ServerGroup
from trimtab.search.constraints import Constraints
from trimtab.search.dimensions import Dimensions


@dataclass(eq=False, slots=True)
class Movable:
    """A guest that the search may move. Its vectors have an entry for each dimension."""

    row: int  # In the guest table.
    request: Request
    feasible: FeasibleHosts
    source: int
    host: int  # Where it is now.
    demand: Floats  # What it uses on a destination.
    required: Floats  # What a destination must have free: -inf of a class that it does not request.
    released: Floats  # What its leaving frees on its source.
    order_sensitive: bool  # Whether a rule's verdict on its move may depend on who went first.

    @property
    def moved(self) -> bool:
        return self.host != self.source


Layout = Mapping[Movable, int]
"""The destination of each guest that has moved."""


class Assignment:
    """The moves that a search has chosen so far, with an undo log. Hosts are given by index."""

    def __init__(self, table: GuestTable, constraints: Constraints) -> None:
        self.table, self.constraints = table, constraints
        self.cluster, self.hosts = table.cluster, table.cluster.hosts
        self.open = constraints.open_hosts.copy()  # A host is closed while it is being emptied.
        self.dimensions = Dimensions(table, constraints)
        self.free = self.dimensions.free_at_first()  # By host and dimension.
        self.moved: dict[Movable, None] = {}  # In the order of choosing.
        self.arrivals: defaultdict[int, list[Movable]] = defaultdict(list)
        self.departures: defaultdict[int, list[Movable]] = defaultdict(list)
        self.observers: list[Callable[[Movable, int], None]] = []  # Told the host that it left.
        self.work = 0  # Steps: a move, a scan of hosts or a question to the chain.
        self._movable: dict[int, Movable | None] = {}
        self._undo_log: list[tuple[Movable, int]] = []
        self._totals: dict[str, tuple[Floats, Floats]] = {}
        self._uncounted: dict[Movable, int] = {}  # Where `_totals` still has each of these guests.
        self._members: dict[str, Floats] = {}  # For each large group.

    def movable(self, row: int) -> Movable | None:
        """The guest in this row, or None if it can never move."""
        if row not in self._movable:
            self._movable[row] = self._new_movable(row)
        return self._movable[row]

    def movable_from(self, host: int) -> list[Movable]:
        """The guests whose source this is, moved or not."""
        return [guest for row in self.table.rows_on(host).tolist() if (guest := self.movable(row))]

    def request_for(self, row: int) -> Request:
        guest = self.table.guests[row]
        cold = guest.id in self.constraints.move_cold
        return self.cluster.request(guest, "cold" if cold else None)

    def why_fixed(self, row: int) -> list[Refusal]:
        request, index = self.request_for(row), self.constraints.feasibility
        return self.constraints.held_back(request) or index.pins(
            request, index.feasible_hosts(request)
        )

    def confine(self, guests: list[Movable], hosts: Mask) -> None:
        """From now on these guests may go to these hosts only."""
        narrowed = {own: HostSet(own.mask & hosts) for own in {g.feasible.hosts for g in guests}}
        for guest in guests:
            guest.feasible = FeasibleHosts(
                narrowed[guest.feasible.hosts], guest.feasible.dynamic_filters
            )

    def assign(self, guest: Movable, host: int) -> None:
        """Put the guest on the host, with no check. `undo` takes it back."""
        if host != guest.host:
            self._undo_log.append((guest, guest.host))
            self._assign(guest, host)

    def revert(self, guest: Movable) -> None:
        """Return the guest to its source, and likewise any guest that then no longer fits there."""
        waiting = [guest]
        while waiting:
            source = waiting[-1].source
            self.assign(waiting[-1], source)
            if self.is_feasible(source):
                waiting.pop()
            else:
                waiting.append(self.arrivals[source][-1])

    def reorder(self, guests: Iterable[Movable]) -> None:
        """Make these moves the last in the order of choosing."""
        for guest in guests:
            self.moved[guest] = self.moved.pop(guest)

    def mark(self) -> int:
        return len(self._undo_log)

    def undo(self, mark: int) -> None:
        while len(self._undo_log) > mark:
            self._assign(*self._undo_log.pop())

    def changes_since(self, mark: int) -> dict[Movable, int]:
        """Each guest that was assigned since then, with the host that it was on."""
        return dict(reversed(self._undo_log[mark:]))

    def clear_undo_log(self) -> None:
        self._undo_log.clear()

    def layout(self) -> Layout:
        return {guest: guest.host for guest in self.moved}

    def restore(self, layout: Layout) -> None:
        for guest in [guest for guest in self.moved if guest not in layout]:
            self.assign(guest, guest.source)
        for guest, host in layout.items():
            self.assign(guest, host)
        self.moved = dict.fromkeys(layout)

    def may_add_move(self, count: int = 1) -> bool:
        return len(self.moved) + count <= self.constraints.max_moves

    def touched(self) -> list[int]:
        """The hosts that give or take a guest, in order."""
        return sorted({host for guest in self.moved for host in (guest.source, guest.host)})

    def track(self, name: str, amounts: Floats) -> None:
        """Add a dimension that has no limit, for `used`. `amounts` has a figure for each guest."""
        if name not in self._totals:
            self._count_moves()
            self._totals[name] = amounts, self.with_moves(self.table.per_host(amounts), amounts)

    def used(self, name: str) -> Floats:
        """Each host's sum of a tracked dimension. A guest in flight counts on both its hosts."""
        self._count_moves()
        return self._totals[name][1]

    def with_moves(self, before: Floats, amounts: Floats) -> Floats:
        """What the moves make of these sums for each host."""
        after = before.copy()
        for guest in self.moved:
            after[guest.source] -= amounts[guest.row]
            after[guest.host] += amounts[guest.row]
        return after

    def members(self, group: ServerGroup) -> Floats:
        """How many members of the group each host holds."""
        if (counts := self._members.get(group.id)) is None:
            headcount, counts = self.cluster.headcount(group), np.zeros(len(self.hosts))
            counts[[host.index for host in headcount]] = list(headcount.values())
            if len(group.members) > SMALL_GROUP:
                self._members[group.id] = counts
        return counts

    def candidates(self, guest: Movable, evictions: int = 0) -> Indexes:
        """Open hosts that include all that would take it, with so many other guests sent away."""
        allowed, hosts = guest.feasible.hosts.mask, guest.feasible.hosts.indexes
        for rule in guest.feasible.dynamic_filters:
            if (few := rule.only_hosts(guest.request)) is not None:
                hosts = np.array(sorted({h.index for h in few if allowed[h.index]}), np.intp)
                break
        usable = self.open[hosts] & (hosts != guest.source)
        # A large anti-affinity group may fill most hosts, and the chain refuses one at a time.
        if (group := self.kept_apart(guest)) and len(group.members) > SMALL_GROUP:
            usable &= self.members(group)[hosts] - evictions < group.rules.max_server_per_host
        found: Indexes = hosts[usable]
        return found

    def kept_apart(self, guest: Movable) -> ServerGroup | None:
        """Its anti-affinity group, if the chain enforces one."""
        group = guest.request.group
        if group and ServerGroupAntiAffinityFilter in map(type, guest.feasible.dynamic_filters):
            return group
        return None

    def with_room(self, guest: Movable, hosts: Indexes) -> Indexes:
        self.work += 1
        enough = self.free.T.take(hosts, axis=1) >= guest.required[:, None]
        fitting: Indexes = hosts[enough.all(axis=0)]
        return fitting

    def has_room(self, guest: Movable, host: int) -> bool:
        return bool((self.free[host] >= guest.required).all())

    def confirms(self, guest: Movable, host: int) -> bool:
        """Whether the rules that moves can change let the guest arrive there now."""
        self.work += 1
        if host == guest.source:
            return False
        return not judge(guest.feasible.dynamic_filters, guest.request, self.hosts[host])

    def is_feasible(self, host: int) -> bool:
        """Whether every guest that has arrived there would be accepted among the rest."""
        arrivals = self.arrivals[host]
        if any((self.free[host] + guest.demand < guest.required).any() for guest in arrivals):
            return False
        return not any(self.lasting_refusals(guest) for guest in arrivals)

    def lasting_refusals(self, guest: Movable, among: HostState | None = None) -> list[Refusal]:
        """Why its present host refuses it, by the rules that no order of arrival gets round."""
        rules = [rule for rule in guest.feasible.dynamic_filters if rule.monotone]
        host = (among or self.hosts[guest.host]).without([guest.request.instance.id])
        return judge(rules, guest.request, host)

    @property
    def hinted(self) -> set[str]:
        return self.cluster.hinted

    def _assign(self, guest: Movable, host: int) -> None:
        self.work += 1
        left = guest.host
        if left != guest.source:
            self.free[left] += guest.demand
            self.arrivals[left].remove(guest)
        else:
            self.free[left] += guest.released
            self.departures[left].append(guest)
            self.moved[guest] = None
        if host != guest.source:
            self.free[host] -= guest.demand
            self.arrivals[host].append(guest)
        else:
            self.free[host] -= guest.released
            self.departures[host].remove(guest)
            del self.moved[guest]
        guest.host = host
        self.cluster.move(guest.request.instance, self.hosts[host])
        self._uncounted.setdefault(guest, left)
        if (group := guest.request.group) and group.id in self._members:
            self._members[group.id][left] -= 1
            self._members[group.id][host] += 1
        for observer in self.observers:
            observer(guest, left)

    def _count_moves(self) -> None:
        """The sums are brought up to date only when read, since most trial moves are undone."""
        for guest, left in self._uncounted.items():
            if left != guest.host:
                for amounts, totals in self._totals.values():
                    totals[left] -= amounts[guest.row]
                    totals[guest.host] += amounts[guest.row]
        self._uncounted.clear()

    def _new_movable(self, row: int) -> Movable | None:
        constraints, request = self.constraints, self.request_for(row)
        if constraints.unmeasured is not None and constraints.unmeasured[row]:
            return None
        if constraints.held_back(request):
            return None
        feasible = constraints.feasibility.feasible_hosts(request)
        if constraints.feasibility.pins(request, feasible):
            return None
        sensitive = request.instance.id in self.cluster.hinted
        for rule in feasible.dynamic_filters:
            sensitive = sensitive or not rule.monotone
        demand, required, released = self.dimensions.vectors(row, request)
        source = request.source.index
        return Movable(
            row, request, feasible, source, source, demand, required, released, sensitive
        )
