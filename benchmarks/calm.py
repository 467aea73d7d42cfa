"""A day of load: doing nothing, Watcher at every sample, and `trimtab replay`."""

import json
import sys
from collections import Counter, defaultdict
from itertools import product

import msgspec

from benchmarks.checks import check, moves_ratio, time_ratio
from benchmarks.environments import PEERS, BenchError, peer_python
from benchmarks.tally import DayOfLoad
from benchmarks.workbench import TRIMTAB, as_options, given_cloud, say
from tools.traces import day as traced_day
from trimtab.api import Snapshot
from trimtab.demo.day import generate_day
from trimtab.demo.generate import generate_cloud
from trimtab.text import counted

THRESHOLD = 30
_NOTHING, _WATCHER, _DEFAULT = "doing nothing", "Watcher", "trimtab"
_AHEAD, _ACROSS = "trimtab, `anticipate=true`", "trimtab, `cross_zones=true`"
_ON_PLAIN = {
    _DEFAULT: {},
    _AHEAD: {"anticipate": True},
    "trimtab, `sustained=900`": {"sustained": 900},
}
_CSV_LOAD = """
import csv, sys
rows = csv.reader(open(sys.argv[1], newline="", encoding="utf-8-sig"))
header = next(rows)
cpu = header.index("cpu_percent")
if "ram_mb" in header:
    ram = header.index("ram_mb")
    values = [(float(row[cpu] or "nan"), float(row[ram] or "nan")) for row in rows if row]
else:
    values = [float(row[cpu] or "nan") for row in rows if row]
"""


def on_generated_days(bench):
    seeds = (bench.seed, bench.seed + 1)
    plain, ruled = (
        [_generated(bench, bench.small, seed, plain=kind) for seed in seeds]
        for kind in (True, False)
    )
    section = _compared(bench, plain, ruled)
    for kind in (True, False):
        cloud = _generated(bench, bench.medium, bench.seed, plain=kind)
        section["checks"].append(_speed(bench, cloud))
        _day_file(cloud).unlink()  # Hundreds of megabytes.
    return section


def on_recorded_days(bench, traces):
    """Ten clouds, each on both days of the traces."""
    cases = list(product(range(bench.seed, bench.seed + 10), (1, 2)))
    plain, ruled = (
        [_recorded(bench, traces, *case, plain=kind) for case in cases] for kind in (True, False)
    )
    return _compared(bench, plain, ruled)


def given_day(path):
    cloud = given_cloud(path)
    if not _day_file(cloud).is_file():
        raise BenchError(f"{path} needs its day of load in {_day_file(cloud)}")
    return cloud


def on_given_days(bench, clouds):
    ruled = [cloud for cloud in clouds if cloud.snapshot.aggregates or cloud.snapshot.server_groups]
    return _compared(bench, [cloud for cloud in clouds if cloud not in ruled], ruled)


def _day_file(cloud):
    return cloud.path.with_suffix(".csv")


def _generated(bench, hosts, seed, *, plain):
    label = f"{hosts:,} {'plain hosts' if plain else 'hosts with rules'}, seed {seed}"
    say(f"generating a day of {label}")
    cloud = bench.saved(label, generate_cloud(hosts, seed, plain=plain))
    with _day_file(cloud).open("w") as file:
        file.writelines(generate_day(cloud.snapshot, seed).csv_parts())
    return cloud


def _recorded(bench, traces, seed, day, *, plain):
    label = f"{'plain hosts' if plain else 'hosts with rules'}, seed {seed}, day {day}"
    say(f"drawing {label}")
    options = [traces, "--hosts", bench.small, "--seed", seed, "--day", day, *["--plain"] * plain]
    drawn = traced_day.Cloud(traced_day.arguments(map(str, options)))
    cloud = bench.saved(label, msgspec.convert(drawn.snapshot(), Snapshot))
    with _day_file(cloud).open("w") as file:
        drawn.write_metrics(file)
    return cloud


