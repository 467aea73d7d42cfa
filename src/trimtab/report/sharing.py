"""The groups and projects that share a failure domain, as text and as JSON."""

from typing import Any

from trimtab.failover.shared_domains import Sharing
from trimtab.model.domains import ZONE_KEYS
from trimtab.report.page import Page
from trimtab.text import counted, listed


def sharing_json(found: list[Sharing]) -> dict[str, Any]:
    entries = [
        {
            each.guests.kind: each.guests.id,
            "instances": len(each.guests.members),
            "domains": {name: [guest.id for guest in own] for name, own in each.shared.items()},
            "could_spread": bool(each.could_part),
        }
        for each in found
    ]
    return {"sharing": entries}


def write_sharing(page: Page, key: str, found: list[Sharing]) -> None:
    page.gap()
    if not found:
        page.paragraph(f"No anti-affinity group has two members in one {key}.")
        return
    count = counted(len(found), "group or project", "groups or projects")
    page.paragraph(f"For {count}, some guests share a {key}.")
    given = f"-p spread_domain={key}" + " -p cross_zones=true" * (key in ZONE_KEYS)
    page.bullets(
        f"These could be spread better (policy_repair with {given})",
        [_described(each) for each in found if each.could_part],
    )
    page.bullets(
        "These are spread as well as their rules and the domains allow",
        [_described(each) for each in found if not each.could_part],
    )


def _described(found: Sharing) -> str:
    places = (f"{listed(g.label for g in own)} in {name}" for name, own in found.shared.items())
    return f"{found.guests.label}: {'; '.join(places)}."
