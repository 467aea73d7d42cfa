"""Write nearly full snapshots from Google's machine reassignment instances.

    python tools/roadef_clouds.py INSTANCES SNAPSHOTS

Google published the instances for the ROADEF/EURO 2012 challenge,
https://www.roadef.org/challenge/2012/. Each model_NAME.txt in the folder INSTANCES, with its
assignment_NAME.txt, becomes NAME.json in the folder SNAPSHOTS.

Hosts, guests, sizes and placement are the instance's own. Its first three resources become RAM,
vCPUs and disk, with no overcommit, and each service becomes an anti-affinity group. Its other
resources and rules are left out, and so is an instance with fewer than three resources.
"""

import argparse
import json
import sys
import uuid
from collections import defaultdict
from itertools import islice
from pathlib import Path

import numpy as np

UNITS = np.array([4, 1000, 500])  # The instance's units in one MB, one vCPU and one GB.
FILTERS = ["ComputeFilter", "ServerGroupAntiAffinityFilter", "ServerGroupAffinityFilter"]


def read_model(text):
    """Each machine's capacities, each process's demands, and each process's service."""
    numbers = map(int, text.split())

    def take(count):
        if len(taken := list(islice(numbers, count))) < count:
            raise ValueError("the model ends too early")
        return taken

    def table(rows, columns):
        return np.array(take(rows * columns)).reshape(rows, columns)

    (resources,) = take(1)
    take(2 * resources)  # Whether each is transient, and its weight.
    (count,) = take(1)
    # Neighbourhood, location, capacities, safety capacities, and the cost of a move to each.
    machines = table(count, 2 + 2 * resources + count)
    for _ in range(*take(1)):  # A service: its least spread, and the services that it needs.
        _, dependencies = take(2)
        take(dependencies)
    processes = table(*take(1), 2 + resources)  # Service, demands, and the cost of a move.
    take(4 * take(1)[0] + 3)  # The balance costs, and the weights of three kinds of move cost.
    if next(numbers, None) is not None:
        raise ValueError("the model has numbers after its end")
    return machines[:, 2 : 2 + resources], processes[:, 1:-1], processes[:, 0]


def converted(capacity, demand, service, placement):
    """The snapshot of an instance, whose sizes are in its own units."""
    if len(placement) != len(demand) or not set(placement) <= set(range(len(capacity))):
        raise ValueError("the assignment does not give each process one of the model's machines")
    demand = np.maximum(demand[:, :3] // UNITS, 1)
    used = np.zeros((len(capacity), 3), dtype=np.int64)
    np.add.at(used, placement, demand)
    capacity = np.maximum(capacity[:, :3] // UNITS, np.maximum(used, 1))  # Rounding overfills none.
    return snapshot(capacity.tolist(), demand.tolist(), service, placement)


def snapshot(capacity, demand, service, placement):
    """Sizes are rows of MB, vCPUs and GB. Guests use all that they were given."""
    hosts = [
        {
            "name": f"node-{number:04}",
            "memory_mb": ram,
            "vcpus": vcpus,
            "disk_gb": disk,
            "cpu_allocation_ratio": 1,
        }
        for number, (ram, vcpus, disk) in enumerate(capacity)
    ]
    flavors, guests, members = {}, [], defaultdict(list)
    for number, (ram, vcpus, disk) in enumerate(demand):
        flavor, guest = f"r{ram}c{vcpus}d{disk}", str(uuid.UUID(int=number, version=4))
        flavors[flavor] = {"name": flavor, "ram_mb": ram, "vcpus": vcpus, "disk_gb": disk}
        guests.append(
            {
                "id": guest,
                "name": f"vm-{number}",
                "flavor": flavor,
                "host": hosts[placement[number]]["name"],
                "usage": {"cpu_percent": 100, "ram_mb": ram},
            }
        )
        members[int(service[number])].append(guest)
    groups = [
        {"id": f"service-{number}", "policy": "anti-affinity", "members": ids}
        for number, ids in members.items()
        if len(ids) > 1
    ]
    return {
        "version": 1,
        "scheduler": {"enabled_filters": FILTERS},
        "hosts": hosts,
        "flavors": list(flavors.values()),
        "server_groups": groups,
        "instances": guests,
    }


def convert_folder(instances, snapshots):
    if not (models := sorted(instances.glob("model_*.txt"))):
        sys.exit(f"{instances} has no file named model_NAME.txt.")
    for model in models:
        name = model.stem.removeprefix("model_")
        try:
            capacity, demand, service = read_model(model.read_text())
            if capacity.shape[1] < len(UNITS):
                print(f"{name} is left out: it has fewer than three resources.")
                continue
            assignment = model.with_name(f"assignment_{name}.txt").read_text()
            cloud = converted(capacity, demand, service, list(map(int, assignment.split())))
            snapshots.mkdir(parents=True, exist_ok=True)
            (snapshots / f"{name}.json").write_text(json.dumps(cloud, separators=(",", ":")) + "\n")
        except (OSError, ValueError) as error:
            sys.exit(f"{model}: {error}")
        print(f"{name}: {len(capacity):,} hosts and {len(demand):,} guests")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("instances", type=Path)
    parser.add_argument("snapshots", type=Path)
    convert_folder(**vars(parser.parse_args()))
