"""CPU load and a simple bound on moves, worked out with none of the planner's code."""

from collections import defaultdict
from typing import NamedTuple

from msgspec.structs import replace

_ROUNDING = 1e-6


class Bound(NamedTuple):
    """A lower bound on the number of moves, and the hosts that no moves can cool."""

    moves: int
    stuck: set[str]


def after(snapshot, moves):
    """The snapshot with every move made, legal or not."""
    ends = {move["instance"]: move["destination"] for move in moves}
    guests = [replace(g, host=ends[g.id]) if g.id in ends else g for g in snapshot.instances]
    return replace(snapshot, instances=guests)


class Loads:
    """In percent of one core. Hosts that are out of service do not count."""

    def __init__(self, snapshot):
        vcpus = {flavor.name: flavor.vcpus for flavor in snapshot.flavors}
        self._snapshot = snapshot
        self.cores = {host.name: host.vcpus for host in snapshot.hosts if host.in_service}
        self.of_guest, self.of_host = {}, defaultdict(float)
        for guest in snapshot.instances:
            self.of_guest[guest.id] = load = (guest.usage.cpu_percent or 0) * vcpus[guest.flavor]
            self.of_host[guest.host] += load

    def mean(self):
        return sum(self.of_host[host] for host in self.cores) / sum(self.cores.values())

    def room(self, host, threshold):
        return threshold * self.cores[host] - self.of_host[host] + _ROUNDING

    def hot(self, threshold):
        return {host for host in self.cores if self.room(host, threshold) < 0}

    def bound(self, threshold):
        """Each hot host sheds its busiest guests, as if every one had somewhere to go.

        A host that stays hot even so is stuck, and adds no moves.
        """
        shedding = {host: [] for host in self.hot(threshold)}
        for guest in self.movable(threshold):
            if guest.host in shedding:
                shedding[guest.host].append(self.of_guest[guest.id])
        moves, stuck = 0, set()
        for host, loads in shedding.items():
            room = self.room(host, threshold)
            for count, load in enumerate(sorted(loads, reverse=True), 1):
                if (room := room + load) >= 0:
                    moves += count
                    break
            else:
                stuck.add(host)
        return Bound(moves, stuck)

    def movable(self, threshold):
        """Guests that may move, are not held by affinity, and alone overheat not every host."""
        guests, held = self._snapshot.instances, set()
        host_of = {guest.id: guest.host for guest in guests}
        for group in self._snapshot.server_groups:
            hosts = {host_of[member] for member in group.members if member in host_of}
            if group.policy == "affinity" and len(hosts) == 1:
                held.update(group.members)
        most = threshold * max(self.cores.values(), default=0)
        return [
            guest
            for guest in guests
            if guest.state in ("active", "paused", "stopped")
            if not (guest.task_state or guest.locked or guest.id in held)
            if guest.metadata.get("optimize", "").lower() != "false"
            if self.of_guest[guest.id] <= most
        ]
