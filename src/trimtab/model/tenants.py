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
    projects: Annotated[
        tuple[Word, ...], Meta(description="The ids of projects, not their names.")
    ] = ()
    metadata: Annotated[
        tuple[Word, ...],
        Meta(
            description="Pairs of KEY=VALUE. A guest matches if it has one of them, in upper or "
            "lower case."
        ),
    ] = ()
    no_moves: Annotated[
        tuple[Word, ...],
        Meta(
            description="The closed hours, in which no guest is moved, such as Mon-Fri 08:00-18:00."
        ),
    ] = ()
    timezone: Annotated[
        str, Meta(min_length=1, description="The time zone of the closed hours.")
    ] = "UTC"
    margin: Annotated[
        int,
        Meta(
            ge=0,
            le=86400,
            description="A move must be expected to end at least this many seconds before the "
            "closed hours begin.",
        ),
    ] = 600
    max_at_once: Annotated[
        Most | None,
        Meta(description="The most guests of one project that may be moving at the same time."),
    ] = None
    max_per_day: Annotated[
        Most | None, Meta(description="The most moves of one project's guests in any 24 hours.")
    ] = None


class Spread(Struct, frozen=True, omit_defaults=True):
    """The failure domains over which anti-affinity groups, and some projects, are kept."""

    domain: Word  # A key of aggregate metadata, or `zone`.
    projects: tuple[Word, ...] = ()
    soft_groups: bool = True


def plain_id(project: str | None) -> str:
    """Keystone writes a project's id in lower case with no dashes, and people may not."""
    return (project or "").lower().replace("-", "")
