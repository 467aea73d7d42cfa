"""N+1: if one host or one failure domain failed, where could its guests restart?

A restart is an evacuation. The scheduler's rules hold; locks, policies and the limits of a live
migration do not. A guest counts as safe only when a place was found for it beside all the others.
"""

import math
from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from operator import ge
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.failover.evacuees import Amounts, Evacuee, Evacuees, Kind, restart_rules
from trimtab.failover.order import Order, hardest_first, with_followers
from trimtab.failover.prospects import NeverRestarts, Prospects
from trimtab.filters.base import Refusal
from trimtab.filters.counts import guest_limits
from trimtab.filters.feasible_hosts import HostSet, Indexes, Mask
from trimtab.filters.manager import FilterManager, judge
from trimtab.model.cluster import Cluster
from trimtab.model.demand import COMMON_CLASSES
from trimtab.model.domains import Domains
from trimtab.model.host_state import HostState
from trimtab.model.snapshot import Instance

_NEAR_MISSES_WEIGHED = 3
_PLACEMENTS_RETRIED = 300  # For one host, so one with few guests gets many tries.
_MOST_STRANDED_TO_RETRY = 4  # With more, another order seldom saves them all.


class Restart(NamedTuple):
    """What would become of the guests of one host, or of one domain."""

    placed: list[tuple[Instance, int]]  # With a host's index, in an order that is legal.
    stranded: list[Instance]


@dataclass(slots=True)
class _Attempt:
    placed: list[tuple[Evacuee, int]] = field(default_factory=list)
    stranded: list[Evacuee] = field(default_factory=list)


