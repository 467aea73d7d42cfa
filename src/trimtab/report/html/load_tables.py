"""The figures behind the heat map: by zone and aggregate, and host by host."""

from collections import Counter
from collections.abc import Collection, Iterable

from markupsafe import Markup

from trimtab.load.host_loads import CloudLoad, HostLoads, Reading, Side, Tally
from trimtab.model.plan import Plan
from trimtab.planner.effects import host_of, net_moves
from trimtab.report.html.charts import shift
from trimtab.report.html.listing import Column, Extra, listing
from trimtab.text import counted

_SHOWN = 200
_SIDES: tuple[Side, Side] = ("before", "after")


def groups_table(load: CloudLoad, root: str = "") -> Markup:
    zones = load.grouped(lambda host: [host.zone])
    groups = [(name, "zone", hosts) for name, hosts in zones.items()]
    for name, hosts in load.grouped(lambda host: host.aggregates).items():
        if hosts not in zones.values():  # An aggregate that makes a zone would only repeat it.
            groups.append((name, "aggregate", hosts))
    rows, highest = [], []
    for name, kind, hosts in groups:
        count = _change(load, *(_count(load, load.tally(hosts, side)) for side in _SIDES))
        if load.freed is not None:
            count = f"{sum(map(load.is_freed, hosts)):,}"
        tallies = [
            [each.tally(each.same(hosts), side) for side in _SIDES] for each in load.by_metric
        ]
        peaks = (
            _change(load, *(it.hottest.figure if it.serving else "none" for it in pair))
            for pair in tallies
        )
        rows.append((name, kind, f"{len(hosts):,}", count, *peaks))
        highest.append([(before.hottest, after.hottest) for before, after in tallies])
    titles = [f"Highest {e.label}" if load.others else "Highest in service" for e in load.by_metric]
    columns = (
        Column("Name", "name", pages="groups"),
        Column("Kind"),
        Column("Hosts", "figure"),
        Column(_counted_title(load), "figure"),
        *(Column(title, "figure") for title in titles),
    )
    extra = Extra(_key(load), lambda at: _shifts(load, highest[at]))
    return listing(
        "zones and aggregates",
        columns,
        rows,
        extra=extra,
        shown=_SHOWN,
        always_search=False,
        root=root,
    )


def hosts_table(load: CloudLoad) -> Markup:
    """First the hosts that stay hot, then those that change, then the others."""

    def rank(host: HostLoads) -> tuple[bool, bool, float]:
        busiest = max(load.share(host, side) for side in _SIDES)
        stays = load.readings(host, "before") == load.readings(host, "after")
        return not load.is_over(host, "after"), stays, -busiest

    def pairs(host: HostLoads) -> list[tuple[Reading, Reading]]:
        return list(zip(load.readings(host, "before"), load.readings(host, "after"), strict=True))

    hosts = sorted(load.hosts, key=rank)
    rows = [
        (
            host.name,
            ", ".join(dict.fromkeys((host.zone, *host.aggregates))),
            _change(load, _state(load, host, "before"), _state_after(load, host)),
            _change(load, str(host.before.guests), str(host.after.guests)),
            *(_change(load, before.figure, after.figure) for before, after in pairs(host)),
        )
        for host in hosts
    ]
    columns = (
        Column("Host", "name", has_note=True),
        Column("State", "state"),
        Column("Guests", "figure"),
        *(Column(each.label[:1].upper() + each.label[1:], "figure") for each in load.by_metric),
    )
    extra = Extra(_key(load), lambda at: _shifts(load, pairs(hosts[at])))
    return listing("hosts", columns, rows, extra=extra, shown=_SHOWN, always_search=False)


def freed_table(plan: Plan, names: Iterable[str], root: str = "") -> Markup:
    """The hosts that a consolidation frees, and what it does to each."""
    leaving = Counter(move.source for move in net_moves(plan.moves))
    disabled = set(map(host_of, plan.actions))
    rows = [
        (
            name,
            f"emptied in {counted(leaving[name], 'move')}" if leaving[name] else "already empty",
            "disabled" if name in disabled else "enabled",
        )
        for name in sorted(names)
    ]
    columns = (
        Column("Host", "name", pages="hosts"),
        Column("How it is freed"),
        Column("After the plan"),
    )
    return listing("freed hosts", columns, rows, shown=_SHOWN, always_search=False, root=root)


def freed_note(plan: Plan, names: Collection[str], serving: int) -> str:
    """To put under the number of freed hosts."""
    emptied = len({move.source for move in net_moves(plan.moves)}.intersection(names))
    note = f"of {serving:,} in service"
    if idle := len(names) - emptied:
        note += f": {emptied:,} emptied, {idle:,} already empty"
    return note


def _shifts(load: CloudLoad, pairs: Iterable[tuple[Reading, Reading]]) -> Markup:
    """A picture for each metric, one below the other."""
    return Markup().join(shift(e, *pair) for e, pair in zip(load.by_metric, pairs, strict=True))


def _counted_title(load: CloudLoad) -> str:
    if load.freed is not None:
        return "Freed"
    if load.others and load.limits:
        return "Hot"
    return f"Over {load.threshold:g}%" if load.threshold else "With guests"


def _state_after(load: CloudLoad, host: HostLoads) -> str:
    if not load.is_freed(host):
        return _state(load, host, "after")
    return "freed, disabled" if host.after.state == "disabled" else "freed"


def _count(load: CloudLoad, hosts: Tally) -> str:
    return hosts.over_figure if load.threshold else f"{hosts.occupied:,}"


def _state(load: CloudLoad, host: HostLoads, side: Side) -> str:
    if load.is_over(host, side):
        return "hot"
    state: str = getattr(host, side).state
    is_calm = load.limits and state == "in service" and not load.is_doubtful(host, side)
    return "calm" if is_calm else state


def _change(load: CloudLoad, before: str, after: str) -> str:
    return f"{before} → {after}" if load.has_after and before != after else before


def _key(load: CloudLoad) -> str:
    parts = ["○ before", "● after"] if load.has_after else ["● now"]
    if load.threshold:
        parts.append("¦ threshold")
    if load.others:
        parts.append(f"({', then '.join(each.label for each in load.by_metric)})")
    return "\N{EM SPACE}".join(parts)
