"""The answer to a capacity question. Its JSON is described in docs/formats.md."""

from datetime import datetime

from msgspec import Struct

from trimtab.capacity.groups import GroupKind
from trimtab.capacity.trend import Trend
from trimtab.capacity.what_if import Stranded
from trimtab.model.snapshot import CloudIdentity


class Question(Struct, frozen=True, kw_only=True):
    """Which flavors and groups to count, and what to suppose. Empty lists of names mean all."""

    flavors: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()
    aggregates: tuple[str, ...] = ()
    project: str | None = None
    image: str | None = None
    without: tuple[str, ...] = ()  # Selectors of hosts. In an answer, their names.
    add: int = 0
    like: str | None = None
    max_migrations: int | None = None  # For the defragmenting plans. With None, none is made.


class Gain(Struct, frozen=True):
    """What a defragmenting plan achieves."""

    more: int
    moves: int


class FlavorCapacity(Struct, frozen=True):
    """How many more guests of one flavor fit on some hosts, if no other guest is booted."""

    flavor: str
    fit: int
    runs_out: dict[str, int]  # On how many hosts each rule is the first to refuse.
    keeping_failover: int
    scattered: int  # How many more would fit if the free room were in one piece.
    defragmented: Gain | None = None
    project: str | None = None  # That of the new guests, if they have one.
    refused: str | None = None  # Why no host of the cloud would take it, even if empty.


class GroupCapacity(Struct, frozen=True):
    """The capacity of the whole cloud, of a zone or of a pool."""

    kind: GroupKind
    name: str
    hosts: int
    in_service: int
    exposed: int  # Hosts with guests that lack the room to restart, before any is added.
    used: dict[str, int]
    free: dict[str, int]
    trend: Trend
    flavors: list[FlavorCapacity]  # The largest first. A zone or pool lists those that it takes.


class CloudCapacity(Struct, frozen=True):
    """The capacity of a cloud's groups of hosts."""

    taken_at: datetime | None
    cloud: CloudIdentity | None
    question: Question
    stranded: list[Stranded]
    groups: list[GroupCapacity]
    warnings: list[str]
