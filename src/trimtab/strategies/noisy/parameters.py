"""The parameters of `noisy_neighbor`."""

from typing import Annotated

from msgspec import Meta

from trimtab.strategies.parameters import Parameters, Window, about

_Percent = Annotated[float, Meta(ge=1, le=100)]


class NoisyParameters(Parameters, frozen=True, kw_only=True):
    """How much steal is too much, and how busy a destination may get."""

    steal_threshold: Annotated[
        _Percent,
        about(
            "A guest needs help if it waits for a CPU for more than this percentage of the time."
        ),
    ] = 10.0
    ceiling: Annotated[
        _Percent,
        about(
            "A host counts as busy from this percentage of CPU use. A move must not take its "
            "destination over it."
        ),
    ] = 70.0
    ram_ceiling: Annotated[
        _Percent | None,
        about(
            "A move must not take its destination's RAM use over this percentage. Give null for "
            "no limit."
        ),
    ] = 90.0
    min_gain: Annotated[
        float,
        Meta(ge=0, le=100),
        about(
            "A move must lower the steal of a guest that needs help by at least this many "
            "percentage points."
        ),
    ] = 1.0
    period: Annotated[Window, about("A guest's load is its average over this many seconds.")] = 300
    granularity: Annotated[Window, about("Seconds between two samples of a guest's load.")] = 300
    cache_threshold: Annotated[float, about("Accepted as in Watcher, and of no effect.")] = 35.0
