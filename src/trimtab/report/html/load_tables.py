"""The figures behind the heat map: by zone and aggregate, and host by host."""

from collections import Counter
from collections.abc import Collection, Iterable

from markupsafe import Markup

from trimtab.load.host_loads import CloudLoad, HostLoads, Reading, Tally, tally
from trimtab.model.plan import Plan
from trimtab.planner.effects import host_of
from trimtab.report.html.charts import shift
from trimtab.report.html.listing import Column, Extra, listing
from trimtab.text import counted

_SHOWN = 200


def groups_table(load: CloudLoad) -> Markup:
    zones = load.grouped(lambda host: [host.zone])
    groups = [(name, "zone", hosts) for name, hosts in zones.items()]
    for name, hosts in load.grouped(lambda host: host.aggregates).items():
        if hosts not in zones.values():  # An aggregate that makes a zone would only repeat it.
            groups.append((name, "aggregate", hosts))
    rows, highest = [], []
    for name, kind, hosts in groups:
        before = tally((host.before for host in hosts), load.threshold)
        after = tally((host.after for host in hosts), load.threshold)
        count = _change(load, *(_count(load, each) for each in (before, after)))
        if load.freed is not None:
            count = f"{sum(map(load.is_freed, hosts)):,}"
        peak = _change(load, *(e.hottest.figure if e.serving else "none" for e in (before, after)))
        rows.append((name, kind, f"{len(hosts):,}", count, peak))
        highest.append((before.hottest, after.hottest))
    columns = (
        Column("Name", "name"),
        Column("Kind"),
        Column("Hosts", "figure"),
        Column(_counted_title(load), "figure"),
        Column("Highest in service", "figure"),
    )
    extra = Extra(_key(load), lambda at: shift(load, *highest[at]))
    return listing(
        "zones and aggregates", columns, rows, extra=extra, shown=_SHOWN, always_search=False
    )


def hosts_table(load: CloudLoad) -> Markup:
    """First the hosts that stay hot, then those that change, then the others."""

    def rank(host: HostLoads) -> tuple[bool, bool, float]:
        busiest = max(host.before.percent or 0, host.after.percent or 0)
        return not host.after.is_over(load.threshold), host.before == host.after, -busiest

    hosts = sorted(load.hosts, key=rank)
    rows = [
        (
            host.name,
            ", ".join(dict.fromkeys((host.zone, *host.aggregates))),
            _change(load, _state(load, host.before), _state_after(load, host)),
            _change(load, str(host.before.guests), str(host.after.guests)),
            _change(load, host.before.figure, host.after.figure),
        )
        for host in hosts
    ]
    columns = (
        Column("Host", "name", has_note=True),
        Column("State", "state"),
        Column("Guests", "figure"),
        Column(load.label[:1].upper() + load.label[1:], "figure"),
    )
    extra = Extra(_key(load), lambda at: shift(load, hosts[at].before, hosts[at].after))
    return listing("hosts", columns, rows, extra=extra, shown=_SHOWN, always_search=False)


def freed_table(plan: Plan, names: Iterable[str]) -> Markup:
    """The hosts that a consolidation frees, and what it does to each."""
    leaving = Counter(move.source for move in plan.moves)
    disabled = set(map(host_of, plan.actions))
    rows = [
        (
            name,
            f"emptied in {counted(leaving[name], 'move')}" if leaving[name] else "already empty",
            "disabled" if name in disabled else "enabled",
        )
        for name in sorted(names)
    ]
    columns = (Column("Host", "name"), Column("How it is freed"), Column("After the plan"))
    return listing("freed hosts", columns, rows, shown=_SHOWN, always_search=False)


def freed_note(plan: Plan, names: Collection[str], serving: int) -> str:
    """To put under the number of freed hosts."""
    emptied = len({move.source for move in plan.moves}.intersection(names))
    note = f"of {serving:,} in service"
    if idle := len(names) - emptied:
        note += f": {emptied:,} emptied, {idle:,} already empty"
    return note


def _counted_title(load: CloudLoad) -> str:
    if load.freed is not None:
        return "Freed"
    return f"Over {load.threshold:g}%" if load.threshold else "With guests"


def _state_after(load: CloudLoad, host: HostLoads) -> str:
    if not load.is_freed(host):
        return _state(load, host.after)
    return "freed, disabled" if host.after.state == "disabled" else "freed"


def _count(load: CloudLoad, hosts: Tally) -> str:
    return hosts.over_figure if load.threshold else f"{hosts.occupied:,}"


def _state(load: CloudLoad, reading: Reading) -> str:
    if reading.is_over(load.threshold):
        return "hot"
    is_calm = load.threshold and reading.state == "in service" and not reading.is_doubtful
    return "calm" if is_calm else reading.state


def _change(load: CloudLoad, before: str, after: str) -> str:
    return f"{before} → {after}" if load.has_after and before != after else before


def _key(load: CloudLoad) -> str:
    parts = ["○ before", "● after"] if load.has_after else ["● now"]
    if load.threshold:
        parts.append("¦ threshold")
    return "\N{EM SPACE}".join(parts)
