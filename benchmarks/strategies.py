"""Each strategy's time as a ratio to workload_balance's, and its plan beside Watcher's."""

from msgspec.structs import replace

from benchmarks import contenders
from benchmarks.checks import check, time_ratio
from benchmarks.defragment import LARGE, with_large_flavor
from benchmarks.loads import after
from benchmarks.workbench import TRIMTAB, Cloud, quickest, say
from trimtab.api import write_json
from trimtab.strategies.catalogue import BUILT_IN

_CONSOLIDATING = ("basic", "vm_workload_consolidation", "node_resource_consolidation")
_GOALS = {
    "workload_stabilization": "cpu_spread",
    "vm_workload_consolidation": "hosts_in_use",
    "host_maintenance": "hosts_in_use",
}
GRACE = 1.5  # A process is cut off at this many times its target.
_MOST_JUDGED = 1000  # Moves. The referee needs minutes for a large consolidation.


def parameters_for(strategy, snapshot):
    """The defaults, and what a strategy needs to be told to have work to do."""
    hosts = [host.name for host in snapshot.hosts if host.in_service]
    guests = [guest for guest in snapshot.instances if guest.state == "active"]
    wishes = [
        {
            "action_type": "migrate",
            "resource_id": guest.id,
            "input_parameters": {"source_node": guest.host, "migration_type": "live"},
        }
        for guest in guests[:20]
    ]
    return {
        "workload_stabilization": {
            "thresholds": {"instance_cpu_usage": 0.06, "instance_ram_usage": 0.2}
        },
        "host_maintenance": {"maintenance_node": hosts[0]},
        "zone_migration": {"compute_nodes": [{"src_node": host} for host in hosts[:5]]},
        "defragment": {"flavor": LARGE.name, "max_migrations": 100},
        "actuator": {"actions": wishes},
    }.get(strategy, {})


def _misplaced(snapshot):
    """The cloud with one guest in 500 forced onto another's host, so that there are repairs."""
    guests = snapshot.instances
    pairs = zip(guests[::500], guests[250::500], strict=False)
    forced = [{"instance": guest.id, "destination": other.host} for guest, other in pairs]
    return after(snapshot, forced)


def _with_steal(snapshot):
    """The guests of one host in twenty are fully busy, and wait for a CPU a fifth of the time."""
    crowded = {host.name for host in snapshot.hosts[::20]}
    busy = {"cpu_percent": 100.0, "cpu_percent_peak": 100.0, "cpu_steal_percent": 20.0}

    def stolen(guest):
        given = busy if guest.host in crowded else {"cpu_steal_percent": 0.0}
        return replace(guest, usage=guest.usage and replace(guest.usage, **given))

    return replace(snapshot, instances=[stolen(guest) for guest in snapshot.instances])


_CHANGES = {
    "policy_repair": _misplaced,
    "defragment": with_large_flavor,
    "noisy_neighbor": _with_steal,
}


def cloud_for(strategy, cloud):
    """The cloud, changed if that gives the strategy work to do."""
    if strategy not in _CHANGES:
        return cloud
    path = cloud.path.with_stem(f"{cloud.path.stem}, for {strategy}")
    changed = Cloud(cloud.label, path, _CHANGES[strategy](cloud.snapshot))
    write_json(changed.path, changed.snapshot)
    return changed


def timed(bench):
    sound, checks, judged, refused = bench.cloud(bench.large), [], 0, 0
    (base,) = quickest(lambda: bench.plan(sound)[0])
    what = "time ÷ `workload_balance`'s"
    for name in (name for name in BUILT_IN if name != "workload_balance"):
        cloud = cloud_for(name, sound)
        say(f"{cloud.label}: {name}")
        target, given = 6 if name in _CONSOLIDATING else 10, parameters_for(name, cloud.snapshot)
        # Every strategy is cut off at the same time, so that a near miss still has a figure.
        cost, moves = bench.plan(cloud, "-s", name, limit=GRACE * 10 * base["seconds"], **given)
        checks.append(row := time_ratio(f"`{name}`", what, cost, base, target))
        if moves is not None:
            row["detail"] += f"; moves: {len(moves):,}"
        if moves and len(moves) > _MOST_JUDGED:
            row["detail"] += f", the first {_MOST_JUDGED:,} judged"
        if moves:
            first = sorted(moves, key=lambda move: move["step"])[:_MOST_JUDGED]
            judged, refused = judged + len(first), refused + bench.judge(cloud, first)["rejected"]
    say(f"{sound.label}: failover")
    command = (TRIMTAB, "check", sound.path, "--failover")
    cost = bench.measure(*command, limit=GRACE * 30 * base["seconds"], statuses=(0, 1))
    checks.append(time_ratio("`check --failover`", what, cost, base, 30))
    checks.append(check("all of these", "moves refused", refused, 0, detail=f"of {judged:,}"))
    return {"title": sound.label, "checks": checks}


def beside_watcher(bench):
    cloud, contests = bench.cloud(bench.small), []
    for name, goal in _GOALS.items():
        job = (bench, cloud, name, parameters_for(name, cloud.snapshot))
        rows = [contenders.trimtab(*job), contenders.watcher(*job)]
        contests.append({"case": f"`{name}`", "about": cloud.label, "goal": goal, "rows": rows})
    return {"contests": contests}
