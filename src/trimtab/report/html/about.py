"""What a page was made from, in words."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from trimtab.model.plan import Rules
from trimtab.model.scope import Scope
from trimtab.model.snapshot import CloudIdentity
from trimtab.text import listed

_LONGEST = 300  # Characters. A parameter may list every guest of a plan.


def cloud_name(cloud: CloudIdentity | None) -> str:
    return ", ".join(filter(None, (cloud.name or cloud.id, cloud.region))) if cloud else ""


def scope_text(scope: Scope | None) -> str:
    """Such as `zone east; without hosts a, b.`"""
    scope = scope or Scope()
    within = _named(("zone", scope.zones), ("aggregate", scope.aggregates))
    without = _named(
        ("aggregate", scope.exclude_aggregates),
        ("host", scope.exclude_hosts),
        ("guest", scope.exclude_instances),
        ("project", scope.exclude_projects),
    )
    if pairs := [f"{key}={value}" for key, value in scope.exclude_metadata]:
        without.append(f"guests with the metadata {listed(pairs)}")
    clauses = [" and ".join(within) or "the whole cloud", *(f"without {each}" for each in without)]
    return f"{'; '.join(clauses)}."


def _named(*kinds: tuple[str, Sequence[str | int]]) -> list[str]:
    return [
        f"every {noun}"
        if "*" in names
        else f"{noun}{'s' if len(names) > 1 else ''} {listed(names)}"
        for noun, names in kinds
        if names
    ]


def settings(values: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Each value as it would be typed."""
    texts = (v if isinstance(v, str) else msgspec.json.encode(v).decode() for v in values.values())
    short = (text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…" for text in texts)
    return list(zip(values, short, strict=True))


def filter_names(rules: Rules) -> list[str]:
    scheduler = rules.scheduler
    enabled, ignored = (
        (scheduler.enabled_filters, scheduler.ignored_filters) if scheduler else ((), ())
    )
    return [name for name in dict.fromkeys(enabled + rules.added_filters) if name not in ignored]
