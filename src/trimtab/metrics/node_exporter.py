"""The hosts' own readings, from node_exporter."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from urllib.parse import urlsplit

from trimtab.metrics.promql import Evaluator, Labels
from trimtab.metrics.readings import HostReading, Request
from trimtab.model.snapshot import Host, HostNode, HostUsage, HugePages
from trimtab.text import counted, listed

_FIGURE = "trimtab_figure"  # The label that tells the parts of a query apart.
_UNAME = frozenset(
    {"__name__", "domainname", "machine", "nodename", "release", "sysname", "version"}
)
_SHORTEST_RATE = 180  # Seconds. A rate needs two scrapes, and some installers scrape once a minute.

# @ stands for the selector, and $ for the range of a rate.
_RATES = {
    "cpus": 'count without(cpu, mode) (node_cpu_seconds_total{mode="idle",@})',
    "idle": 'sum without(cpu, mode) (rate(node_cpu_seconds_total{mode=~"idle|iowait",@}[$]))',
    "in_guests": "sum without(cpu, mode) (rate(node_cpu_guest_seconds_total{@}[$]))",
    # Under 1 if the host was not scraped for all of the range, which lowers every rate alike.
    "covered": 'sum without(cpu, mode) (rate(node_cpu_seconds_total{cpu="0",@}[$]))',
    "cpu_pressure": "rate(node_pressure_cpu_waiting_seconds_total{@}[$])",
    "ram_pressure": "rate(node_pressure_memory_stalled_seconds_total{@}[$])",
    "io_pressure": "rate(node_pressure_io_stalled_seconds_total{@}[$])",
}
_GAUGES = {
    "bytes": "node_memory_MemTotal_bytes{@}",
    "available": "node_memory_MemAvailable_bytes{@}",
    "page_bytes": "node_memory_Hugepagesize_bytes{@}",
    "pages": "node_memory_HugePages_Total{@}",
    "free_pages": "node_memory_HugePages_Free{@}",
    "all_pools": "node_memory_Hugetlb_bytes{@}",
    "node_bytes": "node_memory_numa_MemTotal{@}",
    "node_pages": "node_memory_numa_HugePages_Total{@}",
    "node_free_pages": "node_memory_numa_HugePages_Free{@}",
}

_Target = frozenset[tuple[str, str]]
_Figures = dict[str, float]  # A NUMA node's figure has the node's number after its name.


def read_hosts(
    evaluator: Evaluator, request: Request, selector: str
) -> tuple[dict[str, HostReading], list[str]]:
    """By host name, and warnings. Rates are of the guests' period, and memory is of the present."""
    now, end = int(request.now), request.stamps[-1]
    targets, warnings = _targets(request.hosts, evaluator.at(f"node_uname_info{{{selector}}}", now))
    figures: defaultdict[_Target, _Figures] = defaultdict(dict)
    seconds = max(round(request.period), request.granularity, _SHORTEST_RATE)
    for queries, time in ((_RATES, end), (_GAUGES, now)) if targets else ():
        parts = (f'label_replace({q}, "{_FIGURE}", "{n}", "", "")' for n, q in queries.items())
        query = " or ".join(parts).replace("$", f"{seconds}s").replace("@", selector)
        for labels, value in evaluator.at(query, time):
            name = labels.pop(_FIGURE, "")
            if name.startswith("node_"):
                name += f" {labels.pop('node', '')}"
            if 0 <= value < 2**50:
                figures[_target(labels)][name] = value
    readings = {name: _reading(figures[target]) for name, target in targets.items()}
    return readings, warnings


