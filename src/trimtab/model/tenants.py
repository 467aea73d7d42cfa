"""What the operator has promised to tenants. Snapshots and plans carry it from trimtab.conf."""

from typing import Annotated

from msgspec import Meta, Struct

Word = Annotated[str, Meta(min_length=1)]
Most = Annotated[int, Meta(ge=1, le=10**6)]


class TenantTerms(Struct, frozen=True, omit_defaults=True):
    """When some guests are not moved, and how many of one project's may move.

    With both `projects` and `metadata`, a guest must match one of each.
    """

    name: Word
    projects: tuple[Word, ...] = ()
    metadata: tuple[Word, ...] = ()  # Each is `KEY=VALUE`.
    no_moves: tuple[Word, ...] = ()  # Each is a window, such as `Mon-Fri 08:00-18:00`.
    timezone: Word = "UTC"
    margin: Annotated[int, Meta(ge=0, le=86400)] = 600  # Seconds from a move's end to a window.
    max_at_once: Most | None = None
    max_per_day: Most | None = None


class Spread(Struct, frozen=True, omit_defaults=True):
    """The failure domains over which anti-affinity groups, and some projects, are kept."""

    domain: Word  # A key of aggregate metadata, or `zone`.
    projects: tuple[Word, ...] = ()
    soft_groups: bool = True


def plain_id(project: str | None) -> str:
    """Keystone writes a project's id in lower case with no dashes, and people may not."""
    return (project or "").lower().replace("-", "")
