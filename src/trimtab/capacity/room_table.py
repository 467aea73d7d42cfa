"""The room for new guests on every host at once, as arrays. It agrees with `scheduler/room.py`."""

from collections import Counter
from collections.abc import Hashable, Iterable
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.filters.base import Filter
from trimtab.filters.counts import IoOpsFilter, NumInstancesFilter, guest_limits
from trimtab.filters.feasible_hosts import Indexes, Mask
from trimtab.filters.manager import applies, judge
from trimtab.filters.placement import Capacity
from trimtab.model.cluster import Cluster
from trimtab.model.disk_stores import disk_stores
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.scheduler.room import room_on
from trimtab.scheduler.selection import Scheduler, Shortlist

Counts = NDArray[np.int64]
SHARED_DISK = "shared_disk"  # In place of a rule's name, where a store runs out before its hosts.
_LARGEST = 2**48  # Of one host's capacity, so that sums over the hosts stay within 64 bits.


class Share(NamedTuple):
    """Hosts that keep disks in one store, or that do not share one."""

    hosts: Mask
    excess: int  # How many more guests the hosts would take than the store has room for.


class RoomTable:
    """What is free on each host, as the cluster stands when the table is made."""

    def __init__(self, cluster: Cluster) -> None:
        """Raises InputError if a filter is unknown."""
        self.scheduler, self.hosts = Scheduler(cluster), cluster.hosts
        self.classes = sorted({name for h in self.hosts for name in h.inventories.capacity})
        self.capacity = self.rows(host.inventories.capacity for host in self.hosts)
        self.free = np.maximum(self.capacity - self.rows(host.used for host in self.hosts), 0)
        stores = dict.fromkeys(disk_stores(self.hosts).values())
        self.stores = [(self.mask(each.hosts), each.free_gb) for each in stores if each.is_shared]
        self._kinds: dict[tuple[str, ...], tuple[list[HostState], Indexes]] = {}
        self._places: dict[Filter, Counts] = {}
        self._idle: dict[Filter, Mask] = {}

    def rows(self, amounts: Iterable[dict[str, int] | dict[str, float]]) -> Counts:
        """A row for each of the amounts, with a column for each resource class."""
        rows = [[min(each.get(name, 0), _LARGEST) for name in self.classes] for each in amounts]
        return np.array(rows, dtype=np.int64).reshape(len(rows), len(self.classes))

    def mask(self, hosts: Iterable[HostState]) -> Mask:
        mask = np.zeros(len(self.hosts), dtype=bool)
        mask[[host.index for host in hosts]] = True
        return mask

    def suitable(self, request: Request, rules: list[Filter]) -> Mask:
        """The hosts that would take the request if they had room."""
        is_blocked = bool(self.scheduler.blockers(request))
        mask = np.full(len(self.hosts), not is_blocked)
        for rule in rules:
            if (facts := rule.host_facts(request)) is not None and mask.any():
                examples, kinds = self._kinds_by(facts)
                mask &= np.array([not judge([rule], request, host) for host in examples])[kinds]
        return mask

    def places(self, rule: Filter) -> Counts:
        """How many more guests a rule that counts them allows on each host."""
        if rule not in self._places:
            counts = [host.guest_count for host in self.hosts]
            limits = [min(limit, _LARGEST) for limit in guest_limits([rule], self.hosts)]
            self._places[rule] = np.maximum(np.array(limits, dtype=np.int64) - counts, 0)
        return self._places[rule]

    def idle(self, rule: IoOpsFilter, request: Request) -> Mask:
        """The hosts that are not busy with I/O. A guest that has booted adds none."""
        if rule not in self._idle:
            self._idle[rule] = self.mask(h for h in self.hosts if not judge([rule], request, h))
        return self._idle[rule]

    def _kinds_by(self, facts: tuple[str, ...]) -> tuple[list[HostState], Indexes]:
        """One host for each value of these facts, and for each host the position of its like."""
        if facts not in self._kinds:
            read = attrgetter(*(facts or ("name",)))
            numbers: dict[Hashable, int] = {}
            kinds = np.array([numbers.setdefault(read(h), len(numbers)) for h in self.hosts])
            firsts = np.unique(kinds, return_index=True)[1]
            self._kinds[facts] = [self.hosts[at] for at in firsts], kinds
        return self._kinds[facts]


