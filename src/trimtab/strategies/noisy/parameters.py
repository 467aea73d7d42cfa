"""The parameters of `noisy_neighbor`."""

from typing import Annotated

from msgspec import Meta

from trimtab.strategies.parameters import Parameters, Window, about

_Percent = Annotated[float, Meta(ge=1, le=100)]


class NoisyParameters(Parameters, frozen=True, kw_only=True):
    """How much steal is too much, and how busy a destination may get."""

    steal_threshold: Annotated[
        _Percent, about("A guest suffers if it waits for a CPU for over this percent of the time.")
    ] = 10.0
    ceiling: Annotated[
        _Percent,
        about("Percent of CPU from which a host counts as busy. No destination passes it."),
    ] = 70.0
    ram_ceiling: Annotated[
        _Percent | None,
        about("Percent of RAM that a destination's use may reach; null for no limit."),
    ] = 90.0
    min_gain: Annotated[
        float,
        Meta(ge=0, le=100),
        about("Points of steal that a move must take off a guest that suffers."),
    ] = 1.0
    period: Annotated[Window, about("Seconds of samples to average.")] = 300
    granularity: Annotated[Window, about("Seconds between two samples.")] = 300
    cache_threshold: Annotated[float, about("Accepted as in Watcher, and of no effect.")] = 35.0
