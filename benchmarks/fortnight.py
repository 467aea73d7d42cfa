"""The second week of a fortnight of recorded load: the forecast beside the default policy."""

import json
from collections import Counter, defaultdict

import msgspec
import numpy as np
from msgspec.structs import replace

from benchmarks.checks import check, moves_ratio
from benchmarks.environments import BenchError
from benchmarks.tally import DayOfLoad
from benchmarks.workbench import TRIMTAB, as_options, say
from tools.traces import fortnight
from trimtab.api import Snapshot
from trimtab.load.measures import CPU
from trimtab.load.profiles import HourlyLoads, encoded, with_profiles

HOURS, SEEDS = 168, 5
ROOMY, TIGHT = 60, 50  # Thresholds. The hosts' mean load reaches the second.
_NOTHING, _DEFAULT, _AHEAD = "doing nothing", "trimtab", "trimtab, `anticipate=true`"
_HEADER = ["policy", "excess", "overload", "moves", "GiB copied"]


def replayed(bench, traces):
    seeds, load = range(bench.seed, bench.seed + SEEDS), bench.scratch / "fortnight.csv"
    with load.open("w") as file:
        fortnight.write_metrics(file, *fortnight.build(traces, bench.seed))
    clouds = [
        bench.saved(f"seed {seed}", msgspec.convert(fortnight.build(traces, seed)[0], Snapshot))
        for seed in seeds
    ]
    week = DayOfLoad(clouds[0].snapshot, load, HOURS)
    roomy, quick = _played(bench, clouds, load, week, ROOMY, (_DEFAULT, _AHEAD))
    tight, slow = _played(bench, clouds[:1], load, week, TIGHT, (_AHEAD,))
    many, one = f"threshold {ROOMY}", f"threshold {TIGHT}"
    ours, default, full = roomy[_AHEAD], roomy[_DEFAULT], tight[_AHEAD]
    return {
        "listings": [
            _listing(f"Threshold {ROOMY}, summed over the seeds {seeds[0]} to {seeds[-1]}", roomy),
            _listing(f"Threshold {TIGHT}, seed {seeds[0]}", tight),
        ],
        "checks": [
            _excess_ratio(many, "excess ÷ the default's", ours, default, 0.4),
            moves_ratio(many, "moves ÷ the default's", ours["moves"], default["moves"], 1),
            _excess_ratio(one, "excess ÷ that of doing nothing", full, tight[_NOTHING], 0.07),
            check(one, "moves", full["moves"], 300),
            *(
                check(case, "seconds for a week", cost["seconds"], 60, cpu=cost["cpu_seconds"])
                for case, cost in ((many, quick), (one, slow))
            ),
            at_scale(bench, traces),
        ],
    }


def at_scale(bench, traces):
    """One plan from a snapshot with profiles. The cloud is many copies of the small one."""
    small, cpu = fortnight.build(traces, bench.seed)
    small, copies = msgspec.convert(small, Snapshot), range(bench.large // len(small["hosts"]))
    hosts = [replace(host, name=f"{host.name}-{n}") for n in copies for host in small.hosts]
    guests = [
        replace(guest, id=f"{guest.id}-{n}", host=f"{guest.host}-{n}")
        for n in copies
        for guest in small.instances
    ]
    hours = encoded(cpu.reshape(len(cpu), -1, 12).mean(axis=2) / 100)
    loads = HourlyLoads(500_000, np.tile(hours, (len(copies), 1)))
    large = with_profiles(replace(small, hosts=hosts, instances=guests), CPU, loads)
    cloud = bench.saved(f"{len(guests):,} guests with profiles", large)
    say(f"a plan for {cloud.label}")
    cost, moves = bench.plan(cloud, threshold=ROOMY, anticipate=True)
    detail = f"{len(moves or ()):,} moves, {cost['peak_mb']:,.0f} MiB"
    seconds, cpu_seconds = cost["seconds"], cost["cpu_seconds"]
    return check(cloud.label, "seconds for a plan", seconds, 60, cpu=cpu_seconds, detail=detail)


def _played(bench, clouds, load, week, threshold, policies):
    """Each policy's summed figures, and the cost of the slowest replay."""
    sums, costs, result = defaultdict(Counter), [], bench.scratch / "replayed"
    for cloud in clouds:
        placed = week.placed_as(cloud.snapshot)
        sums[_NOTHING].update(placed.tally([], threshold))
        for policy in policies:
            options = as_options({"threshold": threshold, "anticipate": policy == _AHEAD})
            say(f"a fortnight, {cloud.label}: trimtab replay {' '.join(options)}")
            files = cloud.path, "--metrics", load, "-o", result
            costs.append(bench.measure(TRIMTAB, "replay", *files, "--hours", HOURS, *options))
            if costs[-1]["cut_off"]:
                raise BenchError(f"trimtab did not get through the week of {cloud.label} in time")
            sums[policy].update(placed.confirm(json.loads(result.read_bytes())))
    return sums, max(costs, key=lambda cost: cost["seconds"])


def _excess_ratio(case, what, ours, base, target):
    return moves_ratio(case, what, round(ours["excess"]), round(base["excess"]), target)


def _listing(title, sums):
    rows = {
        policy: [round(it["excess"]), it["overload"], it["moves"], it["ram_copied_mb"] // 1024]
        for policy, it in sums.items()
    }
    return {"title": title, "header": _HEADER, "rows": rows}
