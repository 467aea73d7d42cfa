"""A random cloud for a strategy, with a random choice of the parameters of the search."""

import random
from collections import Counter

import msgspec

from tests.support.random_clouds import random_cloud
from trimtab.load.measures import ALLOCATED_RAM, ALLOCATED_VCPUS, CPU, RAM
from trimtab.model.snapshot import Snapshot
from trimtab.strategies.catalogue import BUILT_IN

_MOVE_NO_GUEST = ("dummy", "saving_energy")
STRATEGIES = [name for name in BUILT_IN if name not in _MOVE_NO_GUEST]
_THRESHOLDS = {CPU: (15, 30), RAM: (20, 60), ALLOCATED_VCPUS: (12, 25), ALLOCATED_RAM: (45, 95)}


def random_audit(strategy, seed):
    """A snapshot and parameters."""
    rng = random.Random(f"{strategy} {seed}")
    data = random_cloud(rng.getrandbits(32), rng.randint(4, 6), rng.randint(10, 22))
    if rng.random() < 0.5:
        _shrink_hosts(data, rng)
    parameters = {
        "max_migrations": rng.choice((None, None, None, 1, 2, 3, 5, 8)),
        "minimize": rng.choice(("moves", "ram")),
        "parking": rng.random() < 0.6,
        "keep_failover": rng.random() < 0.2,
        "cross_zones": rng.random() < 0.5,
        "seed": rng.randrange(100),
    }
    parameters |= _own_parameters(strategy, data, rng)
    return msgspec.convert(data, Snapshot), parameters


def random_swap(seed):
    """A snapshot, and parameters with which `zone_migration` swaps the guests of two full hosts."""
    data = random_cloud(seed, 5, 14)
    used = _allocated_mb(data)
    pair = sorted(data["hosts"], key=lambda host: -used[host["name"]])[1:3]
    for host in pair:
        host["memory_mb"] = max(used[pair[0]["name"]], 1024)
    routes = [{"src_node": a["name"], "dst_node": b["name"]} for a, b in (pair, pair[::-1])]
    return msgspec.convert(data, Snapshot), {"compute_nodes": routes, "parking": True}


def _allocated_mb(data):
    ram, used = {flavor["name"]: flavor["ram_mb"] for flavor in data["flavors"]}, Counter()
    for guest in data["instances"]:
        used[guest["host"]] += ram[guest["flavor"]]
    return used


def _shrink_hosts(data, rng):
    """Most hosts are left with little free RAM, so that guests must make room for each other."""
    used = _allocated_mb(data)
    for host in data["hosts"]:
        host["memory_mb"] = max(used[host["name"]] + 1024 * rng.choice((0, 0, 1, 4, 12)), 8192)


def _own_parameters(strategy, data, rng):
    hosts = rng.sample([host["name"] for host in data["hosts"]], 3)
    metrics = rng.sample(list(_THRESHOLDS), rng.choice((1, 1, 2, 3)))
    if strategy == "workload_balance":
        thresholds = {name: rng.randint(*_THRESHOLDS[name]) for name in metrics}
        return {"thresholds": thresholds, "other_threshold": rng.choice((None, None, 90))}
    if strategy == "workload_stabilization":
        return {"metrics": metrics, "thresholds": dict.fromkeys(metrics, rng.choice((0.02, 0.1)))}
    if strategy == "host_maintenance":
        return {"maintenance_node": hosts[: rng.randint(1, 2)]}
    if strategy == "zone_migration":
        swap = [{"src_node": a, "dst_node": b} for a, b in (hosts[:2], hosts[1::-1])]
        return {"compute_nodes": rng.choice((swap, swap[:1], [{"src_node": h} for h in hosts[1:]]))}
    if strategy == "defragment":
        data["flavors"].append({"name": "large", "vcpus": 2, "ram_mb": 8192, "disk_gb": 1})
        return {"flavor": "large", "count": rng.randint(2, 40)}
    if strategy == "noisy_neighbor":
        _add_steal(data, hosts[:2], rng)
        return {"steal_threshold": rng.choice((2, 10)), "ceiling": rng.choice((60, 90))}
    if strategy == "actuator":
        return {"actions": [_migrate(guest) for guest in rng.sample(data["instances"], 4)]}
    return {}


def _add_steal(data, hosts, rng):
    """These hosts shrink until their guests want more CPU than there is."""
    vcpus = {flavor["name"]: flavor["vcpus"] for flavor in data["flavors"]}
    for host in data["hosts"]:
        guests = [guest for guest in data["instances"] if guest["host"] == host["name"]]
        for guest in guests if host["name"] in hosts else ():
            guest["usage"]["cpu_percent"] = rng.uniform(40, 100)
        wanted = sum(g["usage"]["cpu_percent"] * vcpus[g["flavor"]] for g in guests) / 100
        if host["name"] in hosts:
            host["vcpus"] = max(1, int(wanted / rng.uniform(1.1, 1.6)))
        waiting = max(1 - host["vcpus"] / max(wanted, 1e-9), 0)
        for guest in guests:
            guest["usage"]["cpu_steal_percent"] = waiting * guest["usage"]["cpu_percent"]
            if rng.random() < 0.3:
                guest.setdefault("metadata", {})["watcher-priority"] = str(rng.randint(1, 9))


def _migrate(guest):
    inputs = {"source_node": guest["host"]}
    return {"action_type": "migrate", "resource_id": guest["id"], "input_parameters": inputs}
