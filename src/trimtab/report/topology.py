"""A cloud's cells, zones, aggregates and hosts, as text."""

from trimtab.queries.topology import Figures, GroupFigures, HostFigures, Topology
from trimtab.report.page import Page

_FIGURES = ("guests", "CPU", "RAM", "free vCPUs", "free GiB", "free disk")


def write_topology(page: Page, topology: Topology) -> None:
    _write_groups(page, "Cells", "cell", topology.cells)
    _write_groups(page, "Zones", "zone", topology.zones)
    _write_groups(page, "Aggregates", "aggregate", topology.aggregates)
    page.heading("Hosts")
    hosts = page.first(topology.hosts)
    notes = [_place(host) for host in hosts]
    page.table(("host", *_FIGURES), [(host.name, *_figures(host)) for host in hosts], notes)
    page.rest(len(topology.hosts))
    page.bullets("Likely mistakes", [each.message for each in topology.mistakes])
    if not topology.mistakes:
        page.heading("No mistake was found.")


def _write_groups(page: Page, title: str, noun: str, groups: list[GroupFigures]) -> None:
    if not groups:
        return
    page.heading(title)
    shown = page.first(groups)
    page.table(
        (noun, "hosts", *_FIGURES),
        [(each.name or "(unnamed)", f"{len(each.hosts):,}", *_figures(each)) for each in shown],
        [", ".join(f"{key}={value}" for key, value in each.metadata.items()) for each in shown],
    )
    page.rest(len(groups))


def _place(host: HostFigures) -> str:
    parts: list[str] = [] if host.status == "enabled" else [host.status]
    if host.cell:
        parts.append(f"cell {host.cell}")
    parts.append(f"zone {host.zone}")
    if host.aggregates:
        parts.append(f"in {', '.join(host.aggregates)}")
    return "; ".join(parts)


def _figures(figures: Figures) -> tuple[str, ...]:
    loads, more = (figures.cpu_percent, figures.ram_percent), "+" if figures.unmeasured else ""
    cpu, ram = ("?" if percent is None else f"{percent:.0f}%{more}" for percent in loads)
    if figures.dedicated_cpu_percent is not None:
        shared = "" if figures.cpu_percent is None else f"{cpu}, "
        cpu = f"{shared}dedicated {figures.dedicated_cpu_percent:.0f}%{more}"
    return (
        f"{figures.instances:,}",
        cpu,
        ram,
        f"{figures.free['VCPU']:,}",
        f"{figures.free['MEMORY_MB'] // 1024:,}",
        f"{figures.free['DISK_GB']:,}",
    )
