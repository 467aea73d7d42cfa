"""Where new guests would land, as text and as JSON."""

import shlex
from typing import Any

from trimtab.queries.place import Forecast
from trimtab.report.page import Page
from trimtab.scheduler.selection import refusing_steps
from trimtab.text import counted, listed


def forecast_json(forecast: Forecast) -> dict[str, Any]:
    return {
        "flavor": forecast.wanted.flavor,
        "requested": forecast.wanted.count,
        "placed": forecast.placed,
        "hosts": [
            {"name": each.host, "zone": each.zone, "instances": each.guests}
            for each in forecast.landings
        ],
        "scattered": forecast.scattered,
        "tied": forecast.tied,
        "runs_out": forecast.runs_out,
        "filters": [stage._asdict() for stage in forecast.stages[1:]],
    }


def write_forecast(page: Page, forecast: Forecast) -> None:
    page.paragraph(_headline(forecast))
    if forecast.tied and forecast.wanted.count:
        others = listed(forecast.tied[1:], 3)
        page.paragraph(f"For the first guest, Nova may as well choose {others}.")
    if forecast.runs_out:
        limits = (
            f"{rule.removeprefix('capacity:')} on {counted(hosts, 'host')}"
            for rule, hosts in forecast.runs_out.items()
        )
        page.paragraph(f"What runs out first: {', '.join(limits)}.")
    if forecast.scattered:
        page.paragraph(
            f"The free room would hold up to {forecast.scattered:,} more, but it is scattered over "
            "the hosts. To plan moves that gather it, run `trimtab plan` with these options:"
        )
        page.command(_defragment_options(forecast))
    if forecast.placed > 1:
        page.heading("Hosts")
        rows = [(each.host, each.zone, f"{each.guests:,}") for each in forecast.landings]
        page.table(("host", "zone", "new guests"), page.first(rows))
        page.rest(len(rows))
    hosts = counted(forecast.stages[0].left, "host")
    title = f"Rules that refuse hosts for the first guest ({hosts} in all)"
    page.bullets(title, refusing_steps(forecast.stages))


def _defragment_options(forecast: Forecast) -> str:
    wanted = forecast.wanted
    count = min(wanted.count or forecast.placed + 1, forecast.placed + forecast.scattered)
    given = {name: getattr(wanted, name) for name in ("flavor", "zone", "project", "image")}
    pairs = [f"{name}={value}" for name, value in (given | {"count": count}).items() if value]
    return shlex.join(["-s", "defragment", *(word for pair in pairs for word in ("-p", pair))])


def _headline(forecast: Forecast) -> str:
    wanted, placed = forecast.wanted, forecast.placed
    kind = f"of flavor {wanted.flavor}" + (f" in zone {wanted.zone}" if wanted.zone else "")
    if not placed:
        return f"No valid host: no guest {kind} fits."
    first = forecast.landings[0]
    where = counted(len(forecast.landings), "host") if placed > 1 else first.host
    if wanted.count is None:
        return f"There is room for {counted(placed, 'more guest')} {kind}, on {where}."
    if placed < wanted.count:
        return f"There is room for only {placed:,} of {wanted.count:,} guests {kind}, on {where}."
    return f"{counted(placed, 'guest')} {kind} would land on {where}."
