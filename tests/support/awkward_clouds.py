"""Seeded clouds that are ordinary but for one thing that slows a planner."""

import random
import uuid

import msgspec

from trimtab.model.snapshot import Snapshot

# docs/benchmarks.md says what is special about each.
KINDS = ("plain", "aggregates", "flavors", "full", "hot", "hard", "soft")
_FILTERS = [
    "ComputeFilter",
    "ServerGroupAntiAffinityFilter",
    "ServerGroupAffinityFilter",
    "DifferentHostFilter",
    "SameHostFilter",
    "AggregateInstanceExtraSpecsFilter",
]
_FLAVORS = [
    {"name": f"f{vcpus}-{gib}", "vcpus": vcpus, "ram_mb": 1024 * gib, "disk_gb": 20}
    for vcpus, gib in [(1, 2), (2, 4), (4, 8), (4, 16), (8, 16)]
]
_HOST = {"vcpus": 64, "memory_mb": 262144, "disk_gb": 4000}
_GUESTS_PER_HOST, _LARGEST_GROUP = 20, 1000


def awkward_cloud(kind, hosts, seed=1):
    """A snapshot of one of the KINDS. It has at least ten hosts, all of one size."""
    if kind not in KINDS or hosts < 10:
        raise ValueError(f"there is no cloud of the kind {kind!r} with {hosts} hosts")
    rng = random.Random(seed)
    names = [f"node-{number + 1:05}" for number in range(hosts)]
    flavors, guests = {}, []
    for number, host in enumerate(names):
        for flavor, cpu in _residents(rng, kind, number):
            if kind == "flavors":
                flavor = flavor | {
                    "name": f"own-{len(guests)}",
                    "ram_mb": flavor["ram_mb"] - rng.randrange(1024),
                    "extra_specs": {"quota:cpu_shares": str(len(guests))},
                }
            flavors[flavor["name"]] = flavor
            ram_mb = int(flavor["ram_mb"] * rng.uniform(0.2, 0.7))
            guests.append(
                {
                    "id": _new_id(rng),
                    "name": f"vm-{len(guests)}",
                    "host": host,
                    "flavor": flavor["name"],
                    "usage": {"cpu_percent": round(cpu, 2), "ram_mb": ram_mb},
                }
            )
    aggregates = [
        {"name": f"a{number}", "hosts": rng.sample(names, 10), "metadata": {f"k{number}": "v"}}
        for number in range(5 * hosts if kind == "aggregates" else 0)
    ]
    cloud = {
        "version": 1,
        "scheduler": {"enabled_filters": _FILTERS},
        "hosts": [{"name": name, **_HOST} for name in names],
        "flavors": list(flavors.values()),
        "aggregates": aggregates,
        "server_groups": _groups(rng, kind, [guest["id"] for guest in guests], hosts),
        "instances": guests,
    }
    return msgspec.convert(cloud, Snapshot)


def _residents(rng, kind, number):
    """The flavor and the CPU percentage of each guest of the host with this number."""
    if kind == "full":
        free = _HOST["memory_mb"]
        while fitting := [f for f in _FLAVORS if f["ram_mb"] <= free - rng.choice([0, 4096, 8192])]:
            flavor = rng.choice(fitting)
            free -= flavor["ram_mb"]
            yield flavor, rng.uniform(0, 20 if number % 4 else 60)
        return
    least, most = (50, 100) if kind == "hot" else (0, 25 if number % 5 else 70)
    for _ in range(_GUESTS_PER_HOST):
        yield rng.choice(_FLAVORS), rng.uniform(least, most)


def _groups(rng, kind, ids, hosts):
    if kind == "hard":
        members = ids[::_GUESTS_PER_HOST][: min(_LARGEST_GROUP, hosts * 9 // 10)]
        return [{"id": _new_id(rng), "policy": "anti-affinity", "members": members}]
    if kind == "soft":
        rng.shuffle(ids)
        parts = [ids[at : at + _LARGEST_GROUP] for at in range(0, len(ids), _LARGEST_GROUP)]
        return [{"id": _new_id(rng), "policy": "soft-anti-affinity", "members": p} for p in parts]
    return []


def _new_id(rng):
    return str(uuid.UUID(int=rng.getrandbits(128), version=4))
