"""Every strategy's score, moves and time on seeded clouds, through the public API alone.

    python -m tests.support.quality [SNAPSHOT...] > figures.json

With snapshots, it measures on those instead of the seeded clouds.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path
from random import Random

import msgspec
from msgspec.structs import replace

from tests.support.random_clouds import random_cloud
from trimtab.api import Snapshot, make_plan, read_snapshot
from trimtab.demo.generate import generate_cloud


def _dense(seed):
    return msgspec.convert(random_cloud(seed, hosts=10, guests=60), Snapshot)


CLOUDS = {
    **{f"rules-{seed}": partial(generate_cloud, 48, seed) for seed in (1, 2, 3)},
    **{f"plain-{seed}": partial(generate_cloud, 48, seed, plain=True) for seed in (1, 2)},
    **{f"tied-{seed}": partial(generate_cloud, 32, seed, tied=0.5) for seed in (1, 2)},
    **{f"dense-{seed}": partial(_dense, seed) for seed in range(12)},
}


def mean_cpu(snapshot):
    vcpus = {flavor.name: flavor.vcpus for flavor in snapshot.flavors}
    busy = sum((guest.usage.cpu_percent or 0) * vcpus[guest.flavor] for guest in snapshot.instances)
    return busy / sum(host.vcpus for host in snapshot.hosts)


def misplaced(snapshot):
    """The cloud with one guest in 25 forced onto any host, so that there is something to repair."""
    rng = Random(0)
    guests = [
        replace(guest, host=rng.choice(snapshot.hosts).name) if row % 25 == 0 else guest
        for row, guest in enumerate(snapshot.instances)
    ]
    return replace(snapshot, instances=guests)


def jobs(snapshot):
    """By name: the cloud, the strategy and its parameters."""
    hosts, mean = [host.name for host in snapshot.hosts], mean_cpu(snapshot)
    few, many = hosts[: max(1, len(hosts) // 24)], hosts[: len(hosts) // 3]
    both = ["instance_cpu_usage", "instance_ram_usage"]

    def threshold(times_mean):
        return {"threshold": round(min(100, max(1, times_mean * mean)), 2)}

    planned = {
        "balance": ("workload_balance", threshold(1.6)),
        "balance tightly": ("workload_balance", threshold(1.15)),
        "balance capped": ("workload_balance", threshold(1.3) | {"max_migrations": 5}),
        "stabilize": ("workload_stabilization", {"thresholds": {both[0]: 0.04}}),
        "stabilize both": (
            "workload_stabilization",
            {"metrics": both, "thresholds": dict.fromkeys(both, 0.03)},
        ),
        "drain": ("host_maintenance", {"maintenance_node": few}),
        "drain a third": ("host_maintenance", {"maintenance_node": many}),
        "migrate a third": ("zone_migration", {"compute_nodes": [{"src_node": h} for h in many]}),
        "consolidate": ("vm_workload_consolidation", {}),
        "consolidate tightly": ("basic", {"ceiling": None, "keep_failover": False}),
    }
    found = {name: (snapshot, *job) for name, job in planned.items()}
    return found | {"repair": (misplaced(snapshot), "policy_repair", {})}


def score(plan):
    """What the plan leaves undone. Lower is better."""
    given = plan.parameters
    if plan.strategy == "workload_balance":
        return round(sum(max(0, load.after - given["threshold"]) for load in plan.loads), 2)
    if plan.strategy == "workload_stabilization":
        return round(plan.efficacy["standard_deviation_after_audit"], 3) if plan.unresolved else 0
    if "released_compute_nodes_count" in plan.efficacy:
        return plan.efficacy["compute_nodes_count"] - plan.efficacy["released_compute_nodes_count"]
    return sum(entry.instance is not None for entry in plan.unresolved)


def measure(snapshot, strategy, parameters):
    """The score, the moves and the seconds of CPU."""
    began = time.process_time()
    plan = make_plan(snapshot, strategy, parameters, suggest=False)
    return [score(plan), len(plan.moves), round(time.process_time() - began, 3)]


if __name__ == "__main__":
    clouds = {Path(path).stem: partial(read_snapshot, path) for path in sys.argv[1:]} or CLOUDS
    figures = {
        f"{cloud}: {name}": measure(*job)
        for cloud, make in clouds.items()
        for name, job in jobs(make()).items()
    }
    print(json.dumps(figures))
