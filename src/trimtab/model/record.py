"""The base class of the stored records, and the bounded types of their fields."""

from typing import Annotated

from msgspec import Meta, Struct

# The upper bounds keep sums exact in 64 bits, and keep out infinities.
Count = Annotated[int, Meta(ge=0, le=2**40)]
Positive = Annotated[int, Meta(ge=1, le=2**40)]
Ratio = Annotated[float, Meta(ge=0, le=2**40)]
Load = Annotated[float, Meta(ge=0, le=2**40)]
Multiplier = Annotated[float, Meta(ge=-1e100, le=1e100)]
Name = Annotated[str, Meta(min_length=1)]


class Record(Struct, frozen=True, omit_defaults=True, gc=False):
    """Records never change; `msgspec.structs.replace` makes an edited copy."""
