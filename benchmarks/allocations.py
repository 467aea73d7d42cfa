"""How full each host is, worked out with none of the planner's code."""

from collections import Counter

_ROUNDING = 1e-9  # Points.
_RESOURCES = {  # The fields of a flavor's size, a host's size and a host's ratio.
    "allocated_ram": ("ram_mb", "memory_mb", "ram_allocation_ratio"),
    "allocated_vcpus": ("vcpus", "vcpus", "cpu_allocation_ratio"),
}


class Allocations:
    """What the hosts in service have handed out of one resource, and what they may hand out."""

    def __init__(self, snapshot, metric):
        asked, size, ratio = _RESOURCES[metric]
        flavors = {flavor.name: getattr(flavor, asked) for flavor in snapshot.flavors}
        self._capacity = {
            host.name: (getattr(host, size) - getattr(host.reserved, size)) * getattr(host, ratio)
            for host in snapshot.hosts
            if host.in_service
        }
        self._used = Counter()
        for guest in snapshot.instances:
            self._used[guest.host] += flavors[guest.flavor]

    def mean(self):
        """In percent of the whole cloud."""
        return 100 * sum(self._used[host] for host in self._capacity) / sum(self._capacity.values())

    def hot(self, threshold):
        return {
            host
            for host, capacity in self._capacity.items()
            if 100 * self._used[host] > (threshold + _ROUNDING) * capacity
        }


def hosts_over(snapshot, thresholds):
    """The hosts that are over the threshold of any metric."""
    each = (Allocations(snapshot, metric).hot(most) for metric, most in thresholds.items())
    return set().union(*each)
