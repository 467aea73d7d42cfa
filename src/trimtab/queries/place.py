"""Where new guests would land, or how many still fit."""

from collections import Counter
from typing import NamedTuple

from trimtab.filters.movability import unverifiable_needs
from trimtab.filters.numa import numa_need
from trimtab.model.cluster import Cluster
from trimtab.model.request import Request
from trimtab.model.snapshot import Snapshot
from trimtab.scheduler.room import Wanted, new_request, numbered, pooled_room, room_on
from trimtab.scheduler.selection import (
    FORCING_HINTS,
    FilterStep,
    Scheduler,
    Target,
)
from trimtab.scheduler.weighers import missing_weighers
from trimtab.text import listed

_HINT_READERS = {
    "different_host": "DifferentHostFilter",
    "same_host": "SameHostFilter",
    "query": "JsonFilter",
    "build_near_host_ip": "SimpleCIDRAffinityFilter",
    "cidr": "SimpleCIDRAffinityFilter",
}


class Landing(NamedTuple):
    """A host, with the number of new guests that it would take."""

    host: str
    zone: str
    guests: int


class Forecast(NamedTuple):
    """Where the new guests would be placed, and which rules stop more from fitting."""

    wanted: Wanted
    landings: list[Landing]  # In the order of each host's first guest; for `max`, largest first.
    stages: list[FilterStep]  # For the first guest.
    tied: list[str]  # The hosts that Nova might choose for the first guest, if there are several.
    runs_out: dict[str, int]  # How many hosts each rule stops, if no more guests fit.
    warnings: list[str]
    scattered: int = 0  # How many more would fit if the free room of the hosts were in one piece.

    @property
    def placed(self) -> int:
        return sum(landing.guests for landing in self.landings)


def place(snapshot: Snapshot, wanted: Wanted) -> Forecast:
    """Simulate booting the guests, one after another. Raises InputError."""
    scheduler = Scheduler(Cluster(snapshot))
    request = new_request(scheduler, wanted)
    target = Target().with_hints(wanted.hints)
    for name in (*target.hosts, *target.ignored):
        scheduler.cluster.find_host(name)
    shortlist = scheduler.shortlist(request, target)
    warnings = _warnings(scheduler, request, wanted)
    pooled = 0 if wanted.hints else pooled_room(scheduler, request)  # `defragment` takes no hint.
    tied = [host.name for host in shortlist.winners()]
    counts: Counter[str] = Counter()
    # Even for `max` the weighers place the first, since an affinity group follows it.
    for number in range(wanted.count or 1):
        if not (winners := shortlist.winners()):
            break
        shortlist.admit(numbered(request.instance, number), winners[0])
        counts[winners[0].name] += 1
    stops = {name: refusals[0].rule for name, refusals in shortlist.stopped_by.items()}
    if wanted.count is None:
        for host in shortlist.hosts:
            if host.name not in stops:
                more, stops[host.name] = room_on(shortlist, host)
                counts[host.name] += more
        counts = Counter(dict(counts.most_common()))
    hosts = scheduler.cluster.host_named
    return Forecast(
        wanted,
        [Landing(name, hosts[name].zone, count) for name, count in counts.items()],
        shortlist.stages,
        tied if len(tied) > 1 else [],
        dict(Counter(stops.values()).most_common()) if counts.total() != wanted.count else {},
        warnings,
        max(pooled - counts.total(), 0) if counts.total() != wanted.count else 0,
    )


def _warnings(scheduler: Scheduler, request: Request, wanted: Wanted) -> list[str]:
    settings, warnings = scheduler.cluster.settings, []
    if wanted.zone and wanted.zone not in scheduler.named_zones:
        zones = {host.zone for host in scheduler.cluster.hosts}
        if len(zones) > 1:
            warnings.append(f"No aggregate names zone {wanted.zone}, so Nova may use any zone.")
    readers = _HINT_READERS | dict.fromkeys(settings.aggregate_hint_keys, "AggregateHintFilter")
    for name in wanted.hints:
        if name in FORCING_HINTS:
            warnings.append(f"A real Nova ignores the hint {name}.")
        elif name != "group" and readers.get(name) not in settings.enabled_filters:
            needs = f": it needs {readers[name]}" if name in readers else ""
            warnings.append(f"No enabled filter that trimtab has reads the hint {name}{needs}.")
    if needs_unknown := unverifiable_needs(scheduler.cluster, request):
        warnings.append(f"It needs {listed(needs_unknown)}, which no API can confirm.")
    if request.demand.needs_numa and not numa_need(scheduler.cluster, request.demand):
        warnings.append("It needs a NUMA fit, which trimtab checks only for moves.")
    if missing := missing_weighers(settings):
        warnings.append(f"trimtab does not weigh with {listed(missing)}.")
    return warnings
