"""What `check --failover` found, as text and as JSON."""

from typing import Any

from trimtab.audit.failover import Exposure
from trimtab.report.page import Page
from trimtab.text import counted, listed

_CAUSES_SHOWN = 3


def failover_json(hosts: int, exposures: list[Exposure]) -> dict[str, Any]:
    return {
        "hosts": hosts,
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


def write_failover(page: Page, hosts: int, exposures: list[Exposure]) -> None:
    page.gap()
    if not exposures:
        page.paragraph("Whichever one host fails, its guests can all restart elsewhere.")
        return
    page.paragraph(
        f"For {len(exposures):,} of {counted(hosts, 'host')}, no way was found to restart "
        "every guest elsewhere."
    )
    page.bullets("Exposed hosts", list(map(_described, exposures)))


def _described(exposure: Exposure) -> str:
    by_cause: dict[str, list[str]] = {}
    for guest, why in exposure.stranded:
        by_cause.setdefault(str(why), []).append(guest.label)
    clauses = [f"{listed(labels, 3)}: {cause}" for cause, labels in by_cause.items()]
    if (more := len(clauses) - _CAUSES_SHOWN) > 0:
        clauses[_CAUSES_SHOWN:] = [f"and {counted(more, 'other cause')}"]
    share = f"{len(exposure.stranded):,} of {counted(exposure.guests, 'guest')}"
    return f"{exposure.host} strands {share}. {'; '.join(clauses)}."
