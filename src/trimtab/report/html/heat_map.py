"""A square for each host, zone by zone."""

from collections.abc import Callable

from markupsafe import Markup

from trimtab.load.host_loads import CloudLoad, HostLoads, Reading, Side
from trimtab.load.thresholds import thresholds_text
from trimtab.report.html.environment import render

_SHADES = 5
_SIZES = ((150, "large"), (1200, "medium"))  # Up to so many hosts.
_LAST = ("unknown", "freed", "out", "disabled", "down")


def heat_map(load: CloudLoad, link: Callable[[str], str] | None = None) -> Markup:
    """`link` gives the address of a host's page from its name."""

    def css_class(host: HostLoads, side: Side) -> str:
        reading: Reading = getattr(host, side)
        if side == "after" and load.is_freed(host):
            return "freed"
        if reading.state != "in service":
            return reading.state.split()[0]
        if load.is_over(host, side):
            return "hot"
        if load.is_doubtful(host, side):
            return "unknown"
        return f"s{min(_SHADES - 1, int(_SHADES * load.share(host, side)))}"

    size = next((name for most, name in _SIZES if len(load.hosts) <= most), "small")

    def in_order(hosts: list[HostLoads], side: Side) -> list[HostLoads]:
        """Thousands of marks in the order of their names would be mere speckle."""

        def rank(host: HostLoads) -> tuple[int, float]:
            kind = css_class(host, side)
            return _LAST.index(kind) if kind in _LAST else -1, -load.share(host, side)

        return sorted(hosts, key=rank) if size == "small" else hosts

    sides: tuple[Side, ...] = ("before", "after") if load.has_after else ("before",)
    return render(
        "heat_map.html",
        load=load,
        sides=sides,
        zones=load.grouped(lambda host: [host.zone]),
        size=size,
        in_order=in_order,
        css_classes={css_class(host, side) for host in load.hosts for side in sides},
        full=thresholds_text((e.label, round(e.threshold or e.top, 1)) for e in load.by_metric),
        css_class=css_class,
        link=link,
    )
