"""What a source of metrics is asked, and what it answers. docs/metrics.md shows a plug-in."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from trimtab.errors import MetricsError
from trimtab.load.measures import BY_READING, ReadingName
from trimtab.model.snapshot import Host, HostUsage
from trimtab.text import Progress, counted, no_progress

Metric = ReadingName
METRICS = tuple(BY_READING)

Floats = NDArray[np.float64]
Indexes = NDArray[np.intp]

USUAL_POLLING = 300  # Seconds between Ceilometer's readings, unless the operator changes it.


class Guest(NamedTuple):
    """A guest whose load is asked for, with its size."""

    id: str
    name: str | None
    vcpus: int
    ram_mb: int


@dataclass(frozen=True)
class Request:
    """What a source of metrics is asked to read. Times are Unix times, and spans are seconds."""

    guests: Sequence[Guest]
    now: float
    span: float  # How far back from the end to read.
    granularity: int  # The spacing wanted between samples.
    needs: tuple[Metric, ...] = ()
    progress: Progress = no_progress
    hosts: Sequence[Host] = ()  # Those whose own readings are wanted.
    period: float = USUAL_POLLING  # The time that those readings are the mean of.

    @cached_property
    def positions(self) -> dict[str, int]:
        """Where each guest is in `guests`, by its id in lower case."""
        return {guest.id.lower(): position for position, guest in enumerate(self.guests)}

    @property
    def store_lag(self) -> int:
        """How late a store may be: by the interval under way, and by one lost to a migration."""
        return 2 * max(self.granularity, USUAL_POLLING)

    @property
    def stamps(self) -> range:
        """When the intervals to read from a store end. The first only starts a count."""
        step = self.granularity
        first = int(self.now - self.span - self.store_lag) // step * step
        return range(max(first, step), int(self.now) + 1, step)

    @cached_property
    def vcpus(self) -> Floats:
        return np.array([max(guest.vcpus, 1) for guest in self.guests], dtype=float)


class Samples(NamedTuple):
    """The samples of one metric.

    Three columns of equal length, in any order. A missing sample is left out.
    """

    guest: Indexes  # Positions in `Request.guests`.
    time: Floats
    value: Floats  # In the metric's unit: percent of the guest's own vCPUs, or resident MB.

    @classmethod
    def of(cls, rows: Iterable[tuple[int, float, float]]) -> "Samples":
        table = np.fromiter(rows, dtype=[("guest", np.intp), ("time", float), ("value", float)])
        return cls(table["guest"], table["time"], table["value"])

    @classmethod
    def joined(cls, parts: Iterable["Samples"]) -> "Samples":
        """The columns grow in place, so parts that come one by one are never held twice."""
        guest, time, value = bytearray(), bytearray(), bytearray()
        for part in parts:
            guest += np.asarray(part.guest, np.intp).tobytes()
            time += np.asarray(part.time, float).tobytes()
            value += np.asarray(part.value, float).tobytes()
        return cls(np.frombuffer(guest, np.intp), np.frombuffer(time), np.frombuffer(value))

    def where(self, chosen: NDArray[np.bool_] | Indexes) -> "Samples":
        return Samples(self.guest[chosen], self.time[chosen], self.value[chosen])

    def keys(self) -> NDArray[np.int64]:
        """A number for each sample that sorts by guest, and then by its time in whole seconds."""
        return self.guest.astype(np.int64) * 2**36 + self.time.astype(np.int64)


class HostReading(NamedTuple):
    """What a host reports of itself."""

    usage: HostUsage = HostUsage()  # With no overhead, which takes the guests' usage too.
    cpus: float = 0
    cpus_in_guests: float = 0.0  # The busy CPUs that ran guests' own code.


class Readings(NamedTuple):
    """A source's answer: the samples of each metric."""

    samples: Mapping[Metric, Samples]
    end: float  # When the period ends.
    lag: float = 0.0  # A guest's period may end this much earlier, at its own newest sample.
    warnings: Sequence[str] = ()
    hints: Mapping[Metric, str] = {}  # The likely cause, should a metric have no sample.
    steal: Samples | None = None  # The part of each CPU sample that the guest spent waiting.
    hosts: Mapping[str, HostReading] | None = None  # By name. With None, hosts stay as they are.


def own_view_warning(guests: int, lacking: str, taken: str) -> list[str]:
    """For guests whose RAM is what they report themselves, and not what the host holds."""
    sentence = (
        f"{lacking} is missing for {counted(guests, 'guest')}, so {taken} was read. That leaves "
        "out a guest's cache, which its host still holds. Have Ceilometer poll memory.resident."
    )
    return [sentence] if guests else []


class GranularityError(MetricsError):
    """The store keeps no samples at the spacing that was asked for."""

    def __init__(self, cause: str, kept: Sequence[float]) -> None:
        super().__init__(f"{cause}; set granularity to one of those.")
        self.cause, self.kept = cause, kept


class Source(Protocol):
    """A source of the guests' load."""

    @property
    def name(self) -> str:
        """For messages: "Gnocchi", or a file's path."""

    def read(self, request: Request) -> Readings:
        """Raises MetricsError or InputError, and never returns a part as the whole."""
