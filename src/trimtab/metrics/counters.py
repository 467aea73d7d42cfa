"""CPU load from a count of the CPU time that a guest has used."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple


class Count(NamedTuple):
    stamp: float  # The end of the interval that the reading stands for.
    read_at: float
    cpu_seconds: float


def cpu_percents(
    counts: Sequence[Count], vcpus: int, granularity: int
) -> Iterator[tuple[float, float]]:
    """The stamp and the load of each interval between two counts, which are in order of time.

    A migration or a reboot restarts the count, or ends the series early. What the guest used in
    that interval is unknown, so it gives no sample.
    """
    for before, after in pairwise(counts):
        elapsed, used = after.read_at - before.read_at, after.cpu_seconds - before.cpu_seconds
        if elapsed >= 0.75 * granularity and used >= 0:
            yield after.stamp, 100 * used / elapsed / max(vcpus, 1)
