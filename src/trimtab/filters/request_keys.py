"""What decides a built-in filter's `request_key`, so that it is computed once for many guests."""

from collections.abc import Callable
from typing import TypeVar

Method = TypeVar("Method", bound=Callable[..., object])

# Attributes of a request. Each distinct tuple costs one lookup for each guest, so there are few.
DEMAND = ("demand",)
SOURCE = ("source", "migration_type")
OWNER = ("instance.project_id", "instance.pinned_availability_zone")
DEMAND_AND_POOL = (
    "demand",
    "instance.pinned_availability_zone",
    "source.membership",
    "source.inventories",
    "source.record.traits",
    "source.record.storage_domain",
    "instance.config_drive",
)
SEGMENTS = ("instance.segments", "source.membership")
RELATIONS = ("relations",)
"""Not an attribute: the key is None unless the guest has a group or a hint, or a hint names it."""


def decided_by(attributes: tuple[str, ...]) -> Callable[[Method], Method]:
    """For a `request_key` that reads only these. A method that overrides it makes no promise."""

    def mark(method: Method) -> Method:
        vars(method)["decided_by"] = attributes
        return method

    return mark


def deciding_attributes(request_key: Callable[..., object]) -> tuple[str, ...] | None:
    return getattr(request_key, "decided_by", None)
