"""What `check` found, as text and as JSON."""

from typing import Any

from trimtab.audit.check import Findings
from trimtab.filters.base import Refusal
from trimtab.planner.verify import Rejection
from trimtab.report.page import Page
from trimtab.text import counted


def rejections_json(moves: int, rejections: list[Rejection]) -> dict[str, Any]:
    return {
        "moves": moves,
        "rejected": len(rejections),
        "rejections": [
            {"index": index, "instance": move.instance, "destination": move.destination}
            | _reasons(refusals)
            for index, move, refusals in rejections
        ],
    }


def write_rejections(page: Page, noun: str, moves: int, rejections: list[Rejection]) -> None:
    if not rejections:
        page.paragraph(f"The {noun} has {counted(moves, 'move')}, and none breaks a rule.")
        return
    page.paragraph(f"Illegal: {len(rejections):,} of the {noun}'s {counted(moves, 'move')}.")
    page.bullets("Illegal moves", list(map(rejection_text, rejections)))


def rejection_text(rejection: Rejection) -> str:
    index, move, refusals = rejection
    return (
        f"moves[{index}], {move.instance_name or move.instance} from {move.source} to "
        f"{move.destination}: {_clauses(refusals)}"
    )


def findings_json(guests: int, found: Findings) -> dict[str, Any]:
    return {
        "instances": guests,
        "violating": len(found.violations),
        "violations": [
            {"instance": guest.id, "host": guest.host} | _reasons(refusals)
            for guest, refusals in found.violations
        ],
        "leaks": [leak._asdict() for leak in found.leaks],
    }


def write_findings(page: Page, guests: int, found: Findings) -> None:
    leaks = f" Placement holds leaked room on {counted(len(found.leaks), 'host')}."
    broken = f"{len(found.violations):,}" if found.violations else "none"
    verb = "break" if len(found.violations) > 1 else "breaks"
    page.paragraph(
        f"Of {counted(guests, 'guest')}, {broken} {verb} a rule.{leaks * bool(found.leaks)}"
    )
    page.bullets(
        "Guests that their own host would not take again",
        [f"{guest.label} on {guest.host}: {_clauses(why)}" for guest, why in found.violations],
    )
    page.bullets(
        "Allocations that belong to no guest (`nova-manage placement audit` finds their owners)",
        [
            f"{host}: {', '.join(f'{amount:,} {name}' for name, amount in amounts.items())}"
            for host, amounts in found.leaks
        ],
    )


def _reasons(refusals: list[Refusal]) -> dict[str, Any]:
    return {"reasons": [each.rule for each in refusals], "details": list(map(str, refusals))}


def _clauses(refusals: list[Refusal]) -> str:
    return "; ".join(map(str, refusals))
