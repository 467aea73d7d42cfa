"""The hosts that are down, hot, left disabled or without failover."""

from collections.abc import Callable
from typing import NamedTuple

from trimtab.load.host_loads import HostLoads, Reading
from trimtab.load.measures import ALLOCATED_RAM, CPU, RAM
from trimtab.model.power import FREED, SWITCHED_OFF
from trimtab.service.dashboard.cloud.view import SampleView

CONDITIONS = {
    "down": "Down",
    "hot": "Hot",
    "disabled": "Left disabled",
    "exposed": "Without failover",
}


class HostRow(NamedTuple):
    """One host, as the lists show it."""

    name: str
    zone: str
    cpu: Reading
    ram: Reading
    allocated_ram: Reading
    is_hot: bool
    figures: str  # In the metrics that have a threshold.
    disabled_reason: str | None  # None if it is enabled.
    stranded: int  # Guests that could not restart elsewhere.


_TESTS: dict[str, Callable[[HostRow], bool]] = {
    "down": lambda host: host.cpu.state == "down",
    "hot": lambda host: host.is_hot,
    # A consolidation disables hosts on purpose, and enables them again by itself.
    "disabled": lambda host: host.disabled_reason not in (None, FREED, SWITCHED_OFF),
    "exposed": lambda host: host.stranded > 0,
}


def host_rows(view: SampleView, thresholds: dict[str, float]) -> dict[str, list[HostRow]]:
    """The hosts in each of the CONDITIONS, and under "" all of them. The busiest come first."""
    return view.once(("rows", *thresholds.items()), lambda: _rows(view, thresholds))


def _rows(view: SampleView, thresholds: dict[str, float]) -> dict[str, list[HostRow]]:
    sample, load = view.sample, view.load(dict(thresholds))
    named = [view.load({metric: None}).named for metric in (CPU, RAM, ALLOCATED_RAM)]

    def row(host: HostLoads) -> HostRow:
        cpu, ram, allocated = (each[host.name].before for each in named)
        return HostRow(
            host.name,
            host.zone,
            cpu,
            ram,
            allocated,
            load.is_over(host, "before"),
            load.figures(host, "before"),
            sample.disabled.get(host.name),
            (sample.exposed or {}).get(host.name, 0),
        )

    rows = [row(host) for host in sorted(load.hosts, key=lambda h: -load.share(h, "before"))]
    found = {name: list(filter(test, rows)) for name, test in _TESTS.items()}
    found["down"].sort(key=lambda host: -(host.cpu.guests or 0))
    found["exposed"].sort(key=lambda host: -host.stranded)
    return {"": rows, **found}
