"""Which domains an audit keeps guests spread over: those of [spread], or of its parameters."""

from trimtab.errors import InputError
from trimtab.model.domains import require_domain_key
from trimtab.model.snapshot import Snapshot
from trimtab.model.tenants import Spread, plain_id
from trimtab.strategies.parameters import Parameters
from trimtab.text import listed


def spread_of(snapshot: Snapshot, given: Parameters) -> Spread | None:
    """Raises InputError."""
    stated = snapshot.spread
    if given.ignore_spread:
        return None
    if not (domain := given.spread_domain or (stated and stated.domain)):
        if given.spread_projects:
            raise InputError("spread_projects needs spread_domain, such as spread_domain=rack")
        return None
    require_domain_key(
        snapshot, domain, "spread_domain" if given.spread_domain else "[spread] domain"
    )
    projects = dict.fromkeys([*(stated.projects if stated else ()), *given.projects_to_spread()])
    return Spread(domain, tuple(projects), soft_groups=not given.ignore_soft_groups)


def spread_warnings(snapshot: Snapshot, spread: Spread | None) -> list[str]:
    if not (spread and spread.projects):
        return []
    known = set(map(plain_id, {guest.project_id for guest in snapshot.instances}))
    if not (absent := [each for each in spread.projects if plain_id(each) not in known]):
        return []
    return [
        f"These projects are to be spread, but have no guest: {listed(absent)}. "
        "Give a project's id, not its name."
    ]
