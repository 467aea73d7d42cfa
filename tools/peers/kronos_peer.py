#!/usr/bin/env python3
# /// script
# requires-python = ">=3.12"
# dependencies = ["kronos-openstack==0.2.0", "numpy"]
# ///
"""Give Kronos's own spread planner the workload_balance job, and print its plan.

Kronos evens out load and has no threshold for a host. So it is asked for one move at a time,
until no host is hot, no move helps or the time is over. It is told about capacity and nothing
else. It weighs a guest the same on every host, so all hosts must have the same number of cores.

    kronos_peer.py SNAPSHOT [--threshold 25] [--max-seconds 20]
"""

import argparse
import json
import signal
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from kronos.engine.planner import Planner
from kronos.engine.types import HostScore, PolicyResult, VmProfile
from kronos.policies.models import PolicyConfig
from packing import COLUMNS, Problem

METRIC = "instance_cpu_usage"
POLICY = PolicyConfig(
    name="cpu", mode="spread", weight=1.0, imbalance_query="unused", threshold=0.01
)


class Capacity:
    """Stands in for Kronos's constraint checker, which needs a real Nova and Placement."""

    def __init__(self, problem):
        free = problem.capacity - problem.used(problem.home)
        self._free = {h["name"]: free[at, :3].tolist() for at, h in enumerate(problem.hosts)}
        self._size = {g["id"]: problem.size[at, :3].tolist() for at, g in enumerate(problem.guests)}

    def check(self, guest, host, _residents):
        size, free = self._size[guest.instance_uuid], self._free[host]
        return size[0] <= free[0] and size[1] <= free[1] and size[2] <= free[2]

    def commit_move(self, guest, source, destination):
        for resource, amount in enumerate(self._size[guest.instance_uuid]):
            self._free[source][resource] += amount
            self._free[destination][resource] -= amount


def steps(problem, threshold):
    """Kronos's moves, while a host is hot. Its loads are fractions of a host."""
    column = COLUMNS[METRIC]
    shares = (problem.size[:, column] / problem.capacity[0, column]).tolist()
    guests, residents = {}, {host["name"]: [] for host in problem.hosts}
    for guest, share in zip(problem.guests, shares, strict=True):
        profile = VmProfile(guest["id"], guest.get("name", ""), guest["host"], {"cpu": share})
        guests[guest["id"]] = profile
        residents[guest["host"]].append(profile)
    planner = Planner(Capacity(problem))
    while True:
        loads = {host: sum(g.weights["cpu"] for g in each) for host, each in residents.items()}
        if 100 * max(loads.values()) <= threshold:
            return
        scores = [HostScore(host, load, load) for host, load in loads.items()]
        imbalance = max(loads.values()) - min(loads.values())
        result = PolicyResult("cpu", POLICY.mode, scores, imbalance, True, datetime.now(UTC), 0.0)
        # The planner moves the guest in `residents` itself.
        plan = planner.plan("all", [POLICY], [result], guests, vms_by_host=residents, budget=1)
        if not plan.steps:
            return
        yield from plan.steps


def out_of_time(*_):
    raise TimeoutError


def solve(snapshot, threshold, max_seconds):
    problem, moves = Problem(snapshot, {METRIC: threshold}), []
    signal.signal(signal.SIGALRM, out_of_time)  # One move can take minutes on a large cloud.
    began, cpu_began = time.perf_counter(), time.process_time()
    with suppress(TimeoutError):
        signal.alarm(max_seconds)
        for step in steps(problem, threshold):
            hosts = {"source": step.from_host, "destination": step.to_host}
            moves.append({"instance": step.instance_uuid, **hosts})
        signal.alarm(0)
    cost = {"seconds": time.perf_counter() - began, "cpu_seconds": time.process_time() - cpu_began}
    return {"version": 1, "moves": moves, **cost}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("snapshot", type=Path)
    parser.add_argument("--threshold", type=float, default=25.0)
    parser.add_argument("--max-seconds", type=int, default=20)
    args = parser.parse_args()
    cloud = json.loads(args.snapshot.read_bytes())
    if len({host["vcpus"] for host in cloud["hosts"]}) != 1:
        sys.exit(f"{args.snapshot}: Kronos needs hosts that all have the same number of cores.")
    print(json.dumps(solve(cloud, args.threshold, args.max_seconds)))
