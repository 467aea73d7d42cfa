"""Run trimtab or a peer on a cloud, and have the referee judge the plan."""

import json
import sys

from benchmarks.environments import PEERS, BenchError, peer_python
from benchmarks.loads import Loads, after
from benchmarks.workbench import HERE, THRESHOLD, as_options, say
from trimtab.text import counted

SEARCHES = ("single", "single-fast", "single-greedy", "random-batches", "single-then-swap")
_WATCHER_AT_ITS_BEST = ("--converge", "--serial", "--exclude-unmovable", "--no-debug-dump")
_WATCHER_ENDS = {
    "max_seconds": "out of time",
    "cycle": "went in a circle",
    "scheduler_decides": "left the destinations to Nova",
}
_CPSAT_ENDS = {"OPTIMAL": "", "FEASIBLE": "out of time", "UNKNOWN": "out of time"}


def trimtab(bench, cloud, strategy, parameters):
    command = [sys.executable, HERE / "warm_plan.py", cloud.path, strategy, json.dumps(parameters)]
    return _run(bench, cloud, "trimtab", "", command)[0]


def watcher(bench, cloud, strategy, parameters):
    command = [peer_python("watcher"), PEERS / "watcher_peer.py", cloud.path, *_WATCHER_AT_ITS_BEST]
    command += ["--strategy", strategy, *as_options(parameters)]
    command += ["--max-seconds", bench.seconds, "--max-rounds", 10**9]
    row, plan = _run(bench, cloud, "Watcher", "", command)
    audits = counted(plan["rounds"], "audit")
    end = plan["error"] or _WATCHER_ENDS.get(plan["stopped"])
    return row | {"note": f"{audits}, {end}" if end else audits}


def rebalancer(bench, cloud, search, polish):
    command = [peer_python("rebalancer"), PEERS / "rebalancer_peer.py", cloud.path]
    command += ["--threshold", THRESHOLD, "--search", search, "--max-seconds", bench.seconds]
    if polish:
        command.append("--polish")
    setting = f"{search}, polish" if polish else search
    return _noting_time(bench, _run(bench, cloud, "Rebalancer", setting, command)[0])


def cpsat(bench, cloud):
    command = [peer_python("cpsat"), PEERS / "cpsat_peer.py", cloud.path]
    command += [json.dumps({"instance_cpu_usage": THRESHOLD}), "--max-seconds", bench.seconds]
    row, plan = _run(bench, cloud, "CP-SAT", "", command)
    return row | {"note": _CPSAT_ENDS.get(plan["status"], "found no solution")}


def kronos(bench, cloud):
    command = [peer_python("kronos"), PEERS / "kronos_peer.py", cloud.path]
    command += ["--threshold", THRESHOLD, "--max-seconds", bench.seconds]
    return _noting_time(bench, _run(bench, cloud, "Kronos", "", command)[0])


def _noting_time(bench, row):
    return row | {"note": "out of time" if row["seconds"] >= bench.seconds else ""}


def _run(bench, cloud, planner, setting, command):
    say(f"{cloud.label}: {planner} {setting}")
    cost = bench.measure(*command)
    if cost["cut_off"]:
        raise BenchError(f"{planner} did not end within {cost['seconds']:.0f} s on {cloud.label}")
    plan = json.loads(bench.output())
    moves, unplaced = plan["moves"], plan.get("unplaced_moves", [])
    verdict = bench.judge(cloud, moves)
    refused = {rejection["index"] for rejection in verdict["rejections"]}
    end = after(cloud.snapshot, [move for at, move in enumerate(moves) if at not in refused])
    row = {
        "planner": planner,
        "setting": setting,
        "seconds": plan["seconds"],
        "cpu_seconds": plan["cpu_seconds"],
        "peak_mb": cost["peak_mb"],
        "moves": len(moves) + len(unplaced),
        "unplaced": len(unplaced),
        "refused": verdict["rejected"],
        "hot": verdict["after"]["hosts_over"],
        "hot_if_none_refused": len(Loads(after(cloud.snapshot, moves)).hot(THRESHOLD)),
        "cpu_spread": verdict["after"]["cpu"]["stdev"],
        "hosts_in_use": len({guest.host for guest in end.instances}),
        "note": "",
    }
    return row, plan
