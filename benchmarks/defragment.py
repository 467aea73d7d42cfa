"""The room that `defragment` gains, beside what an integer program finds."""

from collections import Counter

import highspy
from msgspec.structs import replace

from benchmarks.checks import check
from benchmarks.loads import after
from benchmarks.workbench import say
from trimtab.model.snapshot import Flavor

LARGE = Flavor("large", 32, 131072, 200)
_BUDGETS, _SECONDS = (25, 100), 5


def with_large_flavor(snapshot):
    return replace(snapshot, flavors=[*snapshot.flavors, LARGE])


def gained(bench):
    plain, checks = bench.cloud(bench.small, plain=True), []
    cloud = bench.saved(f"{plain.label}, large flavor", with_large_flavor(plain.snapshot))
    now = slots(cloud.snapshot)
    for budget in _BUDGETS:
        say(case := f"{plain.label}, {budget} moves")
        options = ("-s", "defragment", "--time-limit", _SECONDS)
        _, moves = bench.plan(cloud, *options, flavor=LARGE.name, max_migrations=budget)
        own = slots(after(cloud.snapshot, moves)) - now
        best = most_slots(cloud.snapshot, budget, 3 * bench.seconds) - now
        detail, share = f"{own} ÷ {best}, on top of {now}", own / best if best else 1.0
        checks += [
            check(case, "slots gained ÷ the program's", share, 0.95, at_least=True, detail=detail),
            check(case, "moves refused", bench.judge(cloud, moves)["rejected"], 0),
        ]
    return {"checks": checks}


def slots(snapshot):
    """How many large guests fit, by capacity alone."""
    return sum(
        int(min(room // need for room, need in zip(free, _size(LARGE), strict=True)))
        for _, free in _hosts(snapshot)
    )


def most_slots(snapshot, moves, seconds):
    """The best end state that HiGHS finds. It moves counts of each size, in no order."""
    model, hosts = highspy.Highs(), list(_hosts(snapshot))
    model.silent()
    model.setOptionValue("time_limit", float(seconds))
    sizes = sorted({size for guests, _ in hosts for size in guests})
    counts, leaving, arriving = [], {s: [] for s in sizes}, {s: [] for s in sizes}
    for guests, free in hosts:
        counts.append(model.addIntegral(lb=0))
        out = {size: model.addIntegral(lb=0, ub=guests[size]) for size in sizes}
        into = {size: model.addIntegral(lb=0) for size in sizes}
        for at, (room, need) in enumerate(zip(free, _size(LARGE), strict=True)):
            added = model.qsum(size[at] * (into[size] - out[size]) for size in sizes)
            model.addConstr(need * counts[-1] + added <= room)
        for size in sizes:
            leaving[size].append(out[size])
            arriving[size].append(into[size])
    for size in sizes:
        model.addConstr(model.qsum(arriving[size]) - model.qsum(leaving[size]) == 0)
    model.addConstr(model.qsum(each for size in sizes for each in leaving[size]) <= moves)
    model.maximize(model.qsum(counts))
    return round(model.getInfo().objective_function_value)


def _size(flavor):
    return flavor.vcpus, flavor.ram_mb, flavor.disk_gb


def _hosts(snapshot):
    """Each host's guests by size, and its free vCPUs, MB and GB."""
    sizes = {flavor.name: _size(flavor) for flavor in snapshot.flavors}
    guests = {host.name: Counter() for host in snapshot.hosts}
    for guest in snapshot.instances:
        guests[guest.host][sizes[guest.flavor]] += 1
    for host in snapshot.hosts:
        reserved, own = host.reserved, guests[host.name]
        capacity = (
            (host.vcpus - reserved.vcpus) * host.cpu_allocation_ratio,
            (host.memory_mb - reserved.memory_mb) * host.ram_allocation_ratio,
            (host.disk_gb - reserved.disk_gb) * host.disk_allocation_ratio,
        )
        used = [sum(size[at] * count for size, count in own.items()) for at in range(3)]
        yield own, [most - taken for most, taken in zip(capacity, used, strict=True)]
