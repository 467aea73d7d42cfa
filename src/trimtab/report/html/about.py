"""What a page was made from, as pairs of a name and a text."""

from collections.abc import Mapping
from typing import Any

import msgspec

from trimtab.model.plan import Rules
from trimtab.model.snapshot import CloudIdentity

_LONGEST = 300  # Characters. A parameter may list every guest of a plan.


def cloud_name(cloud: CloudIdentity | None) -> str:
    return ", ".join(filter(None, (cloud.name or cloud.id, cloud.region))) if cloud else ""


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
