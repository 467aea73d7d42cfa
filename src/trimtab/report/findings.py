"""What `check` found, as text and as JSON."""

from typing import Any

from trimtab.failover.evacuation_rules import RejectedEvacuation
from trimtab.filters.base import Refusal
from trimtab.planner.verify import Rejection
from trimtab.queries.check import MISPLACED, Findings, Violation
from trimtab.report.page import Page
from trimtab.strategies.wording.refusals import ALSO, identified
from trimtab.text import counted

_OUT_OF_SERVICE = {"disabled", "down", "ComputeFilter"}


def rejections_json(moves: int, rejections: list[Rejection]) -> dict[str, Any]:
    return {
        "moves": moves,
        "rejected": len(rejections),
        "rejections": [
            {"index": index, "instance": move.instance, "destination": move.destination}
            | _reasons(refusals)
            | ({"list": "actions"} if isinstance(each, RejectedEvacuation) else {})
            for each in rejections
            for index, move, refusals in [each]
        ],
    }


def write_rejections(page: Page, noun: str, moves: int, rejections: list[Rejection]) -> None:
    if not rejections:
        page.paragraph(
            f"The {noun} has {counted(moves, 'move')}, and none breaks a rule.", tone="good"
        )
        return
    page.verdict("Illegal", f"{len(rejections):,} of the {noun}'s {counted(moves, 'move')}.", "bad")
    page.bullets("Illegal moves", list(map(rejection_text, rejections)))


def rejection_text(rejection: Rejection) -> str:
    index, move, refusals = rejection
    part = "actions" if isinstance(rejection, RejectedEvacuation) else "moves"
    return (
        f"{part}[{index}], {move.instance_name or move.instance} from {move.source} to "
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
    misplaced = _only(found.violations, misplaced=True)
    broken = _only(found.violations, misplaced=False)
    verb = "break" if len(broken) > 1 else "breaks"
    sentences = [
        f"Of {counted(guests, 'guest')}, {f'{len(broken):,}' if broken else 'none'} {verb} a rule."
    ]
    if closed := sum({each.rule for each in why} <= _OUT_OF_SERVICE for _, why in broken):
        sentences.append(
            f"For {closed:,} of them, the only fault is that the host is disabled or down. "
            "policy_repair leaves those: drain the host, or evacuate it if it is down."
        )
    if misplaced:
        sentences.append(f"Placement holds {counted(len(misplaced), 'guest')} on the wrong host.")
    if found.leaks:
        sentences.append(f"Placement holds leaked room on {counted(len(found.leaks), 'host')}.")
    page.paragraph(" ".join(sentences))
    page.bullets(
        "Guests that their own host would not take again",
        [f"{identified(guest)} on {guest.host}: {_clauses(why)}" for guest, why in broken],
    )
    page.bullets(
        "Guests whose allocation is on the wrong host "
        "(`nova-manage placement heal_allocations --instance ID --force` writes it again)",
        [f"{identified(guest)} runs on {guest.host}. {why[0].reason}." for guest, why in misplaced],
    )
    page.bullets(
        "Allocations that belong to no guest (`nova-manage placement audit` finds their owners)",
        [
            f"{host}: {', '.join(f'{amount:,} {name}' for name, amount in amounts.items())}"
            for host, amounts in found.leaks
        ],
    )


def _only(violations: list[Violation], *, misplaced: bool) -> list[Violation]:
    """Either the faults of allocations, or all the others."""
    return [
        Violation(guest, own)
        for guest, refusals in violations
        if (own := [each for each in refusals if (each.rule == MISPLACED) == misplaced])
    ]


def _reasons(refusals: list[Refusal]) -> dict[str, Any]:
    return {"reasons": [each.rule for each in refusals], "details": list(map(str, refusals))}


def _clauses(refusals: list[Refusal]) -> str:
    return ALSO.join(map(str, refusals))
