"""Each host's load before a plan and after it, in the form that pages draw."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

from trimtab.load.thresholds import thresholds_text

State = Literal["in service", "disabled", "down", "out of scope"]
Side = Literal["before", "after"]


class Reading(NamedTuple):
    """A host's load in one metric, and its state, at one moment."""

    percent: float | None  # None is unknown.
    state: State = "in service"
    unmeasured: int = 0  # Guests. With any, `percent` is only the least that it carries.
    guests: int | None = None

    def is_over(self, threshold: float | None) -> bool:
        if threshold is None or self.percent is None or self.state != "in service":
            return False
        return self.percent > round(threshold, 4)

    @property
    def is_doubtful(self) -> bool:
        return self.percent is None or self.unmeasured > 0

    @property
    def figure(self) -> str:
        if self.percent is None:
            return "unknown"
        return f"{'≥ ' if self.unmeasured else ''}{self.percent:,.1f}%"


class HostLoads(NamedTuple):
    """A host's load in one metric, before a plan and after it."""

    name: str
    zone: str
    aggregates: tuple[str, ...]
    before: Reading
    after: Reading


class Tally(NamedTuple):
    """Counts of some hosts at one moment. Only those in service count."""

    serving: int
    over: int  # Over any threshold.
    doubtful: int  # Not fully known in some metric.
    hottest: Reading  # In the first metric.
    occupied: int  # Hosts with a guest, in service or not.

    @property
    def over_figure(self) -> str:
        if self.serving and self.hottest.percent is None and not self.over:
            return "unknown"
        return f"{'≥ ' if self.doubtful else ''}{self.over:,}"


@dataclass(frozen=True)
class CloudLoad:
    """Every host's load in one metric, and in `others` the same hosts in further metrics."""

    hosts: Sequence[HostLoads]
    label: str  # Such as "CPU".
    threshold: float | None = None
    has_after: bool = False
    freed: frozenset[str] | None = None  # The hosts that the plan frees, if it is a consolidation.
    metric: str | None = None
    others: tuple["CloudLoad", ...] = ()

    @cached_property
    def by_metric(self) -> tuple["CloudLoad", ...]:
        """Each metric by itself."""
        return (replace(self, others=()), *self.others) if self.others else (self,)

    @cached_property
    def named(self) -> dict[str, HostLoads]:
        return {host.name: host for host in self.hosts}

    @cached_property
    def limits(self) -> str:
        """Such as `60% CPU or 85% RAM`. Empty if there is no threshold."""
        return thresholds_text((e.label, e.threshold) for e in self.by_metric if e.threshold)

    @cached_property
    def before(self) -> Tally:
        return self.tally(self.hosts, "before")

    @cached_property
    def after(self) -> Tally:
        return self.tally(self.hosts, "after")

    @cached_property
    def top(self) -> float:
        """The highest figure that a scale must hold."""
        figures = (each.percent or 0.0 for host in self.hosts for each in (host.before, host.after))
        return max(max(figures, default=0.0), self.threshold or 0.0, 1.0)

    def same(self, hosts: Iterable[HostLoads]) -> list[HostLoads]:
        """These hosts, with their load in this metric."""
        return [self.named[host.name] for host in hosts]

    def readings(self, host: HostLoads, side: Side) -> list[Reading]:
        """One for each metric."""
        return [getattr(each, side) for each in (host, *(e.named[host.name] for e in self.others))]

    def is_over(self, host: HostLoads, side: Side) -> bool:
        """Over any threshold."""
        pairs = zip(self.readings(host, side), self.by_metric, strict=True)
        return any(reading.is_over(each.threshold) for reading, each in pairs)

    def is_doubtful(self, host: HostLoads, side: Side) -> bool:
        return any(reading.is_doubtful for reading in self.readings(host, side))

    def share(self, host: HostLoads, side: Side) -> float:
        """The highest of its loads, each as a share of its threshold or else of the scale."""
        pairs = zip(self.readings(host, side), self.by_metric, strict=True)
        return max(max(it.percent or 0, 0) / (each.threshold or each.top) for it, each in pairs)

    def figures(self, host: HostLoads, side: Side) -> str:
        """Such as `50.0%`, or with several metrics `CPU 50.0%, RAM 91.0%`."""
        pairs = list(zip(self.readings(host, side), self.by_metric, strict=True))
        return ", ".join(f"{e.label} {it.figure}" if self.others else it.figure for it, e in pairs)

    def tally(self, hosts: Sequence[HostLoads], side: Side) -> Tally:
        serving = [host for host in hosts if getattr(host, side).state == "in service"]
        own: list[Reading] = [getattr(host, side) for host in serving]
        hottest = max((each.percent for each in own if each.percent is not None), default=None)
        occupied = [each for each in own if each.guests != 0]
        if occupied and all(each.percent is None for each in occupied):
            hottest = None  # An empty host says nothing of how busy the others are.
        return Tally(
            len(serving),
            sum(self.is_over(host, side) for host in serving),
            sum(self.is_doubtful(host, side) for host in serving),
            Reading(hottest, unmeasured=sum(each.is_doubtful for each in own)),
            sum(bool(getattr(host, side).guests) for host in hosts),
        )

    def with_hosts(self, hosts_of: Callable[["CloudLoad"], Sequence[HostLoads]]) -> "CloudLoad":
        """A copy with other figures. `hosts_of` is asked once for each metric."""
        return combined([replace(each, hosts=hosts_of(each)) for each in self.by_metric])

    def is_freed(self, host: HostLoads) -> bool:
        return host.name in (self.freed or ())

    def grouped(self, names: Callable[[HostLoads], Iterable[str]]) -> dict[str, list[HostLoads]]:
        groups: dict[str, list[HostLoads]] = {}
        for host in self.hosts:
            for name in names(host):
                groups.setdefault(name, []).append(host)
        return dict(sorted(groups.items()))


def combined(loads: Sequence[CloudLoad]) -> CloudLoad:
    """One load from those of the same hosts in several metrics."""
    return replace(loads[0], others=tuple(loads[1:]))
