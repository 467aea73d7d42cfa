"""A square for each host, zone by zone."""

from collections.abc import Callable

from markupsafe import Markup

from trimtab.load.host_loads import CloudLoad, HostLoads, Reading, tally
from trimtab.report.html.environment import render

_SHADES = 5
_SIZES = ((150, "large"), (1200, "medium"))  # Up to so many hosts.
_LAST = ("unknown", "freed", "out", "disabled", "down")


def heat_map(load: CloudLoad, link: Callable[[str], str] | None = None) -> Markup:
    """`link` gives the address of a host's page from its name."""
    full = load.threshold or load.top

    def look(host: HostLoads, side: str) -> str:
        reading: Reading = getattr(host, side)
        if side == "after" and load.is_freed(host):
            return "freed"
        if reading.state != "in service":
            return reading.state.split()[0]
        if reading.is_over(load.threshold):
            return "hot"
        if reading.percent is None or reading.unmeasured:
            return "unknown"
        return f"s{min(_SHADES - 1, int(_SHADES * max(reading.percent, 0) / full))}"

    size = next((name for most, name in _SIZES if len(load.hosts) <= most), "small")

    def in_order(hosts: list[HostLoads], side: str) -> list[HostLoads]:
        """Thousands of marks in the order of their names would be mere speckle."""

        def rank(host: HostLoads) -> tuple[int, float]:
            reading: Reading = getattr(host, side)
            kind = look(host, side)
            return _LAST.index(kind) if kind in _LAST else -1, -(reading.percent or 0)

        return sorted(hosts, key=rank) if size == "small" else hosts

    sides = ("before", "after") if load.has_after else ("before",)
    return render(
        "heat_map.html",
        load=load,
        sides=sides,
        zones=load.grouped(lambda host: [host.zone]),
        size=size,
        in_order=in_order,
        looks={look(host, side) for host in load.hosts for side in sides},
        full=full,
        look=look,
        link=link,
        tally=tally,
    )
