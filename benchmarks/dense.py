"""Nearly full clouds: workload_balance beside a plain annealer and CP-SAT."""

import hashlib
import json
import random

import msgspec

from benchmarks.allocations import Allocations, hosts_over
from benchmarks.checks import check, moves_ratio
from benchmarks.environments import CACHE, PEERS, BenchError, peer_python
from benchmarks.loads import after
from benchmarks.workbench import given_cloud, say
from tools.roadef_clouds import snapshot
from trimtab.api import Snapshot, write_json

JOBS = {  # Each threshold, in points over the cloud's mean.
    "RAM": {"allocated_ram": 1},
    "RAM and vCPUs": {"allocated_ram": 4, "allocated_vcpus": 4},
}
TIME_LIMIT = 10
ANNEALER_STEPS = 40_000_000
_MOST_GUESTS_FOR_CPSAT = 1000
_PATIENCE = 60  # Seconds, after which trimtab is cut off.


def snapshots_in(folder):
    if not (paths := sorted(folder.glob("*.json"))):
        raise BenchError(f"{folder} is not a folder with snapshots named NAME.json.")
    return paths


def nearly_full_cloud(hosts, seed):
    """Hosts of three sizes that are about 85% full, with guests of all sizes in small groups."""
    rng = random.Random(seed)
    capacity, demand, service, placement = [], [], [], []
    for host in range(hosts):
        scale = rng.choice((1, 2, 3))
        capacity.append(size := [131072 * scale, 128 * scale, 2000 * scale])
        free = [rng.uniform(0.8, 1) * amount for amount in size]
        for group in rng.sample(range(5 * hosts), 50):
            share = rng.lognormvariate(-2.8, 0.8)
            guest = [1 + int(share * rng.uniform(0.6, 1.4) * whole / scale) for whole in size]
            left = [room - amount for room, amount in zip(free, guest, strict=True)]
            if min(left) >= 0:
                free = left
                demand.append(guest)
                service.append(group)
                placement.append(host)
    return msgspec.convert(snapshot(capacity, demand, service, placement), Snapshot)


def on_generated_clouds(bench):
    hosts = max(10, bench.small // 5)
    clouds = [
        bench.saved(f"generated, seed {seed}", nearly_full_cloud(hosts, seed))
        for seed in (bench.seed, bench.seed + 1)
    ]
    return on_clouds(bench, clouds)


def on_snapshots(bench, paths):
    return on_clouds(bench, [given_cloud(path)._replace(label=path.stem) for path in paths])


def on_clouds(bench, clouds):
    section = {"dense": [], "checks": []}
    for job in JOBS:
        results = [_compared(bench, cloud, job) for cloud in clouds]
        section["dense"] += results
        section["checks"] += _checks(f"{job}, all clouds", results)
    return section


def thresholds_for(cloud, job):
    return {
        metric: round(Allocations(cloud.snapshot, metric).mean() + margin, 2)
        for metric, margin in JOBS[job].items()
    }


def _compared(bench, cloud, job):
    thresholds, seconds = thresholds_for(cloud, job), min(TIME_LIMIT, bench.seconds)
    say(f"{cloud.label}, {job}: trimtab")
    cost, moves = _trimtab(bench, cloud, thresholds, seconds)
    plans = {"trimtab": {"moves": moves}, "annealer": annealed(bench, cloud, thresholds)}
    if len(cloud.snapshot.instances) <= _MOST_GUESTS_FOR_CPSAT:
        plans["CP-SAT"] = _peer(bench, "cpsat", cloud, thresholds, "--max-seconds", seconds)
    rows = {
        planner: {
            "moves": len(plan["moves"]) + plan.get("unordered", 0),
            "hot": len(hosts_over(after(cloud.snapshot, plan["moves"]), thresholds)),
        }
        for planner, plan in plans.items()
    }
    return {
        "cloud": cloud.label,
        "job": job,
        "hosts": len(cloud.snapshot.hosts),
        "hot": len(hosts_over(cloud.snapshot, thresholds)),
        "seconds": cost["seconds"],
        "cut_off": cost["cut_off"],
        "refused": bench.judge(cloud, moves)["rejected"],
        "rows": rows,
    }


def _trimtab(bench, cloud, thresholds, seconds):
    parameters = {"thresholds": thresholds}
    if len(thresholds) == 1:
        ((metric, threshold),) = thresholds.items()
        parameters = {"metrics": metric, "threshold": threshold}
    parameters |= {"parking": True, "other_threshold": None}
    cost, moves = bench.plan(cloud, "--time-limit", seconds, limit=_PATIENCE, **parameters)
    return cost, moves or []


def annealed(bench, cloud, thresholds):
    """The annealer's plan. It is slow and always the same, so it is kept for later runs."""
    digest = hashlib.sha256(json.dumps([thresholds, ANNEALER_STEPS]).encode())
    for path in (PEERS / "anneal_peer.py", PEERS / "packing.py", cloud.path):
        digest.update(path.read_bytes())
    kept = CACHE / "annealed" / f"{digest.hexdigest()}.json"
    if not kept.exists():
        plan = _peer(bench, "anneal", cloud, thresholds, "--steps", ANNEALER_STEPS)
        kept.parent.mkdir(parents=True, exist_ok=True)
        write_json(kept, plan)
    return json.loads(kept.read_bytes())


def _peer(bench, peer, cloud, thresholds, *options):
    say(f"{cloud.label}: {peer}_peer.py")
    command = [peer_python(peer), PEERS / f"{peer}_peer.py", cloud.path, json.dumps(thresholds)]
    if (cost := bench.measure(*command, *options))["cut_off"]:
        raise BenchError(f"{peer} did not end within {cost['seconds']:.0f} s on {cloud.label}")
    return json.loads(bench.output())


def _checks(case, results):
    def total(planner, key):
        return sum(result["rows"][planner][key] for result in results)

    moves, refused = total("trimtab", "moves"), sum(result["refused"] for result in results)
    at_first = f"of {sum(result['hot'] for result in results):,}"
    ratio = moves_ratio(case, "moves ÷ the annealer's", moves, total("annealer", "moves"), 1)
    if cut_off := [result["cloud"] for result in results if result["cut_off"]]:
        ratio |= {"value": None, "met": False, "detail": f"cut off on {', '.join(cut_off)}"}
    return [
        check(case, "hosts left hot", total("trimtab", "hot"), 0, detail=at_first),
        ratio,
        check(case, "moves refused", refused, 0, detail=f"of {moves:,}"),
    ]