class FlavorRoom:
    """How many new guests of one request each host takes, and which rule refuses the next."""

    def __init__(self, table: RoomTable, request: Request) -> None:
        self._table, self.request = table, request
        rules = [rule for rule in table.scheduler.rules(request) if applies(rule, request)]
        self.suitable = table.suitable(request, rules)
        # No host is suitable for a flavor that needs a class which no host has.
        needs = {n: a for n, a in request.demand.resources.items() if n in table.classes}
        self._columns = [table.classes.index(name) for name in needs]
        self._needs = np.array(list(needs.values()), dtype=np.int64)
        counting = [rule for rule in rules if isinstance(rule, NumInstancesFilter)]
        places = [table.places(rule) for rule in counting]
        self._places: Counts = np.min([np.full(len(table.hosts), _LARGEST), *places], axis=0)
        by_class = (table.free[:, self._columns] // self._needs).T
        bounds = np.array([*by_class, *places, self._places])
        self._names = [*(f"capacity:{name}" for name in needs), *(r.name for r in counting), ""]
        self._by_arithmetic: Counts = bounds.min(axis=0)
        self._stops: Indexes = bounds.argmin(axis=0)
        self.counts: Counts = self._by_arithmetic * self.suitable
        self._ask([rule for rule in rules if rule.host_facts(request) is None])

    def fit(self, hosts: Mask) -> int:
        """How many fit on these hosts, with each shared store counted once."""
        return int(self.counts[hosts].sum()) - sum(each.excess for each in self.shares(hosts))

    def shares(self, hosts: Mask) -> list[Share]:
        """Those of the hosts on each store that runs out before they do, and then the others."""
        found, others = [], hosts.copy()
        for members, room in self._store_room(hosts):
            if (excess := int(self.counts[members].sum()) - room) > 0:
                found.append(Share(members, excess))
                others &= ~members
        return [*found, Share(others, 0)]

    def runs_out(self, hosts: Mask) -> dict[str, int]:
        """On how many of the hosts each rule is the first to refuse, the commonest first."""
        *stores, others = self.shares(hosts & self.suitable)
        found = Counter({SHARED_DISK: sum(int(each.hosts.sum()) for each in stores)})
        for stop, count in enumerate(np.bincount(self._stops[others.hosts]).tolist()):
            found[self._names[stop]] += count
        return dict((+found).most_common())

    def scattered(self, hosts: Mask) -> int:
        """How many more would fit if the free room of these hosts were in one piece."""
        if not (hosts := hosts & self.suitable).any():
            return 0
        table, columns = self._table, self._columns
        when_empty = (table.capacity[:, columns] // self._needs).min(axis=1) * hosts
        free = table.free[when_empty > 0][:, columns].sum(axis=0)
        most = int(when_empty.sum())
        for members, room in self._store_room(hosts):
            most -= max(int(when_empty[members].sum()) - room, 0)
        pooled = min(most, int(self._places[hosts].sum()), int((free // self._needs).min()))
        return max(pooled - self.fit(hosts), 0)

    def lost_to(self, hosts: Indexes, amounts: Counts, guests: Counts) -> Counts:
        """How many fewer each of the hosts takes once so many guests have taken these amounts."""
        free = self._table.free[hosts][:, self._columns] - amounts[:, self._columns]
        left = (free // self._needs).min(axis=1, initial=_LARGEST)
        left = np.minimum(left, self._places[hosts] - guests)
        lost: Counts = np.minimum(self._by_arithmetic[hosts] - left, self.counts[hosts])
        return lost

    def _store_room(self, hosts: Mask) -> list[tuple[Mask, int]]:
        need = self.request.demand.resources.get("DISK_GB")
        return [(own & hosts, gb // need) for own, gb in self._table.stores] if need else []

    def _ask(self, rules: list[Filter]) -> None:
        """Apply the rules that depend on a host's guests, and that arithmetic does not cover."""
        table, request = self._table, self.request
        for rule in rules:
            if isinstance(rule, IoOpsFilter):
                busy = ~table.idle(rule, request) & (self.counts > 0)
                self.counts[busy], self._stops[busy] = 0, self._number(rule.name)
        rules = [rule for rule in rules if not isinstance(rule, IoOpsFilter)]
        if all(isinstance(rule, Capacity | NumInstancesFilter) for rule in rules):
            return
        hosts = [table.hosts[at] for at in np.flatnonzero(self.counts)]
        shortlist = Shortlist(table.scheduler.cluster, request, hosts, rules, [])
        for host in hosts:
            self.counts[host.index], stop = room_on(shortlist, host)
            self._stops[host.index] = self._number(stop)

    def _number(self, rule: str) -> int:
        if rule not in self._names:
            self._names.append(rule)
        return self._names.index(rule)
