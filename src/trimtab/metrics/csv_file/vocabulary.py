"""The words and units by which a file can name each metric."""

from collections.abc import Mapping
from typing import NamedTuple

from trimtab.metrics.readings import Metric


class Spelling(NamedTuple):
    """How a file may write one metric."""

    words: tuple[str, ...]  # That name it in a header.
    scales: Mapping[str, float]  # For each unit, the factor to the metric's own.
    units: str  # Those units, for a message.


# As in Nova, a megabyte is 2**20 bytes however it is spelt.
_MEGABYTES = {
    **dict.fromkeys(("b", "byte", "bytes"), 2.0**-20),
    **{
        prefix + suffix: 1024.0**power
        for power, prefix in enumerate("kmgt", -1)
        for suffix in ("b", "ib", "i")
    },
}
_PERCENT = dict.fromkeys(("%", "percent", "percentage", "pct"), 1.0)

SPELLINGS: dict[Metric, Spelling] = {
    "cpu": Spelling(("cpu",), _PERCENT, "percent"),
    "ram": Spelling(("ram", "mem", "memory"), _MEGABYTES, "a unit such as MB or GiB"),
}
METRICS = tuple(SPELLINGS)
SCALES = {metric: spelling.scales for metric, spelling in SPELLINGS.items()}