class Failover:
    """Tries restarts in the cluster as it stood at the last `look`, whatever moves led there.

    A loss is a set of hosts that fail together, given by its position in `losses`. The first ones
    are the single hosts, so a host's index is also its loss.
    """

    def __init__(
        self,
        cluster: Cluster,
        *,
        allow_unverified: bool = True,
        free: NDArray[np.float64] | None = None,
        staying: Container[str] = (),
        spread: bool = False,
        domain: str | None = None,
    ) -> None:
        """`free` is by host and `COMMON_CLASSES`, from a caller that keeps it up to date.

        The guests in `staying` are left out. With `spread`, the first try is to put each guest on
        the host that has the most RAM left, which is slower. `domain` is a key whose domains are
        losses too.
        """
        self._staying, self._spread = staying, spread
        self._cluster, self._hosts, self._free = cluster, cluster.hosts, free
        self.losses: list[tuple[int, ...]] = [(host.index,) for host in self._hosts]
        self.names = [host.name for host in self._hosts]  # Of each loss.
        if domain:
            domains = Domains(self._hosts, domain)
            self.losses += domains.hosts
            self.names += domains.names
        self._manager = FilterManager(cluster, restart_rules(allow_unverified))
        self._in_service = np.array([host.record.in_service for host in self._hosts], dtype=bool)
        self._evacuees = Evacuees(self._manager, self._in_service)
        self._limits = guest_limits(self._manager.filters, self._hosts)
        self._room: list[Amounts] = [()] * len(self._hosts)
        self._table = np.zeros((len(self._hosts), len(COMMON_CLASSES) + 1))
        self.down = [h.index for h in self._hosts if h.record.state == "down" and h.guests]
        self._settled: dict[int, Restart] = {}  # The hosts that evacuations have answered for.
        self._evacuated: list[tuple[Instance, int, int]] = []  # With the hosts from and to.
        self._held = np.zeros((len(self._hosts), len(COMMON_CLASSES)))  # By evacuated guests.
        self.look()

    def evacuate(self, host: int) -> Restart:
        """Move the guests of a host that is down to where they can restart."""
        restart = self._settled[host] = self.restart(host)
        # A guest in flight holds room on its other host already.
        placed = [(g, at) for g, at in restart.placed if g.id not in self._cluster.in_flight]
        for guest, at in placed:
            if not self._hosts[at].guests:  # A spare host is not taken away in its turn.
                self._settled[at] = Restart([], [])
            self._held[at] += self._evacuees.of(guest).kind.demand[:-1]
            self._cluster.move(guest, self._hosts[at])
            self._evacuated.append((guest, host, at))
        self.look({host, *(at for _, at in placed)}, closed=self._closed)
        return restart

    def evacuate_all(self) -> "Failover":
        """Give the guests of all hosts that are down their places, as the cluster stands now."""
        self.undo_evacuations()
        for host in self.down:
            self.evacuate(host)
        return self

    def undo_evacuations(self) -> None:
        changed = {at for _, *hosts in self._evacuated for at in hosts}
        for guest, source, _ in self._evacuated:
            self._cluster.move(guest, self._hosts[source])
        self._settled, self._evacuated, self._held[:] = {}, [], 0
        if changed:
            self.look(changed, closed=self._closed)

    def look(self, changed: Iterable[int] | None = None, *, closed: Mask | None = None) -> None:
        """Take in the moves on these hosts, or on all. `closed` hosts take no guest."""
        for index in range(len(self._hosts)) if changed is None else changed:
            host = self._hosts[index]
            if self._free is None:
                used, capacity = host.used, host.inventories.capacity
                free = [math.floor(capacity[name]) - used.get(name, 0) for name in COMMON_CLASSES]
            else:
                left = self._free[index] - self._held[index]
                free = [math.floor(amount) for amount in left.tolist()]
            self._table[index] = self._room[index] = (*free, self._limits[index] - host.guest_count)
        self._closed = closed
        self._open = self._in_service if closed is None else self._in_service & ~closed
        self._by_room = np.argsort(
            -self._table[:, COMMON_CLASSES.index("MEMORY_MB")], kind="stable"
        )
        self._ranked: dict[HostSet, Indexes] = {}
        self._ranked_room: dict[HostSet, list[NDArray[np.float64]]] = {}
        for kind in self._evacuees.kinds.values():
            kind.fitting = kind.choices = None

    def guests_of(self, loss: int) -> Collection[Instance]:
        """A domain leaves out the guests of its hosts that are down already."""
        if loss < len(self._hosts):
            return self._hosts[loss].guests.values()
        hosts = (self._hosts[at] for at in self.losses[loss])
        return {i: g for h in hosts if h.record.state == "up" for i, g in h.guests.items()}.values()

    def restart(self, loss: int) -> Restart:
        """The hardest guests first. If some find no place, again with those at the front."""
        if loss in self._settled:
            return self._settled[loss]
        hopeful, hopeless = self._sorted_guests(loss)
        best = last = self._attempt(loss, with_followers(hopeful), tightly=False)
        for retry in range(3 + _PLACEMENTS_RETRIED // (len(hopeful) + 1)):
            if not 0 < len(best.stranded) <= _MOST_STRANDED_TO_RETRY:
                break
            if retry:
                others = [evacuee for evacuee, _ in last.placed]
                if retry > 2:  # Or the same few orders would come round again and again.
                    Random(retry).shuffle(others)
                hopeful = last.stranded + others
            last = self._attempt(loss, with_followers(hopeful), tightly=retry % 3 != 1)
            best = min(best, last, key=lambda attempt: len(attempt.stranded))
        return Restart(
            [(evacuee.request.instance, at) for evacuee, at in best.placed],
            [evacuee.request.instance for evacuee in hopeless + best.stranded],
        )

    def stranded(self, loss: int) -> list[Instance]:
        """The `stranded` of `restart`, without placing the guests that are sure of a place."""
        if loss in self._settled:
            return self._settled[loss].stranded
        hopeful, hopeless = self._sorted_guests(loss)
        order, lost = with_followers(hopeful), len(self.losses[loss])
        while order:
            # The failed hosts and the guests before it take at most one fitting host each.
            last = order[-1][0]
            if (last.kind.choices or 0) < lost + len(order) + last.most_refusals():
                break
            order.pop()
        if self._attempt(loss, order, tightly=False).stranded:
            return self.restart(loss).stranded
        return [evacuee.request.instance for evacuee in hopeless]

    def allowed_hosts(self, guest: Instance, loss: int) -> Mask | None:
        """The other hosts that the rules allow it, given room. None if room cannot help."""
        evacuee = self._evacuees.of(guest)
        return None if evacuee.barred else evacuee.kind.hosts.mask & self._surviving(loss)

    def why_stranded(self, guest: Instance, loss: int | None = None) -> Refusal:
        """It is a `NeverRestarts` if more room would not help. The loss is its host by default."""
        evacuee = self._evacuees.of(guest)
        if evacuee.barred:
            return NeverRestarts(*evacuee.barred[0])
        loss = evacuee.request.source.index if loss is None else loss
        why = self._nearest_miss(evacuee, self._surviving(loss))
        lacks_room = self._prospects.could_room_help(evacuee.request, self.losses[loss])
        return why if lacks_room else NeverRestarts(*why)

    @cached_property
    def _prospects(self) -> Prospects:
        return Prospects(self._manager)

    def _surviving(self, loss: int) -> Mask:
        mask = np.ones(len(self._hosts), dtype=bool)
        mask[list(self.losses[loss])] = False
        return mask

    def _nearest_miss(self, evacuee: Evacuee, surviving: Mask) -> Refusal:
        guest, ranked = evacuee.request.instance, self._ranked_hosts(evacuee.kind.hosts)

        def first_few(hosts: Indexes) -> list[HostState]:
            states = (self._hosts[at] for at in hosts[surviving[hosts]])
            others = (host for host in states if guest.id not in host.guests)
            return list(islice(others, _NEAR_MISSES_WEIGHED))

        allowed = first_few(ranked)
        usable = allowed or first_few(self._by_room[self._open[self._by_room]])
        if not usable:
            return Refusal("no_other_host", "no other host is in service")
        near = first_few(ranked[self._have_room(evacuee.kind)]) or usable
        verdicts = ((self._manager.refusals(evacuee.request, host), host) for host in near)
        refusals, nearest = min(verdicts, key=lambda verdict: len(verdict[0]))
        if not refusals:
            whose = "host's" if np.count_nonzero(~surviving) == 1 else "domain's"
            return Refusal("crowded", f"no place was found for it beside the {whose} other guests")
        lead = "no allowed host takes it" if allowed else "the rules allow no other host"
        return Refusal(refusals[0].rule, f"{lead}. On {nearest.name}, {refusals[0].reason}")

    def _sorted_guests(self, loss: int) -> tuple[list[Evacuee], list[Evacuee]]:
        """Those that some other host has room for, and the rest. Both have the hardest first."""
        hopeful, hopeless, lost = [], [], set(self.losses[loss])
        for evacuee in map(self._evacuees.of, self.guests_of(loss)):
            if evacuee.request.instance.id in self._staying:
                continue
            if (kind := evacuee.kind).choices is None:
                kind.choices = int(np.count_nonzero(self._have_room(kind)))
            if evacuee.barred or (
                kind.choices <= len(lost) and lost.issuperset(self._fitting(kind))
            ):
                hopeless.append(evacuee)
            else:
                hopeful.append(evacuee)
        return sorted(hopeful, key=hardest_first), sorted(hopeless, key=hardest_first)

    def _attempt(self, loss: int, order: Order, *, tightly: bool) -> _Attempt:
        attempt = _Attempt()
        left: dict[int, Amounts] = dict.fromkeys(self.losses[loss], (0, 0, 0, -1))
        passed: dict[Kind, int] = {}  # How many of a kind's hosts have no more room for it.
        shown = 0  # Moving guests in the cluster is slow, so it waits until a rule looks there.
        for evacuee, followers in order:
            if evacuee.rules:
                for earlier, host in attempt.placed[shown:]:
                    self._cluster.move(earlier.request.instance, self._hosts[host])
                shown = len(attempt.placed)
            at = self._place_together(evacuee, followers, left) if followers else None
            if at is None and (at := self._place(evacuee, left, passed, tightly)) is None:
                attempt.stranded.append(evacuee)
                continue
            room, used = left.get(at) or self._room[at], evacuee.kind.demand
            left[at] = (room[0] - used[0], room[1] - used[1], room[2] - used[2], room[3] - 1)
            attempt.placed.append((evacuee, at))
        for evacuee, _ in attempt.placed[:shown]:
            self._cluster.move(evacuee.request.instance, evacuee.request.source)
        return attempt

    def _place(
        self, evacuee: Evacuee, left: dict[int, Amounts], passed: dict[Kind, int], tightly: bool
    ) -> int | None:
        kind, rooms = evacuee.kind, self._room
        hosts, (vcpus, ram, disk, _) = self._fitting(kind), kind.required
        unbroken = not self._spread or tightly
        if not unbroken:  # The order changes with each guest, so no host is passed for good.
            hosts = sorted(hosts, key=lambda at: -(left.get(at) or rooms[at])[1])
        for position in range(passed.get(kind, 0), len(hosts)):
            at = hosts[~position if tightly else position]
            room = left.get(at) or rooms[at]
            if room[3] >= 1 and room[1] >= ram and room[0] >= vcpus and room[2] >= disk:
                if not evacuee.rules or self._accepts(evacuee, self._hosts[at]):
                    return at
                unbroken = False
            elif unbroken:
                passed[kind] = position + 1
        return None

    def _place_together(
        self, leader: Evacuee, followers: Sequence[Evacuee], left: dict[int, Amounts]
    ) -> int | None:
        """A host for the leader that the guests who must follow it fit on as well."""
        demands = (each.kind.demand for each in (leader, *followers))
        wanted = [sum(amounts) for amounts in zip(*demands, strict=True)]
        for at in self._fitting(leader.kind):
            if (
                all(map(ge, left.get(at) or self._room[at], wanted))
                and all(follower.kind.hosts.mask[at] for follower in followers)
                and self._accepts(leader, self._hosts[at])
            ):
                return at
        return None

    def _accepts(self, evacuee: Evacuee, host: HostState) -> bool:
        request = evacuee.request
        return request.instance.id not in host.guests and not judge(evacuee.rules, request, host)

    def _fitting(self, kind: Kind) -> list[int]:
        if kind.fitting is None:
            kind.fitting = self._ranked_hosts(kind.hosts)[self._have_room(kind)].tolist()
        return kind.fitting

    def _have_room(self, kind: Kind) -> Mask:
        """For each of the kind's ranked hosts."""
        if (free := self._ranked_room.get(kind.hosts)) is None:
            free = list(self._table[self._ranked_hosts(kind.hosts)].T.copy())
            self._ranked_room[kind.hosts] = free
        vcpus, ram, disk, guests = kind.required
        return (free[0] >= vcpus) & (free[1] >= ram) & (free[2] >= disk) & (free[3] >= guests)

    def _ranked_hosts(self, hosts: HostSet) -> Indexes:
        if hosts not in self._ranked:
            self._ranked[hosts] = self._by_room[(hosts.mask & self._open)[self._by_room]]
        return self._ranked[hosts]
