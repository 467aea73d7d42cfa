"""Reboot waves as text, as JSON and as files."""

from typing import Any

from trimtab.maintenance.waves import Waves
from trimtab.model.plan import Plan
from trimtab.report.page import Page
from trimtab.report.plan import write_unresolved
from trimtab.text import counted, listed


def plan_files(waves: Waves) -> dict[str, Plan]:
    """By name, so numbered that they sort in the order in which they run."""
    digits = len(str(len(waves.rounds)))
    files = {f"wave-{n:0{digits}}.json": each.plan for n, each in enumerate(waves.rounds, 1)}
    return files | ({"wave-end.json": waves.finish} if waves.finish else {})


def waves_json(waves: Waves) -> dict[str, Any]:
    return {
        "waves": [each._asdict() for each in waves.rounds],
        "end": waves.finish,
        "left_out": waves.left_out,
        "unresolved": waves.unresolved,
        "warnings": waves.warnings,
    }


def write_waves(page: Page, waves: Waves) -> None:
    rounds = waves.rounds
    hosts, moves = sum(len(r.hosts) for r in rounds), sum(len(r.plan.moves) for r in rounds)
    left = f" Left out: {listed(waves.left_out)}." if waves.left_out else ""
    page.paragraph(
        f"{counted(hosts, 'host')} can be emptied in {counted(len(rounds), 'wave')}, with "
        f"{counted(moves, 'move')}.{left}"
    )
    for number, (names, plan) in enumerate(page.first(rounds), 1):
        page.heading(
            f"Wave {number}: {counted(len(names), 'host')}, {counted(len(plan.moves), 'move')}"
        )
        page.paragraph(", ".join(page.first(names)), "  ")
        page.rest(len(names))
    page.rest(len(rounds))
    write_unresolved(page, waves.unresolved)
    page.bullets("Warnings", waves.warnings)
