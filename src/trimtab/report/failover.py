"""What `check --failover` found, as text and as JSON."""

from typing import Any

from trimtab.failover.check import Exposure
from trimtab.failover.prospects import NeverRestarts
from trimtab.filters.base import Refusal
from trimtab.model.domains import Domains
from trimtab.model.snapshot import Instance, Snapshot
from trimtab.report.page import Page
from trimtab.strategies.wording.refusals import identified
from trimtab.text import counted, listed

_CAUSES_SHOWN = 3


def down_hosts(snapshot: Snapshot) -> list[str]:
    """Those that have guests."""
    down = {host.name for host in snapshot.hosts if host.state == "down"}
    return sorted(down.intersection(guest.host for guest in snapshot.instances)) if down else []


def failover_json(
    hosts: int, down: list[str], exposures: list[Exposure], domains: Domains | None = None
) -> dict[str, Any]:
    alone = {*down, *(host.name for host in domains.unlabelled)} if domains else set()
    return {
        "hosts": hosts,
        **({"domain_key": domains.key, "domains": len(domains.names)} if domains else {}),
        "down": down,
        "exposed": len(exposures),
        "lacking_room": sum(bool(each.lacking_room) for each in exposures),
        "exposures": [
            {
                "domain" if domains and name not in alone else "host": name,
                "instances": guests,
                "stranded": [
                    {
                        "instance": guest.id,
                        "reason": why.rule,
                        "detail": why.reason,
                        "lacks_room": not isinstance(why, NeverRestarts),
                    }
                    for guest, why in stranded
                ],
            }
            for name, guests, stranded in exposures
        ],
    }


def write_failover(
    page: Page,
    hosts: int,
    down: list[str],
    exposures: list[Exposure],
    domains: Domains | None = None,
) -> None:
    noun, total = ("domain", len(domains.names)) if domains else ("host", hosts)
    page.gap()
    if down:
        page.paragraph(
            f"Down already, with guests: {listed(down)}. The check finds room for those guests "
            "first. Evacuate them, and check again."
        )
    if not exposures:
        page.paragraph(
            f"Those guests can all restart, and so can the guests of any one other {noun}."
            if down
            else f"Whichever one {noun} fails, its guests can all restart elsewhere."
        )
        return
    short = sorted((e for e in exposures if e.lacking_room), key=lambda e: -len(e.lacking_room))
    exposed = [each for each in exposures if not (domains and each.host in down)]
    verdict = (
        f"For {len(exposed):,} of {counted(total, noun)}, no way was found to restart "
        "every guest elsewhere."
    )
    cause = f"Room is lacking for {len(short):,}." if short else "No guest lacks room."
    page.paragraph(f"{verdict} {cause}" if exposed else "Some of those guests cannot restart.")
    lacking = [(each, each.lacking_room) for each in short]
    never = [(each, each.never_restarting) for each in exposures if each.never_restarting]
    for title, entries in (
        (f"Exposed {noun}s whose guests lack room", lacking),
        ("Guests that could never restart, however much room there is", never),
    ):
        if entries:
            page.heading(title)
            for exposure, stranded in page.first(entries):
                page.bullet_with_list(*_described(exposure, stranded, down))
            page.rest(len(entries))


def _described(
    exposure: Exposure, stranded: list[tuple[Instance, Refusal]], down: list[str]
) -> tuple[str, list[str]]:
    """A sentence, and its causes."""
    by_cause: dict[str, list[str]] = {}
    for guest, why in stranded:
        by_cause.setdefault(str(why), []).append(identified(guest))
    causes = [f"{listed(labels, 3)}: {cause}." for cause, labels in by_cause.items()]
    if (more := len(causes) - _CAUSES_SHOWN) > 0:
        causes[_CAUSES_SHOWN:] = [f"... and {counted(more, 'other cause')}"]
    name, share = exposure.host, f"{len(stranded):,} of {counted(exposure.guests, 'guest')}"
    opening = f"{name} is down, and" if name in down else f"If {name} fails,"
    return f"{opening} no new host is found for {share}.", causes
