"""workload_balance beside Watcher, each of Rebalancer's searches, CP-SAT and Kronos."""

from benchmarks import contenders
from benchmarks.checks import check, moves_ratio, time_ratio
from benchmarks.loads import Loads
from benchmarks.workbench import THRESHOLD
from tests.support.awkward_clouds import awkward_cloud


def on_generated_clouds(bench):
    plain, few = bench.cloud(bench.medium, plain=True), max(10, bench.small // 4)
    equal = bench.saved(f"{few:,} equal hosts", awkward_cloud("plain", few, bench.seed))
    contests = [
        contest(bench, equal, with_rebalancer=False),
        contest(bench, bench.cloud(bench.small), with_rebalancer=False, with_cpsat=False),
        contest(bench, bench.cloud(bench.small, plain=True), with_rebalancer=False),
        contest(bench, plain),
    ]
    return {"contests": contests, "checks": against_rebalancer(contests[-1])}


def on_snapshots(bench, clouds):
    contests = [contest(bench, cloud) for cloud in clouds]
    return {
        "contests": contests,
        "checks": [c for one in contests for c in against_rebalancer(one)],
    }


def contest(bench, cloud, with_rebalancer=True, with_cpsat=True):
    job = (bench, cloud, "workload_balance", {"threshold": THRESHOLD})
    rows = [contenders.trimtab(*job), contenders.watcher(*job)]
    loads = Loads(cloud.snapshot)
    bound = loads.bound(THRESHOLD)
    for search in contenders.SEARCHES if with_rebalancer else ():
        rows.append(rough := contenders.rebalancer(bench, cloud, search, polish=False))
        # Once a search has met the bound, no polished plan can be shorter.
        perfect = any(row["moves"] <= bound.moves and not row["hot"] for row in rows[2:])
        if rough["seconds"] < bench.seconds and not perfect:
            rows.append(contenders.rebalancer(bench, cloud, search, polish=True))
    if with_cpsat:
        rows.append(contenders.cpsat(bench, cloud))
    if len({host.vcpus for host in cloud.snapshot.hosts}) == 1:
        rows.append(contenders.kronos(bench, cloud))
    about = f"{len(loads.hot(THRESHOLD)):,} hot, {len(bound.stuck):,} stuck, bound {bound.moves:,}"
    return {"case": cloud.label, "about": about, "goal": "hot", "rows": rows}


def best_of_rebalancer(rows):
    """Of the searches that leave the fewest hosts hot: the fastest, and the shortest."""
    runs = [row for row in rows if row["planner"] == "Rebalancer"]
    best = [
        r for r in runs if r["hot_if_none_refused"] == min(o["hot_if_none_refused"] for o in runs)
    ]
    if not best:
        return []
    return [
        min(best, key=lambda row: row["seconds"]),
        min(best, key=lambda row: (row["moves"], row["seconds"])),
    ]


def against_rebalancer(result):
    case, ours = result["case"], result["rows"][0]
    fastest, shortest = best_of_rebalancer(result["rows"])
    what = f"time of Rebalancer's fastest ({fastest['setting']}) ÷ trimtab's"
    return [
        time_ratio(case, what, fastest, ours, 20, at_least=True),
        moves_ratio(case, "moves ÷ Rebalancer's fewest", ours["moves"], shortest["moves"], 1),
        check(case, "hosts left hot, against Rebalancer", ours["hot"], shortest["hot"]),
    ]
