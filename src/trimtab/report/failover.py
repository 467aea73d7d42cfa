"""What `check --failover` found, as text and as JSON."""

from typing import Any

from trimtab.failover.check import Exposure
from trimtab.model.snapshot import Snapshot
from trimtab.report.page import Page
from trimtab.strategies.wording.refusals import identified
from trimtab.text import counted, listed

_CAUSES_SHOWN = 3


def down_hosts(snapshot: Snapshot) -> list[str]:
    """Those that have guests."""
    down = {host.name for host in snapshot.hosts if host.state == "down"}
    return sorted(down.intersection(guest.host for guest in snapshot.instances)) if down else []


def failover_json(hosts: int, down: list[str], exposures: list[Exposure]) -> dict[str, Any]:
    return {
        "hosts": hosts,
        "down": down,
        "exposed": len(exposures),
        "exposures": [
            {
                "host": host,
                "instances": guests,
                "stranded": [
                    {"instance": guest.id, "reason": why.rule, "detail": why.reason}
                    for guest, why in stranded
                ],
            }
            for host, guests, stranded in exposures
        ],
    }


def write_failover(page: Page, hosts: int, down: list[str], exposures: list[Exposure]) -> None:
    page.gap()
    if down:
        page.paragraph(
            f"Down already, with guests: {listed(down)}. The check finds room for those guests "
            "first. Evacuate them, and check again."
        )
    if not exposures:
        page.paragraph(
            "Those guests can all restart, and so can the guests of any one other host."
            if down
            else "Whichever one host fails, its guests can all restart elsewhere."
        )
        return
    page.paragraph(
        f"For {len(exposures):,} of {counted(hosts, 'host')}, no way was found to restart "
        "every guest elsewhere."
    )
    page.bullets("Exposed hosts", [_described(each, each.host in down) for each in exposures])


def _described(exposure: Exposure, is_down: bool) -> str:
    by_cause: dict[str, list[str]] = {}
    for guest, why in exposure.stranded:
        by_cause.setdefault(str(why), []).append(identified(guest))
    clauses = [f"{listed(labels, 3)}: {cause}" for cause, labels in by_cause.items()]
    if (more := len(clauses) - _CAUSES_SHOWN) > 0:
        clauses[_CAUSES_SHOWN:] = [f"and {counted(more, 'other cause')}"]
    share = f"{len(exposure.stranded):,} of {counted(exposure.guests, 'guest')}"
    verb = "is down, and strands" if is_down else "strands"
    return f"{exposure.host} {verb} {share}. {'; '.join(clauses)}."
