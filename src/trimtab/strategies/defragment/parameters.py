"""The parameters of `defragment`."""

from typing import Annotated

import msgspec
from msgspec import Meta

from trimtab.scheduler.room import MOST_GUESTS
from trimtab.strategies.parameters import Parameters, about

_Weight = Annotated[float, Meta(ge=0.001, le=1000)]
_NOT_EMPTY = Meta(min_length=1)
_Several = Annotated[list[str], _NOT_EMPTY] | Annotated[dict[str, _Weight], _NOT_EMPTY]


class DefragmentParameters(Parameters, frozen=True, kw_only=True):
    """Which new guests to make room for, and how many."""

    flavor: Annotated[
        str | _Several,
        about("The flavor to make room for, a list of flavors, or a weight for each flavor."),
    ]
    count: Annotated[
        Annotated[int, Meta(ge=1, le=MOST_GUESTS)] | None,
        about(
            "How many new guests must fit in total, including those that fit already. Give null "
            "for as many as possible."
        ),
    ] = None
    zone: Annotated[str | None, about("The zone that the new guests ask for.")] = None
    project: Annotated[
        str | None,
        about(
            "The id of the new guests' project. By default, a project with no aggregate of its own."
        ),
    ] = None
    image: Annotated[
        str | None,
        about("The id of the new guests' image. By default, an image with no properties."),
    ] = None
    ceiling: Annotated[
        Annotated[float, Meta(ge=1, le=100)] | None,
        about(
            "A move must not take its destination's CPU or RAM use over this percentage. Give "
            "null for no limit."
        ),
    ] = 80.0

    def __post_init__(self) -> None:
        if self.weights and self.count is None and self.max_migrations is None:
            raise ValueError(
                "count or max_migrations is needed. count=N finds the fewest moves after which N "
                "guests fit. max_migrations=N makes the most room with N moves."
            )

    @property
    def weights(self) -> dict[str, float]:
        """Raises ValueError."""
        given = self.flavor
        if isinstance(given, str) and given.startswith(("[", "{")):  # From a command line.
            try:
                given = msgspec.json.decode(given, type=_Several)
            except msgspec.DecodeError:
                raise ValueError(
                    'flavor must be a name, a list such as ["a", "b"], or weights from 0.001 to '
                    '1000 such as {"a": 3, "b": 1}.'
                ) from None
        if isinstance(given, dict):
            return given
        return dict.fromkeys([given] if isinstance(given, str) else given, 1.0)
