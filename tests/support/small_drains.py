"""Small dense clouds to drain, and brute force to say whether they can be."""

import random

from tests.support.clouds import Cloud
from trimtab.filters.manager import FilterManager
from trimtab.filters.policies.defaults import POLICIES
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Rules

DRAINED = "h0"


def dense_cloud(seed):
    """The other hosts have about as much room as the first one's guests need."""
    rng, cloud, guests = random.Random(seed), Cloud(), []

    def fill(host, count):
        sizes = [(rng.randint(1, 6), rng.randint(1, 8)) for _ in range(count)]
        for vcpus, gib in sizes:
            guests.append(name := f"g{len(guests)}")
            odd = {"locked": True} if host != DRAINED and rng.random() < 0.15 else {}
            odd["state"] = rng.choice(["active"] * 4 + ["paused", "stopped"])
            cloud.guest(name, host, rng.random(), vcpus, gib, **odd)
        return [sum(column) for column in zip(*sizes, strict=True)]

    vcpus, gib = fill(DRAINED, rng.randint(2, 4))
    cloud.host(DRAINED, 32, 64)
    others = [f"h{number}" for number in range(1, rng.randint(3, 5))]
    for host in others:
        used = fill(host, rng.randint(1, 3))
        free = [round(rng.uniform(0.6, 2.2) * need / len(others)) for need in (vcpus, gib)]
        cloud.host(host, used[0] + free[0], used[1] + free[1], cpu_allocation_ratio=1.0)
    rng.shuffle(guests)
    if rng.random() < 0.6:
        cloud.group("anti-affinity", *guests[:3])
    if rng.random() < 0.15:
        cloud.group("affinity", *guests[3:5])
    for hint in ("different_host", "same_host"):
        if rng.random() < 0.25:
            guest = rng.choice(cloud.data["instances"])
            other = rng.choice([name for name in guests if name != guest["id"]])
            guest["scheduler_hints"] = {hint: [other]}
    return cloud.snapshot()


def fewest_extra_moves(snapshot):
    """0 or 1, or None if it takes more. It tries every sequence of legal moves."""
    cluster = Cluster(snapshot)
    manager = FilterManager(cluster, Rules(manners=tuple(POLICIES)))
    drained, seen = cluster.host_named[DRAINED], set()

    def search(spare):
        layout = (spare, *(cluster.host_of(guest).name for guest in snapshot.instances))
        if not drained.guests or layout in seen:
            return not drained.guests
        seen.add(layout)
        for guest in snapshot.instances:
            request = cluster.request(guest)
            if (left := spare - (request.source is not drained)) < 0:
                continue
            for host in cluster.hosts:
                if host is not drained and not manager.verdict(request, host):
                    cluster.move(guest, host)
                    found = search(left)
                    cluster.move(guest, request.source)
                    if found:
                        return True
        return False

    return next((spare for spare in (0, 1) if search(spare)), None)
