"""What the operator has promised to tenants. Snapshots and plans carry it from trimtab.conf."""

from typing import Annotated

from msgspec import Meta, Struct

Word = Annotated[str, Meta(min_length=1)]


class Spread(Struct, frozen=True, omit_defaults=True):
    """The failure domains over which anti-affinity groups, and some projects, are kept."""

    domain: Word  # A key of aggregate metadata, or `zone`.
    projects: tuple[Word, ...] = ()
    soft_groups: bool = True


def plain_id(project: str | None) -> str:
    """Keystone writes a project's id in lower case with no dashes, and people may not."""
    return (project or "").lower().replace("-", "")