def _targets(
    hosts: Sequence[Host], found: Iterable[tuple[Labels, float]]
) -> tuple[dict[str, _Target], list[str]]:
    """The target that is each host's node_exporter. A host that several could be has none."""
    named: defaultdict[tuple[str, str], set[_Target]] = defaultdict(set)
    for labels, _ in found:
        target = _target(labels)
        name = labels.get("nodename", "").lower()
        for key in ("name", name), ("short", name.partition(".")[0]), ("address", _address(labels)):
            named[key].add(target)
    owners: defaultdict[_Target, list[str]] = defaultdict(list)
    unclear = []
    for host in hosts:
        candidates = next(filter(None, map(named.get, _keys(host))), None) or set()
        if len(candidates) > 1:
            unclear.append(host.name)
        elif candidates:
            owners[min(candidates)].append(host.name)
    unclear += [name for names in owners.values() if len(names) > 1 for name in names]
    targets = {names[0]: target for target, names in owners.items() if len(names) == 1}
    warnings = []
    if unclear:
        warnings.append(
            f"it is not clear which node_exporter is that of {listed(sorted(unclear))}, so only "
            "the reserve counts as their own use. Set [prometheus] selector to choose one."
        )
    lacking = {host.name for host in hosts if host.state == "up"}.difference(targets, unclear)
    if targets and lacking:
        warnings.append(
            f"no node_exporter was found for {counted(len(lacking), 'host')} "
            f"({listed(sorted(lacking), 3)}), so only the reserve counts as their own use."
        )
    return targets, warnings


def _keys(host: Host) -> Iterator[tuple[str, str]]:
    """The surest first. Two names with different domains are never the same host."""
    own = host.capabilities
    names = [name.lower() for name in (own.hypervisor_hostname, host.name) if name]
    yield from (("name", name) for name in names)
    yield from (("address", each) for each in (*names, own.host_ip) if each)
    yield from (("name", name.partition(".")[0]) for name in names)
    yield from (("short", name) for name in names if not any("." in each for each in names))


def _address(labels: Labels) -> str:
    try:
        return urlsplit(f"//{labels.get('instance', '')}").hostname or ""
    except ValueError:  # The operator may have put any text there.
        return ""


def _target(labels: Labels) -> _Target:
    return frozenset(pair for pair in labels.items() if pair[0] not in _UNAME)


def _reading(figures: _Figures) -> HostReading:
    def known(compute: Callable[[], float], digits: int = 2) -> float | None:
        try:
            return round(max(compute(), 0.0), digits)
        except (KeyError, ZeroDivisionError):
            return None

    def rate(name: str) -> float:
        return figures[name] / figures["covered"]

    def share(name: str) -> float | None:
        return known(lambda: min(100 * rate(name), 100.0))

    usage = HostUsage(
        cpu_percent=known(lambda: 100 * (1 - rate("idle") / figures["cpus"])),
        ram_mb=known(lambda: (figures["bytes"] - figures["available"]) / 2**20, 0),
        cpu_pressure_percent=share("cpu_pressure"),
        ram_pressure_percent=share("ram_pressure"),
        io_pressure_percent=share("io_pressure"),
        huge_pages=tuple(_pools(figures)),
        other_huge_pages_mb=known(
            lambda: (figures["all_pools"] - figures["pages"] * figures["page_bytes"]) / 2**20, 0
        ),
        numa_nodes=tuple(
            HostNode(node, int(figures[f"node_bytes {node}"]) >> 20)
            for node in _nodes(figures, "node_bytes")
        ),
    )
    return HostReading(usage, figures.get("cpus", 0), known(lambda: rate("in_guests"), 4) or 0.0)


def _nodes(figures: _Figures, figure: str) -> list[int]:
    """The NUMA nodes that have this figure."""
    matches = (re.fullmatch(f"{figure} (0|[1-9][0-9]{{0,5}})", name) for name in figures)
    return sorted(int(match[1]) for match in matches if match)


def _pools(figures: _Figures) -> Iterator[HugePages]:
    """node_exporter shows only the pages of the host's default size."""
    if not (size_kb := math.floor(figures.get("page_bytes", 0) / 1024)):
        return
    pools: dict[int | None, tuple[str, str]] = {None: ("pages", "free_pages")}
    for node in _nodes(figures, "node_pages"):
        pools[node] = f"node_pages {node}", f"node_free_pages {node}"
    for place, (total, free) in pools.items():
        if total in figures and free in figures:
            yield HugePages(size_kb, int(figures[total]), int(figures[free]), place)
