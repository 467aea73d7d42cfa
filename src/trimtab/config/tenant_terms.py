"""Check the [terms:NAME] sections of trimtab.conf. docs/tenant-terms.md describes them."""

from trimtab.config.windows import Window, zone_named
from trimtab.model.tenants import TenantTerms

SECTION_PREFIX = "terms:"


def checked_terms(terms: TenantTerms) -> TenantTerms:
    """Raises ValueError with a sentence for the operator."""
    if not (terms.projects or terms.metadata):
        raise ValueError("give projects or metadata, to say which guests these terms are for")
    if not (terms.no_moves or terms.max_at_once or terms.max_per_day):
        raise ValueError("give at least one of no_moves, max_at_once and max_per_day")
    for ident in terms.projects:
        if len(ident.split()) != 1:
            raise ValueError(f"projects: expected ids with commas between, not {ident[:60]!r}")
    for pair in terms.metadata:
        key, _, value = pair.partition("=")
        if not (key.strip() and value.strip()) or "=" in value:
            raise ValueError(f"metadata: expected KEY=VALUE with commas between, not {pair[:60]!r}")
    zone_named(terms.timezone)
    for text in terms.no_moves:
        try:
            Window(text)
        except ValueError as error:
            raise ValueError(f"no_moves: {error}") from None
    return terms
