"""The shapes of parameters that several of Watcher's strategies have."""

from typing import Literal

from msgspec import Struct

# Watcher takes any text, such as "rate:mean".
_Method = Literal["", "mean", "max", "min", "sum", "count", "last", "median"] | str


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A JSON object. A key that is left out keeps its default, and an unknown one is refused."""


class Aggregation(Section, frozen=True):
    """The methods by which samples are combined, as Watcher's strategies take them."""

    instance: _Method = "mean"
    compute_node: _Method = "mean"
    node: _Method = ""
