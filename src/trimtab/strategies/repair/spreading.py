"""What `policy_repair` says of the groups and projects that it spreads over domains."""

from typing import Any

from trimtab.failover.shared_domains import Sharing, sharing
from trimtab.filters.policies.spreading import KeepSpread
from trimtab.model.domains import ZONE_KEYS
from trimtab.model.plan import Unresolved
from trimtab.model.snapshot import Instance
from trimtab.strategies.base import Proposal, Strategy
from trimtab.strategies.wording.refusals import clauses
from trimtab.text import counted


def add_spreading(strategy: Strategy[Any], spread: KeepSpread, proposal: Proposal) -> None:
    """Add what is still shared once the moves are made."""
    key, given, chosen = spread.domains.key, strategy.parameters, strategy.selection.hosts
    found, uneven = sharing(spread, strategy.feasibility), []
    for each in found:
        if able := [g for g in each.could_part if strategy.cluster.host_of(g).name in chosen]:
            uneven.append(_unresolved(strategy, each, able[0]))
    proposal.unresolved += uneven
    if uneven:
        count = counted(len(uneven), "group or project", "groups or projects")
        proposal.summary = f"{count} cannot be spread evenly by {key}. {proposal.summary}"
    elif found:
        count = counted(len(found), "group or project", "groups or projects")
        proposal.summary += f" For {count}, the rules allow too few domains to part all guests."
    else:
        proposal.summary += f" No group or named project has two guests in one {key}."
    if found and key in ZONE_KEYS and not given.cross_zones:
        proposal.warnings.append("No guest leaves its zone unless you give cross_zones=true.")
    stated = strategy.cluster.snapshot.spread
    is_kept = (
        stated and stated.domain == key and set(given.projects_to_spread()) <= {*stated.projects}
    )
    if proposal.moves and not is_kept:
        proposal.warnings.append(
            "A later plan may undo the spreading. To prevent that, put the same domain and "
            "projects under [spread] in trimtab.conf."
        )


def _unresolved(strategy: Strategy[Any], shared: Sharing, guest: Instance) -> Unresolved:
    why = clauses(strategy.held_back(strategy.cluster.request(guest)))
    why = why or "no host in an emptier domain takes it within the limits of this plan"
    return Unresolved(
        host=strategy.cluster.host_of(guest).name,
        instance=guest.id,
        reason=f"The {shared}. {guest.label} stays: {why}.",
    )
