#!/usr/bin/env python3
# /// script
# requires-python = ">=3.11"
# dependencies = ["numba==0.68.1"]
# ///
"""Bring allocations under thresholds by plain simulated annealing, and print the plan.

It knows only capacity and anti-affinity. It finds an end state, and then orders the moves.
The same input always gives the same plan. The times cover the search alone.

    anneal_peer.py SNAPSHOT '{"allocated_ram": 85, "allocated_vcpus": 90}' [--steps 40000000]
"""

import argparse
import json
import time
from pathlib import Path

import numba
import numpy as np
from packing import Problem

RESOURCES = 3
MOST_GUESTS = 600  # On one host, unless a host starts with more.


@numba.njit
def penalty(used, limit, capacity, host):
    """The cost, in moves, of a host that is overfull or hot."""
    total = 0.0
    for r in range(RESOURCES):
        if used[host, r] > capacity[host, r]:
            total += 1 + 300 * (used[host, r] - capacity[host, r]) / capacity[host, r]
        if used[host, r] > limit[host, r]:
            total += 0.15 + 100 * (used[host, r] - limit[host, r]) / capacity[host, r]
    return total


@numba.njit
def exchange(used, size, guest, partner, source, target):
    """Count the guest on the target, and its partner (-1 for none) on the source."""
    for r in range(RESOURCES):
        amount = size[guest, r] - (size[partner, r] if partner >= 0 else 0)
        used[source, r] -= amount
        used[target, r] += amount


@numba.njit
def anneal(size, home, group, capacity, limit, used, steps):
    """Each guest's host at the end. A step tries to move one guest, or to swap two."""
    np.random.seed(1)
    guests, hosts = len(size), len(capacity)
    at, most = home.copy(), max(MOST_GUESTS, np.bincount(home).max())
    members = np.zeros((group.max() + 1, hosts), np.int16)
    residents, count = np.zeros((hosts, most), np.int64), np.zeros(hosts, np.int64)
    slot = np.zeros(guests, np.int64)  # A guest's place among its host's residents.
    for g in range(guests):
        members[group[g], at[g]] += 1
        residents[at[g], count[at[g]]], slot[g] = g, count[at[g]]
        count[at[g]] += 1
    favoured, filled = np.arange(guests), guests
    for step in range(steps):
        if step % 2000 == 0:  # Most steps try a guest that has moved, or is on a hot host.
            filled = 0
            for g in range(guests):
                if at[g] != home[g] or penalty(used, limit, capacity, at[g]) > 0:
                    favoured[filled] = g
                    filled += 1
        temperature, weight = 0.30 * 0.25 ** (step / steps), 0.8 * 25 ** (step / steps)
        if filled and np.random.random() < 0.85:
            guest = favoured[np.random.randint(filled)]
        else:
            guest = np.random.randint(guests)
        source = at[guest]
        goes_home = np.random.random() < 0.15 and source != home[guest]
        target = home[guest] if goes_home else np.random.randint(hosts)
        if source == target or count[target] >= most - 1:
            continue
        partner = -1
        if count[target] and np.random.random() < 0.6:
            partner = residents[target, np.random.randint(count[target])]
        if partner < 0 or group[partner] != group[guest]:
            if members[group[guest], target]:
                continue
            if partner >= 0 and members[group[partner], source]:
                continue
        moves = int(target != home[guest]) - int(source != home[guest])
        if partner >= 0:
            moves += int(source != home[partner]) - int(target != home[partner])
        before = penalty(used, limit, capacity, source) + penalty(used, limit, capacity, target)
        exchange(used, size, guest, partner, source, target)
        after = penalty(used, limit, capacity, source) + penalty(used, limit, capacity, target)
        delta = weight * (after - before) + moves
        if delta > 0 and np.random.random() >= np.exp(-delta / temperature):
            exchange(used, size, guest, partner, target, source)
            continue
        for g, old, new in ((guest, source, target), (partner, target, source)):
            if g >= 0:
                count[old] -= 1
                last = residents[old, count[old]]
                residents[old, slot[g]], slot[last] = last, slot[g]
                residents[new, count[new]], slot[g] = g, count[new]
                count[new] += 1
                at[g] = new
                members[group[g], old] -= 1
                members[group[g], new] += 1
    return at


def solve(problem, steps):
    arrays = (problem.size, problem.home, problem.group, problem.capacity, problem.limit)
    anneal(*arrays, problem.used(problem.home), 10)  # Compiling is not timed.
    began, cpu_began = time.perf_counter(), time.process_time()
    end = anneal(*arrays, problem.used(problem.home), steps)
    cost = {"seconds": time.perf_counter() - began, "cpu_seconds": time.process_time() - cpu_began}
    return problem.plan(end) | cost


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("snapshot", type=Path)
    parser.add_argument("thresholds", type=json.loads)
    parser.add_argument("--steps", type=int, default=40_000_000)
    args = parser.parse_args()
    if args.thresholds.keys() - {"allocated_ram", "allocated_vcpus"}:
        parser.error("the thresholds must be those of allocated_ram and allocated_vcpus")
    cloud = json.loads(args.snapshot.read_bytes())
    print(json.dumps(solve(Problem(cloud, args.thresholds), args.steps)))
