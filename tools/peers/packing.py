"""A snapshot as a vector packing problem, for the peers that search for an end state."""

import numpy as np

# Each metric's column in a problem's arrays. Column 2 is disk.
COLUMNS = {"allocated_ram": 0, "allocated_vcpus": 1, "instance_cpu_usage": 3}
_RESOURCES = (
    ("memory_mb", "ram_allocation_ratio", 1.0),
    ("vcpus", "cpu_allocation_ratio", 4.0),
    ("disk_gb", "disk_allocation_ratio", 1.0),
)
_MOST_PARKED = 200


class Problem:
    """Guests' sizes and hosts' capacities, with anti-affinity as the only other rule.

    `size` has a row for each guest. `capacity` and `limit` have a row for each host: a host may
    never pass its capacity, and is hot when it passes its limit. `home` is each guest's host.
    Guests with the same `group` must be on different hosts.
    """

    def __init__(self, snapshot, thresholds):
        self.hosts, self.guests = snapshot["hosts"], snapshot["instances"]
        number = {host["name"]: at for at, host in enumerate(self.hosts)}
        flavors = {flavor["name"]: flavor for flavor in snapshot["flavors"]}
        self.home = np.array([number[guest["host"]] for guest in self.guests])
        self.size = np.array([_size(g, flavors[g["flavor"]]) for g in self.guests], float)
        self.capacity = np.array([_capacity(host) for host in self.hosts], float)
        self.limit = self.capacity.copy()
        for metric, threshold in thresholds.items():
            self.limit[:, COLUMNS[metric]] = self.capacity[:, COLUMNS[metric]] * threshold / 100
        if "instance_cpu_usage" not in thresholds:
            self.size, self.capacity, self.limit = (
                table[:, :3].copy() for table in (self.size, self.capacity, self.limit)
            )
        groups = [g for g in snapshot.get("server_groups", ()) if g["policy"] == "anti-affinity"]
        named = {member: at for at, group in enumerate(groups) for member in group["members"]}
        self.group = np.array(
            [named.get(guest["id"], len(groups) + at) for at, guest in enumerate(self.guests)]
        )

    def used(self, placement):
        """What each host holds when each guest is on its host of `placement`."""
        used = np.zeros(self.capacity.shape)
        np.add.at(used, placement, self.size)
        return used

    def plan(self, end):
        """The moves to the placement `end`, each put off until its destination can take it.

        A guest stops on a third host if that breaks a cycle. The moves for which no order was
        found come last, and `unordered` counts them.
        """
        where, used, moves = self.home.copy(), self.used(self.home), []
        waiting, parked = set(np.flatnonzero(end != self.home)), 0

        def fits(guest, host):
            has_room = (used[host] + self.size[guest] <= self.capacity[host])[:3].all()
            return has_room and host not in where[self.group == self.group[guest]]

        def move(guest, host):
            source, destination = self.hosts[where[guest]]["name"], self.hosts[host]["name"]
            instance = self.guests[guest]["id"]
            moves.append({"instance": instance, "source": source, "destination": destination})
            used[where[guest]] -= self.size[guest]
            used[host] += self.size[guest]
            where[guest] = host

        while waiting and parked < _MOST_PARKED:
            if (guest := next((g for g in waiting if fits(g, end[g])), None)) is not None:
                move(guest, end[guest])
                waiting -= {guest}
                continue
            wanted = {end[guest] for guest in waiting}
            others = [host for host in range(len(self.hosts)) if host not in wanted]
            stops = ((g, h) for g in waiting if where[g] in wanted for h in others if fits(g, h))
            if (stop := next(stops, None)) is None:
                break
            move(*stop)
            parked += 1
        for guest in waiting:
            move(guest, end[guest])
        return {"version": 1, "moves": moves, "parked": parked, "unordered": len(waiting)}


def _size(guest, flavor):
    disk = 0 if guest.get("volume_backed") else flavor["disk_gb"]
    load = ((guest.get("usage") or {}).get("cpu_percent") or 0) * flavor["vcpus"]
    return flavor["ram_mb"], flavor["vcpus"], disk, load


def _capacity(host):
    reserved = host.get("reserved") or {}
    allocatable = [
        (host[resource] - (reserved.get(resource) or 0)) * (host.get(ratio) or default)
        for resource, ratio, default in _RESOURCES
    ]
    return *allocatable, 100 * host["vcpus"]