def _compared(bench, plain, ruled):
    section = {"days": [], "checks": []}
    for case, clouds, play, judge in (
        ("plain clouds", plain, _play_plain, _against_watcher),
        ("clouds with rules", ruled, _play_ruled, _against_nothing),
    ):
        sums = defaultdict(Counter)
        for cloud in clouds:
            day = DayOfLoad(cloud.snapshot, _day_file(cloud))
            for policy, figures in [(_NOTHING, day.tally([], THRESHOLD)), *play(bench, cloud, day)]:
                sums[policy].update(figures)
        if clouds:
            hosts = sum(len(cloud.snapshot.hosts) for cloud in clouds)
            about = f"{counted(len(clouds), 'cloud')}, {counted(hosts, 'host')} in all"
            floor, rows = sums[_NOTHING]["hosts_ever_hot"], {k: dict(v) for k, v in sums.items()}
            section["days"].append({"case": case, "about": about, "floor": floor, "rows": rows})
            section["checks"] += judge(case, sums)
    return section


def _play_plain(bench, cloud, day):
    say(f"{cloud.label}: Watcher at every sample")
    command = [peer_python("watcher"), PEERS / "watcher_peer.py", cloud.path, "--no-debug-dump"]
    command += ["--exclude-unmovable", "--metrics", _day_file(cloud), "--max-seconds", 10**6]
    if bench.measure(*command, "-p", f"threshold={THRESHOLD}")["cut_off"]:
        raise BenchError(f"Watcher did not get through the day of {cloud.label} in time")
    plan = json.loads(bench.output())
    if plan["stopped"] != "end_of_metrics":
        raise BenchError(f"Watcher stopped on {cloud.label}: {plan['error'] or plan['stopped']}")
    yield _WATCHER, day.tally(plan["moves"], THRESHOLD)
    for policy, parameters in _ON_PLAIN.items():
        yield policy, day.confirm(_replay(bench, cloud, **parameters)[1])


def _play_ruled(bench, cloud, day):
    _, replay = _replay(bench, cloud, cross_zones=True)
    refused = bench.judge(cloud, replay["moves"], THRESHOLD)["rejected"]
    more = {"refused": refused, "beyond_help": replay["runs"][0]["beyond_help"]}
    yield _ACROSS, day.confirm(replay) | more


def _replay(bench, cloud, **parameters):
    options, file = as_options({"threshold": THRESHOLD, **parameters}), bench.scratch / "replayed"
    say(f"{cloud.label}: trimtab replay {' '.join(options)}")
    command = [TRIMTAB, "replay", cloud.path, "--metrics", _day_file(cloud), "-o", file, *options]
    if (cost := bench.measure(*command))["cut_off"]:
        raise BenchError(f"trimtab did not get through the day of {cloud.label} in time")
    return cost, json.loads(file.read_bytes())


def _against_watcher(case, sums):
    checks, theirs = [], sums[_WATCHER]
    for policy, where, part, share in (
        (_DEFAULT, case, 9, 0.55),
        (_AHEAD, f"{case}, `anticipate`", 15, 1),
    ):
        ours = sums[policy]
        checks += [
            _a_part(where, "overload ÷ Watcher's", ours["overload"], theirs["overload"], part),
            moves_ratio(where, "moves ÷ Watcher's", ours["moves"], theirs["moves"], share),
        ]
    again = sum(sums[policy]["moved_again"] for policy in _ON_PLAIN)
    return [*checks, check(case, "moved again within an hour", again, 0, detail="in all settings")]


def _against_nothing(case, sums):
    ours, untouched = sums[_ACROSS], sums[_NOTHING]["overload"]
    left, what = ours["overload"] - ours["beyond_help"], "overload ÷ that of doing nothing"
    overload = _a_part(case, what, left, untouched, 10)
    overload["detail"] += f", leaving aside {ours['beyond_help']:,} with no move found"
    return [
        overload,
        check(case, "moves refused", ours["refused"], 0, detail=f"of {ours['moves']:,}"),
        check(case, "moved again within an hour", ours["moved_again"], 0),
    ]


def _a_part(case, what, count, base, part):
    return moves_ratio(case, what, count, base, 1 / part) | {"target": f"≤ 1/{part}"}


def _speed(bench, cloud):
    reading = bench.measure(sys.executable, "-c", _CSV_LOAD, _day_file(cloud))
    cost, _ = _replay(bench, cloud)
    return time_ratio(f"a day of {cloud.label}", "time ÷ `csv`'s", cost, reading, 5)
