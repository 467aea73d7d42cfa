"""The forecast and the report of `maintain`, as text and as JSON."""

from typing import Any

from trimtab.maintenance.forecast import Forecast
from trimtab.planner.estimate import in_sequence
from trimtab.report.estimate import estimate_text
from trimtab.report.page import Page
from trimtab.report.plan import write_unresolved
from trimtab.rolling.host_steps import SCHEDULING
from trimtab.rolling.report import Report
from trimtab.text import counted, duration, listed

_HEARTBEATS = 20  # Seconds for two, at Nova's default `report_interval`.
_MOVES_SHOWN = 5
_ENABLE = "openstack compute service set --enable HOST nova-compute"


def seconds_without_hooks(planned: Forecast, settle: float) -> float:
    moving = in_sequence(batch.plan.estimate for batch in planned.batches).seconds
    waiting = sum(wait.seconds for wait in planned.waits.values())
    return moving + waiting + len(planned.batches) * (SCHEDULING + settle + _HEARTBEATS)


def forecast_json(planned: Forecast, settle: float) -> dict[str, Any]:
    batches = [
        {
            "hosts": batch.hosts,
            "moves": batch.plan.moves,
            "stops": [guest.id for guest in batch.staying if guest.state == "active"],
            "not_before": wait.until if (wait := planned.waits.get(at)) else None,
        }
        for at, batch in enumerate(planned.batches)
    ]
    return {
        "batches": batches,
        "left_out": planned.left_out,
        "unresolved": planned.unresolved,
        "seconds_without_hooks": seconds_without_hooks(planned, settle),
    }


def write_forecast(page: Page, planned: Forecast, settle: float, *, shows_moves: bool) -> None:
    batches = planned.batches
    hosts, moves = sum(len(b.hosts) for b in batches), sum(len(b.plan.moves) for b in batches)
    count = counted(len(batches), "batch", "batches")
    left = f" Left out: {listed(planned.left_out)}." if planned.left_out else ""
    page.paragraph(
        f"{counted(hosts, 'host')} can be patched in {count}, with {counted(moves, 'move')}.{left}"
    )
    for number, batch in enumerate(page.first(batches), 1):
        own = batch.plan.moves
        page.heading(f"Batch {number}: {', '.join(batch.hosts)} ({counted(len(own), 'move')})")
        if wait := planned.waits.get(number - 1):
            page.paragraph(f"It waits for tenants' terms until {wait.in_words}.", "  ")
        if shows_moves:
            for move in page.first(own, _MOVES_SHOWN):
                cold = " (cold)" if move.migration_type == "cold" else ""
                name = move.instance_name or move.instance
                page.paragraph(f"{name}: {move.source} -> {move.destination}{cold}", "  ")
            page.rest(len(own), _MOVES_SHOWN)
    page.rest(len(batches))
    stops = [f"{g.label} on {g.host}" for b in batches for g in b.staying if g.state == "active"]
    page.bullets("Guests that are stopped for the hook, and started again", stops, len(stops))
    write_unresolved(page, planned.unresolved)
    page.bullets("Warnings about the batches", _warnings(planned))
    if moves:
        page.heading(estimate_text(in_sequence(b.plan.estimate for b in batches), "Draining"))
    if batches:
        total = duration(seconds_without_hooks(planned, settle))
        page.heading(
            f"With the waits, the run takes about {total}."
            f" Add the time of one hook, reboot and check for each batch: {count} in all."
        )


def _warnings(planned: Forecast) -> list[str]:
    found = [warning for batch in planned.batches for warning in batch.plan.warnings]
    if exposing := [n for n, batch in enumerate(planned.batches, 1) if batch.loses_failover]:
        found.append(
            "The cloud lacks failover for some hosts, and has less during these batches: "
            f"{listed(exposing)}. -p keep_failover=true would leave their hosts out."
        )
    return [warning for warning in dict.fromkeys(found) if warning not in planned.known_warnings]


def write_report(page: Page, report: Report) -> None:
    """The verdict comes last, where the operator looks."""
    if report.patched:
        page.paragraph(f"Patched: {listed(report.patched, len(page.first(report.patched, 100)))}.")
    page.bullets("Not patched", [f"{host}: {why}." for host, why in report.not_patched.items()])
    write_unresolved(page, report.unresolved)
    page.bullets("Notes", report.notes)
    stopped = [f"{name} [{ident}]" for ident, name in report.left_stopped.items()]
    for title, items, command in (
        ("Hosts that stay disabled", report.left_disabled, _ENABLE),
        ("Guests that stay stopped", stopped, "openstack server start ID"),
        ("Guests that stay locked", report.left_locked, "openstack server unlock ID"),
    ):
        page.bullets(title, items, len(items))
        if items:
            page.paragraph("A run that finishes the host undoes this. To do it by hand:", "  ")
            page.command(f"  {command}")
    total = counted(len(report.patched) + len(report.not_patched), "host")
    moves = counted(report.moves, "move")
    page.heading(
        f"Patched {len(report.patched):,} of {total}. This run made {moves}.",
        "good" if report.succeeded else "bad",
    )
    if report.stopped_because:
        page.paragraph(f"It stopped: {report.stopped_because}.")
    if report.left_stopped and not (report.not_patched or report.stopped_because):
        page.paragraph(
            "The maintenance is not finished: guests that trimtab stopped on another host are "
            "still off. Run the command with that host included, or start them by hand."
        )
    elif not report.succeeded:
        page.paragraph(
            "Mend any cause, and run the same command. It repeats no hook that has succeeded."
        )
