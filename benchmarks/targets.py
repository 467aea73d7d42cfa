"""The targets for speed, memory and moves that need neither a peer nor a real cloud."""

import sys

from benchmarks.checks import check, memory_ratio, moves_ratio, time_ratio
from benchmarks.loads import Loads, after
from benchmarks.workbench import THRESHOLD, TRIMTAB, quickest, say

_JSON_LOAD = "import json, sys; json.load(open(sys.argv[1]))"
_TIGHT = 1.13  # Times the mean load.
_WORTHWHILE = 1.0  # Points off the host: workload_balance's default min_gain.


def speed(bench):
    cloud, tangled = bench.cloud(bench.large), bench.cloud(bench.large, tangled=True)
    moves = {}

    def plan(which):
        cost, moves[which.label] = bench.plan(which, threshold=THRESHOLD)
        return cost

    say("timing whole processes")
    loading, first, second, helping, numpy = quickest(
        lambda: bench.measure(sys.executable, "-c", _JSON_LOAD, cloud.path),
        lambda: plan(cloud),
        lambda: plan(tangled),
        lambda: bench.measure(TRIMTAB, "--help"),
        lambda: bench.measure(sys.executable, "-c", "import numpy"),
    )
    checks = [
        time_ratio(cloud.label, "time ÷ `json.load`'s", first, loading, 1.5),
        memory_ratio(cloud.label, "memory ÷ `json.load`'s", first, loading, 2),
        _refused(bench, cloud.label, cloud, moves[cloud.label]),
        time_ratio(tangled.label, f"time ÷ that of {cloud.label}", second, first, 3),
        _refused(bench, tangled.label, tangled, moves[tangled.label]),
        time_ratio("`trimtab --help`", "time ÷ `import numpy`'s", helping, numpy, 3),
    ]
    return {"checks": checks}


def scale(bench):
    cloud, huge = bench.cloud(bench.large), bench.cloud(bench.huge)._replace(snapshot=None)
    (base,) = quickest(lambda: bench.plan(cloud, threshold=THRESHOLD)[0])
    cost, _ = bench.plan(huge, threshold=THRESHOLD)
    huge.path.unlink()
    checks = [
        time_ratio(huge.label, f"time ÷ that of {cloud.label}", cost, base, 15),
        memory_ratio(huge.label, f"memory ÷ that of {cloud.label}", cost, base, 12),
    ]
    return {"checks": checks}


def quality(bench):
    checks = _across_zones(bench, bench.cloud(bench.large))
    for hosts in (bench.small, bench.medium):
        checks += _tight(bench, bench.cloud(hosts, plain=True))
    return {"checks": checks}


def _across_zones(bench, cloud):
    say(case := f"{cloud.label}, across zones")
    _, moves = bench.plan(cloud, threshold=THRESHOLD, cross_zones=True)
    bound = Loads(cloud.snapshot).bound(THRESHOLD)
    neglected = _neglected(bench, after(cloud.snapshot, moves))
    return [
        moves_ratio(case, "moves ÷ the bound", _counted(moves, bound), bound.moves, 1.02),
        check(case, "hot hosts with a worthwhile move left", len(neglected), 0),
        _refused(bench, case, cloud, moves),
    ]


def _tight(bench, cloud):
    loads = Loads(cloud.snapshot)
    threshold = round(_TIGHT * loads.mean(), 2)
    say(case := f"{cloud.label}, tight")
    _, moves = bench.plan(cloud, "--time-limit", bench.seconds, threshold=threshold)
    bound, hot = loads.bound(threshold), Loads(after(cloud.snapshot, moves)).hot(threshold)
    detail = f"threshold {threshold:g}, {len(bound.stuck):,} stuck"
    return [
        moves_ratio(case, "moves ÷ the bound", _counted(moves, bound), bound.moves, 1.45),
        check(case, "hosts left hot that are not stuck", len(hot - bound.stuck), 0, detail=detail),
        _refused(bench, case, cloud, moves),
    ]


def _counted(moves, bound):
    return sum(move["source"] not in bound.stuck for move in moves)


def _refused(bench, case, cloud, moves):
    refused = bench.judge(cloud, moves)["rejected"]
    return check(case, "moves refused", refused, 0, detail=f"of {len(moves):,}")


def _neglected(bench, snapshot):
    """Hot hosts with a guest worth moving that the referee would let onto a host with room."""
    loads = Loads(snapshot)
    hot = loads.hot(THRESHOLD)
    worthwhile = {
        guest.id: guest.host
        for guest in loads.movable(THRESHOLD)
        if guest.host in hot and guest.state != "stopped"
        if loads.of_guest[guest.id]
        >= min(_WORTHWHILE * loads.cores[guest.host], -loads.room(guest.host, THRESHOLD))
    }
    answers = bench.referee.hosts(snapshot, list(worthwhile))["instances"] if worthwhile else {}
    return {
        worthwhile[guest]
        for guest, answer in answers.items()
        if any(loads.room(host, THRESHOLD) >= loads.of_guest[guest] for host in answer["accepted"])
    }
