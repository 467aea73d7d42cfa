"""Each strategy's time on clouds that slow a planner, with and without a time limit."""

from benchmarks.checks import time_ratio
from benchmarks.strategies import GRACE, cloud_for, parameters_for
from benchmarks.workbench import quickest, say
from tests.support.awkward_clouds import KINDS, awkward_cloud
from trimtab.strategies.catalogue import BUILT_IN

TIME_LIMIT = 2
_SLOWER, _LATE = 10, 3  # The targets, in plain runs.
_SHORT = 1.5  # Seconds. A plain run that is shorter is made again.


def timed(bench):
    hosts = 2 * bench.medium
    say(f"generating awkward clouds of {hosts:,} hosts")
    clouds = {
        kind: bench.saved(f"awkward, {kind}", awkward_cloud(kind, hosts, bench.seed))
        for kind in KINDS
    }
    balancing = _plain_run(bench, "workload_balance", clouds["plain"])
    slower, late = {}, {}
    for name in BUILT_IN:
        say(f"awkward clouds: {name}")
        own = {kind: cloud_for(name, cloud) for kind, cloud in clouds.items()}
        if name != "dummy":  # It does not search.
            plain = balancing
            if name != "workload_balance":
                plain = _plain_run(bench, name, own["plain"])
            slower[name] = [_slower(bench, name, k, own[k], plain) for k in KINDS if k != "plain"]
        late[name] = [_late(bench, name, kind, own[kind], balancing) for kind in KINDS]
    titles = (
        f"Time on {hosts:,} awkward hosts ÷ the same strategy's on plain ones",
        f"Time past `--time-limit {TIME_LIMIT}` ÷ a plain run of `workload_balance`",
    )
    return {
        "grids": [_grid(titles[0], slower), _grid(titles[1], late)],
        "checks": [worst(name, row) for grid in (slower, late) for name, row in grid.items()],
    }


def _run(bench, name, cloud, *options, **limit):
    given = parameters_for(name, cloud.snapshot)
    return bench.plan(cloud, "-s", name, *options, **limit, **given)[0]


def _plain_run(bench, name, cloud):
    first = _run(bench, name, cloud)
    if first["seconds"] >= _SHORT:
        return first
    (again,) = quickest(lambda: _run(bench, name, cloud), rounds=2)
    return min(first, again, key=lambda cost: cost["seconds"])


def _slower(bench, name, kind, cloud, plain):
    cost = _run(bench, name, cloud, limit=GRACE * _SLOWER * plain["seconds"])
    return time_ratio(kind, "time ÷ a plain run", cost, plain, _SLOWER)


def _late(bench, name, kind, cloud, plain):
    limit = TIME_LIMIT + GRACE * _LATE * plain["seconds"]
    cost = _run(bench, name, cloud, "--time-limit", TIME_LIMIT, limit=limit)
    past = {clock: max(0.0, cost[clock] - TIME_LIMIT) for clock in ("seconds", "cpu_seconds")}
    return time_ratio(kind, "time past the limit ÷ a plain run", cost | past, plain, _LATE)


def worst(name, checks):
    """The check of the kind that takes longest. A run that was cut off is the longest."""
    found = max(checks, key=lambda check: (check["value"] is None, check["value"] or 0))
    where = f"at worst on `{found['case']}`" if found["value"] != 0 else "on every kind"
    return found | {"case": f"`{name}`", "detail": f"{found['detail']}, {where}"}


def _grid(title, checks):
    kinds = [check["case"] for check in checks["workload_balance"]]
    rows = {name: [check["value"] for check in row] for name, row in checks.items()}
    return {"title": title, "kinds": kinds, "rows": rows}
