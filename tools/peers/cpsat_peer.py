#!/usr/bin/env python3
# /// script
# requires-python = ">=3.11"
# dependencies = ["ortools==9.15.6755"]
# ///
"""Give OR-Tools' CP-SAT the workload_balance job, and print its plan.

The model has a Boolean for each pair of a guest and a host that it may go to. It holds capacity
and anti-affinity, and minimises the load above the thresholds and then the number of moves. The
present placement is its first solution. A model of all pairs would spend the time limit in
presolve, so a large cloud gets a sample of them. The times cover the solver alone.

    cpsat_peer.py SNAPSHOT '{"instance_cpu_usage": 25}' [--max-seconds 20] [--pairs 6000]
"""

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from ortools.sat.python import cp_model
from packing import COLUMNS, Problem

SCALE = 100  # The solver takes whole numbers, so sizes are in hundredths.
MOVES_PER_POINT = 1000  # What a point of load above a threshold costs.
WORKERS = 8  # With fewer, the solver leaves out some of its searches.


def candidates(problem, pairs):
    """The hosts that each guest may move to, with those that have room for it first.

    The guests of hot hosts share the pairs. If one of them has room nowhere, the other guests
    get half of the pairs, so that they can make room.
    """
    rng, room = np.random.default_rng(1), problem.limit - problem.used(problem.home)
    on_hot_host = (room < 0).any(axis=1)[problem.home]
    parties = [np.flatnonzero(on_hot_host)]
    if not all((problem.size[guest] <= room).all(axis=1).any() for guest in parties[0]):
        parties.append(np.flatnonzero(~on_hot_host))
    chosen = {}
    for guests in parties:
        for guest in guests:
            hosts = rng.permutation(len(room))
            hosts = hosts[hosts != problem.home[guest]]
            lacks_room = (problem.size[guest] > room[hosts]).any(axis=1)
            count = max(2, pairs // len(parties) // len(guests))
            chosen[guest] = hosts[np.argsort(lacks_room, kind="stable")][:count]
    return chosen


def build(problem, columns, pairs):
    """The model, and its Boolean for each pair of a guest and a destination."""
    model, goes, stays = cp_model.CpModel(), {}, {}
    present = defaultdict(list)  # For each host: a guest, and whether it ends there.
    for guest, hosts in candidates(problem, pairs).items():
        stays[guest] = model.new_bool_var("")
        model.add_hint(stays[guest], True)
        for host in hosts:
            goes[guest, host] = model.new_bool_var("")
            model.add_hint(goes[guest, host], False)
            present[host].append((guest, goes[guest, host]))
        model.add_exactly_one(stays[guest], *(goes[guest, host] for host in hosts))
    for guest, host in enumerate(problem.home):
        present[host].append((guest, stays.get(guest, 1)))

    size = np.ceil(problem.size * SCALE).astype(int)
    used = np.zeros(problem.capacity.shape, int)
    np.add.at(used, problem.home, size)
    cost = len(stays) - sum(stays.values())
    for host, residents in present.items():
        guests, there = map(list, zip(*residents, strict=True))
        for column, at_first in enumerate(used[host].tolist()):
            load = cp_model.LinearExpr.weighted_sum(there, size[guests, column].tolist())
            capacity = max(int(problem.capacity[host, column] * SCALE), at_first, 1)
            model.add(load <= capacity)
            limit = int(problem.limit[host, column] * SCALE)
            if column in columns and at_first > limit:
                excess = model.new_int_var(0, capacity, "")
                model.add_hint(excess, at_first - limit)
                model.add(load <= limit + excess)
                cost += MOVES_PER_POINT * 100 / capacity * excess
            elif column in columns:
                model.add(load <= limit)
        groups = defaultdict(list)
        for guest, is_there in residents:
            groups[problem.group[guest]].append(is_there)
        for members in groups.values():
            if len(members) > 1:
                model.add(sum(members) <= 1)
    model.minimize(cost)
    return model, goes


def solve(snapshot, thresholds, max_seconds, pairs):
    problem = Problem(snapshot, thresholds)
    model, goes = build(problem, {COLUMNS[metric] for metric in thresholds}, pairs)
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds, solver.parameters.num_workers = max_seconds, WORKERS
    began, cpu_began = time.perf_counter(), time.process_time()
    status = solver.solve(model)
    cost = {"seconds": time.perf_counter() - began, "cpu_seconds": time.process_time() - cpu_began}
    end = problem.home.copy()
    if status in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        for (guest, host), chosen in goes.items():
            if solver.boolean_value(chosen):
                end[guest] = host
    return problem.plan(end) | cost | {"status": solver.status_name(status)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("snapshot", type=Path)
    parser.add_argument("thresholds", type=json.loads)
    parser.add_argument("--max-seconds", type=float, default=20)
    parser.add_argument("--pairs", type=int, default=6000)
    args = parser.parse_args()
    cloud = json.loads(args.snapshot.read_bytes())
    print(json.dumps(solve(cloud, args.thresholds, args.max_seconds, args.pairs)))
